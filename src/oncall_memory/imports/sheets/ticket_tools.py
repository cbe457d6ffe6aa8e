"""The tools whose exports are recognised, and what their columns mean."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from oncall_memory.imports.exporting import COLUMNS
from oncall_memory.imports.fields import SYNONYMS, plain
from oncall_memory.imports.formats.wiki import from_jira


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    prefix: str = ""  # of its ids
    signs: Sequence[str] = ()  # for each, the header has one of its names
    names: Mapping[str, str] = field(default_factory=lambda: SYNONYMS)
    markdown: Callable[[str], str] = str
    comment: Callable[[str], str] = str
    open_until_resolved: bool = False


def _jira_comment(cell: str) -> str:
    """`date;author;text`."""
    parts = cell.split(";", 2)
    return parts[2] if len(parts) == 3 and re.match(r"\d.{5,25}$", parts[0]) else cell


def _work_notes(cell: str) -> str:
    """They come newest first, each under `DATE - Name (Work notes)`."""
    entries = re.split(r"(?m)^\d[\d/. :APM-]{8,24} - .* \([\w ]+\)[ \t]*$", cell)
    return "\n\n".join(entry.strip() for entry in reversed(entries))


_JIRA_KEY = (
    "issue key, clave de incidencia, vorgangsschlussel, cle de ticket, chave do item, chave da item"
)
_JIRA_STATUS = "status, estado, etat, situacao"

ANY = Tool(name="a table")
OURS = Tool(
    name="an OnCall Memory export",
    signs=("id", "title", "extra", "retrospective", "remedies"),
    names={name: name for name in COLUMNS},
)
JIRA = Tool(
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
SERVICENOW = Tool(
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
PAGERDUTY = Tool(
    name="PagerDuty",
    prefix="pagerduty:",
    signs=["service name", "escalation policy name, escalation policy id, seconds to resolve"],
    names={**SYNONYMS, "title": "title, description"},
    open_until_resolved=True,
)
TOOLS = (OURS, JIRA, SERVICENOW, PAGERDUTY)


def tool_of(headers: Sequence[str]) -> Tool:
    present = set(map(plain, headers))

    def shows(sign: str) -> bool:
        return not present.isdisjoint(map(plain, sign.split(",")))

    return next((tool for tool in TOOLS if all(map(shows, tool.signs))), ANY)
