"""Read files, folders and uploads into records, each by its importer. Nothing is stored here."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from oncall_memory.errors import InputError
from oncall_memory.integrations.importers.batch import (
    ImportBatch,
    Importer,
    NoIncidentsError,
    SourceFile,
)
from oncall_memory.integrations.importers.json import JSON
from oncall_memory.integrations.importers.postmortems import ARCHIVE, DOCUMENT, MARKDOWN
from oncall_memory.integrations.importers.proposals import settle_services
from oncall_memory.integrations.importers.reading import Reading, ReadOptions
from oncall_memory.integrations.importers.tables import CSV, WORKBOOK
from oncall_memory.matching.findings import with_findings_if_few
from oncall_memory.text import DamagedWorkbookError, NotTextError

# The first that recognises a file reads it, so formats that are not text come first.
IMPORTERS = (DOCUMENT, ARCHIVE, WORKBOOK, JSON, CSV, MARKDOWN)

MAX_FILE = 500_000_000  # bytes

_NOT_OURS = ("node_modules", "__pycache__", "__MACOSX")


def read_paths(
    paths: Iterable[Path | str], options: ReadOptions | None = None, *, findings: bool = True
) -> Reading:
    """Read files and whole folders. Only a path that does not exist raises `InputError`.

    `findings=False` leaves the write-ups unread by the classifier.
    """
    options, batch = options or ReadOptions(), ImportBatch(partial(_read, named=False))
    roots = [Path(path) for path in paths]
    for root in roots:
        if not os.path.exists(root):  # noqa: PTH110 (`Path.exists` raises on a name too long)
            raise InputError(f"There is no file or folder {root}.", field="path")
    read: set[Path] = set()
    for root in roots:
        for path in _walk(root, options, batch) if root.is_dir() else [root]:
            if path.resolve() not in read:
                read.add(path.resolve())
                _read_path(path, options, batch, named=path == root)
    return _reading(batch, options, findings=findings)


def read_files(files: Iterable[tuple[str, bytes]], options: ReadOptions | None = None) -> Reading:
    """Read uploads or standard input, each as a name and its content."""
    options, batch = options or ReadOptions(), ImportBatch(partial(_read, named=False))
    for name, data in files:
        _read(SourceFile(name, data, options, batch), named=True)
    return _reading(batch, options)


def _walk(root: Path, options: ReadOptions, batch: ImportBatch) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        folder = SourceFile(str(error.filename), b"", options, batch)
        folder.refuse(None, f"It cannot be read: {error.strerror}.")

    for folder, folders, names in os.walk(root, onerror=unreadable):
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in _NOT_OURS)
        # `~$` marks the lock file of a workbook that is open.
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$")))
        yield from filter(os.path.isfile, paths)


def _read_path(path: Path, options: ReadOptions, batch: ImportBatch, *, named: bool) -> None:
    file = SourceFile(str(path), b"", options, batch)
    try:
        with path.open("rb") as stream:
            file.data = stream.read(MAX_FILE + 1)
    except OSError as error:
        file.refuse(None, f"It cannot be read: {error.strerror}.")
    else:
        _read(file, named=named)


def _read(file: SourceFile, *, named: bool) -> None:
    """A file that holds no incidents is refused if it was `named`, and skipped if it was found."""
    with file.row(None):
        if len(file.data) > MAX_FILE:
            raise InputError(f"A file may hold {MAX_FILE // 10**6} MB at most. Split it.")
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


def _reading(batch: ImportBatch, options: ReadOptions, *, findings: bool = True) -> Reading:
    incidents, proposals = settle_services([i for i, _ in batch.incidents.values()], options)
    # Every part is valid already, and revisions are checked when they are stored.
    return Reading.model_construct(
        incidents=with_findings_if_few(incidents) if findings else incidents,
        problems=batch.problems,
        warnings=batch.warnings,
        skipped=batch.skipped,
        formats=batch.formats,
        proposed_services=proposals,
        revisions=batch.revisions,
    )
