"""Matches imported incidents to stored ones, so that a second import makes no duplicates.

An id that a file gives is believed, unless the two are plainly different incidents. Many rows and
postmortems give none, so `_RULES` recognise them. What no rule settles becomes a new record, which
loses nothing. If it resembles a stored one, it is a possible duplicate, and a person decides.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import time, timedelta
from functools import cached_property
from itertools import groupby, islice
from pathlib import PurePath

from oncall_memory.imports.sources import DATED, Attached, Origin, RecordSource, digest
from oncall_memory.masking.secrets import mask
from oncall_memory.records.intake import MaskedRecord
from oncall_memory.records.models import MAX_NAME, Incident
from oncall_memory.records.names import service_key
from oncall_memory.records.revisions import Revision

_CONTENT_ID = re.compile(r"inc-[0-9a-f]{12}")  # a hash of what the record says
TITLE_HASH = r"(-[0-9a-f]{6})+$"  # ends the id of a postmortem whose file's name says little
_CANDIDATES = 25  # under each key, so that many look-alikes cost no more than a few
_A_DAY = timedelta(days=1)


@dataclass(frozen=True)
class IncomingRecord(MaskedRecord):
    """An incident from an imported file, validated and with secrets masked, not yet stored."""

    read_id: str  # before masking, which is how the importer knows it
    origin: Origin
    source: RecordSource
    past: Sequence[Revision]  # from an export
    attached: Mapping[str, Sequence[Attached]]

    @property
    def is_write_up(self) -> bool:
        """Whether this incident comes from a whole postmortem, and not from a row or a ticket."""
        return self.incident.retrospective and self.origin.line is None


@dataclass(eq=False)
class StoredRecord:
    """An incident in the ledger, with its source files, for matching against imported ones."""

    incident: Incident
    sources: Sequence[RecordSource]  # none if it is a person's, an alert's or from release 0.1
    imported: bool = True  # an import created it
    corrected: frozenset[str] = frozenset()
    merged_into: str | None = None

    @cached_property
    def title(self) -> str:
        # Masked again, in case more is masked now than when it was stored.
        return _plain(self.incident.title if self.sources else mask(self.incident.title))

    @cached_property
    def keys(self) -> set[Hashable]:
        sources = (None, *self.sources)
        return {key for one in sources for key in _keys(self.incident, self.title, one).items()}

    def __str__(self) -> str:
        facts = [repr(self.incident.title[:80]), day_of(self.incident)]
        facts += [f"from {source.place}" for source in self.sources[:1]]
        return f"{self.incident.id} ({', '.join(filter(None, facts))})"


@dataclass(frozen=True)
class Placement:
    """The id under which an imported incident will be stored, or the reason why it is refused."""

    id: str
    is_new: bool = False
    refusal: str | None = None
    resembles: StoredRecord | None = None


class _Pair:
    """An imported incident and a stored one, with tests of whether they are the same incident."""

    def __init__(self, new: IncomingRecord, old: StoredRecord) -> None:
        self.new, self.old = new, old
        # What the same file said of the stored record before, if it came from there.
        self.earlier = next((s for s in old.sources if s.file_key == new.source.file_key), None)
        self.from_other_file = bool(old.sources) and not self.earlier
        self.same_line = bool(self.earlier and self.earlier.location == new.source.location)
        self.same_name = new.is_write_up and stem_of(new.source.key) == stem_of(old.incident.id)
        times = (new.incident.occurred_at, old.incident.occurred_at)
        self.times = [moment for moment in times if moment]
        is_redated = len(self.times) == 2 and not self._was_imported_before(DATED, "occurred_at")
        self.apart = abs(self.times[0] - self.times[1]) if is_redated else timedelta()

    def is_allowed(self) -> bool:
        """Whether the imported incident is eligible to be matched to the stored one by content.

        It is not if both files gave explicit ids. A stored incident that was not imported can be
        matched only by its id.
        """
        new, old = self.new, self.old
        if not new.source.stated:
            return old.imported or old.incident.id == new.incident.id
        had_none = _CONTENT_ID.match(old.incident.id) and not any(s.stated for s in old.sources)
        return old.imported and bool(had_none) and not new.origin.export

    def is_id_clash(self) -> bool:
        """Whether the imported and the stored incident share an id but are different incidents."""
        attaches = self.new.is_write_up and not self.old.imported
        if self.new.past or attaches or self.old.corrected & {"title", "occurred_at"}:
            return False
        other_title, other_day = not self._agrees("title"), self.apart >= 2 * _A_DAY
        if not self.new.origin.local_id or not self.from_other_file:
            return other_title and other_day  # an edit changes one or the other
        if other_day:  # next year's sheet may count from INC-1 again
            return other_title or not self._has_same_text()
        is_tied = self._has_similar_title() or self._has_same_text()
        return other_title and not (is_tied or (len(self.times) == 2 and self._has_same_time()))

    def is_same_document(self) -> bool:
        """Whether the imported postmortem is the stored one, by file name and text or title."""
        is_named_alike = self.same_name or (self.new.is_write_up and self.same_line)
        if not (is_named_alike and self.old.incident.retrospective):
            return False
        if self.from_other_file and self._agrees("title") is False:
            return False  # another folder's file of that name, which may be a copied template
        # Failures recur, so under another date only the very same text is an edit.
        has_its_cause = self._agrees("root_cause") and not self.from_other_file
        is_edit = self._has_same_title() or has_its_cause
        return bool(self._agrees("narrative") or (is_edit and self.apart <= _A_DAY))

    def has_same_title_and_date(self) -> bool:
        """Whether the imported and the stored incident have the same title and date.

        It is false if their services or texts show that they differ.
        """
        if not (self._has_same_title() and self._has_same_time()):
            return False
        if self.earlier:
            return True
        service = self._agrees("service")
        if service is False or len(self.times) == 1:
            return False
        is_tied = self.times and (service or time() not in (t.time() for t in self.times))
        return bool(is_tied) or False not in map(self._agrees, ("root_cause", "description"))

    def is_retitled_row(self) -> bool:
        """Whether the imported row is the stored incident with only its title changed."""
        return bool(self.earlier and self.times) and self._has_same_text()

    def was_misread(self) -> bool:
        """Whether the stored incident is a copy of the imported one with garbled characters.

        Release 0.1 could read non-ASCII titles in the wrong encoding.
        """
        says_nothing = self.old.sources and not any(source.said for source in self.old.sources)
        ours, theirs = self.new.incident, self.old.incident
        is_alike = service_key(ours.service) == service_key(theirs.service)
        return bool(
            says_nothing and is_alike and self._has_same_time() and not ours.title.isascii()
        )

    def is_possible_duplicate(self) -> bool:
        """Whether the imported incident resembles the stored one enough to ask a person.

        At least two of their titles, days, texts and places in a file must be alike.
        """
        old = self.old
        both_have_ids = self.new.source.stated and all(source.stated for source in old.sources)
        is_other = self.apart > _A_DAY or self._agrees("service") is False
        if old.incident.status == "retired" or both_have_ids or (is_other and not self.earlier):
            return False
        signs = [self._has_similar_title(), self._has_same_text(), self.same_line or self.same_name]
        return sum(signs) + (self.apart < _A_DAY) >= 2

    def _agrees(self, name: str) -> bool | None:
        """Whether the imported and the stored incident have the same value in a field.

        Returns None if either has no value, or if they differ and a person set the stored one.
        """
        ours, theirs = getattr(self.new.incident, name), getattr(self.old.incident, name)
        if name not in self.new.source.said or not theirs:
            return None
        if name == "title":
            ours, theirs = _plain(ours), self.old.title
        elif name == "service":
            ours, theirs = service_key(ours), service_key(theirs)
        if ours == theirs or self._was_imported_before(name):
            return True
        is_from_a_file = not self.old.sources or any(name in s.said for s in self.old.sources)
        return False if is_from_a_file else None

    def _was_imported_before(self, *names: str) -> bool:
        """Whether an earlier import gave the stored incident the same value in any of `names`."""
        said = self.new.source.said
        return any(n in said and s.said.get(n) == said[n] for n in names for s in self.old.sources)

    def _has_same_title(self) -> bool:
        # A document with no heading is titled by its file's name, which other folders may use too.
        is_file_name = self.new.incident.title == PurePath(self.new.source.file).stem
        is_from_another = self.new.is_write_up and self.from_other_file
        return bool(self._agrees("title")) and not (is_file_name and is_from_another)

    def _has_similar_title(self) -> bool:
        ours, theirs = set(_plain(self.new.incident.title).split()), set(self.old.title.split())
        return 2 * len(ours & theirs) > len(ours | theirs)

    def _has_same_text(self) -> bool:
        return any(map(self._agrees, ("root_cause", "description", "narrative")))

    def _has_same_time(self) -> bool:
        """Whether the two incidents' start times agree. A bare date matches any time that day."""
        is_whole_day = time() in (moment.time() for moment in self.times)
        return not self.apart or (is_whole_day and self.times[0].date() == self.times[1].date())


