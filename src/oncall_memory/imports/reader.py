"""Reads files, folders and uploads into records, each by its importer. Nothing is stored here."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path, PurePath

from oncall_memory.errors import InputError
from oncall_memory.imports.files import (
    FileResult,
    Importer,
    NoIncidentsError,
    SourceFile,
    sheet_names,
    short_hash,
)
from oncall_memory.imports.folders import files_in
from oncall_memory.imports.formats.archive import unpack
from oncall_memory.imports.json_records import JSON
from oncall_memory.imports.limits import Limits, run_within
from oncall_memory.imports.models import Notice, ReadOptions, ReadResult
from oncall_memory.imports.postmortems.boilerplate import find_boilerplate
from oncall_memory.imports.postmortems.importer import (
    DOCUMENT_SUFFIXES,
    DOCUMENTS,
    PROSE,
    TABLE_SUFFIXES,
)
from oncall_memory.imports.sheets import CSV, WORKBOOK
from oncall_memory.imports.sources import Origin
from oncall_memory.masking.secrets import mask
from oncall_memory.matching.findings.proposing import with_proposals_if_few
from oncall_memory.matching.services import ServiceGuesser
from oncall_memory.records.intake import masked_id
from oncall_memory.records.models import MAX_NAME, Incident
from oncall_memory.text.decoding import NotTextError
from oncall_memory.text.tabular import DamagedWorkbookError

MAX_FILE = 500_000_000  # bytes
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
# Notion adds a table of its pages' titles to the pages themselves.
_NOTION_TABLE = re.compile(r" [0-9a-f]{32}(?:_all)?\.csv$")

Progress = Callable[[str, int, int], None]  # the stage, how many are done, and of how many
Boilerplate = Mapping[str, frozenset[str]]  # lines, by the name of a file


@dataclass(frozen=True)
class InputFile:
    """A file to import, given as a path or as uploaded bytes."""

    name: str
    key: str  # the same at every import of this file
    content: Path | bytes
    named: bool  # by the user, and not found in a folder


def read_paths(
    paths: Iterable[Path | str],
    options: ReadOptions | None = None,
    *,
    findings: bool = True,
    earlier: Boilerplate | None = None,
    progress: Progress = lambda *_: None,
) -> ReadResult:
    """Read the incidents in files and folders, without storing them.

    A bad file is reported in the result; only a missing path or an option that matches nothing
    raises. `findings=False` skips the search for causes and fixes in write-ups. `earlier` holds the
    boilerplate lines to remove again, by file name.
    """
    inputs: dict[str, InputFile] = {}
    for root in map(Path, paths):
        if not os.path.exists(root):  # noqa: PTH110 (`Path.exists` raises on a name too long)
            raise InputError(f"There is no file or folder {root}.", field="path")
        for path in files_in(root) if root.is_dir() else [root]:
            key = str(path.resolve())
            inputs.setdefault(key, InputFile(str(path), key, path, named=path == root))
    return _read_all(list(inputs.values()), options, earlier, set(), findings, progress)


def read_files(
    files: Iterable[tuple[str, bytes]],
    options: ReadOptions | None = None,
    earlier: Boilerplate | None = None,
) -> ReadResult:
    """Read the incidents in uploaded files, each a name and its bytes, without storing them.

    `earlier` holds the boilerplate lines that earlier imports removed, by file name.
    """
    inputs = [InputFile(name, name, data, named=True) for name, data in files]
    return _read_all(inputs, options, earlier, set())


def read_inputs(
    inputs: Sequence[InputFile], options: ReadOptions, boilerplate: Iterable[str]
) -> tuple[ReadResult, set[str]]:
    """Read the incidents in one batch of files, skipping known `boilerplate` lines.

    Also returns those lines, with any new boilerplate found in this batch.
    """
    shared = set(boilerplate)
    return _read_all(inputs, options, None, shared), shared


def _read_all(
    inputs: Sequence[InputFile],
    options: ReadOptions | None,
    earlier: Boilerplate | None,
    shared: set[str],
    findings: bool = True,
    progress: Progress = lambda *_: None,
) -> ReadResult:
    """Read the incidents in files, leaving out boilerplate such as a footer that many share.

    The boilerplate lines that are found are added to `shared`.
    """
    options, read = options or ReadOptions(), ReadResult()
    parts: list[FileResult] = []
    for one in inputs:
        progress("Reading files", len(parts), len(inputs))
        parts.append(_read_within_limits(one, options, {}))
        shared.update(parts[-1].template_lines)
    narratives = {
        origin.file: incident.narrative
        for part in parts
        for incident, origin in part.found
        if incident.narrative and incident.retrospective and origin.line is None
    }
    boilerplate = find_boilerplate(narratives, shared, earlier or {})
    shared.update(*boilerplate.values())
    left_out, repeats = set[str](), Counter[str]()
    found: dict[str, Incident] = {}
    for done, (one, part) in enumerate(zip(inputs, parts, strict=True)):
        if own := {o.file: boilerplate[o.file] for _, o in part.found if o.file in boilerplate}:
            progress("Leaving out shared lines", done, len(inputs))
            part = _read_within_limits(one, options, own)
        read.extend(part)
        left_out |= part.left_out
        for incident, origin in part.found:
            _add(incident, origin, found, read, repeats)
    if boilerplate:
        name, lines = next(iter(boilerplate.items()))
        example = f"such as {mask(max(sorted(lines), key=len))[:80]!r}. Files: {len(boilerplate):,}"
        reason = f"Lines that many of the files share were left out, {example}."
        read.skipped.append(Notice.at(Origin(file=name), reason))
    unwanted = set(options.leave_out)
    for id in list(found) if unwanted else ():
        if entries := unwanted & {id, masked_id(id) or ""}:  # a preview shows ids masked
            left_out |= entries
            read.skipped.append(Notice.at(read.origins[found.pop(id).id], "Left out, as asked."))
    _check_names(options, read, left_out)
    incidents = _with_services(list(found.values()), read, options)
    if findings:
        exported = {id for id, origin in read.origins.items() if origin.export}
        stage = partial(progress, "Finding causes and fixes")
        incidents = with_proposals_if_few(incidents, exported, stage)
    read.incidents.extend(incidents)
    return read


def _read_within_limits(one: InputFile, options: ReadOptions, lines: Boilerplate) -> FileResult:
    """Read a file's incidents in a subprocess, refusing it if it needs too much time or memory.

    `lines` holds the boilerplate to leave out, by file name.
    """
    file = SourceFile(one.name, b"", options, key=one.key, boilerplate=lines)
    with file.row(None):
        file.data = one.content if isinstance(one.content, bytes) else _content(one.content)
        if len(file.data) > MAX_FILE:
            raise InputError(f"A file may hold {MAX_FILE // 10**6} MB at most. Split it.")
        return run_within(Limits.for_size(len(file.data)), _read, file, one.named)
    return file.result


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(MAX_FILE + 1)
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from None


def _read(file: SourceFile, named: bool) -> FileResult:
    """Read a file's incidents with the importer for its format.

    A file with none is an error if the user `named` it, and is skipped if it was found in a folder.
    """
    if file.leave_out():
        return file.result
    with file.row(None):
        if file.data.startswith(_LFS_POINTER):
            raise InputError("This is a Git LFS pointer, not the file. Run `git lfs pull` first.")
        try:
            if not (importer := next((one for one in IMPORTERS if one.recognises(file)), None)):
                advice = "Export it as Markdown, PDF, Word, HTML, CSV or .xlsx."
                raise NoIncidentsError(f"This is not a document, a table or JSON. {advice}")
            importer.read(file)
        except (NoIncidentsError, NotTextError, DamagedWorkbookError) as error:
            if named:
                raise
            file.skip(str(error))
    return file.result


def _read_archive(file: SourceFile) -> None:
    members = unpack(file.data, (*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES))
    read = [(n, data) for n, data in members if data is not None and not _NOTION_TABLE.search(n)]
    if not read:
        raise NoIncidentsError("This ZIP holds no documents, tables or JSON.")
    for name, data in read:
        _read(file.member(name, data), named=False)
    if others := len(members) - len(read):
        file.skip(f"Files in it that were not read, such as images: {others:,}.")


ARCHIVE = Importer(lambda file: file.suffix == ".zip", _read_archive)
# The first that recognises a file reads it, so formats that are not text come first.
IMPORTERS = (*DOCUMENTS, ARCHIVE, WORKBOOK, JSON, CSV, PROSE)


def _add(
    incident: Incident,
    origin: Origin,
    found: dict[str, Incident],
    read: ReadResult,
    repeats: Counter[str],
) -> None:
    """Add an incident to those that an import has `found`, by id.

    If the id is taken, a made-up id gets a suffix, a copy of the same incident replaces the first,
    and a different incident is refused.
    """
    id = incident.id
    if (earlier := found.get(id)) and origin.made_id and earlier != incident:
        repeats[id] += 1
        id = f"{id[: MAX_NAME - 7]}-{short_hash(incident.title, repeats[id])}"
        incident = incident.model_copy(update={"id": id})
    elif earlier:
        place, then, now = read.origins[id].place, earlier.occurred_at, incident.occurred_at
        other_day = then and now and abs(then - now) >= timedelta(days=2)
        if earlier.title != incident.title or (other_day and origin.local_id):
            reason = f"id: {id!r} belongs to another incident, at {place}"
            read.problems.append(Notice.at(origin, reason))
            return
        later = "" if earlier == incident else " This one counts."
        read.warnings.append(Notice.at(origin, f"The same incident is at {place}.{later}"))
        del found[id]  # each file's records stay together
    found[id], read.origins[id] = incident, origin


def _check_names(options: ReadOptions, read: ReadResult, left_out: set[str]) -> None:
    """Raise `InputError` if the user asked to import or skip something that was not found."""
    sheets = {name for table in read.tables for name in sheet_names(table.file, table.sheet)}
    for field, known, lack in (
        ("leave_out", left_out, "Nothing to leave out is called"),
        ("sheets", sheets, "No workbook has a sheet"),
    ):
        for entry in getattr(options, field):
            if entry not in known:
                raise InputError(f"{lack} {mask(entry)[:200]!r}. Nothing was stored.", field=field)


def _with_services(
    incidents: list[Incident], read: ReadResult, options: ReadOptions
) -> list[Incident]:
    """Fill in the missing services of incidents from the import's options.

    Services guessed from their text are noted in `read.proposed_services`.
    """
    names = [*options.known_services, *(i.service for i in incidents if i.service)]
    guesser = ServiceGuesser(names, incidents)

    def settled(incident: Incident) -> Incident:
        id, origin = incident.id, read.origins[incident.id]
        proposal = next(iter(guesser.propose(incident, PurePath(origin.file).parent.name)), None)
        accepted = proposal if options.accept_services else None
        confirmed = options.services and options.services.get(masked_id(id) or "")
        service = confirmed or accepted or options.service
        if proposal and service in (None, accepted):
            read.proposed_services[id] = proposal
        read.origins[id] = replace(origin, assumed_service=bool(service and not confirmed))
        # The id stays, so importing again with another service makes no second record.
        return incident.model_copy(update={"service": service})

    return [incident if incident.service else settled(incident) for incident in incidents]
