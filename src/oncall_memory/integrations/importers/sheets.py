"""The rows of a CSV file or a workbook, as text, each with the line that it starts on."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, time

from oncall_memory.errors import InputError
from oncall_memory.integrations.importers.collecting import Collector, NoIncidentsError

Row = tuple[int, list[str]]

SEPARATORS = ",;\t|"
_LONGEST_CELL = 100_000_000
_UNPACKED = 1_000_000_000  # bytes


def csv_rows(text: str, separator: str, file: Collector | None = None) -> Iterator[Row]:
    """A row whose quotes do not close is refused, and reading goes on with the next line."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    lines = re.findall(r"[^\n]*\n|[^\n]+", re.sub(r"\r+\n|\r", "\n", text.replace("\0", "")))
    start = 0
    while start < len(lines):
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        offset = start
        try:
            for cells in reader:
                yield start + 1, [cell.strip() for cell in cells]
                start = offset + reader.line_num
        except csv.Error:
            if file:
                file.refuse(start + 1, "A quoted cell is not closed, or has a stray quote in it.")
            start += 1


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04") and b"xl/" in data


def workbook_sheets(data: bytes) -> list[list[Row]]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _UNPACKED:
                raise InputError("This workbook unpacks to over 1 GB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # exporters misstate them
                rows = enumerate(sheet.iter_rows(values_only=True), start=1)
                sheets.append([(number, list(map(_cell, cells))) for number, cells in rows])
            return sheets
    except InputError:
        raise
    except Exception as error:  # openpyxl raises whatever its XML parser met
        raise NoIncidentsError("This workbook is damaged, or not an .xlsx file.") from error


def _cell(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).replace("_x000D_", "").strip()
