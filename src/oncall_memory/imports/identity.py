"""Which stored record an arriving one is, if any. Nothing here does I/O.

An id that a file gives is believed, unless the two are plainly different incidents. Many rows and
postmortems give none, and the id made for them changes when they are edited, or is another file's
too. Those are recognised by what they say. In doubt they are two records, which loses nothing.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from functools import cached_property
from itertools import groupby, islice, pairwise

from oncall_memory.imports.arrivals import Arrival
from oncall_memory.imports.sources import DATED, NUMBER, Source, digest
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import MAX_NAME, Incident
from oncall_memory.records.names import service_key

_CONTENT_ID = re.compile(r"inc-[0-9a-f]{12}")
TITLE_HASH = r"(-[0-9a-f]{6})+$"  # ends the id of a postmortem whose file's name says little
_COMPARED = 20_000  # characters of a text
_CANDIDATES = 25  # of each kind, so that many look-alikes cost no more than a few
_TELLING = 8  # pairs of words: fewer can be shared by chance
_A_DAY = timedelta(days=1)


@dataclass(eq=False)
class Candidate:
    """A record that an arrival might be."""

    incident: Incident
    sources: Sequence[Source] = ()  # none if it is a person's, an alert's or an earlier release's
    imported: bool = True  # an import created it
    corrected: frozenset[str] = frozenset()

    @property
    def is_unreadable(self) -> bool:
        """Whether its files said nothing that could be read, so its text cannot be compared."""
        return bool(self.sources) and not any(source.said for source in self.sources)

    @cached_property
    def title(self) -> str:
        # Masked again, in case more is masked now than when it was stored.
        return _plain(self.incident.title if self.sources else mask(self.incident.title))

    @cached_property
    def phrases(self) -> set[tuple[str, str]]:
        told = [self.incident.description, *(self.incident.narrative or "").splitlines()]
        text = " ".join(line for line in told if not line.startswith("#"))
        return set(pairwise(word for word in _plain(text).split() if not word.isdecimal()))


@dataclass(frozen=True)
class Target:
    """The id under which an arrival is stored."""

    id: str
    is_new: bool = False
    refusal: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class _Likeness:
    """True where two records agree, False where they differ, None where one does not say."""

    title: bool | None
    near_title: bool
    when: bool | None
    service: bool | None
    substance: bool | None  # the cause and the text
    same_text: bool  # all but a few words
    own: bool  # the record came from this very file before

    @property
    def score(self) -> int:
        aspects = (self.title, self.when, self.service, self.substance)
        return 2 * (aspects.count(True) - aspects.count(False)) + self.near_title + self.own


def needs_search(arrival: Arrival, known_ids: Iterable[str]) -> bool:
    """Whether its id leaves open which record it is."""
    id = arrival.incident.id
    sure = id in known_ids and (arrival.source.stated or _CONTENT_ID.fullmatch(id))
    return not sure and not arrival.origin.export


def stem_of(id: str) -> str:
    return re.sub(TITLE_HASH, "", id)


def identify(arrivals: Sequence[Arrival], stored: Iterable[Candidate]) -> dict[Arrival, Target]:
    """File by file, so that a later file can update what an earlier one creates."""
    index = _Index(stored)
    targets: dict[Arrival, Target] = {}
    stated = {arrival.incident.id for arrival in arrivals if arrival.source.stated}
    for _, of_file in groupby(arrivals, lambda arrival: arrival.source.file_key):
        targets |= _FileMatch(index, list(of_file), stated).targets()
    return targets


class _Index:
    """The candidates, under every key by which an arrival may look for them."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        self.by_id: dict[str, Candidate] = {}
        self.rows_of_file: Counter[str] = Counter()
        self._under: dict[Hashable, dict[Candidate, None]] = defaultdict(dict)
        for candidate in candidates:
            self.rows_of_file.update(source.file_key for source in candidate.sources)
            self.offer(candidate)

    def offer(self, candidate: Candidate) -> None:
        self.by_id[candidate.incident.id] = candidate
        for key in _keys(candidate):
            self._under[key][candidate] = None

    def withdraw(self, candidate: Candidate) -> None:
        for key in _keys(candidate):
            self._under[key].pop(candidate, None)

    def find(self, keys: Iterable[Hashable]) -> list[Candidate]:
        found = (c for key in keys for c in islice(self._under.get(key, ()), _CANDIDATES))
        return list(dict.fromkeys(found))


