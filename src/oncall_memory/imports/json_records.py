"""Reads JSON as records: our own, tickets, status pages' incidents, or any object with a title."""

import json
import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from oncall_memory.db.release_0_1 import repair
from oncall_memory.db.release_0_2 import with_decisions
from oncall_memory.errors import InputError
from oncall_memory.imports.exporting import ATTACHMENTS
from oncall_memory.imports.fields import SYNONYMS, find_columns, header_key, is_no_id, status_of
from oncall_memory.imports.files import Importer, NoIncidentsError, Record, SourceFile
from oncall_memory.imports.formats.wiki import from_adf, from_jira, objects_in
from oncall_memory.imports.models import HINTS
from oncall_memory.imports.postmortems.impact import minutes_between
from oncall_memory.imports.postmortems.writeup import discussion
from oncall_memory.imports.tickets import (
    JIRA,
    PAGERDUTY,
    TicketTool,
    add_row,
    cells_by_field,
    tool_of,
)
from oncall_memory.records.models import MAX_TITLE, Incident, validate

_WRAPPERS = ("incidents", "issues", "records", "items", "result", "results", "data", "rows")
_GAP = re.compile(r"[\s,\x1e\ufeff]*")
_OPENING = re.compile(r'\s*(?:\[\s*)?\{\s*["}]|\s*\[\s*\]\s*$')
_TOO_DEEP = "This is not usable JSON: it is nested too deeply, or a number is too long."
# Not strict, since people paste logs with raw tabs; NaN is how pandas writes an empty cell.
_decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)

_OURS = {*Incident.model_fields, "fix", "outcome"}
_ATTACHED = ("revisions", *(kind.name for kind in ATTACHMENTS))
_ALSO_NAMED = ("service", "description", "occurred_at", "resolved_at", "root_cause", "fix")
_LONG_AGO = datetime.min.replace(tzinfo=UTC)

# Its texts are Markdown by the time that they are cells.
_JIRA_API = replace(JIRA, markdown=lambda text: text, comment=str)
_OPSGENIE = TicketTool(name="Opsgenie", prefix="opsgenie:")
_JIRA_CATEGORIES = {"new": "open", "indeterminate": "open", "done": "resolved"}

Object = Mapping[str, Any]


def _is_json(file: SourceFile) -> bool:
    return bool(_OPENING.match(file.text)) or file.suffix in (".json", ".jsonl", ".ndjson")


def _values(file: SourceFile) -> Iterator[tuple[int, Any]]:
    """Yield each JSON value in a file with its line number, and report what cannot be parsed."""
    text = file.text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    if not _one_a_line(lines):
        yield from _parsed(text, 1, file, lost=" The rest of the file was not read.")
        return
    for number, line in enumerate(lines, start=1):
        if line.strip() not in ("[", "]") and not line.lstrip().startswith(("#", "//")):
            yield from _parsed(line, number, file)


def _parsed(text: str, first: int, file: SourceFile, lost: str = "") -> Iterator[tuple[int, Any]]:
    line, counted = first, 0
    try:
        for position, value in _stream(text):
            line, counted = line + text.count("\n", counted, position), position
            yield line, value
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        file.refuse(first + error.lineno - 1, f"This is not valid JSON: {fault}.{lost}")
    except (RecursionError, ValueError):
        file.refuse(line, _TOO_DEEP)


def _one_a_line(lines: list[str]) -> bool:
    filled = [line.strip() for line in lines if line.strip()]
    whole = sum(line.startswith("{") and line.endswith("}") for line in filled)
    if not filled or re.search(r"[\[{,]$", filled[0]) or filled[0].startswith("[{"):
        return whole > 0 and whole * 2 > len(filled)
    return whole > 0


