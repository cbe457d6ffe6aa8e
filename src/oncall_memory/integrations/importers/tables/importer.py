"""Tables as records: find the header, recognise the tool, and read each row."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from oncall_memory.errors import InputError
from oncall_memory.integrations.importers.batch import Importer, NoIncidentsError, SourceFile
from oncall_memory.integrations.importers.fields import Columns, find_columns, plain, require_chosen
from oncall_memory.integrations.importers.postmortems import MARKDOWN_SUFFIXES
from oncall_memory.integrations.importers.tables.tickets import ticket
from oncall_memory.integrations.importers.tables.tools import tool_of
from oncall_memory.text import Row, is_workbook, read_csv, read_workbook

_HEADER_WITHIN = 30  # filled rows
_SAMPLE = 200_000  # characters in which the header is looked for
_NO_TITLE = "No column holds a title. Name one with --column title=HEADER."
_FOOTER = re.compile(r"(?i)#|(?:grand )?totals?\W*\d*$|(?:generated|exported|printed) (?:on|at|by)")
# A spreadsheet guards a cell that it would take for a formula with an apostrophe.
_GUARD = re.compile(r"^'(?=\s*[=+@＝＋－＠-])")


def _is_csv(file: SourceFile) -> bool:
    """By its suffix, or because its first lines name three fields or more."""
    if file.suffix in (".csv", ".tsv", *MARKDOWN_SUFFIXES):
        return file.suffix not in MARKDOWN_SUFFIXES

    def fields(rows: Iterable[Row]) -> int:
        return _header(islice(rows, 5), file)[0]

    return fields(read_csv(file.text[:_SAMPLE], fields, separators=",;\t", strict=True).rows) >= 3


def _read_csv(file: SourceFile) -> None:
    table = read_csv(file.text, lambda rows: _header(rows, file)[0], strict=True)
    for line in table.misquoted:
        file.refuse(line, "A quoted cell is not closed, or has a stray quote in it.")
    if not _read_table(table.rows, file):
        raise NoIncidentsError(_no_title(file))


def _read_workbook(file: SourceFile) -> None:
    if not sum(_read_table(table.rows, file) for table in read_workbook(file.data)):
        raise NoIncidentsError(_no_title(file))


CSV = Importer(_is_csv, _read_csv)
WORKBOOK = Importer(lambda file: is_workbook(file.data), _read_workbook)


def _no_title(file: SourceFile) -> str:
    chosen = file.options.columns.get("title")
    return f"There is no column {chosen!r}, which was given for title." if chosen else _NO_TITLE


def _read_table(rows: Sequence[Row], file: SourceFile) -> bool:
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


def _header(rows: Iterable[Row], file: SourceFile) -> tuple[int, Row]:
    """The early row that names the most fields, a title among them, and how many it names."""
    best: tuple[int, Row] = 0, (0, [])
    for row in islice((row for row in rows if any(row[1])), _HEADER_WITHIN):
        columns = _columns(row[1], file)
        if "title" in columns and len(columns) > best[0]:
            best = len(columns), row
    return best


def _columns(headers: Sequence[str], file: SourceFile) -> Columns:
    return find_columns(headers, tool_of(headers).names, file.options.columns)


def _names(cells: Sequence[str]) -> list[str]:
    return [plain(cell) for cell in cells if cell]
