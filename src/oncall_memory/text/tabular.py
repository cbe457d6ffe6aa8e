"""The rows of a CSV file or a workbook, as text, however a spreadsheet saved them."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, time
from itertools import islice
from typing import Any

from oncall_memory.errors import InputError

Row = tuple[int, list[str]]  # the line that it starts on, and its cells without outer spaces

_DECLARED = re.compile(r'"?sep=(.)"?[^\S\r\n]*(?=[\r\n])')
_SAMPLE = 200_000  # characters by which the separator is chosen
_SAMPLE_ROWS = 200
_LONGEST_CELL = 100_000_000
_UNPACKED = 1_000_000_000  # bytes


class DamagedWorkbookError(InputError):
    """The bytes are a ZIP archive, but not a workbook that can be opened."""


@dataclass(frozen=True)
class Table:
    rows: list[Row]  # empty ones too, so that they count as a spreadsheet numbers them
    sheet: str | None = None  # of a workbook
    separator: str = ""  # of a CSV file
    misquoted: list[int] = field(default_factory=list)  # lines that `strict` left out


def _evenness(rows: Iterable[Row]) -> tuple[bool, int, int]:
    """The right separator cuts the most rows, the header too, into the same number of cells."""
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
    """Split at the separator that a `sep=` line names, or else whose first rows `fit` rates best.

    With `strict`, a row with a stray or unclosed quote is left out and listed. Without it, an
    unclosed quote takes the following lines into its cell, as a spreadsheet does. Line ends within
    a cell become LF, unless they are to be kept.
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
    """The sheets of an .xlsx file. A formula gives the value that was saved with it."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _UNPACKED:
                raise InputError("This workbook unpacks to over 1 GB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            tables = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # exporters misstate them
                rows = enumerate(sheet.iter_rows(values_only=True), start=1)
                tables.append(Table([(n, _cells(row)) for n, row in rows], sheet.title))
            return tables
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever its XML parser met
        raise DamagedWorkbookError("This workbook is damaged, or not an .xlsx file.") from error


def _cells(values: tuple[object, ...]) -> list[str]:
    """Up to the last one filled: a row that is formatted to the sheet's edge has 16,384."""
    filled = len(values) - values.count(None)
    cells: list[str] = []
    while filled:
        filled -= (value := values[len(cells)]) is not None
        cells.append(_cell(value))
    return cells


def _cell(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).replace("_x000D_", "").strip()
