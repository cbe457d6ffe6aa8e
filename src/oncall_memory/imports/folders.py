"""Finds the files of a folder, and packs them for a server on another machine to read."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZipFile

_NOT_OURS = ("node_modules", "__pycache__", "__MACOSX")


def files_in(root: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """The files of a folder and those below it, in order, without the hidden ones."""
    for folder, folders, names in os.walk(root, onerror=on_error):
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in _NOT_OURS)
        # `~$` marks the lock file of a workbook that is open.
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$")))
        yield from filter(os.path.isfile, paths)


@contextmanager
def as_uploads(paths: Sequence[Path]) -> Iterator[list[tuple[str, IO[bytes]]]]:
    """Each path's name and content. A folder goes as a ZIP, whose other files are then skipped."""

    def fail(error: OSError) -> None:
        raise error

    with ExitStack() as stack:
        uploads: list[tuple[str, IO[bytes]]] = []
        for path in paths:
            if not path.is_dir():
                uploads.append((str(path), stack.enter_context(path.open("rb"))))
                continue
            packed = stack.enter_context(tempfile.TemporaryFile())
            with ZipFile(packed, "w", strict_timestamps=False) as archive:
                for file in files_in(path, fail):
                    archive.write(file, file.relative_to(path))
            uploads.append((f"{path if path.name else path.resolve().name}.zip", packed))
        yield uploads
