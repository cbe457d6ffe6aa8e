"""Reads one row of a table as a record, by the conventions of the tool that exported it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

from oncall_memory.errors import InputError
from oncall_memory.imports.exporting import COLUMNS, from_cell
from oncall_memory.imports.fields import (
    SYNONYMS,
    Columns,
    header_key,
    is_close_code,
    is_no_id,
    is_yes_or_no,
    outcome_of,
    outcome_of_close_code,
    status_of,
)
from oncall_memory.imports.files import Record, SourceFile, short_hash
from oncall_memory.imports.formats.wiki import from_jira
from oncall_memory.imports.models import HINTS
from oncall_memory.imports.postmortems.actions import items_in
from oncall_memory.imports.postmortems.impact import minutes_between, minutes_in
from oncall_memory.imports.postmortems.placeholders import is_blank
from oncall_memory.imports.postmortems.writeup import discussion, without_markup
from oncall_memory.matching.language import is_plan
from oncall_memory.records.models import Status, Trigger


@dataclass(frozen=True, kw_only=True)
class TicketTool:
    """The column names and text markup that a ticket tracker, such as Jira, uses in exports."""

    name: str
    prefix: str = ""  # of its ids
    signs: Sequence[str] = ()  # for each, the header has one of its names
    names: Mapping[str, str] = field(default_factory=lambda: SYNONYMS)
    markdown: Callable[[str], str] = str
    comment: Callable[[str], str] = str
    open_until_resolved: bool = False


def _jira_comment(cell: str) -> str:
    """Extract a Jira comment's text from a CSV cell of the form `date;author;text`."""
    parts = cell.split(";", 2)
    return parts[2] if len(parts) == 3 and re.match(r"\d.{5,25}$", parts[0]) else cell


def _work_notes(cell: str) -> str:
    """Put ServiceNow's notes oldest first, without their `DATE - Name (Work notes)` lines."""
    entries = re.split(r"(?m)^\d[\d/. :APM-]{8,24} - .* \([\w ]+\)[ \t]*$", cell)
    return "\n\n".join(entry.strip() for entry in reversed(entries))


_JIRA_KEY = (
    "issue key, clave de incidencia, vorgangsschlussel, cle de ticket, chave do item, chave da item"
)
_JIRA_STATUS = "status, estado, etat, situacao"

ANY = TicketTool(name="a table")
OURS = TicketTool(
    name="an OnCall Memory export",
    signs=("id", "title", "extra", "retrospective", "remedies"),
    names={name: name for name in COLUMNS},
)
JIRA = TicketTool(
    name="Jira",
    prefix="jira:",
    signs=[_JIRA_KEY],
    names={
        **SYNONYMS,
        "title": "summary, resumen, zusammenfassung, resume, resumo",
        "id": _JIRA_KEY,
        "service": "components, component/s, componentes, komponenten, composants,"
        " affected services",
        "occurred_at": "incident start, created, creada, erstellt, creation, criado",
        "resolved_at": "resolved, resuelta, erledigt, resolue, resolu, resolvido",
        "status": "status category, categoria de estado, statuskategorie, categorie d'etat,"
        f" categoria do status, categoria de status, {_JIRA_STATUS}",
        "workflow_status": _JIRA_STATUS,  # a cancelled ticket's category is Done
        "fix": "fix, solution, resolution notes",  # Resolution is only a word, such as Done
        "outcome": "resolution, resolucion, resolucao, losung",
        "comments": "comment, comentario, kommentar, commentaire, comentar",
        "tags": "labels, etiquetas, stichworter, etiquettes, rotulos, categorias",
    },
    markdown=from_jira,
    comment=_jira_comment,
    open_until_resolved=True,
)
SERVICENOW = TicketTool(
    name="ServiceNow",
    prefix="servicenow:",
    signs=["number", "short description"],
    names={
        **SYNONYMS,
        "id": "number",
        "service": "cmdb ci, configuration item, business service, service",
        "category": "root cause category",  # its Category is an area, such as Network
        "tags": "category",
        "outcome": "close code, resolution code",
        "comments": "work notes, comments and work notes, additional comments, comments",
    },
    comment=_work_notes,
    open_until_resolved=True,
)
PAGERDUTY = TicketTool(
    name="PagerDuty",
    prefix="pagerduty:",
    signs=["service name", "escalation policy name, escalation policy id, seconds to resolve"],
    names={**SYNONYMS, "title": "title, description"},
    open_until_resolved=True,
)
TOOLS = (OURS, JIRA, SERVICENOW, PAGERDUTY)