def _stream(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each top-level JSON value in a text with its offset, and a list's items one by one."""
    position = _skip(text, 0)
    while position < len(text):
        if text[position] == "[":
            end = yield from _elements(text, position)
        else:
            value, end = _decoder.raw_decode(text, position)
            if wrapper := _wrapper(value):
                yield from _elements(text, _member(text, position, wrapper))
            else:
                yield position, value
        position = _skip(text, end)


def _elements(text: str, position: int) -> Generator[tuple[int, Any], None, int]:
    position = _skip(text, position + 1)
    while not text.startswith("]", position):
        value, end = _decoder.raw_decode(text, position)
        yield position, value
        position = _skip(text, end)
    return position + 1


def _wrapper(value: object) -> str | None:
    if not isinstance(value, dict) or "title" in value:
        return None
    lists = (key for key in value if key.lower() in _WRAPPERS and isinstance(value[key], list))
    return next(lists, None)


def _member(text: str, position: int, wanted: str) -> int:
    """Return the offset of the list under the key `wanted`, in the JSON object at `position`."""
    position += 1
    while True:
        key, position = _decoder.raw_decode(text, _skip(text, position))
        position = _skip(text, text.index(":", position) + 1)
        if key == wanted and text[position] == "[":
            return position
        position = _decoder.raw_decode(text, position)[1]


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _read(file: SourceFile) -> None:
    values = list(_values(file))
    if not values and not re.search(r"[^\s,\[\]\x1e\ufeff]", file.text):
        raise NoIncidentsError("It holds no records.")
    objects = [value for _, value in values if isinstance(value, dict)]
    if values and not any(_could_be_incident(value, file) for value in objects):
        raise NoIncidentsError(f"No object has a key that holds a title. {HINTS['title']}")
    file.dates.learn(v for value in objects for v in value.values() if len(str(v)) < 40)
    columns: dict[str, str] = {}
    unused: dict[str, None] = {}
    for line, value in values:
        with file.row(line):
            if not isinstance(value, dict):
                raise InputError("A record must be a JSON object.")
            if "incident_updates" in value:
                file.read_as("Statuspage")
                file.add(line, _statuspage(value, file))
            elif ticket := _api_ticket(value):
                file.read_as(ticket[0].name)
                add_row(ticket[1], ticket[0], file, line)
            elif {"begin", "external_desc"} <= value.keys():
                file.read_as("Google Cloud status")
                file.add(line, _google(value, file))
            elif {"number", "title"} <= value.keys() and value.keys() & {"createdAt", "html_url"}:
                file.read_as("GitHub issues")
                if "pull_request" not in value:
                    file.add(line, _github(value, file))
            elif "title" in value and not file.options.columns:
                file.read_as("JSON")
                _add_own(value, file, line)
            else:
                file.read_as("JSON")
                used = _add_by_synonyms(value, file, line)
                columns |= used
                unused |= {key: None for key in value if value[key] and key not in used.values()}
    if columns:
        file.list_table(columns, list(unused), read=True)


JSON = Importer(_is_json, _read)


def _could_be_incident(value: Object, file: SourceFile) -> bool:
    columns = find_columns(list(value), SYNONYMS, file.options.columns)
    is_known = value.keys() & {"title", "external_desc"} or _api_ticket(value)
    return bool(is_known) or ("title" in columns and "version" not in value)


def _add_own(value: dict[str, Any], file: SourceFile, line: int) -> None:
    """Add an incident in OnCall Memory's own JSON format to the file's results.

    One that has revisions is treated as an export, and restored with its history.
    """
    if not value.get("revisions"):
        value.pop("revisions", None)
        nameless = isinstance(value.get("id"), str) and is_no_id(value["id"])
        record = _own(value | {"id": ""} if nameless else value, file)
        file.add(line, record, dated=str(value.get("occurred_at") or ""))
        return
    for name in _ATTACHED:
        if not isinstance(items := value.get(name, []), list) or len(objects_in(items)) < len(
            items
        ):
            raise InputError(f"{name}: it must be a list of objects, as an export writes it")
    # What is not shaped as an export is refused below, with the field at fault.
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        value = with_decisions(repair(value))
    attached = {name: value.pop(name) for name in _ATTACHED if name in value}
    file.add(line, _own(value, file), export="jsonl", attached=attached)


def _own(value: Object, file: SourceFile) -> Record:
    record = dict(value)
    for name in ("impact_minutes", "trigger", "action_items"):
        if name in value and not _is_valid(name, value[name]):  # the user's own field of that name
            own = record.pop(name)
            extra = record.get("extra") or {}
            if isinstance(extra, dict):
                record["extra"] = extra | {name: own if isinstance(own, str) else json.dumps(own)}
    prose = [name for name, text in value.items() if isinstance(text, str) and not status_of(text)]
    others = [name for name in prose if name not in _OURS]
    lacking = {name: SYNONYMS[name] for name in _ALSO_NAMED if name not in value}
    for name, at in find_columns(others, lacking, {}).items():
        if name != "title":
            record[name] = record.pop(others[at[0]])
    return record | {name: _moment(record, file, name) for name in ("occurred_at", "resolved_at")}


def _is_valid(field: str, value: object) -> bool:
    try:
        validate(Incident, {"id": "-", "title": "-", field: value})
    except InputError:
        return False
    return True


def _add_by_synonyms(value: Object, file: SourceFile, line: int) -> dict[str, str]:
    """Import a JSON object as an incident, treating its keys as a table's column headers.

    Returns the key that each incident field was read from.
    """
    keys, tool = list(value), tool_of(list(value))
    columns = find_columns(keys, tool.names, file.options.columns)
    cells = cells_by_field(columns, keys, lambda at: _texts(value[keys[at]]))
    add_row(cells, tool, file, line)
    return {field: keys[at[0]] for field, at in columns.items()}


def _github(issue: Object, file: SourceFile) -> Record:
    url = str(issue.get("html_url") or issue.get("url") or "")
    repository = re.search(r"([^/]+/[^/]+)/issues/", url)
    closed = str(issue.get("state") or "closed").lower() == "closed"
    comments = [str(comment.get("body") or "") for comment in objects_in(issue.get("comments"))]
    reason = str(issue.get("stateReason") or issue.get("state_reason")).upper()
    return discussion(str(issue.get("body") or ""), comments) | {
        "id": f"github:{repository[1] if repository else ''}#{issue['number']}",
        "title": issue["title"],
        # As a record of its own, a duplicate would count one outage twice.
        "status": "open" if not closed else "retired" if reason == "DUPLICATE" else "resolved",
        "source_url": url,
        "occurred_at": _moment(issue, file, "createdAt", "created_at"),
        "resolved_at": _moment(issue, file, "closedAt", "closed_at"),
        "tags": _texts(issue.get("labels")),
    }


def _statuspage(incident: Object, file: SourceFile) -> Record:
    updates = _by_time(incident["incident_updates"], file, "display_at", "created_at")
    # From "identified" on, an update may name the cause.
    early = [str(u.get("body") or "") for u in updates if _stage(u) == "investigating"]
    later = [u.get("body") for u in updates if _stage(u) != "investigating"]
    bodies = dict.fromkeys(str(body) for body in [*later, incident.get("postmortem_body")] if body)
    began = _moment(incident, file, "started_at", "created_at")
    ended = _moment(incident, file, "resolved_at")
    over = _stage(incident) in ("resolved", "postmortem", "completed")
    outage = _outage(_texts(incident.get("components")), began, ended, over=over)
    outage |= discussion("\n\n".join(early), list(bodies))
    return outage | {
        "id": f"statuspage:{incident['id']}" if incident.get("id") else "",
        "title": incident.get("name"),
        "source_url": incident.get("shortlink"),
    }


def _google(incident: Object, file: SourceFile) -> Record:
    updates = _by_time(incident.get("updates"), file, "when", "created")
    texts = list(dict.fromkeys(str(update["text"]) for update in updates if update.get("text")))
    began, ended = _moment(incident, file, "begin"), _moment(incident, file, "end")
    # A lone update of an incident that is over is its report, and names the cause.
    report = "" if not texts or (ended and len(texts) == 1) else texts.pop(0)
    products = _texts(_each(incident.get("affected_products"), "title"))
    title = re.sub(r"^\W*Summary\W*", "", str(incident["external_desc"] or "")).strip()
    outage = _outage(products, began, ended, over=bool(ended)) | discussion(report, texts)
    return outage | {
        "id": incident.get("id"),
        "title": title.partition("\n")[0][:MAX_TITLE],
        "uri": incident.get("uri"),  # Google's several dashboards share this format
    }


def _outage(
    components: list[str], began: datetime | None, ended: datetime | None, *, over: bool
) -> Record:
    return {
        "status": "resolved" if over else "open",
        "service": components[0] if len(components) == 1 else None,
        "tags": [f"component: {name}" for name in components if len(components) > 1],
        "occurred_at": began,
        "resolved_at": ended,
        "impact_minutes": minutes_between(began, ended),
    }


def _by_time(updates: object, file: SourceFile, *names: str) -> list[Object]:
    return sorted(
        objects_in(updates), key=lambda update: _moment(update, file, *names) or _LONG_AGO
    )


def _stage(value: Object) -> str:
    return header_key(str(value.get("status") or ""))


def _moment(value: Object, file: SourceFile, *names: str) -> datetime | None:
    """Parse a date and time from the first of the keys `names` that a JSON object fills."""
    name = next((name for name in names if value.get(name)), names[0])
    return file.dates.read(name, value.get(name))


def _texts(value: object) -> list[str]:
    """Convert a JSON value, or a list of them, to strings. An object gives its name."""
    found = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            item = next((item[k] for k in ("name", "summary", "body") if k in item), None)
        if item not in (None, ""):
            found.append(item.strip() if isinstance(item, str) else json.dumps(item))
    return found


def _api_ticket(value: Object) -> tuple[TicketTool, dict[str, list[str]]] | None:
    """Recognise a Jira, PagerDuty or Opsgenie API object, and return the tool and its fields."""
    for envelope in ("event", "incident", "data", "issue"):
        value = value[envelope] if isinstance(value.get(envelope), dict) else value
    is_v3 = "number" in value and value.get("type") == "incident"  # as its webhooks have it
    if "key" in value and isinstance(value.get("fields"), dict):
        tool, fields = _JIRA_API, _jira(value)
    elif (is_v3 or "incident_number" in value) and isinstance(value.get("service"), dict):
        tool, fields = PAGERDUTY, _pagerduty(value)
    elif {"tinyId", "message"} <= value.keys():
        tool, fields = _OPSGENIE, _opsgenie(value)
    else:
        return None
    listed = {name: v if isinstance(v, list) else [v] for name, v in fields.items()}
    return tool, {name: [str(v).strip() for v in all if v] for name, all in listed.items()}


def _jira(issue: Object) -> dict[str, Any]:
    fields = issue["fields"]
    site = re.match(r"(https?://(?!api\.).+?)/rest/api/", str(issue.get("self")))
    status = _at(fields, "status", "name")
    return {
        "id": issue["key"],
        "title": fields.get("summary"),
        "description": _rich_text(fields.get("description")),
        "comments": list(map(_rich_text, _each(_at(fields, "comment", "comments"), "body"))),
        "status": _JIRA_CATEGORIES.get(str(_at(fields, "status", "statusCategory", "key")), status),
        "workflow_status": status,
        "outcome": _at(fields, "resolution", "name"),
        "service": _each(fields.get("components"), "name"),
        "tags": fields.get("labels"),
        "occurred_at": fields.get("created"),
        "resolved_at": fields.get("resolutiondate"),
        "source_url": site and f"{site[1]}/browse/{issue['key']}",
    }


def _pagerduty(incident: Object) -> dict[str, Any]:
    last_change = incident.get("status") == "resolved" and incident.get("last_status_change_at")
    details = _at(incident, "body", "details")
    return {
        "id": incident.get("id"),
        "title": incident.get("title") or incident.get("description") or incident.get("summary"),
        "description": details if isinstance(details, str) else incident.get("description"),
        "status": incident.get("status"),
        "service": _at(incident, "service", "summary") or _at(incident, "service", "name"),
        "occurred_at": incident.get("created_at") or incident.get("created_on"),
        "resolved_at": incident.get("resolved_at") or last_change,
        "source_url": incident.get("html_url"),
    }


def _opsgenie(incident: Object) -> dict[str, Any]:
    """Map an Opsgenie incident or alert to the fields of an incident.

    `impactedServices` is not used, because it holds only ids.
    """
    return {
        "id": incident.get("id"),
        "title": incident["message"],
        "description": incident.get("description"),
        "status": incident.get("status"),
        "service": incident.get("entity"),
        "tags": incident.get("tags"),
        "occurred_at": incident.get("impactStartDate") or incident.get("createdAt"),
        "resolved_at": incident.get("impactEndDate"),
        "marks_impact": incident.get("impactStartDate"),
        "source_url": _at(incident, "links", "web"),
    }


def _rich_text(value: object) -> str:
    """Convert Jira's text to Markdown: a tree of nodes in API 3, and wiki markup in API 2."""
    try:
        return from_jira(value) if isinstance(value, str) else from_adf(value)
    except RecursionError:
        raise InputError("Its description or a comment is nested too deeply.") from None


def _at(value: object, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _each(items: object, key: str) -> list[Any]:
    return [item.get(key) for item in objects_in(items)]
