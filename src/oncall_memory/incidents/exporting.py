"""The ledger as a file: JSON Lines, which an import restores exactly, or CSV for a spreadsheet."""

import csv
import io
import json
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Literal

from oncall_memory.incidents.model import Incident, Remedy
from oncall_memory.incidents.revisions import FIELDS, Revision
from oncall_memory.incidents.transfer import Transfer

Format = Literal["jsonl", "csv"]

_COLUMNS = ("id", *FIELDS)
# What makes a spreadsheet compute a cell; some read the full-width signs too.
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


async def export(transfer: Transfer, format: Format = "jsonl") -> AsyncGenerator[str, None]:
    """Whole lines, with their ends. Nothing is yielded before the ledger has answered."""
    # The byte-order mark makes Excel read UTF-8.
    header = "\ufeff" + _csv_row(_COLUMNS) if format == "csv" else ""
    async with aclosing(transfer.export()) as records:
        async for incident, revisions in records:
            if format == "csv":
                yield header + _csv_row(_cell(getattr(incident, name)) for name in _COLUMNS)
                header = ""
            else:
                yield _json_line(incident, revisions)
    if header:
        yield header


def _json_line(incident: Incident, revisions: Sequence[Revision]) -> str:
    history = [revision.model_dump(mode="json") for revision in revisions]
    # ASCII, so that no reader splits a line at U+2028 and no terminal obeys a control code.
    line = json.dumps({"id": incident.id, **incident.model_dump(mode="json"), "revisions": history})
    return f"{line}\n"


def _csv_row(cells: Iterable[str]) -> str:
    row = io.StringIO()
    csv.writer(row, quoting=csv.QUOTE_ALL).writerow(
        f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell for cell in cells
    )
    return row.getvalue()


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case list():
            return "\n".join(map(_cell, value))
        case dict():
            return json.dumps(value, ensure_ascii=False) if value else ""
        case Remedy():
            return f"{value.outcome}: {value.action}" + (f" ({value.note})" if value.note else "")
        case datetime():
            return value.isoformat()
        case bool():
            return str(value).lower()
    return str(value)
