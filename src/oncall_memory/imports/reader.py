"""Read files, folders and uploads into records, each by its importer. Nothing is stored here."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath

from oncall_memory.errors import InputError
from oncall_memory.imports.batch import ImportBatch, Importer, NoIncidentsError, SourceFile
from oncall_memory.imports.folders import files_in
from oncall_memory.imports.json_records import JSON
from oncall_memory.imports.limits import Limits, run_within
from oncall_memory.imports.models import Notice, Reading, ReadOptions
from oncall_memory.imports.postmortems.boilerplate import find_boilerplate
from oncall_memory.imports.postmortems.importer import ARCHIVE, DOCUMENT, MARKDOWN
from oncall_memory.imports.proposals import settle_services
from oncall_memory.imports.sheets.importer import CSV, WORKBOOK
from oncall_memory.masking.secrets import mask
from oncall_memory.matching.findings.proposing import with_proposals_if_few
from oncall_memory.records.intake import masked_id
from oncall_memory.text.decoding import NotTextError
from oncall_memory.text.tabular import DamagedWorkbookError

# The first that recognises a file reads it, so formats that are not text come first.
IMPORTERS = (DOCUMENT, ARCHIVE, WORKBOOK, JSON, CSV, MARKDOWN)

MAX_FILE = 500_000_000  # bytes


Progress = Callable[[str, int, int], None]  # the stage, how many are done, and of how many
Boilerplate = Mapping[str, frozenset[str]]  # lines, by the name of a file without its folder


@dataclass(frozen=True)
class InputFile:
    """A file that is to be read."""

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
    progress: Progress = lambda stage, done, total: None,
) -> Reading:
    """Read files and whole folders. Only a path or an option that names nothing raises.

    `findings=False` leaves the write-ups unread by the classifier. `earlier` is what other
    imports left out of files of the same names, which is left out again.
    """
    batch = _batch(options)
    roots = [Path(path) for path in paths]
    for root in roots:
        if not os.path.exists(root):  # noqa: PTH110 (`Path.exists` raises on a name too long)
            raise InputError(f"There is no file or folder {root}.", field="path")
    inputs: dict[str, InputFile] = {}
    for root in roots:
        for path in _walk(root, batch) if root.is_dir() else [root]:
            key = str(path.resolve())
            inputs.setdefault(key, InputFile(str(path), key, path, named=path == root))
    _read_all(list(inputs.values()), batch, earlier or {}, progress)
    return _reading(batch, findings=findings, progress=progress)


def read_files(
    files: Iterable[tuple[str, bytes]],
    options: ReadOptions | None = None,
    earlier: Boilerplate | None = None,
) -> Reading:
    """Read uploads or standard input, each as a name and its content."""
    batch = _batch(options)
    _read_all(
        [InputFile(name, name, data, named=True) for name, data in files], batch, earlier or {}
    )
    return _reading(batch)


def read_inputs(
    inputs: Sequence[InputFile], options: ReadOptions, boilerplate: Iterable[str]
) -> tuple[Reading, set[str]]:
    """Read some files of a larger set, without the `boilerplate` that was found in the others.

    Also returns that boilerplate, with what these files add to it.
    """
    batch = replace(_batch(options), template_lines=set(boilerplate))
    _read_all(inputs, batch, {})
    return _reading(batch), batch.template_lines


def _batch(options: ReadOptions | None) -> ImportBatch:
    return ImportBatch(options or ReadOptions(), partial(_read, named=False))


def _walk(root: Path, batch: ImportBatch) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        folder = SourceFile(str(error.filename), b"", batch)
        folder.refuse(None, f"It cannot be read: {error.strerror}.")

    return files_in(root, unreadable)


def _read_all(
    inputs: Sequence[InputFile],
    batch: ImportBatch,
    earlier: Boilerplate,
    progress: Progress = lambda *_: None,
) -> None:
    """Read every file, and then once more each that holds lines which many of them share."""
    parts: list[ImportBatch] = []
    for one in inputs:
        progress("Reading files", len(parts), len(inputs))
        parts.append(_read_within_limits(one, _batch(batch.options)))
    narratives = {
        origin.file: incident.narrative
        for part in parts
        for incident, origin in part.found
        if incident.narrative and incident.retrospective and origin.line is None
    }
    batch.template_lines.update(line for part in parts for line in part.template_lines)
    boilerplate = find_boilerplate(narratives, batch.template_lines)
    for name, narrative in narratives.items():
        lines = earlier.get(PurePath(name).name, frozenset())
        if any(line in narrative for line in lines):
            boilerplate[name] = lines | boilerplate.get(name, frozenset())
    batch.template_lines.update(*boilerplate.values())
    for done, (one, part) in enumerate(zip(inputs, parts, strict=True)):
        own = {o.file: boilerplate[o.file] for _, o in part.found if o.file in boilerplate}
        if own:
            progress("Leaving out shared lines", done, len(inputs))
            part = _read_within_limits(one, replace(_batch(batch.options), boilerplate=own))
        batch.take(part)
    if boilerplate:
        name, lines = next(iter(boilerplate.items()))
        SourceFile(name, b"", batch).skip(
            "Lines that many of the files share were left out, "
            f"such as {mask(max(sorted(lines), key=len))[:80]!r}. Files: {len(boilerplate):,}."
        )


def _read_within_limits(one: InputFile, part: ImportBatch) -> ImportBatch:
    """A file that is too large, or takes too much time or memory, is refused whole."""
    with SourceFile(one.name, b"", part).row(None):
        data = _content(one.content)
        if len(data) > MAX_FILE:
            raise InputError(f"A file may hold {MAX_FILE // 10**6} MB at most. Split it.")
        return run_within(Limits.for_size(len(data)), _read_alone, replace(one, content=data), part)
    return part


def _content(source: Path | bytes) -> bytes:
    if isinstance(source, bytes):
        return source
    try:
        with source.open("rb") as stream:
            return stream.read(MAX_FILE + 1)
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from None


def _read_alone(one: InputFile, part: ImportBatch) -> ImportBatch:
    _read(SourceFile(one.name, _content(one.content), part, one.key), named=one.named)
    return replace(part)  # without its cached matches, which cannot be sent between processes


def _read(file: SourceFile, *, named: bool) -> None:
    """A file that holds no incidents is refused if it was `named`, and skipped if it was found."""
    if file.leave_out():
        return
    with file.row(None):
        try:
            _importer_of(file).read(file)
        except (NoIncidentsError, NotTextError, DamagedWorkbookError) as error:
            if named:
                raise
            file.skip(str(error))


def _importer_of(file: SourceFile) -> Importer:
    for importer in IMPORTERS:
        if importer.recognises(file):
            return importer
    raise NoIncidentsError(
        "This is not a document, a table or JSON. "
        "Export it as Markdown, PDF, Word, HTML, CSV or .xlsx."
    )


def _reading(
    batch: ImportBatch, *, findings: bool = True, progress: Progress = lambda *_: None
) -> Reading:
    _leave_out_ids(batch)
    _check_names(batch)
    proposals = settle_services(batch)
    incidents = list(batch.incidents.values())
    if findings:
        exported = {id for id, origin in batch.origins.items() if origin.export}
        stage = partial(progress, "Finding causes and fixes")
        incidents = with_proposals_if_few(incidents, exported, stage)
    # Every part is valid already, and what is attached is checked when it is stored.
    return Reading.model_construct(
        incidents=incidents,
        origins=batch.origins,
        problems=batch.problems,
        warnings=batch.warnings,
        skipped=batch.skipped,
        formats=batch.formats,
        encodings=batch.encodings,
        tables=batch.tables,
        proposed_services=proposals,
    )


def _leave_out_ids(batch: ImportBatch) -> None:
    unwanted = set(batch.options.leave_out)
    for id in list(batch.incidents) if unwanted else ():
        if entries := unwanted & {id, masked_id(id) or ""}:  # a preview shows ids masked
            batch.left_out |= entries
            del batch.incidents[id]
            batch.skipped.append(Notice.at(batch.origins[id], "Left out, as asked."))


def _check_names(batch: ImportBatch) -> None:
    """A slip in these options would import just what the user meant to keep out."""
    for entry in batch.options.leave_out:
        if entry not in batch.left_out:
            reason = f"Nothing to leave out is called {mask(entry)[:200]!r}. Nothing was stored."
            raise InputError(reason, field="leave_out")
    sheets = {name for table in batch.tables for name in table.names}
    for entry in batch.options.sheets:
        if entry not in sheets:
            reason = f"No workbook has a sheet {mask(entry)[:200]!r}. Nothing was stored."
            raise InputError(reason, field="sheets")
