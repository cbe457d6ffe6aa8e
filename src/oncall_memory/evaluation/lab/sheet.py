"""A CSV file as named columns of text, however a spreadsheet saved it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from oncall_memory.errors import InputError
from oncall_memory.text import decode, read_csv

_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, list[str]]
    lines: list[int]  # of each row
    delimiter: str


def read_sheet(path: Path) -> Sheet:
    try:
        table = read_csv(decode(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", field="data") from None
    except InputError as error:
        raise InputError(f"{path}: {error} Save it as CSV.", field="data") from None
    rows = [row for row in table.rows if any(row[1])]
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
    return Sheet(columns, [line for line, _ in body], table.separator)


def _header_at(rows: list[tuple[int, list[str]]]) -> int:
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
