"""Finds records of the very same event: by group, by source or by content.

The product's matching is not used for this: it would choose the cases that then test it.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from oncall_memory.records.links import Clusters
from oncall_memory.records.models import Incident
from oncall_memory.records.names import category_key, service_key
from oncall_memory.text.stemming import sentences, terms


def _stems(words: str) -> frozenset[str]:
    return frozenset(terms(words))


# What status updates and unfilled templates are made of.
BOILERPLATE = _stems("""
    incident outage issue problem disruption event postmortem post mortem rca root cause analysis
    investigating investigation identified identify determined found monitoring resolved resolution
    fix fixed mitigated mitigation implemented applied recovered recovery restored normal operating
    operational update status report detailed details information shared share provide published
    available soon shortly later follow ongoing pending progress continue currently still yet
    thank thanks patience understanding apologize apologise apologies sorry inconvenience addressed
    customers users team engineers engineering working aware experiencing experienced affected
    impact impacted degraded performance service system systems results now fully closed completed
    unknown undetermined unclear none n/a na tbd tba tbc todo see ticket describe summary section
    please caused due utc
""")

# What can be observed without knowing why.
SYMPTOMS = _stems("""
    error errors fail failure failing failed down unavailable unavailability unreachable offline
    unresponsive slow slowly slowness latency lag lagging delay delayed late timeout timeouts timing
    time hang hanging stuck stalled stopped crash crashing crashloop crashloopbackoff oom oomkilled
    restarting dying killed full high low elevated increased rising climbing growing spike drop
    dropped falling backlog queued pending missing lost blank empty broken wrong incorrect unable
    cannot refused rejected denied returns returning alert alerts firing intermittent flapping
    degraded degradation outage downtime disruption 4xx 5xx 401 403 404 429 500 502 503 504
    incident issue problem trouble inconsistent
""")

# Parts of a system and teams. They say where something broke, not why.
AREAS = _stems("""
    kubernetes k8s eks gke aks openshift docker container cluster cloud aws azure gcp onprem linux
    windows infrastructure infra platform network networking dns cdn ingress database db postgres
    postgresql mysql oracle mongodb redis kafka rabbitmq elasticsearch storage compute server cache
    queue frontend backend web mobile api application app software data pipeline ci cd devops sre
    ops operations security auth monitoring observability logging email billing payments support
