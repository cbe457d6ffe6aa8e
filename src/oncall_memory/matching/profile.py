"""Parses an incident report into the title, prose, logs and terms that matching compares."""

import re
from dataclasses import dataclass
from functools import lru_cache

from oncall_memory.records.models import Incident, Observation
from oncall_memory.text.digest import REMEMBERED_LOG_TOKENS, digest_logs, error_lines
from oncall_memory.text.signature import Signature, extract_signature, split_denials
from oncall_memory.text.stemming import terms, words
from oncall_memory.text.traces import split_frames

_LONGEST_TEXT = 6_000
_LONGEST_WRITE_UP = 60_000
_MOST_ERRORS = 4

# Words that say only that something is wrong, and words that any report may hold.
_TROUBLE = frozenset(
    terms(
        "incident issue problem trouble degraded degradation disruption outage impacted "
        "affected interruption 障害 問題 不具合 影響 事象"
    )
)
_FILLER = _TROUBLE | frozenset(
    terms(
        "performance availability investigating investigation reports experiencing service "
        "currently continuing users customers team aware seeing looking update multiple several "
        "partial major minor ongoing postmortem possible potential product "
        "発生 発生中 調査中 確認中 対応中 現在 一部 原因 状況 報告 お客様 利用者 ユーザー サービス"
    )
)
# "... with Billing and Search", "Billing is ...": names of what is affected, not of how.
_NAME = r"[A-Z][\w-]*(?:(?:,? and |, | & | )[A-Z][\w-]*){0,12}"
_AFFECTED = re.compile(
    rf"(?:\b(?:with|for|in|on|of|to|some|multiple|several|affecting)|:) {_NAME}"
    rf"|\b{_NAME} (?:is|are) (?=experiencing|seeing|having|degraded|impacted|affected)"
)


@dataclass(frozen=True, kw_only=True)
class Profile:
    """An incident report parsed for matching: title, prose, logs, errors and search terms."""

    title: str
    prose: str  # symptoms and description
    logs: str  # digested
    errors: list[str]  # the lines of `logs` that tell of an error, the most telling first
    frames: list[str]  # of stack traces; no other part holds them
    terms: list[str]
    signature: Signature

    @property
    def text(self) -> str:
        """The title, prose and logs as one text."""
        return "\n".join(dict.fromkeys(filter(None, (self.title, self.prose, self.logs))))

    @property
    def vague(self) -> bool:
        """Whether the report has no distinctive terms, as in "something is wrong"."""
        return not self.terms


def seen_text(seen: Observation) -> str:
    """Join a report's title, symptoms, description and condensed logs into one text."""
    return "\n".join(dict.fromkeys(part for part in _parts(seen) if part))


def profile_of(seen: Observation, *, signature: bool = True) -> Profile:
    """Parse a report for matching. `signature=False` leaves out its error identifiers."""
    title, symptoms, description, logs = _parts(seen)
    prose, pasted_frames = split_frames(f"{symptoms}\n{description}".strip())
    logs, frames = split_frames(logs)
    text = "\n".join(dict.fromkeys((title, prose, logs)))
    found = extract_signature(text)
    vague = _is_vague(text, seen.service) and not found.identifiers
    found = found if signature and not vague else Signature()
    return Profile(
        title=title,
        prose=prose,
        logs=logs,
        errors=error_lines(logs)[:_MOST_ERRORS],
        frames=[*frames, *pasted_frames],
        terms=[] if vague else failure_terms(text, found),
        signature=found,
    )


def write_up_of(incident: Incident) -> str:
    """Join an incident's root cause, contributing factors and postmortem into one text."""
    parts = (incident.root_cause, *incident.contributing_factors, incident.narrative)
    return "\n".join(part for part in parts if part)[:_LONGEST_WRITE_UP]


def failure_terms(text: str, signature: Signature | None = None) -> list[str]:
    """List a text's distinctive search terms and failure modes, skipping negated phrases."""
    modes = (signature or extract_signature(text)).modes
    return [*telling_terms(split_denials(text)[0]), *(f"mode:{mode}" for mode in modes)]


def telling_terms(text: str, service: str | None = None) -> list[str]:
    """List a text's search terms, without the service's name and filler such as "outage"."""
    ignored = ignored_terms(service)
    return [term for term in terms(text) if term not in ignored]


@lru_cache(maxsize=1_024)
def ignored_terms(service: str | None) -> frozenset[str]:
    """Return the terms that matching ignores: filler words and spellings of the service's name."""
    name = words(service or "")
    spellings = [joint.join(re.split(r"[ _-]", " ".join(name))) for joint in ("-", "_", "", " ")]
    return _FILLER.union(terms(" ".join([*name, *spellings])))


def _parts(seen: Observation) -> tuple[str, str, str, str]:
    logs = digest_logs(seen.logs, REMEMBERED_LOG_TOKENS).text if seen.logs else ""
    description = seen.description[:_LONGEST_TEXT]
    symptoms = "\n".join(s for s in seen.symptoms if s not in description)[:_LONGEST_TEXT]
    return seen.title, symptoms, description, logs


def _is_vague(text: str, service: str | None) -> bool:
    # By line, since the title nearly always settles it.
    if any(telling_terms(_AFFECTED.sub(" ", line), service) for line in text.split("\n")):
        return False
    return not _TROUBLE.isdisjoint(terms(text))
