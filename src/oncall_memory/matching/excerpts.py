"""Quote the passages of a write-up that say what happened."""

import re
from collections.abc import Collection

from oncall_memory.matching.language import CAUSAL
from oncall_memory.records.models import Incident
from oncall_memory.text.stemming import sentences, terms
from oncall_memory.text.tokens import shorten

PLANS = "## (Afterwards) "  # how an importer heads a section of plans or lessons

_MOST_EXCERPTS = 3
_EXCERPT_TOKENS = 120
_LONGEST_NARRATIVE = 40_000
_PASSAGE_CHARACTERS = 420
_SHORTEST_PASSAGE = 6  # words

_FIX = re.compile(
    r"(?i)\b(?:fixed|resolved|restored|recovered|mitigated|reverted|rolled back|workaround)\b"
)
# What people plan to do, and who attended, is not what happened.
_ASIDE = re.compile(
    r"(?i)\W*(?:action(?:able)?s?(?: items)?|corrective actions|follow[- ]?ups?|next steps"
    r"|lessons(?: learned)?|attendees|authors|responders|stats|references|links)\W*"
)


def excerpts_of(incident: Incident, query_terms: Collection[str]) -> list[str]:
    """Pick up to three postmortem passages about the cause, the fix or the `query_terms`."""
    if not incident.narrative:
        return []
    stated = [incident.title, *incident.contributing_factors, incident.root_cause or ""]
    stated += [remedy.action for remedy in incident.remedies]
    shown = "\n".join(stated)
    scored = []
    for position, passage in enumerate(_passages(incident.narrative[:_LONGEST_NARRATIVE])):
        if passage in shown:
            continue
        cause = min(2, len(CAUSAL.findall(passage))) * (1 if incident.root_cause else 2)
        fix = 1.5 * bool(_FIX.search(passage))
        overlap = min(3, len(set(terms(passage)).intersection(query_terms)))
        # Write-ups lead with their summary.
        scored.append((cause + fix + overlap / 2 + 1 / (1 + position), position, passage))
    best = sorted(scored, key=lambda row: (-row[0], row[1]))[:_MOST_EXCERPTS]
    worthwhile = [row for index, row in enumerate(best) if index == 0 or row[0] >= 1]
    in_order = sorted(worthwhile, key=lambda row: row[1])
    return [shorten(passage, _EXCERPT_TOKENS) for _, _, passage in in_order]


def _passages(narrative: str) -> list[str]:
    passages: list[str] = []
    aside = False
    has_headings = "\n## " in narrative
    for line in narrative.splitlines():
        text = line.strip().lstrip("#-*• ")
        if _ASIDE.fullmatch(text) or line.startswith(PLANS):
            aside = True
        elif line.startswith("#"):
            aside = False
        elif len(text.split()) < _SHORTEST_PASSAGE:
            is_heading = bool(text) and line.lstrip()[0] not in "-*•" and text[-1] not in ".,"
            aside = aside and (has_headings or not is_heading)
        elif not aside:
            passages += _split_long(text)
    return passages or _split_long(" ".join(narrative.split()))


def _split_long(paragraph: str) -> list[str]:
    parts: list[str] = []
    for sentence in sentences(paragraph):
        if parts and len(parts[-1]) + len(sentence) < _PASSAGE_CHARACTERS:
            parts[-1] += f" {sentence}"
        else:
            parts.append(sentence)
    return parts