@dataclass
class _FileMatch:
    """Pairs the records of one file with candidates, the surest first, and each only once."""

    index: _Index
    arrivals: Sequence[Arrival]
    stated_ids: set[str]  # of the whole import
    _targets: dict[Arrival, Target] = field(default_factory=dict)
    _paired: dict[Candidate, Arrival] = field(default_factory=dict)

    def targets(self) -> dict[Arrival, Target]:
        for arrival in self.arrivals:
            self._by_stated_id(arrival)
        for arrival in self._open():
            said = ("said", digest(arrival.source.said))
            keys = [(arrival.source.file_key, *said), (arrival.source.key, *said)]
            self._pair_first(arrival, self.index.find(keys))
        for arrival in self._open():
            if _CONTENT_ID.fullmatch(arrival.incident.id):
                self._pair_first(arrival, self.index.find([("key", arrival.incident.id)]))
        self._by_likeness(in_place=False)
        if self._edited_in_place():
            self._by_likeness(in_place=True)
        created = [self._create(arrival) for arrival in self._open()]
        for candidate in (*self._paired, *created):
            self.index.offer(candidate)
        return {arrival: self._targets[arrival] for arrival in self.arrivals}

    def _open(self) -> list[Arrival]:
        return [arrival for arrival in self.arrivals if arrival not in self._targets]

    def _pair(self, arrival: Arrival, candidate: Candidate) -> None:
        self._targets[arrival] = Target(candidate.incident.id)
        self._paired[candidate] = arrival
        self.index.withdraw(candidate)

    def _pair_first(self, arrival: Arrival, candidates: Sequence[Candidate]) -> None:
        if found := next((c for c in candidates if _may_be(arrival, c)), None):
            self._pair(arrival, found)

    def _by_stated_id(self, arrival: Arrival) -> None:
        id = arrival.incident.id
        if not arrival.source.stated:
            return
        known = self.index.by_id.get(id)
        if not known and not arrival.origin.export:
            known = next(iter(self.index.find([("stated", id)])), None)
        if known and _clashes(arrival, known):
            self._targets[arrival] = Target(id, refusal=_clash(known))
        elif known:
            self._pair(arrival, known)

    def _by_likeness(self, *, in_place: bool) -> None:
        pairs = []
        for arrival in self._open():
            new, keys = Candidate(arrival.incident, [arrival.source]), _wanted(arrival)
            for old in self.index.find([_line(arrival.source)] if in_place else keys):
                if _may_be(arrival, old):
                    likeness = _likeness(arrival, new, old)
                    if _is_same(arrival, old, likeness, in_place=in_place):
                        stayed = _line(arrival.source) in map(_line, old.sources)
                        pairs.append((likeness.score + stayed, arrival, old))
        for _, arrival, old in sorted(pairs, key=lambda pair: -pair[0]):
            if arrival not in self._targets and old not in self._paired:
                self._pair(arrival, old)

    def _edited_in_place(self) -> bool:
        """Whether most of the rows that this file had are still on their lines."""
        stayed = sum(_line(a.source) in map(_line, c.sources) for c, a in self._paired.items())
        return 0 < self.index.rows_of_file[self.arrivals[0].source.file_key] <= 2 * stayed

    def _create(self, arrival: Arrival) -> Candidate:
        incident, note = arrival.incident, None
        id, attempt = incident.id, 0
        while not arrival.source.stated and (id in self.index.by_id or id in self.stated_ids):
            suffix = digest([arrival.source.said, attempt := attempt + 1])[:6]
            id = f"{incident.id[: MAX_NAME - 7]}-{suffix}"
        if not arrival.source.stated:
            keys = [("key", incident.id), ("title", _plain(incident.title), _day(incident))]
            if alike := next((c for c in self.index.find(keys) if c.imported), None):
                note = f"It is taken for another incident than {_described(alike)}."
        self._targets[arrival] = Target(id, is_new=True, note=note)
        candidate = Candidate(incident.model_copy(update={"id": id}), [arrival.source])
        self.index.by_id[id] = candidate
        return candidate