""")


_CHARACTERS = 4_000  # of each field; more changes little and costs much
_BLOCK = 250  # rows compared at a time, to bound memory


class Likeness:
    def __init__(self, items: Sequence[Sequence[Incident]]) -> None:
        """Each item is one or more records, read as one text."""
        from sklearn.feature_extraction.text import TfidfVectorizer

        # The filler keeps the vocabulary from being empty, and matches nothing.
        texts = [*(" ".join(map(_text, item)) for item in items), "filler"]
        vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english")
        self._vectors = vectorizer.fit_transform(texts)[:-1]

    def to_others(self, rows: Sequence[int]) -> Iterator[Any]:
        """For each of these items, an array of its likeness to every item, with 0 for itself."""
        for start in range(0, len(rows), _BLOCK):
            chosen = list(rows[start : start + _BLOCK])
            block = (self._vectors[chosen] @ self._vectors.T).toarray()
            block[range(len(chosen)), chosen] = 0
            yield from block


def _text(incident: Incident) -> str:
    cause = incident.root_cause or incident.narrative or ""
    parts = (incident.title, incident.description, " ".join(incident.symptoms), cause)
    return " ".join(part[:_CHARACTERS] for part in parts)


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


# Cosines of two causes, by words weighted for rarity.
_REWORDED = 0.4
_VERBATIM = 0.9  # needed when the records name different groups, or services and no date

_SPECIFIC = 4  # a cause of fewer words, such as "disk full", could be any number of events
_RELATED = 0.2  # the share of words below which two texts are about different things
_STOCK_SENTENCE = 3  # unrelated records that make a sentence boilerplate
_STOCK_SOURCE = 4  # unrelated records that make a source a general page

# A record is compared only with its neighbours in time among those that share a rare word.
_RARE_WORDS = 6
_NEIGHBOURS = 4


class Twins:
    """Sorts records into events. The result does not depend on their order."""

    def __init__(self, incidents: Sequence[Incident]) -> None:
        records = sorted(map(Traits.of, incidents), key=_chronological)
        self._records = {record.id: record for record in records}
        self._pairs: dict[str, dict[str, str]] = defaultdict(dict)
        self._clusters = Clusters()
        # Of each event so far: the group that people gave it, and the time its records share.
        self._groups = {record.id: record.group for record in records}
        self._spans = {record.id: record.span for record in records}

        for first, *others in _sharing(records, lambda record: [record.group]).values():
            for other in others:
                self._join(first, other)
        for one, other in _by_source(records):
            self._pair(one, other, "has the same source")
            self._join(one, other)
        for one, other, reason in _by_content(records):
            self._pair(one, other, reason)
            # An undated record may match two recurrences. That does not make them one event.
            if not apart(*(self._spans[self._clusters.find(r.id)] for r in (one, other))):
                self._join(one, other)

    def event(self, incident_id: str) -> str:
        root = self._clusters.find(incident_id)
        group = self._groups[root]
        # A group is often named after a record, which need not be in it.
        return root if group is None else f"group:{group}" if group in self._records else group

    def paired_with(self, incident_id: str) -> Iterable[str]:
        """Its twins by source or content, even those that `group` puts in another event."""
        return self._pairs.get(incident_id, ())

    def reason(self, case_id: str, other_id: str) -> str | None:
        """Why the other record is a twin of the case, worded to follow "which"."""
        case, other = self._records[case_id], self._records[other_id]
        if case_id == other_id:
            return "is the case itself"
        if case.group and case.group == other.group:
            return f"is in the same group, {case.group}"
        if reason := self._pairs.get(case_id, {}).get(other_id):
            return reason
        if self.event(case_id) == self.event(other_id) and not _linked(case, other):
            return "is a twin of one of its twins"
        return None

    def _pair(self, one: Traits, other: Traits, reason: str) -> None:
        self._pairs[one.id].setdefault(other.id, reason)
        self._pairs[other.id].setdefault(one.id, reason)

    def _join(self, one: Traits, other: Traits) -> None:
        a, b = self._clusters.find(one.id), self._clusters.find(other.id)
        if len({self._groups[a], self._groups[b]} - {None}) < 2:
            root = self._clusters.join(a, b)
            self._groups[root] = self._groups[a] or self._groups[b]
            self._spans[root] = overlap(self._spans[a], self._spans[b])


def _chronological(record: Traits) -> tuple[float, str]:
    return record.span.start.timestamp() if record.span else math.inf, record.id


def _linked(one: Traits, other: Traits) -> bool:
    """People called one a recurrence of the other, which is what a replay sets out to test."""
    return one.duplicate_of == other.id or other.duplicate_of == one.id


def _sharing(
    records: Iterable[Traits], keys: Callable[[Traits], Iterable[Hashable]]
) -> dict[Hashable, list[Traits]]:
    """By key, the records that have it, where there are several."""
    found: dict[Hashable, list[Traits]] = defaultdict(list)
    for record in records:
        for key in filter(None, keys(record)):
            found[key].append(record)
    return {key: members for key, members in found.items() if len(members) > 1}


def _has_unrelated(
    records: Iterable[Traits], count: int, related: Callable[[Traits, Traits], bool]
) -> bool:
    """Whether `count` of the records have nothing to do with one another."""
    unrelated: list[Traits] = []
    for record in records:
        if not any(related(record, other) for other in unrelated):
            unrelated.append(record)
            if len(unrelated) == count:
                return True
    return False


def _by_source(records: Sequence[Traits]) -> Iterator[tuple[Traits, Traits]]:
    def related(one: Traits, other: Traits) -> bool:
        alike = max(jaccard(one.seen, other.seen), jaccard(one.cause, other.cause)) >= _RELATED
        same_group = one.group is not None and one.group == other.group
        return same_group or (alike and not apart(one.span, other.span))

    for members in _sharing(records, lambda record: [record.source]).values():
        if _has_unrelated(members, _STOCK_SOURCE, related):
            continue
        for place, one in enumerate(members):
            for other in members[max(0, place - _NEIGHBOURS) : place]:
                # One page, such as a monthly report, may cover events that people told apart.
                told_apart = one.other_group(other) and apart(one.span, other.span)
                if not told_apart and not _linked(one, other):
                    yield one, other


def _by_content(records: Sequence[Traits]) -> Iterator[tuple[Traits, Traits, str]]:
    causes = _Causes([record for record in records if record.cause])
    for one, other in causes.candidates():
        if not _linked(one, other) and causes.match(one, other):
            when = "at the same time" if one.simultaneous(other) else "and no date separates them"
            yield one, other, f"gives the same cause {when}"


class _Causes:
    """The causes of a history, without the sentences that unrelated records repeat."""

    def __init__(self, records: Sequence[Traits]) -> None:
        self._records = records
        stock = {
            sentence
            for sentence, members in _sharing(records, lambda record: record.sentences).items()
            if _has_unrelated(members, _STOCK_SENTENCE, self._may_be_one_event)
        }
        self._own: dict[Traits, Words] = {
            record: frozenset().union(*(s for s in record.sentences if s not in stock))
            for record in records
        }
        self._counts = Counter(word for words in self._own.values() for word in words)
        self._weights = {
            word: (1 + math.log((1 + len(records)) / (1 + count))) ** 2
            for word, count in self._counts.items()
        }
        self._lengths = {record: math.sqrt(self._weight(own)) for record, own in self._own.items()}

    @staticmethod
    def _may_be_one_event(one: Traits, other: Traits) -> bool:
        if apart(one.span, other.span):
            return False
        alike = jaccard(one.seen, other.seen) >= _RELATED
        return alike and (one.simultaneous(other) or not one.other_service(other))

    def _weight(self, words: Words) -> float:
        return math.fsum(map(self._weights.__getitem__, words))

    def _exact_keys(self, record: Traits) -> list[Hashable]:
        return [(record.cause, record.seen), (record.cause, record.service)]

    def candidates(self) -> Iterator[tuple[Traits, Traits]]:
        """Pairs worth comparing: a bounded number for each record, none that dates separate."""
        postings = _sharing(self._records, lambda r: [*self._own[r], *self._exact_keys(r)])
        places = {key: {r: n for n, r in enumerate(members)} for key, members in postings.items()}
        for record in self._records:
            shared = (word for word in self._own[record] if word in postings)
            rare = sorted(shared, key=lambda word: (self._counts[word], word))[:_RARE_WORDS]
            near: dict[Traits, None] = {}
            for key in filter(postings.__contains__, [*self._exact_keys(record), *rare]):
                place = places[key][record]
                start, end = max(0, place - _NEIGHBOURS), place + _NEIGHBOURS + 1
                near.update(dict.fromkeys(postings[key][start:end]))
            for other in near:
                if other is not record and not apart(record.span, other.span):
                    yield record, other

    def match(self, one: Traits, other: Traits) -> bool:
        simultaneous = one.simultaneous(other)
        copied = bool(one.seen) and one.seen == other.seen
        siblings = one.duplicate_of is not None and one.duplicate_of == other.duplicate_of
        if siblings and not (simultaneous or copied):
            return False  # recurrences of one problem share a cause by definition
        if min(len(self._own[one]), len(self._own[other])) < _SPECIFIC:
            # A short or stock cause needs the rest of the record to agree.
            alike = copied or (simultaneous and jaccard(one.seen, other.seen) >= _RELATED)
            return one.cause == other.cause and alike and not one.other_service(other)
        shared = self._weight(self._own[one] & self._own[other])
        cosine = shared / (self._lengths[one] * self._lengths[other])
        doubted = one.other_group(other) or (one.other_service(other) and not simultaneous)
        return cosine >= (_VERBATIM if doubted else _REWORDED)


def known_from(incident: Incident) -> datetime | None:
    """When its cause was known: never before it began, whatever `resolved_at` says."""
    return max(filter(None, (incident.occurred_at, incident.resolved_at)), default=None)
