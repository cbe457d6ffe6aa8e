"""A CSV file as named columns of text, however a spreadsheet saved it."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from oncall_memory.errors import InputError
from oncall_memory.integrations.importers import decode

_DELIMITERS = ",;\t|"
_DECLARED = re.compile(r'"?sep=(.)"?[^\S\r\n]*(?=[\r\n])')
_SAMPLE_ROWS = 200

Row = tuple[int, list[str]]  # with its line in the file


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, list[str]]
    lines: list[int]  # of each row
    delimiter: str


def read_sheet(path: Path) -> Sheet:
    try:
        text = decode(path.read_bytes()).rstrip("\x1a")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", field="data") from None
    except InputError as error:
        raise InputError(f"{path}: {error} Save it as CSV.", field="data") from None
    declared = _DECLARED.match(text)
    if declared:
        text = text[declared.end() :]
    delimiter = declared[1] if declared else max(_DELIMITERS, key=lambda d: _fit(text, d))
    rows = _rows(text, delimiter, path)
    if not rows:
        raise InputError(f"{path} is empty.", field="data")
    start = _header_at(rows)
    header = rows[start][1]
    body = [row for row in rows[start + 1 :] if row[1] != header]  # joined exports repeat it
    width = len(header)
    for line, cells in body:
        # A row may end early only by empty cells that the header, too, has no name for.
        if any(cells[width:]) or any(header[len(cells) :]):
            raise InputError(
                f"{path}, line {line}, has {len(cells)} cells, and the header has {width}.",
                field="data",
            )
    columns: dict[str, list[str]] = {}
    for place, name in enumerate(header):
        cells = [row[place] if place < len(row) else "" for _, row in body]
        if name or any(cells):
            name = " ".join(name.split()) or f"column {place + 1}"
            if name in columns:
                raise InputError(f"{path} has two columns named {name!r}.", field="data")
            columns[name] = cells
    return Sheet(columns, [line for line, _ in body], delimiter)


def _fit(text: str, delimiter: str) -> tuple[bool, int, int]:
    """The right delimiter cuts the most rows, the header too, into the same number of cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        widths = Counter(len(cells) for cells in islice(reader, _SAMPLE_ROWS) if cells)
    except csv.Error:
        widths = Counter()
    width, rows = widths.most_common(1)[0] if widths else (0, 0)
    return width > 1, rows, width


def _rows(text: str, delimiter: str, path: Path) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}.", field="data") from None
    return [row for row in rows if any(row[1])]


def _header_at(rows: list[Row]) -> int:
    """The first row that is as wide as the table and as full. Titles above it are neither."""
    sample = [cells for _, cells in rows[:_SAMPLE_ROWS]]
    width = Counter(map(len, sample)).most_common(1)[0][0]
    filled = [sum(map(bool, cells)) for cells in sample]
    usual = Counter(filled).most_common(1)[0][0]
    # One name may be missing: that of an index column.
    enough = max(usual - 1, min(usual, 2))
    return next(
        (at for at, cells in enumerate(sample) if len(cells) >= width - 1 and filled[at] >= enough),
        0,
    )
