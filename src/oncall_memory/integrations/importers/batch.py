"""What an importer is, and where it puts the records that it finds."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import Any

from oncall_memory.errors import InputError
from oncall_memory.incidents import Incident, validate
from oncall_memory.integrations.importers.dates import Dates
from oncall_memory.integrations.importers.reading import Notice, ReadOptions
from oncall_memory.masking import mask
from oncall_memory.text import decode

Record = dict[str, Any]

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class NoIncidentsError(InputError):
    """The file is something else. That is a problem if it was named, and not if it was found."""


@dataclass
class ImportBatch:
    """The records and notices of all the files of one import."""

    read_found: Callable[["SourceFile"], None]
    incidents: dict[str, tuple[Incident, str]] = field(default_factory=dict)  # with their place
    revisions: dict[str, list[Any]] = field(default_factory=dict)
    problems: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    skipped: list[Notice] = field(default_factory=list)
    formats: dict[str, str] = field(default_factory=dict)


class SourceFile:
    """One file: its content, and the place for the records and notices that come of it."""

    def __init__(self, name: str, data: bytes, options: ReadOptions, batch: ImportBatch) -> None:
        self.name = _UNPRINTABLE.sub("?", name)
        self.suffix = PurePath(self.name).suffix.lower()
        self.data = data
        self.options = options
        self.dates = Dates(options)
        self._batch = batch

    @cached_property
    def text(self) -> str:
        """The content, decoded. Raises if it is binary or blank."""
        text = decode(self.data)
        if not text.strip():
            raise NoIncidentsError("The file is empty.")
        return text

    def read_as(self, kind: str) -> None:
        self._batch.formats.setdefault(self.name, kind)

    def read_member(self, name: str, data: bytes) -> None:
        """Read a file in this archive, as if it had been found in a folder."""
        self._batch.read_found(SourceFile(f"{self.name}/{name}", data, self.options, self._batch))

    def refuse(self, line: int | None, reason: str) -> None:
        self._batch.problems.append(self._notice(line, reason))

    def warn(self, line: int | None, reason: str) -> None:
        self._batch.warnings.append(self._notice(line, reason))

    def skip(self, reason: str) -> None:
        self._batch.skipped.append(self._notice(None, reason))

    @contextmanager
    def row(self, line: int | None) -> Iterator[None]:
        """Bad input inside refuses this row alone."""
        try:
            yield
        except InputError as error:
            self.refuse(line, str(error))

    def add(self, line: int | None, record: Mapping[str, Any], revisions: object = None) -> None:
        incident = validate(Incident, record)
        if revisions is not None and not _is_history(revisions):
            raise InputError("revisions: it must be a list of objects, as an export writes it")
        if known := self._batch.incidents.get(incident.id):
            earlier, place = known
            if earlier.title != incident.title:
                raise InputError(f"id: {incident.id!r} belongs to another incident, at {place}")
            later = "" if earlier == incident else " This one counts."
            self.warn(line, f"The same incident is at {place}.{later}")
        began, ended = incident.occurred_at, incident.resolved_at
        if began and ended and ended.date() < began.date():
            self.warn(line, f"It is resolved on {ended:%F}, before it began on {began:%F}.")
        place = self.name if line is None else f"{self.name}:{line}"
        self._batch.incidents[incident.id] = incident, place
        if isinstance(revisions, list) and revisions:
            self._batch.revisions[incident.id] = revisions

    def _notice(self, line: int | None, reason: str) -> Notice:
        return Notice(file=self.name, line=line, reason=_UNPRINTABLE.sub(" ", mask(reason)))


@dataclass(frozen=True)
class Importer:
    """One file format. `read` hands each record to the file's `add`."""

    recognises: Callable[[SourceFile], bool]
    read: Callable[[SourceFile], None]


def short_hash(*parts: object) -> str:
    """Part of an id: changing it changes the ids of records that users import again."""
    text = "\n".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]


def _is_history(revisions: object) -> bool:
    return isinstance(revisions, list) and all(isinstance(entry, dict) for entry in revisions)
