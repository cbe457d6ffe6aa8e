"""What the APIs of Jira, PagerDuty and Opsgenie return, as the cells of a row of their exports."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from oncall_memory.errors import InputError
from oncall_memory.imports.formats.adf import from_adf
from oncall_memory.imports.formats.wiki import from_jira
from oncall_memory.imports.sheets.ticket_tools import JIRA, PAGERDUTY, Tool

Object = Mapping[str, Any]

# Its texts are Markdown by the time that they are cells.
_JIRA_API = replace(JIRA, markdown=lambda text: text, comment=str)
_OPSGENIE = Tool(name="Opsgenie", prefix="opsgenie:")
_JIRA_CATEGORIES = {"new": "open", "indeterminate": "open", "done": "resolved"}


def api_ticket(value: Object) -> tuple[Tool, dict[str, list[str]]] | None:
    """Recognise one ticket, alone or in the envelope of a reply, and give its cells by field."""
    for envelope in ("event", "incident", "data", "issue"):
        value = value[envelope] if isinstance(value.get(envelope), dict) else value
    is_numbered = "incident_number" in value or (
        "number" in value and value.get("type") == "incident"
    )
    if "key" in value and isinstance(value.get("fields"), dict):
        tool, fields = _JIRA_API, _jira(value)
    elif is_numbered and isinstance(value.get("service"), dict):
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
        "comments": [
            _rich_text(body) for body in _each(_at(fields, "comment", "comments"), "body")
        ],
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
    """An alert has the same shape. `impactedServices` holds only ids, and so names no service."""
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
    """Version 3 of Jira's API gives a tree of nodes, and version 2 wiki markup."""
    try:
        return from_jira(value) if isinstance(value, str) else from_adf(value)
    except RecursionError:
        raise InputError("Its description or a comment is nested too deeply.") from None


def _at(value: object, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _each(items: object, key: str) -> list[Any]:
    return [_at(item, key) for item in items] if isinstance(items, list) else []
