"""Tables as records: find the header, recognise the tool, and read each row."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from oncall_memory.errors import InputError
from oncall_memory.integrations.importers.collecting import Collector, NoIncidentsError
from oncall_memory.integrations.importers.fields import Columns, find_columns, plain, require_chosen
from oncall_memory.integrations.importers.sheets import SEPARATORS, Row, csv_rows, workbook_sheets
from oncall_memory.integrations.importers.tickets import ticket
from oncall_memory.integrations.importers.tools import tool_of

_HEADER_WITHIN = 30  # filled rows
_SAMPLE = 200_000  # characters in which the header is looked for
_NO_TITLE = "No column holds a title. Name one with --column title=HEADER."
_FOOTER = re.compile(r"(?i)#|(?:grand )?totals?\W*\d*$|(?:generated|exported|printed) (?:on|at|by)")
# A spreadsheet guards a cell that it would take for a formula with an apostrophe.
_GUARD = re.compile(r"^'(?=\s*[=+@＝＋－＠-])")


def read_csv(text: str, file: Collector) -> None:
    separator = max(SEPARATORS, key=lambda s: _header(csv_rows(text[:_SAMPLE], s), file)[0])
    if not _read_table(list(csv_rows(text, separator, file)), file):
        raise NoIncidentsError(_no_title(file))


def looks_like_csv(text: str, file: Collector) -> bool:
    """For a file whose name does not say: its first lines name three fields or more."""
    tries = (islice(csv_rows(text[:_SAMPLE], s), 5) for s in SEPARATORS.replace("|", ""))
    return any(_header(rows, file)[0] >= 3 for rows in tries)


def read_workbook(data: bytes, file: Collector) -> None:
    if not sum(_read_table(rows, file) for rows in workbook_sheets(data)):
        raise NoIncidentsError(_no_title(file))


def _no_title(file: Collector) -> str:
    chosen = file.options.columns.get("title")
    return f"There is no column {chosen!r}, which was given for title." if chosen else _NO_TITLE


def _read_table(rows: Sequence[Row], file: Collector) -> bool:
    fields, header = _header(rows, file)
    if not fields:
        return False
    start, headers = header
    tool, columns = tool_of(headers), _columns(headers, file)
    require_chosen(columns, file.options.columns)
    file.read_as(tool.name)
    body = [(line, cells) for line, cells in rows if line > start and any(cells)]
    dated = [*columns.get("occurred_at", ()), *columns.get("resolved_at", ())]
    file.dates.learn(cells[i] for _, cells in body for i in dated if i < len(cells))
    width = max(index for index, name in enumerate(headers) if name) + 1
    for line, cells in body:
        filled = list(filter(None, cells))
        again = plain(cells[0]) == plain(headers[0]) and _names(cells) == _names(headers)
        if again or (len(filled) <= 2 < fields and _FOOTER.match(filled[0])):
            continue
        with file.row(line):
            if any(cells[max(width, len(headers)) :]):
                raise InputError(
                    f"This row has {len(cells)} cells and the header {len(headers)}. "
                    "Put quotes around a cell that holds the separator."
                )
            by_field = {
                field: [_GUARD.sub("", cells[i]) for i in at if i < len(cells) and cells[i]]
                for field, at in columns.items()
            }
            file.add(line, ticket(by_field, tool, file, line))
    if not body:
        file.skip("It has a header and no rows.")
    return True


def _header(rows: Iterable[Row], file: Collector) -> tuple[int, Row]:
    """The early row that names the most fields, a title among them, and how many it names."""
    best: tuple[int, Row] = 0, (0, [])
    for row in islice((row for row in rows if any(row[1])), _HEADER_WITHIN):
        columns = _columns(row[1], file)
        if "title" in columns and len(columns) > best[0]:
            best = len(columns), row
    return best


def _columns(headers: Sequence[str], file: Collector) -> Columns:
    return find_columns(headers, tool_of(headers).names, file.options.columns)


def _names(cells: Sequence[str]) -> list[str]:
    return [plain(cell) for cell in cells if cell]
