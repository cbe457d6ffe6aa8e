"""Extracts names and error phrases to search for exactly, and references to other incidents."""

import re
from dataclasses import dataclass
from pathlib import PureWindowsPath

from oncall_memory.matching.profile import Profile, telling_terms
from oncall_memory.records.models import Incident
from oncall_memory.text.signature import split_denials

_MOST_KEYS = 30
_LONGEST_KEY = 200  # characters
_OPENING = 300  # characters
_MOST_MENTIONS = 100

_NAME = re.compile(r"\b[A-Za-z][A-Za-z\d_]{5,80}\b")
_NAME_PART = re.compile(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*")
# A message's fixed wording ends at punctuation, at a log level and at whatever is filled in.
_PHRASE_END = re.compile(
    r"""[\n:;,!?"“”`()\[\]{}<>=|…]|\.(?!\w)|(?<!\w)['‘]|['’](?!\w)|\ -\ """
    r"|\b(?:ERROR|WARN(?:ING)?|INFO|FATAL|CRITICAL|PROBLEM)\b"
    r"|(?<![\w./-])(?:\d|[\w./-]{0,80}?\d\d)[\w./%-]*"
)
_WORD = re.compile(r"[^\W_]+")
# An address, or an id such as PM2021-005 or 20150803-Kafka.
_ADDRESS = re.compile(r"https?://[^\s<>()\[\]\"']*[\w/]")
_HYPHENATED = re.compile(r"\b[a-z\d]++(?:-[a-z\d]++)+")


@dataclass(frozen=True)
class ExactKey:
    """A distinctive name or error phrase from a report, to search for word for word."""

    text: str
    is_name: bool
    prominent: bool  # it is in the title, an error line or the first sentences

    def occurs_in(self, text: str) -> bool:
        """Whether `text` contains this name or phrase, ignoring case and punctuation."""
        pattern = r"[\W_]{1,3}".join(_WORD.findall(self.text.casefold()))
        return re.search(rf"{pattern}(?![^\W_])", text.casefold()) is not None


def keys_of(report: Profile) -> list[ExactKey]:
    """Extract a report's names and error phrases that are worth searching for word for word."""
    text, _ = split_denials(report.text)
    names = [
        name
        for name in _NAME.findall(text)
        if len(_NAME_PART.findall(name)) >= (2 if name == report.title else 3)
    ]
    # Two people may well write the same few words, so prose needs more of them than an error.
    phrases = [*_phrases("\n".join(report.errors), 2), *_phrases(text, 4)]
    opening = " ".join(" ".join([report.title, *report.errors, report.prose[:_OPENING]]).split())
    keys = [ExactKey(key, key in names, key in opening) for key in (*names, *phrases)]
    keys.sort(key=lambda key: not key.prominent)
    return list(dict.fromkeys(keys))[:_MOST_KEYS]


def mentions_in(text: str) -> list[str]:
    """Find the ids and URLs in a postmortem that may refer to other incidents."""
    text = text.casefold()
    ids = [id for id in _HYPHENATED.findall(text) if re.search(r"\d", id) and id.islower()]
    return list(dict.fromkeys([*ids, *_ADDRESS.findall(text)]))[:_MOST_MENTIONS]


def names_of(incident: Incident) -> set[str]:
    """Return the names by which other postmortems may cite this incident: id, URL or file name."""
    source = incident.source_url or ""
    names = {incident.id.casefold(), source.casefold()}
    if incident.narrative:  # a table's rows all come from one file
        names.update(mentions_in(PureWindowsPath(source).name)[:1])
    return names - {""}


def _phrases(text: str, fewest_terms: int) -> list[str]:
    parts = (" ".join(part.split()) for part in _PHRASE_END.split(text))
    return [
        part
        for part in parts
        if part.count(" ") >= max(2, fewest_terms - 1)
        and len(part) <= _LONGEST_KEY
        and len(telling_terms(part)) >= fewest_terms
    ]