def _keys(candidate: Candidate) -> Iterator[Hashable]:
    incident = candidate.incident
    yield "key", incident.id
    if incident.retrospective:
        yield "stem", stem_of(incident.id)
    yield "title", candidate.title, _day(incident)
    if incident.occurred_at:
        yield "day", _day(incident)
    for source in candidate.sources:
        said = digest(source.said)
        yield from ((source.file_key, "said", said), (source.key, "said", said))
        yield from _marks(source)
        if source.stated:
            yield "stated", source.key


def _wanted(arrival: Arrival) -> Iterator[Hashable]:
    yield from _marks(arrival.source)
    if arrival.is_write_up:
        yield "stem", stem_of(arrival.source.key)
    title = _plain(arrival.incident.title)
    yield from (("title", title, _day(arrival.incident)), ("title", title, None))
    yield "day", _day(arrival.incident)


def _marks(source: Source) -> Iterator[Hashable]:
    yield "key", source.key
    yield "written", source.said.get("title"), source.said.get(DATED)
    yield _line(source)
    if NUMBER in source.said:
        yield "number", source.file_key, source.sheet, source.said[NUMBER]


def _line(source: Source) -> Hashable:
    return "line", source.file_key, source.sheet, source.line


def _may_be(arrival: Arrival, old: Candidate) -> bool:
    """A new id that a file gives can be only for a record that had none."""
    if arrival.origin.export:
        return False
    if not arrival.source.stated:
        return old.imported or old.incident.id == arrival.incident.id
    nameless = _CONTENT_ID.match(old.incident.id) and not any(s.stated for s in old.sources)
    return old.imported and bool(nameless)


def _is_same(arrival: Arrival, old: Candidate, like: _Likeness, *, in_place: bool) -> bool:
    if in_place or _has_its_name(arrival, old):
        return _is_edit(arrival, old, like, in_place=in_place)
    if like.when is False or (like.service is False and not (like.own and like.title)):
        return False
    if like.title is False:
        return bool(like.when and like.substance and (like.own or like.near_title))
    if like.title is None or (old.incident.occurred_at and not like.when and not like.own):
        return bool(like.substance and like.when)
    began = arrival.incident.occurred_at
    to_the_minute = began and began == old.incident.occurred_at and began.time() != time()
    pinned = like.when and (like.service or to_the_minute)
    return like.own or like.substance is not False or bool(pinned)


def _has_its_name(arrival: Arrival, old: Candidate) -> bool:
    """Whether it comes under the record's file name or row number."""
    source = arrival.source
    own = [s for s in old.sources if s.file_key == source.file_key]
    if arrival.is_write_up and old.incident.retrospective:
        return any(s.line is None for s in own) or stem_of(source.key) == stem_of(old.incident.id)
    numbered = NUMBER in source.said and any(s.said.get(NUMBER) == source.said[NUMBER] for s in own)
    return numbered or source.key in (old.incident.id, *(s.key for s in old.sources))


def _is_edit(arrival: Arrival, old: Candidate, like: _Likeness, *, in_place: bool) -> bool:
    """Of a record in its old place, one of the title, the date and the substance may differ."""
    if arrival.is_write_up and like.same_text and like.substance:
        return True
    # Failures recur, so another date is an edit only if more than the name says so.
    redated = in_place or (like.own and like.substance and not arrival.is_write_up)
    if like.when is False and not redated and _apart(arrival.incident, old.incident) > _A_DAY:
        return False
    title = True if like.near_title and like.substance is not False else like.title
    differences = (title, like.when, like.substance).count(False)
    backed = title or like.substance or (like.own and like.when and like.substance is None)
    return differences == 0 or (differences == 1 and bool(backed))


