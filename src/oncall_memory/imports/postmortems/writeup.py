"""Extracts an incident's description, symptoms, causes and remedies from its postmortem.

An outcome is taken only where the text states it outright. Whether anything else helped is for
the findings to suggest and for a person to confirm.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from oncall_memory.errors import InputError
from oncall_memory.imports.fields import is_close_code
from oncall_memory.imports.files import Record, SourceFile
from oncall_memory.imports.headings import AFTERWARDS, Role, role_of
from oncall_memory.imports.models import ReadOptions
from oncall_memory.imports.postmortems.actions import action_items
from oncall_memory.imports.postmortems.impact import impact_minutes
from oncall_memory.imports.postmortems.outline import (
    Section,
    is_property,
    outline,
    outline_of_narrative,
)
from oncall_memory.imports.postmortems.placeholders import is_blank
from oncall_memory.imports.postmortems.timeline import times_of
from oncall_memory.matching.attempts import is_mitigation
from oncall_memory.matching.excerpts import PLANS
from oncall_memory.matching.language import (
    BEFORE_CAUSE,
    BEFORE_EFFECT,
    DID,
    DID_NOT_HELP,
    NOR_DID,
    is_plan,
    is_promise,
    states_cause,
)
from oncall_memory.records.models import MAX_ITEM, MAX_ITEMS, MAX_TEXT, Incident
from oncall_memory.text.stemming import sentences

_CLAUSE_END = re.compile(r"; |, (?=nor did )|, (?:so|then|and then) ")
_MOST_COMMANDS = 5  # lines; more are a log
_LONGEST = 600  # characters of a sentence in which an outcome is looked for

_HINDSIGHT = re.compile(
    r"(?i)\b(?:fixed|resolved|restored|mitigated|reverted|rolled back|root cause|bug in|a bug"
    r"|misconfigur\w+|accidental\w*|mistake\w*|as a result|investigations? (?:show|reveal)\w*)\b"
)
# What is left of "X was probably caused by Y" says nothing that was seen.
_DANGLING = re.compile(r"(?i)\b(?:is|are|was|were|be|been|being)(?: \w+ly| also| all| in part)?$")
_NAMED_VALUE = re.compile(r"[^:.!?]{2,45}: v?[\d.]+")


def _resolution_remedies(resolution: Sequence[str]) -> Iterator[Record]:
    """Yield the remedies in the lines of a postmortem's Resolution section.

    Those with a stated outcome come first. The rest, without future plans, is one unverified
    remedy.
    """
    rest = []
    for line in (line for line in resolution if not is_close_code(line)):
        kept = []
        for sentence in () if line.startswith("[ ]") else sentences(line.removeprefix("[x] ")):
            stated, remainder = _stated_outcomes(sentence)
            yield from stated
            kept += [remainder] if remainder and not is_plan(remainder) else []
        rest.append(" ".join(kept))
    if action := "\n".join(filter(None, rest)):
        yield {"action": action[:MAX_ITEM]}


def _stated_outcomes(sentence: str) -> tuple[list[Record], str]:
    """Extract the remedies whose outcome a sentence states, as in "A did not help; B did".

    Also returns the rest of the sentence.
    """
    stated: list[Record] = []
    others = []
    for clause in _CLAUSE_END.split(sentence.rstrip(".!")) if len(sentence) < _LONGEST else ():
        if (said := DID_NOT_HELP.fullmatch(clause)) and is_mitigation(said["action"]):
            outcome = "MADE_WORSE" if said["worse"] else "FAILED"
        elif stated and (said := NOR_DID.fullmatch(clause)):
            outcome = "FAILED"
        elif stated and (said := DID.fullmatch(clause)) and is_mitigation(said["action"]):
            outcome = "MADE_WORSE" if stated[-1]["outcome"] == "MADE_WORSE" else "WORKED"
        else:
            others.append(clause)
            continue
        stated.append({"action": said["action"], "outcome": outcome, "note": sentence})
    return stated, "; ".join(others) if stated else sentence


def stated_in(sections: Sequence[Section]) -> Record:
    """Extract an incident's description, symptoms, causes, remedies and action items.

    They come from a postmortem's sections. Sentences on the cause or the fix are kept out of the
    description and the symptoms.
    """
    # "What didn't work" lists faults of the process as often as remedies.
    failed = [*passages(sections, "failed"), *filter(is_mitigation, passages(sections, "setbacks"))]
    return {
        "description": _description(sections)[:MAX_TEXT],
        "symptoms": _items(
            " ".join(_observations([line])) for line in passages(sections, "symptoms")
        ),
        "root_cause": _cause(sections),
        "contributing_factors": _items(passages(sections, "factors")),
        "remedies": [
            *({"action": action[:MAX_ITEM], "outcome": "FAILED"} for action in failed),
            *_resolution_remedies(_with_code(sections, "fix")),
        ][:MAX_ITEMS],
        "action_items": action_items(sections),
    }


def discussion(report: str, comments: Sequence[str], *, verbatim: bool = False) -> Record:
    """Extract an incident's fields from a ticket's body and comments, both in Markdown.

    The description comes only from the body, `report`. With `verbatim` it keeps its markup.
    """
    first = outline(report)
    later = [section for comment in comments for section in outline(comment)]
    stated = stated_in([*first, *later])
    seen = [s for s in first if s.role in (None, "summary", "symptoms", "context", "service")]
    edited = any(section.role in ("cause", "fix", "factors") for section in first)
    return stated | {
        "description": report if verbatim and not edited else _flat(seen),
        "symptoms": [],
        "narrative": narrative_of([*first, *later] if len(seen) < len(first) else later),
        "retrospective": edited,
    }


def without_markup(markdown: str) -> str:
    """Reduce Markdown to plain text."""
    return _flat(outline(markdown))


def _flat(sections: Sequence[Section]) -> str:
    return "\n".join(line.text for section in sections for line in section.lines)


def narrative_of(sections: Sequence[Section]) -> str:
    """Render a postmortem's sections as the write-up to store, one paragraph or item to a line.

    Lines have no inline markup, so that they can be quoted. The headings of follow-up sections,
    such as action items, are marked.
    """
    lines: list[str] = []
    for section in sections:
        is_part = section.role is not None and role_of(section.heading) is None
        mark = PLANS if section.role in AFTERWARDS else "### " if is_part else "## "
        lines += ["", mark + section.heading] if section.heading else []
        for is_code, run in groupby(section.lines, key=lambda line: line.code):
            texts = [f"- {line.text}" if line.depth else line.text for line in run]
            lines += ["```", *texts, "```"] if is_code else texts
    narrative = "\n".join(lines).strip()
    if len(narrative) > MAX_TEXT:
        raise InputError(
            f"A write-up may hold {MAX_TEXT:,} characters, and this has {len(narrative):,}. "
            "Take out pasted logs, or split it."
        )
    return narrative


def passages(sections: Sequence[Section], *roles: Role | None) -> list[str]:
    """Return the prose lines of a postmortem's sections of given kinds, such as "cause".

    Code and non-answers, such as "TBD", are left out.
    """
    return [
        line.text
        for section in sections
        if section.role in roles
        for line in section.lines
        if not line.code and not is_blank(line.text)
    ]


def _with_code(sections: Sequence[Section], role: Role) -> list[str]:
    """List the lines of a postmortem's sections of one kind, such as "fix".

    A line that ends in a colon is joined with the short code block that follows it.
    """
    found: list[str] = []
    for section in (section for section in sections if section.role == role):
        for is_code, run in groupby(section.lines, key=lambda line: line.code):
            texts = [line.text.strip() for line in run]
            if not is_code:
                found += [text for text in texts if not is_blank(text)]
            elif found and found[-1].endswith(":") and len(texts) <= _MOST_COMMANDS:
                found[-1] += " " + "; ".join(texts)
    return found


def _description(sections: Sequence[Section]) -> str:
    """Return an incident's description from its postmortem's Summary, or else its opening text."""
    headed = [at for at, s in enumerate(sections) if role_of(s.heading) == "summary" and s.lines]
    return next(filter(None, (_summary(sections[at:]) for at in [*headed[:1], 0])), "")


def _summary(sections: Sequence[Section]) -> str:
    lines = [
        line.text
        for section in sections
        if section.role == "summary"
        for line in section.lines
        if not line.code and not is_blank(line.text)
        if role_of(section.heading) or not section.heading or len(line.text.split()) > 3
        if not (_NAMED_VALUE.fullmatch(line.text) or is_property(line.text))
    ]
    return " ".join(_observations(lines) or _observations(map(_effects, lines)))


def _effects(line: str) -> str:
    """Keep only the effect from each sentence of the form "A, which caused B"."""
    effects = (parts[-1] for parts in map(BEFORE_EFFECT.split, sentences(line)) if len(parts) > 1)
    return " ".join(text[0].upper() + text[1:] for text in effects if len(text.split()) > 3)


def _observations(lines: Iterable[str]) -> list[str]:
    """Return the sentences that describe symptoms, dropping what reveals the cause or the fix."""
    said = []
    for sentence in (s for line in lines if " | " not in line for s in sentences(line)):
        effect, *cause = BEFORE_CAUSE.split(sentence, maxsplit=1)
        if cause and _DANGLING.search(effect):
            continue
        is_whole = len(effect.split()) > (3 if re.match(r"This|That|It\b", effect) else 1)
        said.append(f"{effect}." if cause and is_whole else sentence)
    return [s for s in said if not states_cause(s) and not _HINDSIGHT.search(s)]


def _items(lines: Iterable[str]) -> list[str]:
    return [line[:MAX_ITEM] for line in lines if line][:MAX_ITEMS]


def _cause(sections: Sequence[Section]) -> str | None:
    lines = map(sentences, passages(sections, "cause"))
    said = ([s for s in line if not (is_blank(s) or is_promise(s))] for line in lines)
    return "\n".join(" ".join(line) for line in said if line)[:MAX_TEXT] or None


def facts_of(incident: Incident) -> dict[str, Any]:
    """Read `impact_minutes` and `action_items` from a stored record's write-up."""
    sections = outline_of_narrative(incident.narrative or "")
    file = SourceFile("", b"", ReadOptions(), key="", boilerplate={})
    days = [f"{incident.occurred_at:%F}"] if incident.occurred_at else []
    entries = times_of(sections, days, file).entries
    return {
        "impact_minutes": impact_minutes(incident.title, sections, entries, file.dates),
        "action_items": action_items(sections),
    }
