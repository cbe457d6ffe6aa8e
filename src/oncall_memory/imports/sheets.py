"""Reads CSV files and workbooks: finds the header, recognises the tool, and reads each row."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from oncall_memory.errors import InputError
from oncall_memory.imports.exporting import COLUMNS, unescape_formula
from oncall_memory.imports.fields import Columns, find_columns, header_key
from oncall_memory.imports.files import Importer, NoIncidentsError, SourceFile, sheet_names
from oncall_memory.imports.models import HINTS
from oncall_memory.imports.postmortems.importer import MARKDOWN_SUFFIXES
from oncall_memory.imports.tickets import add_row, cells_by_field, tool_of
from oncall_memory.text.tabular import Row, Table, is_workbook, read_csv, read_workbook

_HEADER_WITHIN = 30  # filled rows
_SAMPLE = 200_000  # characters in which the header is looked for
# Every release's export starts with these columns.
_OUR_HEADER = ",".join(f'"{name}"' for name in COLUMNS[: COLUMNS.index("extra") + 1])
_FOOTER = re.compile(r"(?i)(?:generated|exported|printed) (?:on|at|by)")
_TOTAL = re.compile(
    r"(?i)(?:\w+ ){0,2}(?:(?:sub-?)?totals?|sum|average|avg|mean|count|gesamt|summe)"
    r"(?: (?:of|for|incidents?|downtime|minutes|hours|duration|q[1-4]|\d+)\b.{0,30})?\W*\d*"
)
_FIGURE = re.compile(r"(?i)\W*(?:\d[\d.,:]*\W*(?:[a-z]+\W*)?){1,3}|\W+")
_DATE = re.compile(r"\d[-/.]\w+[-/.]\d|\d [a-zA-Z]{3,9},? \d{4}")
_COMMENT = re.compile(r"#(?!\d)")
# A workbook's other sheets list people or tasks, and have names and titles too.
_OF_INCIDENTS = {"occurred_at", "service", "description", "symptoms", "root_cause", "fix"}
_TASK_HEADERS = {"due", "duedate", "deadline", "phone", "email"}
_TASK_SHEETS = re.compile(r"action|todo|task|followup|contact|rota|roster")


class _Header(NamedTuple):
    line: int
    names: Sequence[str]
    columns: Columns


def _is_csv(file: SourceFile) -> bool:
    """Whether a file is CSV, by its suffix or by a header row with three known column names."""
    if file.suffix in (".csv", ".tsv", *MARKDOWN_SUFFIXES):
        return file.suffix not in MARKDOWN_SUFFIXES
    fields = partial(_count_fields, file, within=5)
    return fields(read_csv(file.text[:_SAMPLE], fields, separators=",;\t", strict=True).rows) >= 3


def _read_csv(file: SourceFile) -> None:
    # Only an export as we wrote it: elsewhere, line ends depend on the program that saved it.
    is_ours = file.text.startswith(_OUR_HEADER)
    table = read_csv(file.text, partial(_count_fields, file), strict=True, keep_line_ends=is_ours)
    for line in table.misquoted:
        file.refuse(line, "A quoted cell is not closed, or has a stray quote in it.")
    header = _header(table.rows, file)
    if not header.columns:
        raise NoIncidentsError(_no_title(file))
    _read_table(table, header, file)


def _read_workbook(file: SourceFile) -> None:
    tables = [table for table in read_workbook(file.data) if any(any(r[1]) for r in table.rows)]
    headers = [_header(table.rows, file) for table in tables]
    wanted = _wanted(tables, headers, file)
    for table, header, read in zip(tables, headers, wanted, strict=True):
        file.sheet = table.sheet
        if file.leave_out():
            read = False
        elif read and header.columns:
            with file.row(None):
                _read_table(table, header, file)
            continue
        elif read:
            file.refuse(None, _no_title(file))
        elif file.options.sheets:
            file.skip("This sheet was not chosen.")
        elif table.hidden:
            file.skip(f"This sheet is hidden, and was not read. {HINTS['sheets']}")
        elif header.columns:
            file.skip(f"This sheet was not read: it seems to list no incidents. {HINTS['sheets']}")
        elif any(wanted):
            file.skip(f"This sheet was not read. {_no_title(file)}")
        file.list_table({}, [], read=False)
    file.sheet = None
    if not file.options.sheets and not any(wanted):
        raise NoIncidentsError(_no_title(file))


CSV = Importer(_is_csv, _read_csv)
WORKBOOK = Importer(lambda file: is_workbook(file.data), _read_workbook)


def _wanted(tables: Sequence[Table], headers: Sequence[_Header], file: SourceFile) -> list[bool]:
    """Say for each sheet of a workbook whether to import it.

    They are the sheets that the user chose, or else those that seem to list incidents.
    """
    if chosen := set(file.options.sheets):
        return [not chosen.isdisjoint(sheet_names(file.name, table.sheet)) for table in tables]
    shown = [header for table, header in zip(tables, headers, strict=True) if not table.hidden]
    wanted = list(map(_lists_incidents, tables, headers))
    best = max(shown, key=lambda header: len(header.columns), default=None)
    return wanted if any(wanted) else [h is best and bool(h.columns) for h in headers]


def _lists_incidents(table: Table, header: _Header) -> bool:
    title = header.columns.get("title")
    fields = {name for name in _OF_INCIDENTS if header.columns.get(name, title) != title}
    tasks = _TASK_SHEETS.match(header_key(table.sheet or "")) or _TASK_HEADERS & {
        *_names(header.names)
    }
    return not table.hidden and bool(fields & {"root_cause", "fix"} or (fields and not tasks))


def _no_title(file: SourceFile) -> str:
    if chosen := file.options.columns.get("title"):
        return f"There is no column {chosen!r}, which was given for title."
    return f"No column holds a title. {HINTS['title']}"


def _read_table(table: Table, header: _Header, file: SourceFile) -> None:
    headers, columns, tool = header.names, header.columns, tool_of(header.names)
    for field, name in file.options.columns.items():
        if name and field not in columns:
            raise InputError(f"There is no column {name!r}, which was given for {field}.")
    file.read_as(tool.name)
    body = [(line, cells) for line, cells in table.rows if line > header.line and any(cells)]
    times = ("occurred_at", "resolved_at", "start_part", "end_part")
    dated = [index for name in times for index in columns.get(name, ())]
    file.dates.learn(cells[i] for _, cells in body for i in dated if i < len(cells))
    # A workbook's rows end at their last filled cell; in a CSV file, one too many is a slip.
    width = len(headers) if table.sheet is None else None
    filled: set[int] = set()

    def by_field(cells: Sequence[str]) -> dict[str, list[str]]:
        return cells_by_field(
            columns,
            headers,
            lambda at: [unescape_formula(cell) for cell in cells[at : at + 1] if cell],
        )

    # Rows under one merged title are one incident.
    spanned = defaultdict(list)
    for line, cells in body:
        spanned[table.merged_from.get((line, columns["title"][0]), line)].append(cells)
    for line, (cells, *further) in spanned.items():
        if line <= header.line:
            continue
        if header_key(cells[0]) == header_key(headers[0]) and _names(cells) == _names(headers):
            continue
        if _is_remark(cells, len(columns)):
            file.skip("It was taken for a total or a remark.", line)
            continue
        with file.row(line):
            if width and any(cells[width:]):
                raise InputError(
                    f"This row has {len(cells)} cells and the header {width}. "
                    "Put quotes around a cell that holds the separator."
                )
            filled.update(index for index, cell in enumerate(cells) if cell)
            add_row(by_field(cells), tool, file, line, [by_field(row) for row in further])
    unused = sorted(filled.difference(*columns.values()))
    file.list_table(
        {field: headers[at[0]] for field, at in columns.items()},
        [(i < len(headers) and headers[i]) or f"column {i + 1}" for i in unused],
        read=True,
    )
    if not body:
        file.skip("It has a header and no rows.")


def _is_remark(cells: Sequence[str], fields: int) -> bool:
    """Whether a spreadsheet's row is a total, a footer or a comment, and not an incident.

    `fields` is the number of the table's columns that were recognised.
    """
    first, *others = (cell[:100] for cell in cells if cell)
    figures = [cell for cell in others if _FIGURE.fullmatch(cell) and not _DATE.search(cell)]
    if _TOTAL.fullmatch(first) and len(figures) == len(others):
        return bool(others) or fields > 2
    footer = len(others) <= 1 and _FOOTER.match(first)
    return fields > 2 and bool(footer or (not others and _COMMENT.match(first)))


def _header(rows: Iterable[Row], file: SourceFile) -> _Header:
    """Find a table's header: the row near the top with the most known column names.

    It must have a title column. If no row does, the result has no columns.
    """
    best = _Header(0, [], {})
    for line, cells in islice((row for row in rows if any(row[1])), _HEADER_WITHIN):
        columns = find_columns(cells, tool_of(cells).names, file.options.columns)
        if "title" in columns and len(columns) > len(best.columns):
            best = _Header(line, cells, columns)
    return best


def _count_fields(file: SourceFile, rows: Iterable[Row], within: int | None = None) -> int:
    return len(_header(islice(rows, within), file).columns)


def _names(cells: Sequence[str]) -> list[str]:
    return [header_key(cell) for cell in cells if cell]
