"""The rows of a CSV file or a workbook, as text, however a spreadsheet saved them."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from itertools import islice
from typing import Any

from oncall_memory.errors import InputError

Row = tuple[int, list[str]]  # the line that it starts on, and its cells without outer spaces

_DECLARED = re.compile(r'"?sep=(.)"?[^\S\r\n]*(?=[\r\n])')
_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})""")
_SAMPLE = 200_000  # characters by which the separator is chosen
_SAMPLE_ROWS = 200
_LONGEST_CELL = 100_000_000
_UNPACKED = 1_000_000_000  # bytes


class DamagedWorkbookError(InputError):
    """The bytes are a ZIP archive, but not a workbook that can be opened."""


@dataclass(frozen=True)
class Table:
    """The rows of a CSV file, or of one sheet of a workbook."""

    rows: list[Row]  # empty ones too, so that they count as a spreadsheet numbers them
    sheet: str | None = None  # of a workbook
    separator: str = ""  # of a CSV file
    misquoted: list[int] = field(default_factory=list)  # lines that `strict` left out
    hidden: bool = False
    # By line and column from 0: the line of the cell above whose value a merge shows there.
    merged_from: dict[tuple[int, int], int] = field(default_factory=dict)


def _evenness(rows: Iterable[Row]) -> tuple[bool, int, int]:
    """Score rows split at a candidate CSV separator by how many have the same number of cells."""
    widths = Counter(len(cells) for _, cells in islice(rows, _SAMPLE_ROWS) if cells)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    return width > 1, count, width


def read_csv(
    text: str,
    fit: Callable[[Iterable[Row]], Any] = _evenness,
    *,
    separators: str = ",;\t|",
    strict: bool = False,
    keep_line_ends: bool = False,
) -> Table:
    """Parse CSV text into rows, detecting the separator.

    It is the one that a `sep=` line names, or else the one whose rows `fit` scores best. With
    `strict`, a row with a stray or unclosed quote is left out and listed. Without it, an unclosed
    quote takes the following lines into its cell, as a spreadsheet does. Line ends within a cell
    become LF, unless `keep_line_ends` is set.
    """
    text = text.replace("\0", "").rstrip("\x1a")
    text = text if keep_line_ends else re.sub(r"\r+\n|\r", "\n", text)
    if declared := _DECLARED.match(text):
        text, separators = text[declared.end() :], declared[1]
    separator = max(separators, key=lambda s: fit(_rows(text[:_SAMPLE], s, strict, [])))
    misquoted: list[int] = []
    return Table(list(_rows(text, separator, strict, misquoted)), None, separator, misquoted)


def _rows(text: str, separator: str, strict: bool, misquoted: list[int]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    start = 0
    while start < len(lines):
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=strict)
        offset = start
        try:
            for cells in reader:
                yield start + 1, [cell.strip() for cell in cells]
                start = offset + reader.line_num
        except csv.Error:
            misquoted.append(start := start + 1)


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04") and b"xl/" in data


def read_workbook(data: bytes) -> list[Table]:
    """Read the sheets of an .xlsx file, without struck-out text.

    A formula gives the value that was saved with it. A merged cell's value is in each of its rows.
    """
    import openpyxl

    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(entry.file_size for entry in archive.infolist()) > _UNPACKED:
            raise InputError("This workbook unpacks to over 1 GB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, rich_text=True
            )
            tables = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # exporters misstate them
                rows = list(enumerate(map(_cells, sheet.iter_rows()), start=1))
                # openpyxl lists merges only if it may hold the whole workbook in memory.
                source = archive.read(sheet._worksheet_path)  # type: ignore[attr-defined]
                merged = _fill_merged(rows, source)
                is_hidden = sheet.sheet_state != "visible"
                tables.append(Table(rows, sheet.title, hidden=is_hidden, merged_from=merged))
            return tables
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever its XML parser met
        raise DamagedWorkbookError("This workbook is damaged, or not an .xlsx file.") from error


def _fill_merged(rows: list[Row], source: bytes) -> dict[tuple[int, int], int]:
    """Copy the value of each merged cell of a sheet into the rows below that it spans.

    `source` is the sheet's XML. Returns the top row's number for each (row, column) filled.
    """
    from openpyxl.utils import column_index_from_string

    merged = {}
    for letters, first, last in _MERGE.findall(source):
        column, top = column_index_from_string(letters.decode()) - 1, int(first)
        for value in rows[top - 1][1][column : column + 1] if 0 < top <= len(rows) else ():
            for line, cells in rows[top : int(last)]:
                cells += [""] * (column + 1 - len(cells))
                cells[column], merged[line, column] = value, top
    return merged


def _cells(row: Sequence[Any]) -> list[str]:
    """Convert a sheet's row to strings, without the empty cells at its end."""
    filled = {at: cell for at, cell in enumerate(row) if cell.value is not None}
    cells = [""] * (max(filled, default=-1) + 1)
    for at, cell in filled.items():
        cells[at] = (
            _cell(cell.value) if isinstance(cell.value, list) or not cell.font.strike else ""
        )
    return cells


def _cell(value: object) -> str:
    if isinstance(value, list):  # runs of text, each in its own font
        value = "".join(str(run) for run in value if isinstance(run, str) or not run.font.strike)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).replace("_x000D_", "").strip()