def tool_of(headers: Sequence[str]) -> TicketTool:
    """Recognise the ticket tool that exported a table, by its headers."""
    present = set(map(header_key, headers))

    def shows(sign: str) -> bool:
        return not present.isdisjoint(map(header_key, sign.split(",")))

    return next((tool for tool in TOOLS if all(map(shows, tool.signs))), ANY)


Cells = Mapping[str, Sequence[str]]  # the filled ones; a header may repeat

_AS_WRITTEN = ("category", "source_url", "group", "duplicate_of", "logs")


def cells_by_field(
    columns: Columns, headers: Sequence[str], values: Callable[[int], Sequence[str]]
) -> dict[str, list[str]]:
    """Map each incident field to a table row's cells for it.

    `values` gives the cells at a column's position. Hints from the headers, such as the unit of a
    duration, are added as further keys.
    """
    cells = {field: [v for at in places for v in values(at)] for field, places in columns.items()}
    named = {field: headers[places[0]].casefold() for field, places in columns.items()}
    if unit := re.search(r"min|hour|hr|sec|day", named.get("impact_minutes", "")):
        cells["impact_unit"] = [unit[0]]
    # When a ticket was opened and closed says little of how long users were affected.
    if "start" in named.get("occurred_at", "") and "clos" not in named.get("resolved_at", "clos"):
        cells["marks_impact"] = ["yes"]
    return cells


def add_row(
    cells: Cells, tool: TicketTool, file: SourceFile, line: int, further: Sequence[Cells] = ()
) -> None:
    """Convert a table's row to an incident, and add that to the file's results.

    `further` are the rows below that share its merged title cell.
    """

    def first(field: str) -> str:
        return next(iter(cells.get(field, ())), "")

    if not first("title"):
        raise InputError("title: this row has none.")
    if is_yes_or_no(first("resolved_at")):
        cells = {"status": cells["resolved_at"], **cells, "resolved_at": ()}
    began = file.dates.read("occurred_at", first("occurred_at"), first("start_part"))
    ended = file.dates.read("resolved_at", first("resolved_at"), first("end_part"), after=began)
    times = {"occurred_at": began, "resolved_at": ended}
    if tool is OURS:  # nothing in it is prose to be taken apart
        record = {field: from_cell(field, first(field)) for field in cells if field in tool.names}
        file.add(line, record | times, export="csv" if first("id") else None)
        return
    given = "" if is_no_id(first("id")) else first("id")
    counted = tool is ANY and given.isdecimal()  # next year's sheet counts from 1 again
    id = f"{given}-{short_hash(first('title'))}" if counted else given and tool.prefix + given
    record = _ticket(cells, tool, file, line, over=ended is not None)
    for row in further:
        more = _ticket(row, tool, file, line, over=ended is not None)
        for name in ("remedies", "action_items"):
            record[name] += [item for item in more[name] if item not in record[name]]
        for name in ("description", "symptoms", "root_cause", "narrative"):
            if more[name] and more[name] not in (record[name] or ""):
                record[name] = f"{record[name] or ''}\n{more[name]}"
        record["extra"] = more["extra"] | record["extra"]
    record["impact_minutes"] = minutes_in(first("impact_minutes"), first("impact_unit"))
    if record["impact_minutes"] is None and first("marks_impact"):
        record["impact_minutes"] = minutes_between(began, ended)
    record |= times | {"id": id}
    dated = f"{first('occurred_at')} {first('start_part')}" if began else ""
    number = given if counted else ""
    file.add(line, record, id_stated=not counted, local_id=tool is ANY, number=number, dated=dated)


