"""What is compared when looking for twins: a record's time, source, symptoms and cause."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from oncall_memory.evaluation.replay.vocabulary import BOILERPLATE
from oncall_memory.incidents import Incident, category_key, service_key
from oncall_memory.text import sentences, terms

_CHARACTERS = 6_000  # read of each text

# Two records of one event seldom agree on its times.
_GRACE = timedelta(hours=1)
_ASSUMED_LENGTH = timedelta(hours=12)
_REST_OF_DAY = timedelta(days=1, seconds=-1)  # for a date with no time of day

Words = frozenset[str]


@dataclass(frozen=True)
class Span:
    """When another record of the same event could begin."""

    start: datetime
    end: datetime

    @classmethod
    def of(cls, incident: Incident) -> Self | None:
        dates = sorted(filter(None, (incident.occurred_at, incident.resolved_at)))
        if not dates:
            return None
        start, last = dates[0], dates[-1]
        # A cause may become known weeks later, by when the problem can have recurred.
        end = start + (_REST_OF_DAY if start.time() == time.min else _ASSUMED_LENGTH)
        if incident.resolved_at and last.time() != time.min:
            end = min(end, last + _GRACE)
        return cls(start, end)


def apart(one: Span | None, other: Span | None) -> bool:
    """Whether dates show that these are two events."""
    return bool(one and other and (one.end <= other.start or other.end <= one.start))


def overlap(one: Span | None, other: Span | None) -> Span | None:
    if one and other:
        return Span(max(one.start, other.start), min(one.end, other.end))
    return one or other


@dataclass(frozen=True, kw_only=True, eq=False)
class Traits:
    id: str
    group: str | None
    duplicate_of: str | None
    service: str | None
    source: str | None
    span: Span | None
    seen: Words
    sentences: tuple[Words, ...]  # of the cause
    cause: Words

    @classmethod
    def of(cls, incident: Incident) -> Self:
        factors = "\n".join(incident.contributing_factors)
        cause = (incident.root_cause or factors or incident.narrative or "")[:_CHARACTERS]
        parts = tuple(dict.fromkeys(filter(None, map(_words, sentences(cause)))))
        if not parts and (label := category_key(incident.category)):
            parts = (frozenset([f"category:{label}"]),)  # one word, so all else must agree too
        seen = " ".join((incident.title, incident.description, *incident.symptoms))
        return cls(
            id=incident.id,
            group=incident.group,
            duplicate_of=incident.duplicate_of,
            service=service_key(incident.service),
            source=source_key(incident.source_url),
            span=Span.of(incident),
            seen=_words(seen[:_CHARACTERS]),
            sentences=parts,
            cause=frozenset().union(*parts),
        )

    def simultaneous(self, other: "Traits") -> bool:
        return bool(self.span and other.span) and not apart(self.span, other.span)

    def other_service(self, other: "Traits") -> bool:
        return _differ(self.service, other.service)

    def other_group(self, other: "Traits") -> bool:
        return _differ(self.group, other.group)


def _differ(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and one != other


def _words(text: str) -> Words:
    return frozenset(terms(text)) - BOILERPLATE


def jaccard(one: Words, other: Words) -> float:
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared) if shared else 0.0


def source_key(source: str | None) -> str | None:
    """One spelling of a source. A site's front page or a bare word identifies no event."""
    if not source:
        return None
    if "://" not in source and not re.match(r"[\w-]+(\.[\w-]+)+/", source):
        return source.casefold() if re.search(r"\d|\w\.\w", source) else None
    try:
        url = urlsplit(source if "://" in source else f"//{source}")
    except ValueError:
        return source
    path, query = url.path.rstrip("/"), sorted(_meaningful(parse_qsl(url.query, True)))
    if not (path or query or url.fragment):
        return None
    return f"{url.netloc.lower().removeprefix('www.')}{path}?{query}#{url.fragment}"


def _meaningful(parameters: Iterable[tuple[str, str]]) -> Iterable[tuple[str, str]]:
    return ((name, value) for name, value in parameters if not name.startswith("utm_"))
