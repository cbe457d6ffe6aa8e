"""What an importer is, and where it puts the records that it finds."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from pathlib import PurePath
from typing import Any

from oncall_memory.errors import InputError
from oncall_memory.imports.dates import Dates
from oncall_memory.imports.models import HINTS, Notice, ReadOptions, TableReading
from oncall_memory.imports.sources import Origin
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import MAX_NAME, Incident, validate
from oncall_memory.text.decoding import decode_with_name, doubt_about

Record = dict[str, Any]

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_ROWS = re.compile(r"(?:(?P<within>.*):)?(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?")
_UTF_8 = ("utf-8", "utf-8-sig")
_NOTHING_MORE = Origin()


class NoIncidentsError(InputError):
    """The file is something else. That is a problem if it was named, and not if it was found."""


@dataclass
class ImportBatch:
    """The records and notices of one file, or of all the files of an import."""

    options: ReadOptions
    read_found: Callable[["SourceFile"], None]
    boilerplate: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by file name
    template_lines: set[str] = field(default_factory=set)  # of the blank templates that it has
    found: list[tuple[Incident, Origin]] = field(default_factory=list)  # ids may still clash
    incidents: dict[str, Incident] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    problems: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    skipped: list[Notice] = field(default_factory=list)
    formats: dict[str, str] = field(default_factory=dict)
    encodings: dict[str, str] = field(default_factory=dict)
    tables: list[TableReading] = field(default_factory=list)
    left_out: set[str] = field(default_factory=set)  # the entries of that option that applied
    repeats: Counter[str] = field(default_factory=Counter)  # of each id that an importer made

    @cached_property
    def rows_to_leave(self) -> list[re.Match[str]]:
        return list(filter(None, map(_ROWS.fullmatch, self.options.leave_out)))

    def take(self, part: "ImportBatch") -> None:
        """Add what was read from one file, giving each id to one incident."""
        self.problems += part.problems
        self.warnings += part.warnings
        self.skipped += part.skipped
        self.tables += part.tables
        self.formats |= part.formats
        self.encodings |= part.encodings
        self.left_out |= part.left_out
        for incident, origin in part.found:
            self._keep(incident, origin)

    def _keep(self, incident: Incident, origin: Origin) -> None:
        if earlier := self.incidents.get(incident.id):
            place = self.origins[incident.id].place
            if origin.made_id and earlier != incident:
                self.repeats[incident.id] += 1
                suffix = short_hash(incident.title, self.repeats[incident.id])
                incident = incident.model_copy(
                    update={"id": f"{incident.id[: MAX_NAME - 7]}-{suffix}"}
                )
            elif _are_different(earlier, incident, origin):
                reason = f"id: {incident.id!r} belongs to another incident, at {place}"
                self.problems.append(Notice.at(origin, _shown(reason)))
                return
            else:
                later = "" if earlier == incident else " This one counts."
                reason = f"The same incident is at {place}.{later}"
                self.warnings.append(Notice.at(origin, _shown(reason)))
                del self.incidents[incident.id]  # each file's records stay together
        self.incidents[incident.id] = incident
        self.origins[incident.id] = origin


class SourceFile:
    """One file: its content, and the place for the records and notices that come of it."""

    def __init__(self, name: str, data: bytes, batch: ImportBatch, key: str = "") -> None:
        """`key` tells it from other files of the same name."""
        self.name = _UNPRINTABLE.sub("?", name)
        self.suffix = PurePath(self.name).suffix.lower()
        self.data = data
        self.options = batch.options
        self.dates = Dates(batch.options)
        self.sheet: str | None = None  # that is being read
        self._key = key or name
        self._batch = batch
        self.boilerplate = batch.boilerplate.get(self.name, frozenset())

    @cached_property
    def text(self) -> str:
        """The content, decoded. Raises if it is binary or blank."""
        text, encoding = decode_with_name(self.data, self.options.encoding)
        if not text.strip():
            raise NoIncidentsError("The file is empty.")
        if encoding not in _UTF_8 and not self.data.isascii():
            self._batch.encodings[self.name] = encoding
        if text.count("\ufffd") > self.data.count("\ufffd".encode()):
            self.warn(None, f"Some of its bytes are not {encoding}. {HINTS['encoding']}")
        elif not self.options.encoding and (doubt := doubt_about(self.data, encoding)):
            self.warn(None, f"{doubt} {HINTS['encoding']}")
        return text

    def read_as(self, kind: str) -> None:
        self._batch.formats.setdefault(self.name, kind)

    def note_template(self, lines: Iterable[str]) -> None:
        """Tell that a blank template holds these lines, so that they count in no other file."""
        self._batch.template_lines.update(lines)

    def read_member(self, name: str, data: bytes) -> None:
        """Read a file in this archive, as if it had been found in a folder."""
        member = SourceFile(f"{self.name}/{name}", data, self._batch, f"{self._key}/{name}")
        self._batch.read_found(member)

    def list_table(self, columns: Mapping[str, str], unused: list[str], *, read: bool) -> None:
        """Tell which header was taken for each field, and which filled columns for none."""
        table = TableReading(
            file=self.name,
            sheet=self.sheet and _shown(self.sheet),
            read=read,
            columns={field: _shown(header)[:100] for field, header in columns.items()},
            unused_columns=[_shown(header)[:100] for header in dict.fromkeys(unused)],
        )
        self._batch.tables.append(table)

    def refuse(self, line: int | None, reason: str) -> None:
        if not self.leave_out(line):
            self._batch.problems.append(self._notice(line, reason))

    def warn(self, line: int | None, reason: str) -> None:
        if line is None or not self._asked_to_leave(line):
            self._batch.warnings.append(self._notice(line, reason))

    def skip(self, reason: str, line: int | None = None) -> None:
        self._batch.skipped.append(self._notice(line, reason))

    def leave_out(self, line: int | None = None) -> bool:
        """Whether the user asked to leave out this line, or this sheet or file. It is noted."""
        if entries := self._asked_to_leave(line):
            self._batch.left_out.update(entries)
            self.skip("Left out, as asked.", line)
        return bool(entries)

    @contextmanager
    def row(self, line: int | None) -> Iterator[None]:
        """Bad input inside refuses this row alone."""
        try:
            yield
        except InputError as error:
            self.refuse(line, str(error))

    def add(
        self,
        line: int | None,
        record: Mapping[str, Any],
        *,
        id_stated: bool = True,
        origin: Origin = _NOTHING_MORE,
    ) -> None:
        """`id_stated` is false for an id that the importer made, which another file may get too."""
        incident = validate(Incident, record)
        if self.leave_out(line):
            return
        made = not id_stated or record.get("id") is None or not str(record["id"]).strip()
        origin = replace(
            origin,
            file=self.name,
            file_key=self._key,
            sheet=self.sheet and _UNPRINTABLE.sub("?", self.sheet),
            line=line,
            boilerplate=self.boilerplate,
            made_id=incident.id if made else None,
        )
        self._batch.found.append((incident, origin))

    def _asked_to_leave(self, line: int | None) -> list[str]:
        if not self.options.leave_out:
            return []
        files = [self.name, PurePath(self.name).name]
        sheets = [f"{name}[{self.sheet}]" for name in files] + [self.sheet] if self.sheet else []
        if line is None:
            return [entry for entry in self.options.leave_out if entry in (*files, *sheets)]
        return [
            rows[0]
            for rows in self._batch.rows_to_leave
            if rows["within"] in (None, *files, *sheets)
            and int(rows["first"]) <= line <= int(rows["last"] or rows["first"])
        ]

    def _notice(self, line: int | None, reason: str) -> Notice:
        sheet = self.sheet and _shown(self.sheet)
        return Notice(file=self.name, sheet=sheet, line=line, reason=_shown(reason))


@dataclass(frozen=True)
class Importer:
    """One file format. `read` hands each record to the file's `add`."""

    recognises: Callable[[SourceFile], bool]
    read: Callable[[SourceFile], None]


def short_hash(*parts: object) -> str:
    """Part of an id: changing it changes the ids of records that users import again."""
    text = "\n".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]


def _are_different(earlier: Incident, later: Incident, origin: Origin) -> bool:
    then, now = earlier.occurred_at, later.occurred_at
    other_day = then and now and abs(then - now) >= timedelta(days=2)
    return earlier.title != later.title or bool(other_day and origin.local_id)


def _shown(text: str) -> str:
    return _UNPRINTABLE.sub(" ", mask(text))