# The surest first: the keys under which to look for a record, and what must then hold.
_RULES: Sequence[tuple[str, Callable[[_Pair], bool]]] = (
    ("same-row same-content", lambda pair: True),
    ("id", lambda pair: bool(_CONTENT_ID.fullmatch(pair.new.incident.id))),
    ("location name", _Pair.is_same_document),
    ("location as-written title-and-day title", _Pair.has_same_title_and_date),
    ("all-but-title", _Pair.is_retitled_row),
    ("day", _Pair.was_misread),
)
_RESEMBLANCE_KEYS = "location name all-but-date title-and-day day title"


def _keys(incident: Incident, title: str, source: RecordSource | None) -> dict[str, Hashable]:
    """Return the lookup keys, such as title and day, for matching an incident to its copies."""
    day = day_of(incident)
    keys: dict[str, Hashable] = {"id": incident.id, "name": stem_of(incident.id), "day": day}
    keys |= {"title": title, "title-and-day": (title, day)}
    if source is None:
        return keys
    said = source.said

    def without(*names: str) -> Hashable:
        return source.file_key, digest({n: value for n, value in said.items() if n not in names})

    return keys | {
        "id": source.key,
        "location": source.location,
        "same-row": without(),
        "same-content": (source.key, digest(said)),
        "as-written": (said.get("title"), said.get(DATED) or said.get("occurred_at")),
        "all-but-title": without("title", "source_url"),  # a log's link holds the title's hash
        "all-but-date": without("occurred_at", "resolved_at", "impact_minutes", DATED),
    }


