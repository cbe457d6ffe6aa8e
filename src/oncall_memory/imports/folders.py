"""Finds the files of a folder, and packs them for a server on another machine to read."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZipFile

_NOT_OURS = ("node_modules", "__pycache__", "__MACOSX")


def files_in(root: Path) -> Iterator[Path]:
    """Yield the files in and below a folder, in order, without the hidden ones.

    A folder that cannot be listed is yielded too, so that the caller gets the error on opening it.
    """
    errors: list[OSError] = []
    for folder, folders, names in os.walk(root, onerror=errors.append):
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in _NOT_OURS)
        # `~$` marks the lock file of a workbook that is open.
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$")))
        yield from filter(os.path.isfile, paths)
    yield from (Path(error.filename) for error in errors)


@contextmanager
def as_uploads(paths: Sequence[Path]) -> Iterator[list[tuple[str, IO[bytes]]]]:
    """Open files for upload, as pairs of a name and a stream. A folder is packed into a ZIP."""
    with ExitStack() as stack:
        uploads: list[tuple[str, IO[bytes]]] = []
        for path in paths:
            if not path.is_dir():
                uploads.append((str(path), stack.enter_context(path.open("rb"))))
                continue
            packed = stack.enter_context(tempfile.TemporaryFile())
            with ZipFile(packed, "w") as archive:
                for file in files_in(path):
                    archive.writestr(str(file.relative_to(path)), file.read_bytes())
            uploads.append((f"{path if path.name else path.resolve().name}.zip", packed))
        yield uploads
