"""Splits past incidents and new reports into the short texts that are embedded.

Embedding costs by the word, so each part is capped: a ticket gives two or three passages, and a
long postmortem some thirty.
"""

import hashlib
import re
from functools import lru_cache

from oncall_memory.matching.profile import Profile, profile_of, write_up_of
from oncall_memory.records.models import Incident
from oncall_memory.text.embedding_files import MODEL_ID
from oncall_memory.text.signature import split_denials
from oncall_memory.text.stemming import script_runs, sentences, words

_RECIPE = "1"  # raise it when passages are cut differently, so that stored vectors are made again
_SHORTEST, _LONGEST = 35, 60  # words in a passage
_LONGEST_TEXT = 20_000
_FROM_PROSE, _FROM_LOGS, _FROM_CAUSE, _FROM_NARRATIVE = 2, 1, 3, 24  # passages

_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_ADDRESS = re.compile(r"https?://\S+")


def source_digest(incident: Incident) -> str:
    """Hash an incident's text, to tell cheaply whether its stored vectors are up to date."""
    parts = [incident.title, *incident.symptoms, incident.description, incident.logs]
    text = "\n".join([_RECIPE, MODEL_ID, *parts, write_up_of(incident)])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def passages_of(incident: Incident) -> list[str]:
    """Split an incident into short texts to embed: title, symptoms, logs, cause and postmortem."""
    seen = profile_of(incident)
    cause = "\n".join([incident.root_cause or "", *incident.contributing_factors])
    return [
        as_passage(seen.title),
        *_cut(seen.prose, _FROM_PROSE),
        *_cut(_log_lines(seen), _FROM_LOGS),
        *_cut(cause, _FROM_CAUSE),
        *_cut(incident.narrative or "", _FROM_NARRATIVE),
    ]


def views_of(report: Profile) -> list[str]:
    """Return up to three search texts for a report: title, title with prose, title with logs.

    Each is matched separately and the best counts, so that extra text cannot dilute a match.
    """
    added = filter(None, (report.prose, _log_lines(report)))
    return [report.title, *(f"{report.title}\n{part}" for part in added)]


def as_passage(view: str) -> str:
    """Prepare a text for embedding: keep only its plain words, up to a maximum length."""
    return " ".join(plain_words(view)[:_LONGEST])


def plain_words(text: str) -> list[str]:
    """Split text into words, splitting camel case and dropping URLs, times and negated phrases."""
    text, _ = split_denials(_ADDRESS.sub(" ", text[:_LONGEST_TEXT]))
    return [part for word in words(text) for part in _CAMEL_CASE.split(word)]


@lru_cache(maxsize=20_000)
def title_words(title: str) -> tuple[str, ...]:
    """Normalise a title for comparison: its lower-case words, without numbers or punctuation."""
    runs = (run for word in plain_words(title) for run in script_runs(word))
    found = tuple(run.casefold() for run in runs if run.isalpha())
    return found if len(found) > 1 else (title.casefold(),)  # "2019-03-20 ORES" is only a label


def _log_lines(seen: Profile) -> str:
    return "\n".join(seen.errors) or seen.logs


def _cut(text: str, most: int) -> list[str]:
    """Cut text into about `most` passages of whole sentences, without headings."""
    passages: list[str] = []
    current: list[str] = []
    for sentence in dict.fromkeys(sentences(text[:_LONGEST_TEXT])):
        if not sentence.startswith("#"):
            current += plain_words(sentence)
        if len(current) >= _SHORTEST:
            passages.append(" ".join(current[:_LONGEST]))
            current = []
            if len(passages) == most:
                break
    return [*passages, " ".join(current)] if current else passages
