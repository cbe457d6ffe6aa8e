"""Reads a write-up's action items from its lists, tables and checkboxes."""

import re
from collections.abc import Iterator, Sequence

from oncall_memory.imports.fields import find_columns
from oncall_memory.imports.headings import role_of
from oncall_memory.imports.postmortems.outline import Line, Section, is_property
from oncall_memory.imports.postmortems.placeholders import is_blank
from oncall_memory.records.models import MAX_ITEM, MAX_ITEMS, MAX_NAME, ActionItem, ActionStatus

_COLUMNS = {
    "text": "action item, action items, action, actions, task, follow up, corrective action,"
    " description, item, summary, title, what, recommendation, improvement",
    "owner": "owner, owners, assignee, assigned to, responsible, who, dri, team",
    "status": "status, state, progress, done, completed",
    "url": "ticket, link, url, issue, jira, bug, tracking, reference",
}
_STATUSES: dict[ActionStatus, str] = {
    "dropped": r"won.?t ?(?:do|fix)|declined|dropped|cancell?ed|rejected|abandoned|obsolete"
    r"|not needed|invalid",
    "open": r"not (?:done|started|completed?)|to.?do|open|in.progress|wip|ongoing|pending|planned"
    r"|blocked|backlog|unresolved|stalled|in review",
    "done": r"done|completed?|closed|resolved|fixed|merged|implemented|shipped|deployed",
}
_ANY_STATUS = "|".join(_STATUSES.values())
# A status stands apart from the words of the task: in brackets, after a dash or a label, or alone.
_STATUS = re.compile(
    rf"(?i:(?:^|[(\[|]|status: ?|\s[-–—]+ |[.:,] )({_ANY_STATUS})(?=[.!]?\s*(?:$|[)\]|:,]|[-–—]+ ))"
    rf"|status: ?({_ANY_STATUS})\b)"
    r"|(?<![\w/=#-])(DONE|TODO|WIP|COMPLETED?|WONTFIX)\b(?![-_/]\w)"  # and is no ticket's key
)
_STATUS_LABEL = re.compile(rf"(?i)status: ?(?:{_ANY_STATUS})\b[\s:,.–—-]*(?=\w)")
_CHECKBOX = re.compile(r"(?:(?P<done>\[[xX✓]\]|[☑☒✅✔✓]\ufe0f?)|\[ ?\]|[☐⬜])\s*")
_MARKED = re.compile(r"(?:TODO|AI|Action(?: [iI]tem)?|ACTION|Status): \S+ \S+ \S")
_NAME = r"[^\W\d_a-z][^\W\d_]*[a-z](?: [^\W\d_a-z][^\W\d_]*\.?){0,2}"
_OWNER = re.compile(
    r"(?i:\b(?:owner|assignee|assigned to|dri|responsible)(?::|(?<=to)) +@?)"
    r"([^\s,;|()\[\]]*\w(?: (?!\w+:)(?:team\b|[A-Z][a-z]+\b)){0,2})"
    rf"|(?<![\w.])@(\w(?:[\w./-]*\w)?)|(?:[(\[]| [-–—] )({_NAME})(?:[)\]]\W*$|[,;] [^()]*\)\W*$|$)"
    rf"|^\[({_NAME})\] "
)
_NO_OWNER = re.compile(
    rf"(?i){_ANY_STATUS}|high|medium|low|critical|urgent|optional|unassigned"
    r"|prevent|detect|mitigate|process|(?:short|long) term"
)
_ADDRESS = re.compile(r"https?://[^\s<>()|]*[^\s<>()|.,;]")
_FEWEST_WORDS = 2


def action_items(sections: Sequence[Section]) -> list[ActionItem]:
    """Read the action items from a postmortem's sections, each once."""
    found = {item.text: item for section in sections for item in _items_of(section)}
    return list(found.values())[:MAX_ITEMS]


def items_in(text: str) -> list[ActionItem]:
    """Parse action items from a table's cell or a field that lists one on each line."""
    lines = [
        Line(1, re.sub(r"^\s*(?:[-*•]|\d+[.)]) +", "", line), depth=1) for line in text.splitlines()
    ]
    return action_items([Section("", 0, 1, "actions", [n for n in lines if n.text.strip()])])