def _ticket(cells: Cells, tool: TicketTool, file: SourceFile, line: int, *, over: bool) -> Record:
    def text(field: str) -> str:
        return "\n".join(cells.get(field, ()))

    def prose(field: str) -> str:
        written = "" if is_blank(text(field)) else text(field)
        return written if tool.markdown is str else without_markup(tool.markdown(written))

    status = _status(cells, tool, file, line, over=over)
    outcome = (outcome_of_close_code if tool.prefix else outcome_of)(text("outcome"))
    comments = [tool.markdown(tool.comment(cell)) for cell in cells.get("comments", ())]
    told = discussion(
        "" if text("description") == text("title") else tool.markdown(text("description")),
        comments,
        verbatim=tool.markdown is str,
    )
    services = cells.get("service", ())
    tags = [tag.strip() for cell in cells.get("tags", ()) for tag in re.split(r"[,;\n]", cell)]
    extra = from_cell("extra", text("extra"))
    remedies = from_cell("remedies", text("remedies"))
    remedies += [{"action": s, "outcome": "FAILED"} for s in prose("failed_fix").splitlines() if s]
    if workaround := prose("workaround"):
        remedies.append({"action": workaround, "note": "A workaround."})
    if (fix := prose("fix")) and not is_close_code(fix):
        if outcome:
            planned = outcome == "WORKED" and tool.prefix and is_plan(fix)  # only a code says so
            remedies.append({"action": fix, "outcome": "UNVERIFIED" if planned else outcome})
        else:  # it may have failed, and even an unverified remedy is advised
            extra |= {"fix": fix, "outcome": text("outcome")}
        if not outcome and not tool.prefix:
            reason = f"The outcome {text('outcome')[:40]!r} is not understood, so the fix is kept"
            advice = f"Write worked, failed or made worse. {HINTS['outcome']}"
            file.warn(line, f"{reason} but not advised. {advice}")
    trigger = text("trigger").casefold()
    if trigger and trigger not in get_args(Trigger):
        trigger, extra = "", extra | {"trigger": text("trigger")}
    if "remedies" not in cells:
        remedies = [r for r in told["remedies"] if not fix or r.get("note")] + remedies
    return {field: text(field) for field in _AS_WRITTEN} | {
        "title": " ".join(text("title").split()),
        "status": status,
        "service": next(iter(services), None),
        "description": told["description"],
        "symptoms": prose("symptoms") or told["symptoms"],
        "root_cause": prose("root_cause") or told["root_cause"],
        "contributing_factors": prose("contributing_factors") or told["contributing_factors"],
        "remedies": remedies,
        "narrative": "\n\n".join(filter(None, [text("narrative"), told["narrative"]])),
        "tags": [*tags, *services[1:]],
        "retrospective": from_cell("retrospective", text("retrospective")) or told["retrospective"],
        "trigger": trigger,
        "action_items": items_in(text("action_items")) or told["action_items"],
        "extra": extra,
        "rulings": from_cell("rulings", text("rulings")),
    }


def _status(cells: Cells, tool: TicketTool, file: SourceFile, line: int, *, over: bool) -> Status:
    close_codes = cells.get("outcome", ()) if tool.prefix else ()
    if "retired" in map(status_of, [*cells.get("workflow_status", ()), *close_codes]):
        return "retired"
    written = "\n".join(cells.get("status", ()))
    if not written:
        return "open" if tool.open_until_resolved and not over else "resolved"
    if not (status := status_of(written)):
        status = "resolved" if over else "open"
        file.warn(line, f"The status {written[:40]!r} is unknown, and was read as {status}.")
    return status
