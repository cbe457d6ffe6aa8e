"""What an importer is, and the file that it reads records from and reports to."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from oncall_memory.errors import InputError
from oncall_memory.imports.dates import Dates
from oncall_memory.imports.models import (
    HINTS,
    UNPRINTABLE,
    Notice,
    ReadNotes,
    ReadOptions,
    TableReading,
    safe_text,
)
from oncall_memory.imports.sources import Origin
from oncall_memory.records.models import Incident, validate
from oncall_memory.text.decoding import decode_with_name, doubt_about

Record = dict[str, Any]

_ROWS = re.compile(r"(?:(?P<within>.*):)?(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?")


class NoIncidentsError(InputError):
    """The file lists no incidents. It is refused if the user named it, and else skipped."""


class FileResult(ReadNotes):
    """The records and notices that came of one file, or of all the files in one ZIP."""

    found: list[tuple[Incident, Origin]] = []  # ids may still clash
    template_lines: set[str] = set()  # of blank templates, which then count in no other file
    left_out: set[str] = set()  # the entries of that option that applied


class SourceFile:
    """One file that is being read. An importer hands it the records and notices that it finds."""

    def __init__(
        self,
        name: str,
        data: bytes,
        options: ReadOptions,
        *,
        key: str,  # tells it from other files of the same name
        boilerplate: Mapping[str, frozenset[str]],  # the lines to read files without, by name
    ) -> None:
        self.name = UNPRINTABLE.sub("?", name)
        self.suffix = PurePath(self.name).suffix.lower()
        self.data, self.options, self.result = data, options, FileResult()
        self.dates = Dates(options)
        self.sheet: str | None = None  # that is being read
        self.boilerplate = boilerplate.get(self.name, frozenset())
        self._key, self._all_boilerplate = key, boilerplate

    def member(self, name: str, data: bytes) -> "SourceFile":
        """Open a file in this archive. What comes of it goes into the archive's result."""
        name, key = f"{self.name}/{name}", f"{self._key}/{name}"
        member = SourceFile(name, data, self.options, key=key, boilerplate=self._all_boilerplate)
        member.result = self.result
        return member

    @cached_property
    def text(self) -> str:
        """The content, decoded. Raises if it is binary or blank."""
        text, encoding = decode_with_name(self.data, self.options.encoding)
        if not text.strip():
            raise NoIncidentsError("The file is empty.")
        if encoding not in ("utf-8", "utf-8-sig") and not self.data.isascii():
            self.result.encodings[self.name] = encoding
        if text.count("\ufffd") > self.data.count("\ufffd".encode()):
            self.warn(None, f"Some of its bytes are not {encoding}. {HINTS['encoding']}")
        elif not self.options.encoding and (doubt := doubt_about(self.data, encoding)):
            self.warn(None, f"{doubt} {HINTS['encoding']}")
        return text

    def read_as(self, kind: str) -> None:
        """Note the file's format, for the import's report."""
        self.result.formats.setdefault(self.name, kind)

    def list_table(self, columns: Mapping[str, str], unused: list[str], *, read: bool) -> None:
        """Report which header was taken for each field, and which filled columns for none."""
        table = TableReading(
            file=self.name,
            sheet=self.sheet and safe_text(self.sheet),
            read=read,
            columns={field: safe_text(header)[:100] for field, header in columns.items()},
            unused_columns=[safe_text(header)[:100] for header in dict.fromkeys(unused)],
        )
        self.result.tables.append(table)

    def refuse(self, line: int | None, reason: str) -> None:
        """Report a line, or with None the whole file, as an error."""
        if not self.leave_out(line):
            self.result.problems.append(Notice.at(self._origin(line), reason))

    def warn(self, line: int | None, reason: str) -> None:
        """Report a doubt about a line, or with None about the whole file."""
        if line is None or not self._asked_to_leave(line):
            self.result.warnings.append(Notice.at(self._origin(line), reason))

    def skip(self, reason: str, line: int | None = None) -> None:
        """Report that the file, or a line of it, was skipped. That is no error."""
        self.result.skipped.append(Notice.at(self._origin(line), reason))

    def leave_out(self, line: int | None = None) -> bool:
        """Whether the user asked to leave out this line, sheet or file. If so, report it."""
        if entries := self._asked_to_leave(line):
            self.result.left_out.update(entries)
            self.skip("Left out, as asked.", line)
        return bool(entries)

    @contextmanager
    def row(self, line: int | None) -> Iterator[None]:
        """Catch an `InputError` in the block, and refuse this line or, with None, the file."""
        try:
            yield
        except InputError as error:
            self.refuse(line, str(error))

    def add(
        self, line: int | None, record: Record, *, id_stated: bool = True, **known: Any
    ) -> None:
        """Validate a record and keep it. `known` holds further fields of its `Origin`.

        `id_stated` is false for an id that the importer made, which another file may get too.
        """
        incident = validate(Incident, record)
        made = not id_stated or record.get("id") is None or not str(record["id"]).strip()
        known = {"boilerplate": self.boilerplate, "made_id": incident.id if made else None, **known}
        if not self.leave_out(line):
            self.result.found.append((incident, self._origin(line, **known)))

    def _origin(self, line: int | None, **known: Any) -> Origin:
        sheet = self.sheet and UNPRINTABLE.sub("?", self.sheet)
        return Origin(file=self.name, file_key=self._key, sheet=sheet, line=line, **known)

    def _asked_to_leave(self, line: int | None) -> list[str]:
        if not self.options.leave_out:
            return []
        names = (self.name, PurePath(self.name).name, *sheet_names(self.name, self.sheet))
        if line is None:
            return [entry for entry in self.options.leave_out if entry in names]
        return [
            rows[0]
            for rows in filter(None, map(_ROWS.fullmatch, self.options.leave_out))
            if int(rows["first"]) <= line <= int(rows["last"] or rows["first"])
            and rows["within"] in (None, *names)
        ]


@dataclass(frozen=True)
class Importer:
    """Reads one file format: `read` hands each record to the file's `add`."""

    recognises: Callable[[SourceFile], bool]
    read: Callable[[SourceFile], None]


def sheet_names(file: str, sheet: str | None) -> list[str]:
    """Return the names by which an option may refer to a workbook's sheet."""
    return [sheet, f"{file}[{sheet}]", f"{PurePath(file).name}[{sheet}]"] if sheet else []


def short_hash(*parts: object) -> str:
    """Hash values for part of an id. Changing this changes the ids of files imported again."""
    text = "\n".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