def _items_of(section: Section) -> Iterator[ActionItem]:
    lines = [line for line in section.lines if not line.code]
    if section.role != "actions":
        yield from (_item([line]) for line in lines if _is_marked(line, section))
        return
    yield from _rows([line for line in lines if line.cells])
    prose = [line for line in lines if not line.cells]
    if listed := [line for line in prose if line.depth or _CHECKBOX.match(line.text)]:
        groups = _grouped(listed)
    elif len(section.heading.split()) > 3 and role_of(section.heading) is None:
        groups = [[Line(section.number, section.heading), *prose]]  # the heading is the task
    else:
        groups = _grouped([line for line in prose if not line.text.endswith(":")])
    yield from (_item(group) for group in groups if _is_task(group[0]))


def _is_marked(line: Line, section: Section) -> bool:
    """Whether a postmortem's line is marked as an action item, as by a checkbox or "TODO:"."""
    if box := _CHECKBOX.match(line.text):
        is_history = box["done"] and section.role in ("fix", "timeline", "failed")
        return not is_history and _is_task(line)
    return bool(_MARKED.match(line.text)) and section.role != "timeline"


def _is_task(line: Line) -> bool:
    text = _ADDRESS.sub("", _CHECKBOX.sub("", line.text))
    says_nothing = is_blank(text) and len(text.split()) < 5
    return len(text.split()) >= _FEWEST_WORDS and not says_nothing


def _grouped(lines: Sequence[Line]) -> list[list[Line]]:
    """Group the lines of a list of action items, each task with the lines that detail it.

    A short line that only heads a sub-list is dropped.
    """
    groups: list[list[Line]] = []
    for line in lines:
        head = groups[-1][0] if groups else None
        is_detail = is_property(line.text) and role_of(line.text.partition(":")[0]) != "fix"
        is_below = head and line.depth > head.depth and not _CHECKBOX.match(line.text)
        if head and is_below and not is_detail and len(head.text.split()) < 4:
            groups[-1] = [line]
        elif is_below or (head and is_detail and not (line.depth or _MARKED.match(line.text))):
            groups[-1].append(line)
        else:
            groups.append([line])
    return groups


def _item(lines: Sequence[Line]) -> ActionItem:
    """Build an action item, with its status, owner and link, from a task's line and sub-lines."""
    first, box = lines[0], _CHECKBOX.match(lines[0].text)
    opening = box or _STATUS_LABEL.match(first.text)
    text = first.text[opening.end() :] if opening else first.text
    if details := [n.text for n in lines[1:] if not (is_property(n.text) or n.cells)]:
        text = f"{text.rstrip(':.')}: {'; '.join(details)}"
    ticked: ActionStatus | None = ("done" if box["done"] else "open") if box else None
    texts = [line.text[:2_000] for line in lines]
    stated = next(filter(None, map(_status, texts)), None)
    return ActionItem(
        text=text[:MAX_ITEM],
        status=stated if stated == "dropped" else ticked or stated or "unknown",
        owner=next(filter(None, map(_owner, lines)), None),
        url=next(filter(None, map(_url, lines)), None),
    )


def _rows(rows: Sequence[Line]) -> Iterator[ActionItem]:
    columns: dict[str, list[int]] = {}
    for row in rows:
        if row.is_header and (columns := find_columns(row.cells, _COLUMNS, {})):
            continue
        cells = {name: row.cells[at[0]] for name, at in columns.items() if at[0] < len(row.cells)}
        task = Line(row.number, cells.get("text") or max(row.cells, key=len), links=row.links)
        if _is_task(task):
            item = _item([task, row])
            owner = "" if is_blank(cells.get("owner", "")) else cells["owner"].lstrip("@")
            status = _status(cells.get("status", "")) or item.status
            yield item.model_copy(update={"owner": owner[:MAX_NAME] or None, "status": status})


def _status(text: str) -> ActionStatus | None:
    if found := _STATUS.search(_ADDRESS.sub("", text).rstrip()):
        word = next(filter(None, found.groups()))
        return next(name for name, words in _STATUSES.items() if re.fullmatch(words, word, re.I))
    if box := _CHECKBOX.search(text):
        return "done" if box["done"] else "open"
    return None


def _owner(line: Line) -> str | None:
    for found in _OWNER.finditer(_ADDRESS.sub("", line.text[:2_000]).rstrip()):
        name = next(filter(None, found.groups()))
        # A bare name at the end of a line with a link is as likely the link's text.
        if not (_NO_OWNER.fullmatch(name) or is_blank(name) or (found[3] and line.links)):
            return name[:MAX_NAME]
    return None


def _url(line: Line) -> str | None:
    """Return the last link in an action item's line, which is usually that of its ticket."""
    links = [link for link in line.links if _ADDRESS.match(link)] or _ADDRESS.findall(line.text)
    return links[-1] if links else None
