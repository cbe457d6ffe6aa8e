"""Read files, folders and uploads into records. Nothing is stored here."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from oncall_memory.errors import InputError
from oncall_memory.integrations.importers.collecting import Collector, ImportBatch, NoIncidentsError
from oncall_memory.integrations.importers.encoding import NotTextError, decode
from oncall_memory.integrations.importers.jsonfile import looks_like_json
from oncall_memory.integrations.importers.objects import read_json
from oncall_memory.integrations.importers.postmortems import read_postmortems
from oncall_memory.integrations.importers.proposals import settle_services
from oncall_memory.integrations.importers.reading import Reading, ReadOptions
from oncall_memory.integrations.importers.sheets import is_workbook
from oncall_memory.integrations.importers.tables import looks_like_csv, read_csv, read_workbook

MAX_FILE = 500_000_000  # bytes

_JSON = (".json", ".jsonl", ".ndjson")
_MARKDOWN = (".md", ".markdown", ".mdx", ".qmd", ".rmd", ".erb")
_PROSE = (*_MARKDOWN, ".txt", ".rst")
_NOT_OURS = ("node_modules", "__pycache__", "__MACOSX")


def read_paths(paths: Iterable[Path | str], options: ReadOptions | None = None) -> Reading:
    """Read files and whole folders. Only a path that does not exist raises `InputError`."""
    options, findings = options or ReadOptions(), ImportBatch()
    roots = [Path(path) for path in paths]
    for root in roots:
        if not os.path.exists(root):  # noqa: PTH110 (`Path.exists` raises on a name too long)
            raise InputError(f"There is no file or folder {root}.", field="path")
    read: set[Path] = set()
    for root in roots:
        for path in _walk(root, options, findings) if root.is_dir() else [root]:
            if path.resolve() not in read:
                read.add(path.resolve())
                _read_path(path, Collector(str(path), options, findings), named=path == root)
    return _reading(findings, options)


def read_files(files: Iterable[tuple[str, bytes]], options: ReadOptions | None = None) -> Reading:
    """Read uploads or standard input, each as a name and its content."""
    options, findings = options or ReadOptions(), ImportBatch()
    for name, data in files:
        _read(data, Collector(name, options, findings), named=True)
    return _reading(findings, options)


def _walk(root: Path, options: ReadOptions, findings: ImportBatch) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        folder = Collector(str(error.filename), options, findings)
        folder.refuse(None, f"It cannot be read: {error.strerror}.")

    for folder, folders, names in os.walk(root, onerror=unreadable):
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in _NOT_OURS)
        # `~$` marks the lock file of a workbook that is open.
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$")))
        yield from filter(os.path.isfile, paths)


def _read_path(path: Path, file: Collector, *, named: bool) -> None:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_FILE + 1)
    except OSError as error:
        file.refuse(None, f"It cannot be read: {error.strerror}.")
    else:
        _read(data, file, named=named)


def _read(data: bytes, file: Collector, *, named: bool) -> None:
    with file.row(None):
        if len(data) > MAX_FILE:
            raise InputError(f"A file may hold {MAX_FILE // 10**6} MB at most. Split it.")
        try:
            _read_by_kind(data, file)
        except (NoIncidentsError, NotTextError) as error:
            if named:
                raise
            file.skip(str(error))


def _read_by_kind(data: bytes, file: Collector) -> None:
    suffix = PurePath(file.name).suffix.lower()
    if is_workbook(data):
        read_workbook(data, file)
        return
    text = decode(data)
    if not text.strip():
        raise NoIncidentsError("The file is empty.")
    if suffix in _JSON or looks_like_json(text):
        read_json(text, file)
    elif suffix in (".csv", ".tsv") or (suffix not in _MARKDOWN and looks_like_csv(text, file)):
        read_csv(text, file)
    elif suffix in _PROSE or not re.fullmatch(r"\.[a-z]\w{0,5}", suffix):
        read_postmortems(text, file)
    else:
        raise NoIncidentsError(
            "This is not Markdown, JSON, CSV or .xlsx. Export it as one of those."
        )


def _reading(findings: ImportBatch, options: ReadOptions) -> Reading:
    incidents, proposals = settle_services([i for i, _ in findings.incidents.values()], options)
    # Every part is valid already, and revisions are checked when they are stored.
    return Reading.model_construct(
        incidents=incidents,
        problems=findings.problems,
        warnings=findings.warnings,
        skipped=findings.skipped,
        formats=findings.formats,
        proposed_services=proposals,
        revisions=findings.revisions,
    )