class _Matcher:
    """Matches imported incidents to stored ones, file by file, and gives the rest new ids."""

    def __init__(self, incoming: Sequence[IncomingRecord], stored: Sequence[StoredRecord]) -> None:
        self.placed: dict[str, Placement] = {}  # by `read_id`
        self._keys = {
            n.read_id: _keys(n.incident, _plain(n.incident.title), n.source) for n in incoming
        }
        self._stated_ids = {new.incident.id for new in incoming if new.source.stated}
        self._rows_of_file = Counter(source.file_key for old in stored for source in old.sources)
        self._by_id = {old.incident.id: old for old in stored}
        self._index: dict[Hashable, dict[StoredRecord, None]] = defaultdict(dict)
        self._pairs: list[_Pair] = []  # of the file that is being placed
        self._offer(stored)

    def place_file(self, records: Sequence[IncomingRecord]) -> None:
        for new in (new for new in records if new.source.stated):
            self._place_by_id(new)
        for keys, holds in _RULES:
            self._apply(records, keys, holds)
        # If most rows are still on their lines, one that differs in a single cell was edited.
        stayed = sum(pair.same_line for pair in self._pairs)
        if self._rows_of_file[records[0].source.file_key] <= 2 * stayed:
            self._apply(records, "all-but-title all-but-date", lambda pair: pair.same_line)
        created = [self._create(new) for new in records if new.read_id not in self.placed]
        self._offer([*(pair.old for pair in self._pairs), *created])  # for the files that follow
        self._pairs = []

    def _place_by_id(self, new: IncomingRecord) -> None:
        id = new.incident.id
        # A record that had no id when it was stored keeps its own, and its source has the new one.
        renamed = (p.old for p in self._find(new, "id") if any(s.stated for s in p.old.sources))
        if not (old := self._by_id.get(id) or (None if new.origin.export else next(renamed, None))):
            return
        if (pair := _Pair(new, old)).is_id_clash():
            reason = f"This id is that of another incident in the ledger, {old}. Give it its own."
            self.placed[new.read_id] = Placement(id, refusal=reason)
        else:
            self._accept(pair)

    def _apply(
        self, records: Sequence[IncomingRecord], keys: str, holds: Callable[[_Pair], bool]
    ) -> None:
        for new in (new for new in records if new.read_id not in self.placed):
            if pair := next(
                (p for p in self._find(new, keys) if p.is_allowed() and holds(p)), None
            ):
                self._accept(pair)

    def _accept(self, pair: _Pair) -> None:
        new, old = pair.new, pair.old
        # What a file has newly to say of a merged duplicate goes to the record that was kept.
        is_news = not new.origin.export and all(s.said != new.source.said for s in old.sources)
        self.placed[new.read_id] = Placement((is_news and old.merged_into) or old.incident.id)
        self._pairs.append(pair)
        for key in old.keys:
            self._index[key].pop(old, None)

    def _create(self, new: IncomingRecord) -> StoredRecord:
        id, attempt = new.incident.id, 0
        while not new.source.stated and (id in self._by_id or id in self._stated_ids):
            suffix = digest([new.source.said, attempt := attempt + 1])[:6]
            id = f"{new.incident.id[: MAX_NAME - 7]}-{suffix}"
        pairs = () if new.origin.export else self._find(new, _RESEMBLANCE_KEYS)
        alike = next((pair.old for pair in pairs if pair.is_possible_duplicate()), None)
        self.placed[new.read_id] = Placement(id, is_new=True, resembles=alike)
        self._by_id[id] = StoredRecord(new.incident.model_copy(update={"id": id}), [new.source])
        return self._by_id[id]

    def _find(self, new: IncomingRecord, names: str) -> Iterator[_Pair]:
        for name in names.split():
            found = self._index.get((name, self._keys[new.read_id][name]), ())
            yield from (_Pair(new, old) for old in list(islice(found, _CANDIDATES)))

    def _offer(self, stored: Iterable[StoredRecord]) -> None:
        for old in stored:
            for key in old.keys:
                self._index[key][old] = None


def identify(
    incoming: Sequence[IncomingRecord], stored: Sequence[StoredRecord]
) -> dict[str, Placement]:
    """Decide for each imported incident whether it updates a stored one, is new or is refused.

    The result is keyed by `read_id`. One file of an import can update what an earlier file adds.
    """
    matcher = _Matcher(incoming, stored)
    for _, of_file in groupby(incoming, lambda new: new.source.file_key):
        matcher.place_file(list(of_file))
    return matcher.placed


def stem_of(id: str) -> str:
    """Return a postmortem's id without the hash suffix that separates files of the same name."""
    return re.sub(TITLE_HASH, "", id)


def day_of(incident: Incident) -> str | None:
    return f"{incident.occurred_at:%F}" if incident.occurred_at else None


def _plain(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.findall(r"[^\W_]+", folded)) or text