def _clashes(arrival: Arrival, old: Candidate) -> bool:
    """Whether two records with one id are different incidents."""
    attaches = arrival.is_write_up and not old.imported
    if arrival.past or attaches or old.corrected & {"title", "occurred_at"}:
        return False
    like = _likeness(arrival, Candidate(arrival.incident, [arrival.source]), old)
    other_day = like.when is False and _apart(arrival.incident, old.incident) >= 2 * _A_DAY
    if not arrival.origin.local_id or like.own or not old.sources:
        return like.title is False and other_day  # an edit changes one or the other
    if other_day:  # next year's sheet may count from INC-1 again
        return not (like.title and like.substance)
    return like.title is False and not (like.near_title or like.when or like.substance)


def _clash(old: Candidate) -> str:
    return f"This id is that of another incident in the ledger, {_described(old)}. Give it its own."


def _described(old: Candidate) -> str:
    facts = [repr(old.incident.title[:80]), _day(old.incident)]
    facts += [f"from {source.place}" for source in old.sources[:1]]
    return f"{old.incident.id} ({', '.join(str(fact) for fact in facts if fact)})"


def _likeness(arrival: Arrival, new: Candidate, old: Candidate) -> _Likeness:
    source, ours, theirs = arrival.source, new.incident, old.incident
    own = any(s.file_key == source.file_key for s in old.sources)

    if old.is_unreadable and not ours.title.isascii():
        same = _same_time(ours, theirs) and service_key(ours.service) == service_key(theirs.service)
        return _Likeness(same, same, same, None, None, same_text=False, own=own)

    def as_before(name: str) -> bool:
        """A file said so before, whatever a person has made of it since."""
        return any(name in s.said and s.said[name] == source.said.get(name) for s in old.sources)

    def agree(name: str, alike: bool) -> bool | None:
        by_a_file = not old.sources or any(name in s.said for s in old.sources)
        if name not in source.said or not getattr(theirs, name):
            return None
        return alike or as_before(name) or (False if by_a_file else None)

    title: bool | None = old.title == new.title or as_before("title")
    if title and not own and old.sources and new.title in _plain(source.file) and not source.line:
        title = None  # it has no heading, and its name may be another folder's too
    cause = agree("root_cause", _overlap(_words(ours.root_cause), _words(theirs.root_cause)) >= 0.6)
    shorter = min(len(new.phrases), len(old.phrases))
    shared = len(new.phrases & old.phrases)
    # A template's own sentences can make up most of a short write-up.
    text = shared >= (0.6 if title else 0.8) * shorter if shorter else None
    substance = cause if text is None else text
    if cause is not None and text is not None and cause != text:
        # One cause can strike twice in a day, and a cause can be corrected.
        twice = old.sources and not own and not arrival.is_write_up
        substance = not twice if cause else bool(title)
    when = agree("occurred_at", as_before(DATED) or _same_time(ours, theirs))
    return _Likeness(
        title=title,
        near_title=_overlap(_words(ours.title), _words(theirs.title)) >= 0.5,
        when=when,
        service=agree("service", service_key(ours.service) == service_key(theirs.service)),
        substance=substance,
        same_text=shared >= max(0.9 * shorter, _TELLING),
        own=own,
    )


def _same_time(one: Incident, other: Incident) -> bool:
    """Or the same day, if one of them gives no time."""
    a, b = one.occurred_at, other.occurred_at
    return a == b or bool(a and b and a.date() == b.date() and time() in (a.time(), b.time()))


def _apart(one: Incident, other: Incident) -> timedelta:
    a, b = one.occurred_at, other.occurred_at
    return abs(a - b) if a and b else timedelta()


def _day(incident: Incident) -> str | None:
    moment: datetime | None = incident.occurred_at
    return f"{moment:%F}" if moment else None


def _plain(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text[:_COMPARED]).casefold()
    return " ".join(re.findall(r"[^\W_]+", folded)) or text


def _words(text: str | None) -> set[str]:
    return set(_plain(text or "").split())


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)
