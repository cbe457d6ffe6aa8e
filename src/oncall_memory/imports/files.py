"""The interface of a file format's importer, and the file object that collects its results."""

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
    """A file holds no incidents. If it was only found in a folder or a ZIP, it is skipped."""


class FileResult(ReadNotes):
    """The incidents, warnings and errors from reading one file, or all the files in one ZIP."""

    found: list[tuple[Incident, Origin]] = []  # ids may still clash
    template_lines: set[str] = set()  # of blank templates, which then count in no other file
    left_out: set[str] = set()  # the entries of that option that applied


class SourceFile:
    """A file that is being imported. It collects the incidents, warnings and errors found."""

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
        """Wrap a file inside this ZIP as a `SourceFile` that shares the ZIP's results."""
        name, key = f"{self.name}/{name}", f"{self._key}/{name}"
        member = SourceFile(name, data, self.options, key=key, boilerplate=self._all_boilerplate)
        member.result = self.result
        return member

    @cached_property
    def text(self) -> str:
        """The file's content as text. Raises `InputError` if it is binary or blank."""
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
        """Add to the import's report which of a table's columns were used, and which not.

        `columns` maps incident fields to headers. `read` is false for a sheet that was skipped.
        """
        table = TableReading(
            file=self.name,
            sheet=self.sheet and safe_text(self.sheet),
            read=read,
            columns={field: safe_text(header)[:100] for field, header in columns.items()},
            unused_columns=[safe_text(header)[:100] for header in dict.fromkeys(unused)],
        )
        self.result.tables.append(table)

    def refuse(self, line: int | None, reason: str) -> None:
        """Report that a line cannot be imported, or the whole file if `line` is None."""
        if not self.leave_out(line):
            self.result.problems.append(Notice.at(self._origin(line), reason))

    def warn(self, line: int | None, reason: str) -> None:
        """Add a warning about a line, or about the whole file if `line` is None."""
        if line is None or not self._asked_to_leave(line):
            self.result.warnings.append(Notice.at(self._origin(line), reason))

    def skip(self, reason: str, line: int | None = None) -> None:
        """Report that the file, or a line of it, was skipped. That is no error."""
        self.result.skipped.append(Notice.at(self._origin(line), reason))

    def leave_out(self, line: int | None = None) -> bool:
        """Whether the user excluded this line, sheet or file. If so, report it as skipped."""
        if entries := self._asked_to_leave(line):
            self.result.left_out.update(entries)
            self.skip("Left out, as asked.", line)
        return bool(entries)

    @contextmanager
    def row(self, line: int | None) -> Iterator[None]:
        """Catch an `InputError` in the block, and report it against a line or the whole file."""
        try:
            yield
        except InputError as error:
            self.refuse(line, str(error))

    def add(
        self, line: int | None, record: Record, *, id_stated: bool = True, **known: Any
    ) -> None:
        """Validate an incident that was read from this file, and add it to the results.

        `id_stated` is false if the importer made up the id. `known` holds further `Origin` fields.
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
    """The two functions for one file format: to recognise a file, and to read its incidents."""

    recognises: Callable[[SourceFile], bool]
    read: Callable[[SourceFile], None]


def sheet_names(file: str, sheet: str | None) -> list[str]:
    """List the ways a user may name a workbook's sheet, such as `2025` or `log.xlsx[2025]`."""
    return [sheet, f"{file}[{sheet}]", f"{PurePath(file).name}[{sheet}]"] if sheet else []


def short_hash(*parts: object) -> str:
    """Hash values into six characters, for use in an incident's id.

    Changing this function changes the ids of files that are imported again.
    """
    text = "\n".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
