"""What is compared when two incidents are compared."""

import re
from dataclasses import dataclass

from oncall_memory.incidents import Incident, Observation
from oncall_memory.text import (
    REMEMBERED_LOG_TOKENS,
    Signature,
    character_grams,
    digest_logs,
    extract_signature,
    terms,
    word_terms,
    words,
)

_LONGEST_TEXT = 6_000
_LONGEST_WRITE_UP = 60_000

# Words that say only that something is wrong, and words that any report may hold.
_TROUBLE = frozenset(
    terms(
        "incident issue problem trouble degraded degradation disruption outage impacted "
        "affected interruption"
    )
)
_FILLER = _TROUBLE | frozenset(
    terms(
        "performance availability investigating investigation reports experiencing service "
        "currently continuing users customers team aware seeing looking update multiple several "
        "partial major minor ongoing postmortem possible potential product"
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
    text: str
    terms: list[str]
    title_grams: list[str]
    signature: Signature

    @property
    def vague(self) -> bool:
        """The report says that something is wrong, and not what."""
        return not self.terms


def seen_text(seen: Observation) -> str:
    """What was seen, densest first, so that a later cut costs the least."""
    logs = digest_logs(seen.logs, REMEMBERED_LOG_TOKENS).text if seen.logs else ""
    description = seen.description[:_LONGEST_TEXT]
    symptoms = "\n".join(s for s in seen.symptoms if s not in description)[:_LONGEST_TEXT]
    parts = (seen.title, symptoms, description, logs)
    return "\n".join(dict.fromkeys(part for part in parts if part))


def profile_of(seen: Observation, *, signature: bool = True) -> Profile:
    """The service's own name is left out: sharing it says nothing about the failure."""
    text = seen_text(seen)
    found = extract_signature(text)
    if _is_vague(text, seen.service) and not found.identifiers:
        return Profile(text=text, terms=[], title_grams=[], signature=Signature())
    found = found if signature else Signature()
    ignored = ignored_terms(seen.service)
    title = [word for word in words(seen.title) if _telling(word, ignored)]
    return Profile(
        text=text,
        terms=[*telling_terms(text, seen.service), *_mode_terms(found)],
        title_grams=character_grams(" ".join(title)),
        signature=found,
    )


def write_up_terms(incident: Incident) -> list[str]:
    parts = (incident.root_cause, *incident.contributing_factors, incident.narrative)
    text = "\n".join(part for part in parts if part)[:_LONGEST_WRITE_UP]
    if not text:
        return []
    return [*telling_terms(text, incident.service), *_mode_terms(extract_signature(text))]


def telling_terms(text: str, service: str | None = None) -> list[str]:
    ignored = ignored_terms(service)
    return [term for term in terms(text) if term not in ignored]


def ignored_terms(service: str | None) -> frozenset[str]:
    name = words(service or "")
    spellings = [joint.join(re.split(r"[ _-]", " ".join(name))) for joint in ("-", "_", "", " ")]
    return _FILLER.union(terms(" ".join([*name, *spellings])))


def _telling(word: str, ignored: frozenset[str]) -> bool:
    return any(term not in ignored for term in word_terms(word))


def _mode_terms(signature: Signature) -> list[str]:
    return [f"mode:{mode}" for mode in signature.modes]


def _is_vague(text: str, service: str | None) -> bool:
    # By line, since the title nearly always settles it.
    if any(telling_terms(_AFFECTED.sub(" ", line), service) for line in text.split("\n")):
        return False
    return not _TROUBLE.isdisjoint(terms(text))
