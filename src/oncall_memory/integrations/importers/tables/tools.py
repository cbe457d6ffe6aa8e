"""The tools whose exports are recognised, and what their columns mean."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from oncall_memory.integrations.importers.fields import SYNONYMS, plain


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    prefix: str = ""  # of its ids
    signs: Sequence[str] = ()  # for each, the header has one of its names
    names: Mapping[str, str] = field(default_factory=lambda: SYNONYMS)
    markdown: Callable[[str], str] = str
    comment: Callable[[str], str] = str
    open_until_resolved: bool = False


_JIRA_MARKUP = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"^[ \t]*[#*-]+ ", "- "),
        (r"^h([1-6])\. *", lambda found: "#" * max(2, int(found[1])) + " "),
        (r"\{\{([^{}\n]*)\}\}", r"\1"),
        (r"\{(?:color|panel|quote|anchor)(?::[^{}\n]*)?\}|^-{4,}$", ""),
        (r"\[~[^\[\]\n]*\] ?|![^\s!|]+\.\w{3,4}(?:\|[^!\n]*)?!", ""),
        (r"\[([^\[\]|\n]*)\|[^\[\]\n]*\]", r"\1"),
        (r"(?<![\w*])\*(?=\S)([^*\n]{1,200}?)(?<=\S)\*(?![\w*])", r"**\1**"),
        (r"^\|.*\|[ \t]*$", lambda found: "- " + " | ".join(filter(None, found[0].split("|")))),
    )
]


def from_jira(text: str) -> str:
    """Jira's wiki markup as Markdown."""
    parts = re.split(r"\{(?:code|noformat)(?::[^{}\n]*)?\}", text)
    for index in range(0, len(parts), 2):
        for pattern, replacement in _JIRA_MARKUP:
            parts[index] = pattern.sub(replacement, parts[index])
    return "\n~~~\n".join(parts)


def _jira_comment(cell: str) -> str:
    """`date;author;text`."""
    parts = cell.split(";", 2)
    return parts[2] if len(parts) == 3 and re.match(r"\d.{5,25}$", parts[0]) else cell


def _work_notes(cell: str) -> str:
    """They come newest first, each under `DATE - Name (Work notes)`."""
    entries = re.split(r"(?m)^\d[\d/. :APM-]{8,24} - .* \([\w ]+\)[ \t]*$", cell)
    return "\n\n".join(entry.strip() for entry in reversed(entries))


_OWN = ("extra", "retrospective", "remedies")
ANY = Tool(name="a table")
TOOLS = (
    Tool(name="an OnCall Memory export", signs=_OWN),
    Tool(
        name="Jira",
        prefix="jira:",
        signs=["issue key, clave de incidencia, vorgangsschlussel, cle de ticket"],
        names={
            **SYNONYMS,
            "title": "summary, resumen, zusammenfassung, resume",
            "id": "issue key, clave de incidencia, vorgangsschlussel, cle de ticket",
            "service": "components, component/s, componentes, komponenten, affected services",
            "occurred_at": "incident start, created, creada, erstellt, creation",
            "resolved_at": "resolved, resuelta, erledigt, resolue",
            "status": "status category, categoria de estado, statuskategorie, status, estado, etat",
            "fix": "fix, solution, resolution notes",  # Resolution is only a word, such as Done
            "outcome": "resolution",
            "comments": "comment, comentario, kommentar, commentaire",
            "tags": "labels, etiquetas, stichworter",
        },
        markdown=from_jira,
        comment=_jira_comment,
        open_until_resolved=True,
    ),
    Tool(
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
    ),
    Tool(
        name="PagerDuty",
        prefix="pagerduty:",
        signs=["service name", "escalation policy name, escalation policy id, seconds to resolve"],
        names={**SYNONYMS, "title": "title, description"},
        open_until_resolved=True,
    ),
)


def tool_of(headers: Sequence[str]) -> Tool:
    present = set(map(plain, headers))

    def shows(sign: str) -> bool:
        return not present.isdisjoint(map(plain, sign.split(",")))

    return next((tool for tool in TOOLS if all(map(shows, tool.signs))), ANY)
