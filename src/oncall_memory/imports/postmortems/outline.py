"""A Markdown document as plain lines under their headings."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from oncall_memory.imports.headings import Role, role_of

LABEL = 7  # the level of a bold or `Name:` label: below any heading

_parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_MARKUP = re.compile(r"<!--.*?(?:-->|$)|<%.*?(?:%>|$)|</?[a-zA-Z][^<>]{0,500}>", re.DOTALL)
_LOOSE_HEADING = re.compile(r"^(?:(#{2,6})(?=[A-Z])|\u200b*(#{1,6})\u200b+)", re.MULTILINE)
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_ANCHOR = re.compile(r" ?\{:? ?#[^{}]{1,200}\}$")
_NAMED_LINE = re.compile(r"([^\W\d][\w /()&'’?-]{1,45}?) ?:(?:\s+|$)(.*)", re.DOTALL)
_KNOWN_TAG = r"<!--|</?(?:a|b|i|u|p|br|em|strong|span|div|img|code|sub|sup|ul|ol|li|kbd|font)\b"
_MOMENTS = ("start", "end")
_FACTS = ("service", "status", "date", "start", "end", "duration")
_PLANS = re.compile(r"(?i)action|follow|next|to.?do")
_BOLD = "\x01"  # stands on both sides of bold text until a label has been looked for


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    code: bool = False
    listed: bool = False
    cells: tuple[str, ...] = ()  # of a table's row
    is_header: bool = False


@dataclass
class Section:
    heading: str
    level: int
    number: int
    role: Role | None  # its own, or else that of the section around it
    lines: list[Line] = field(default_factory=list)
    is_link: bool = False  # the whole heading is one, as a site's name is


def front_matter(text: str) -> tuple[dict[str, Any], str]:
    """The fields, as text, and the document with blank lines in their place."""
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text
    fields: Any
    try:
        if found[1] == "+++":
            table = tomllib.loads(found[2]).items()
            fields = {
                name: value if isinstance(value, list) else str(value) for name, value in table
            }
        else:  # every value stays text, and an alias could expand without limit
            aliased = re.search(r"\s\*\w", found[2])
            fields = None if aliased else yaml.load(found[2], yaml.BaseLoader)
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError):
        fields = None
    if not isinstance(fields, dict):  # such as a title with a bare colon in it
        pairs = re.findall(r"^([\w -]+?) *[:=] *(.+)", found[2], re.MULTILINE)
        fields = {name: value.strip("\"' ") for name, value in pairs}
    if not fields:
        return {}, text
    return fields, "\n" * found[0].count("\n") + text[found.end() :]


def outline(text: str) -> list[Section]:
    """In order. The first section has no heading: it holds what comes before any."""
    builder = _Builder()
    text = _ODD_SPACE.sub(" ", text.replace(_BOLD, ""))
    tokens = _parser.parse(_LOOSE_HEADING.sub(r"\1\2 ", text))
    cells: list[str] = []
    number = 1
    for before, token in zip([None, *tokens], tokens, strict=False):
        number = token.map[0] + 1 if token.map else number
        if token.type in ("fence", "code_block"):
            for offset, line in enumerate(token.content.splitlines()):
                builder.add(Line(number + offset, line, code=True))
        elif token.type == "html_block":
            builder.prose(number, _MARKUP.sub(" ", token.content).splitlines(), 0)
        elif token.type == "tr_close":
            builder.row(number, cells, is_first=bool(before and before.type == "th_close"))
            cells = []
        elif token.type == "inline" and before:
            content = re.sub(
                r"<%[^%]{0,500}%>|\{\{[<%][^{}]{0,500}\}\}", " ", "".join(_text(token))
            )
            if before.type == "heading_open":
                builder.heading(_ANCHOR.sub("", _plain(content)), int(before.tag[1]), number)
                parts = [child.type for child in token.children or ()]
                builder.sections[-1].is_link = parts[:1] + parts[-1:] == ["link_open", "link_close"]
            elif before.type in ("th_open", "td_open"):
                cells.append(content)
            else:
                builder.prose(number, content.split("\n"), before.level)
    return builder.sections


class _Builder:
    def __init__(self) -> None:
        self.sections = [Section("", 0, 1, None)]
        self._around = list(self.sections)  # the open headings, outermost first
        # Labels in lists, with their depth. Each ends at its own list's next item.
        self._labels: list[tuple[int, Role | None]] = []
        self._has_columns = False

    def add(self, line: Line) -> None:
        if line.text.strip():
            self.sections[-1].lines.append(line)

    def heading(self, text: str, level: int, number: int) -> None:
        self._labels.clear()
        while self._around[-1].level >= level:
            self._around.pop()
        named = _NAMED_LINE.fullmatch(text)
        if level > 1 and named and role_of(named[1]):  # "## Date: 2026-03-05"
            self._open(named[1], level, number)
            self.add(Line(number, named[2]))
        else:
            self._open(text, level, number)
        self._around.append(self.sections[-1])

    def prose(self, number: int, lines: Sequence[str], depth: int) -> None:
        """One paragraph. Its lines are joined, except where one starts with a label."""
        if depth and self._labels and self._labels[-1][0] >= depth:
            self._labels = [label for label in self._labels if label[0] < depth]
            self._close_label(number)
        run: list[str] = []
        start, listed = number, depth > 1
        for offset, line in enumerate(lines):
            label, rest = _label(line)
            if not (label or offset or depth) and _is_bare_heading(_plain(line), lines[1:]):
                label, rest = _plain(line), ""
            if label and _BOLD not in line and self._is_plan(label):
                label, rest = None, line
            if label or re.match(r"\W*\d\d?[:/-]\d|\W*\d{4}-", line):
                self.add(Line(start, _plain(" ".join(run)), listed=listed))
                run, start = [], number + offset
            if label:
                self._label(label, start, depth)
                listed = False
            run.append(rest)
        self.add(Line(start, _plain(" ".join(run)), listed=listed))
        last = self.sections[-1]
        is_fact = last.role in _FACTS or (last.role == "aside" and not _PLANS.search(last.heading))
        if (
            is_fact
            and last.level == LABEL
            and last.heading
            and last.lines
            and last.number >= number
        ):
            self._labels.pop()  # "Service: search" ends with its paragraph
            self._close_label(number)

    def row(self, number: int, cells: Sequence[str], *, is_first: bool) -> None:
        """A table of facts has a name in every other cell; any other row is one line."""
        # A template's instructions may follow the bold name in its cell.
        names = [_plain(cell.strip().lstrip(_BOLD).partition(_BOLD)[0]) for cell in cells[::2]]
        cells = list(map(_plain, cells))
        pairs = list(zip(names, cells[1::2], strict=False))
        roles = [role_of(name) for name, _ in pairs]
        is_header = all(role_of(cell) for cell in cells) or self._around[-1].role == "timeline"
        if is_first:  # three names side by side head columns, whatever stands below them
            self._has_columns = sum(bool(role_of(cell)) for cell in cells) > 2
        if len(cells) in (2, 4) and any(roles) and not (is_header or self._has_columns):
            for name, value in pairs:
                self._label(name, number, 0)
                self.add(Line(number, value))
            self._labels.pop()
            self._close_label(number)
        else:
            text = " | ".join(filter(None, cells))
            self.add(Line(number, text, cells=tuple(cells), is_header=is_first))

    def _is_plan(self, label: str) -> bool:
        """A plain "Fix:" right after a label such as "Action items", at whatever depth."""
        heading = next((s for s in self.sections[:-20:-1] if s.heading), self.sections[0])
        plans = heading.role == "aside" and _PLANS.search(heading.heading)
        if plans and role_of(label) == "fix":
            self.sections.append(Section("", LABEL, heading.number, "aside"))
            return True
        return False

    def _label(self, name: str, number: int, depth: int) -> None:
        # Word and PDF lose a list's nesting, but "Resolved: 10:20" does not end the key events.
        if self._labels and self._labels[-1] == (depth, "timeline") and role_of(name) in _MOMENTS:
            depth += 1
        self._labels = [label for label in self._labels if label[0] < depth]
        self._open(name, LABEL, number)
        self._labels.append((depth, self.sections[-1].role))

    def _close_label(self, number: int) -> None:
        self.sections.append(Section("", LABEL, number, self._outer_role()))

    def _open(self, heading: str, level: int, number: int) -> None:
        outer = self._outer_role()
        # Under "Action items", a line that starts with "Fix:" is still only a plan.
        role = outer if outer == "aside" else role_of(heading) or outer
        self.sections.append(Section(heading, level, number, role))

    def _outer_role(self) -> Role | None:
        if self._labels:
            return self._labels[-1][1]
        heading = self._around[-1]
        is_title = heading.level == 1 and heading is self.sections[1]
        return None if is_title else heading.role


def _label(line: str) -> tuple[str | None, str]:
    """`**Impact**: text`, a line that is all bold, or `Root cause: text`."""
    if bold := re.match(rf"\s*{_BOLD}([^{_BOLD}]{{2,60}}){_BOLD}\s*(:?)(.*)", line):
        name, rest = bold[1].strip(), bold[3]
        set_apart = bold[2] or name.endswith(":") or not rest.strip()
        if (set_apart and not re.search(r"\d", name)) or (role_of(name) and rest[:1] in "-–—"):
            return name.rstrip(": "), rest.lstrip(" -–—")
    named = _NAMED_LINE.fullmatch(_plain(line))
    if named and role_of(named[1]):
        return named[1], named[2]
    return None, line


def _is_bare_heading(line: str, following: Sequence[str]) -> bool:
    """A known heading on a line of its own, as plain text has them."""
    is_wrapped = bool(following) and following[0][:1].islower()
    is_short = len(line.split()) <= 5 and not re.search(r"[\d.,:|]", line)
    return is_short and not (line[:1].islower() or is_wrapped) and role_of(line) is not None


def _text(inline: Token) -> Iterator[str]:
    struck = False
    for token in inline.children or ():
        if token.type in ("s_open", "s_close"):
            struck = token.type == "s_open"
        elif token.type in ("text", "code_inline") and not struck:
            yield token.content
        elif token.type in ("softbreak", "hardbreak"):
            yield "\n"
        elif token.type in ("strong_open", "strong_close"):
            yield _BOLD
        elif token.type == "html_inline" and not re.match(_KNOWN_TAG, token.content):
            yield token.content  # such as <pod-name>
        elif token.type == "html_inline":
            yield " "


def _plain(text: str) -> str:
    return " ".join(text.replace(_BOLD, "").split())
