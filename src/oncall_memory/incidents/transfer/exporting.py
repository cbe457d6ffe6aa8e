"""The ledger as a file: JSON Lines, which an import restores exactly, or CSV for a spreadsheet."""

import asyncio
import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any, Literal

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.incidents import rows
from oncall_memory.incidents.model import Incident
from oncall_memory.incidents.tables import incidents
from oncall_memory.incidents.transfer.attachments import ATTACHMENTS
from oncall_memory.incidents.transfer.cells import COLUMNS, guarded, to_cell

Format = Literal["jsonl", "csv"]

_PAGE = 50  # records in memory at once

_Attached = Mapping[str, Mapping[str, Sequence[BaseModel]]]  # by name, then by incident


async def write_export(connection: AsyncConnection, format: Format, file: IO[bytes]) -> None:
    """Every record, retired ones too, in the order of their ids."""

    def write(page: Sequence[Incident], attached: _Attached) -> None:
        for incident in page:
            line = _csv_line(incident) if format == "csv" else _json_line(incident, attached)
            file.write(line.encode())

    if format == "csv":  # the byte-order mark makes Excel read UTF-8
        file.write(_csv_row(COLUMNS).encode("utf-8-sig"))
    ids = sorted(await connection.scalars(select(incidents.c.id)))
    for start in range(0, len(ids), _PAGE):
        page = ids[start : start + _PAGE]
        found = await rows.load(connection, page)
        attached: dict[str, Any] = {}
        if format == "jsonl":
            attached["revisions"] = await rows.load_revisions(connection, page)
            attached |= {kind.name: await kind.load(connection, page) for kind in ATTACHMENTS}
        await asyncio.to_thread(write, [found[key].incident for key in page], attached)


def _json_line(incident: Incident, attached: _Attached) -> str:
    line = {"id": incident.id, **incident.model_dump(mode="json")}
    for name, by_incident in attached.items():
        if items := by_incident.get(incident.id):
            line[name] = [item.model_dump(mode="json") for item in items]
    # ASCII, so that no reader splits a line at U+2028 and no terminal obeys a control code.
    return json.dumps(line) + "\n"


def _csv_line(incident: Incident) -> str:
    return _csv_row(to_cell(name, getattr(incident, name)) for name in COLUMNS)


def _csv_row(cells: Iterable[str]) -> str:
    row = io.StringIO()
    csv.writer(row, quoting=csv.QUOTE_ALL).writerow(map(guarded, cells))
    return row.getvalue()
