"""Finds twins, which are records of the very same event: by group, by source or by content.

The product's matching is not used for this: it would choose the cases that then test it.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from oncall_memory.records.links import Clusters
from oncall_memory.records.models import Incident
from oncall_memory.records.names import category_key, service_key
from oncall_memory.text.stemming import sentences, terms

_CHARACTERS = 6_000  # read of each text; more changes little and costs much

# Two records of one event seldom agree on its times.
_GRACE = timedelta(hours=1)
_ASSUMED_LENGTH = timedelta(hours=12)
_REST_OF_DAY = timedelta(days=1, seconds=-1)  # for a date with no time of day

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

Words = frozenset[str]


def stems(text: str) -> Words:
    """Return the set of a text's stemmed search words."""
    return frozenset(terms(text))


# What status updates and unfilled templates are made of.
BOILERPLATE = stems("""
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


def known_from(incident: Incident) -> datetime | None:
    """Return when an incident's cause was known: the later of its start and its resolution."""
    return max(filter(None, (incident.occurred_at, incident.resolved_at)), default=None)


def similarities(items: Sequence[Sequence[Incident]], rows: Iterable[int]) -> Iterator[Any]:
    """For each index in `rows`, yield that item's TF-IDF cosine similarity to every item.

    An item is one or more incidents, read as one text. Its similarity to itself is given as 0.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    def text(incident: Incident) -> str:
        cause = incident.root_cause or incident.narrative or ""
        parts = (incident.title, incident.description, " ".join(incident.symptoms), cause)
        return " ".join(part[:_CHARACTERS] for part in parts)

    # The filler keeps the vocabulary from being empty, and matches nothing.
    texts = [*(" ".join(map(text, item)) for item in items), "filler"]
    vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(texts)[:-1]
    columns = vectors.T.tocsr()
    for row in rows:
        cosines = (vectors[row] @ columns).toarray()[0]
        cosines[row] = 0
        yield cosines


class _Period(NamedTuple):
    """The time window in which two records may be of one event. Unbounded if there is no date."""

    start: datetime = datetime.min.replace(tzinfo=UTC)
    end: datetime = datetime.max.replace(tzinfo=UTC)

    def overlaps(self, other: "_Period") -> bool:
        return self.start < other.end and other.start < self.end


def _period(incident: Incident) -> _Period:
    if not (dates := sorted(filter(None, (incident.occurred_at, incident.resolved_at)))):
        return _Period()
    start, last = dates[0], dates[-1]
    # A cause may become known weeks later, by when the problem can have recurred.
    end = start + (_REST_OF_DAY if start.time() == time.min else _ASSUMED_LENGTH)
    has_end = incident.resolved_at and last.time() != time.min
    return _Period(start, min(end, last + _GRACE) if has_end else end)


class _Traits:
    """The fields of a record that are compared to find other records of the same event."""

    def __init__(self, incident: Incident) -> None:
        self.id, self.group, self.duplicate_of = incident.id, incident.group, incident.duplicate_of
        self.service = service_key(incident.service)
        self.source = _source_key(incident.source_url or "")
        self.dated, self.period = bool(incident.known_at), _period(incident)
        seen = " ".join((incident.title, incident.description, *incident.symptoms))
        self.seen = stems(seen[:_CHARACTERS]) - BOILERPLATE
        cause = (
            incident.root_cause or "\n".join(incident.contributing_factors) or incident.narrative
        )
        said = (stems(one) - BOILERPLATE for one in sentences((cause or "")[:_CHARACTERS]))
        self.sentences = set(filter(None, said))  # of the cause
        if not self.sentences and (label := category_key(incident.category)):
            self.sentences = {frozenset([f"category:{label}"])}  # one word: all else must agree too
        self.cause: Words = frozenset().union(*self.sentences)

    def simultaneous(self, other: "_Traits") -> bool:
        return self.dated and other.dated and self.period.overlaps(other.period)

    def linked(self, other: "_Traits") -> bool:
        """Whether people marked either of the two incidents as a recurrence of the other."""
        return self.duplicate_of == other.id or other.duplicate_of == self.id


def _differ(one: str | None, other: str | None) -> bool:
    return None not in (one, other) and one != other


def _alike(one: Words, other: Words) -> bool:
    return bool(one & other) and len(one & other) / len(one | other) >= _RELATED


def _source_key(source: str) -> str | None:
    """Normalise a record's link to its ticket or write-up. None if many records could share it."""
    if "://" not in source and not re.match(r"[\w-]+(\.[\w-]+)+/", source):
        return source.casefold() if re.search(r"\d|\w\.\w", source) else None
    try:
        url = urlsplit(source if "://" in source else f"//{source}")
    except ValueError:
        return source
    query = sorted(pair for pair in parse_qsl(url.query, True) if not pair[0].startswith("utm_"))
    if not ((path := url.path.rstrip("/")) or query or url.fragment):
        return None
    return f"{url.netloc.lower().removeprefix('www.')}{path}?{query}#{url.fragment}"


class Twins:
    """Finds the records that describe the same event ("twins"), whatever their order."""

    def __init__(self, incidents: Sequence[Incident]) -> None:
        records = sorted(map(_Traits, incidents), key=lambda r: (not r.dated, r.period.start, r.id))
        self._records = {record.id: record for record in records}
        # Why records are twins by source or content, even those that `group` puts in two events.
        self.pairs: dict[str, dict[str, str]] = defaultdict(dict)
        self._clusters = Clusters()
        # Of each event so far: the group that people gave it, and the time its records share.
        self._groups = {record.id: record.group for record in records}
        self._periods = {record.id: record.period for record in records}

        for first, *others in _sharing(records, lambda record: [record.group]).values():
            for other in others:
                self._join(first, other)
        for one, other in _same_source(records):
            self._pair(one, other, "has the same source")
            self._join(one, other)
        for one, other in _same_cause([record for record in records if record.cause]):
            when = "at the same time" if one.simultaneous(other) else "and no date separates them"
            self._pair(one, other, f"gives the same cause {when}")
            # An undated record may match two recurrences. That does not make them one event.
            ours, theirs = (self._periods[self._clusters.find(r.id)] for r in (one, other))
            if ours.overlaps(theirs):
                self._join(one, other)

    def event(self, incident_id: str) -> str:
        """Return the id of an incident's real-world event, shared by all records of it."""
        root = self._clusters.find(incident_id)
        group = self._groups[root]
        # A group is often named after a record, which need not be in it.
        return root if group is None else f"group:{group}" if group in self._records else group

    def reason(self, case_id: str, other_id: str) -> str | None:
        """Say why two records describe the same event, as in "has the same source", or None."""
        case, other = self._records[case_id], self._records[other_id]
        if case_id == other_id:
            return "is the case itself"
        if case.group and case.group == other.group:
            return f"is in the same group, {case.group}"
        through_others = self.event(case_id) == self.event(other_id) and not case.linked(other)
        otherwise = "is a twin of one of its twins" if through_others else None
        return self.pairs[case_id].get(other_id, otherwise)

    def _pair(self, one: _Traits, other: _Traits, reason: str) -> None:
        self.pairs[one.id].setdefault(other.id, reason)
        self.pairs[other.id].setdefault(one.id, reason)

    def _join(self, one: _Traits, other: _Traits) -> None:
        """Mark two records as the same event, unless their `group` fields differ."""
        a, b = self._clusters.find(one.id), self._clusters.find(other.id)
        if not _differ(self._groups[a], self._groups[b]):
            root = self._clusters.join(a, b)
            self._groups[root] = self._groups[a] or self._groups[b]
            starts, ends = zip(self._periods[a], self._periods[b], strict=True)
            self._periods[root] = _Period(max(starts), min(ends))


def _sharing(
    records: Iterable[_Traits], keys: Callable[[_Traits], Iterable[Hashable]]
) -> dict[Hashable, list[_Traits]]:
    """Group records by each key that `keys` gives them, keeping groups of two or more."""
    found: dict[Hashable, list[_Traits]] = defaultdict(list)
    for record in records:
        for key in filter(None, keys(record)):
            found[key].append(record)
    return {key: members for key, members in found.items() if len(members) > 1}


def _has_unrelated(
    records: Iterable[_Traits], count: int, related: Callable[[_Traits, _Traits], bool]
) -> bool:
    """Whether at least `count` of the records are unrelated to one another."""
    unrelated: list[_Traits] = []
    for record in records:
        if len(unrelated) < count and not any(related(record, other) for other in unrelated):
            unrelated.append(record)
    return len(unrelated) == count


def _same_source(records: Sequence[_Traits]) -> Iterator[tuple[_Traits, _Traits]]:
    """Yield pairs of incident records with the same source, unless many events cite it."""

    def related(one: _Traits, other: _Traits) -> bool:
        alike = _alike(one.seen, other.seen) or _alike(one.cause, other.cause)
        same_group = one.group is not None and one.group == other.group
        return same_group or (alike and one.period.overlaps(other.period))

    for members in _sharing(records, lambda record: [record.source]).values():
        if _has_unrelated(members, _STOCK_SOURCE, related):
            continue
        for place, one in enumerate(members):
            for other in members[max(0, place - _NEIGHBOURS) : place]:
                # One page, such as a monthly report, may cover events that people told apart.
                apart = _differ(one.group, other.group) and not one.period.overlaps(other.period)
                if not apart and not one.linked(other):
                    yield one, other


def _same_cause(records: Sequence[_Traits]) -> Iterator[tuple[_Traits, _Traits]]:
    """Yield the pairs of records that seem to be one event: same cause, overlapping times.

    Pairs that people linked as recurrences are left out.
    """

    def related(one: _Traits, other: _Traits) -> bool:
        alike = one.period.overlaps(other.period) and _alike(one.seen, other.seen)
        return alike and (one.simultaneous(other) or not _differ(one.service, other.service))

    # Each cause's own words: those outside the sentences that unrelated records repeat.
    repeated = _sharing(records, lambda record: record.sentences).items()
    stock = {one for one, members in repeated if _has_unrelated(members, _STOCK_SENTENCE, related)}
    own: dict[_Traits, Words] = {r: frozenset().union(*r.sentences - stock) for r in records}
    counts = Counter(word for words in own.values() for word in words)
    weights = {word: (1 + math.log((1 + len(own)) / (1 + n))) ** 2 for word, n in counts.items()}
    lengths = {record: math.sqrt(math.fsum(weights[w] for w in own[record])) for record in records}

    def match(one: _Traits, other: _Traits) -> bool:
        simultaneous, other_service = one.simultaneous(other), _differ(one.service, other.service)
        copied = bool(one.seen) and one.seen == other.seen
        siblings = one.duplicate_of is not None and one.duplicate_of == other.duplicate_of
        if siblings and not (simultaneous or copied):
            return False  # recurrences of one problem share a cause by definition
        if min(len(own[one]), len(own[other])) < _SPECIFIC:
            # A short or stock cause needs the rest of the record to agree.
            alike = copied or (simultaneous and _alike(one.seen, other.seen))
            return one.cause == other.cause and alike and not other_service
        shared = math.fsum(weights[word] for word in own[one] & own[other])
        doubted = _differ(one.group, other.group) or (other_service and not simultaneous)
        return shared / (lengths[one] * lengths[other]) >= (_VERBATIM if doubted else _REWORDED)

    for one, other in _candidates(own, counts):
        if one.period.overlaps(other.period) and not one.linked(other) and match(one, other):
            yield one, other


def _candidates(
    words: dict[_Traits, Words], counts: Counter[str]
) -> Iterator[tuple[_Traits, _Traits]]:
    """Yield a bounded number of possible duplicate pairs: those sharing a cause or rare word."""

    def keys(record: _Traits, among: Iterable[str]) -> list[Hashable]:
        return [(record.cause, record.seen), (record.cause, record.service), *among]

    postings = _sharing(words, lambda record: keys(record, words[record]))
    places = {key: {r: n for n, r in enumerate(members)} for key, members in postings.items()}
    for record, own in words.items():
        rare = sorted((word for word in own if counts[word] > 1), key=lambda w: (counts[w], w))
        near: dict[_Traits, None] = {}
        for key in filter(postings.__contains__, keys(record, rare[:_RARE_WORDS])):
            at = places[key][record]
            near |= dict.fromkeys(postings[key][max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1])
        yield from ((record, other) for other in near if other is not record)
