"""Splits a Markdown document into plain lines under their headings."""

import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

from oncall_memory.imports.formats.document import UNSEEN_STYLE
from oncall_memory.imports.headings import AFTERWARDS, Role, role_of
from oncall_memory.imports.postmortems.placeholders import is_placeholder

LABEL = 7  # the level of a bold or `Name:` label: below any heading

_parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_MARKUP = re.compile(r"<!--.*?(?:-->|$)|<%.*?(?:%>|$)|</?[a-zA-Z][^<>]{0,500}>", re.DOTALL)
_LOOSE_HEADING = re.compile(r"^(?:(#{2,6})(?=[A-Z])|\u200b*(#{1,6})\u200b+)", re.MULTILINE)
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_ANCHOR = re.compile(r" ?\{:? ?#[^{}]{1,200}\}$")
_NAMED_LINE = re.compile(r"([^\W\d][\w /()&'’?-]{1,45}?) ?:(?:\s+|$)(.*)", re.DOTALL)
_KNOWN_TAG = r"<!--|</?(?:a|b|i|u|p|br|em|strong|span|div|img|code|sub|sup|ul|ol|li|kbd|font)\b"
_ELEMENT = re.compile(
    r"<(s|del|strike|span|font|p|div)\b([^<>]{0,500})>(?=(.{0,2000}?</\1>))", re.S
)
# Notion writes a relation as its name, and the other page's address in brackets.
_RELATION = re.compile(r" ?\([^()\s]{0,500}[0-9a-f]{32}(?:\.md|\.csv|\?pvs=\d+)?\)")
_PROPERTY = re.compile(r"[^\W\d_a-z][\w/&-]*(?: [\w/&-]+){0,3}: \S.{0,80}")
# When the file was made, which says nothing of the incident.
_PRINT_STAMP = re.compile(
    r"(?i)\W*(?:page \d+ of \d+\W+)?(?:(?:this|page|document|report|copy|pdf|was|date) ){0,4}"
    r"(?:printed|exported|generated|downloaded|retrieved|last (?:edited|updated|modified|reviewed))"
    r"(?::| (?:on|at|by|from)\b| (?=\w*,? ?\d)).{0,60}\d.{0,40}"
)
_NUMBERING = re.compile(r"(?:^| )\d\d?(?:\.\d\d?)*\.? ")
_MOMENTS = ("start", "end")
_FACTS = ("title", "service", "status", "date", "start", "end", "duration")
_BOLD = "\x01"  # stands on both sides of bold text until a label has been looked for


@dataclass(frozen=True)
class Line:
    """One paragraph, list item, table row or line of code, as plain text."""

    number: int
    text: str
    code: bool = False
    depth: int = 0  # of the list that it stands in
    links: tuple[str, ...] = ()
    cells: tuple[str, ...] = ()  # of a table's row
    is_header: bool = False


@dataclass
class Section:
    """One section of a postmortem: a heading or a label such as "Impact:", and its lines."""

    heading: str
    level: int
    number: int
    role: Role | None  # its own, or else that of the section around it
    lines: list[Line] = field(default_factory=list)
    is_link: bool = False  # the whole heading is one, as a site's name is
    print_stamps: list[str] = field(default_factory=list)  # such as "Printed on May 2, 2026"


def front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Split off a document's YAML or TOML fields. The body keeps its line numbers."""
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


def is_property(text: str) -> bool:
    """Whether the line is a name and a short value, such as "Severity: SEV2"."""
    return bool(_PROPERTY.fullmatch(text)) and len(text.partition(":")[2].split()) <= 5


def outline(text: str, boilerplate: Collection[str] = ()) -> list[Section]:
    """Split Markdown into sections, without placeholders, struck-out text and `boilerplate` lines.

    The first section has no heading: it holds what comes before any.
    """
    builder = _Builder(boilerplate)
    text = _without_unseen(_ODD_SPACE.sub(" ", text.replace(_BOLD, "")))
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
            cells, builder.links = [], ()
        elif token.type == "inline" and before:
            links = (str(c.attrs["href"]) for c in token.children or () if c.type == "link_open")
            builder.links = (*(builder.links if cells else ()), *links)
            content = re.sub(
                r"<%[^%]{0,500}%>|\{\{[<%][^{}]{0,500}\}\}", " ", "".join(_text(token))
            )
            content = _RELATION.sub("", content)
            if before.type == "heading_open":
                builder.heading(_ANCHOR.sub("", _plain(content)), int(before.tag[1]), number)
                parts = [child.type for child in token.children or ()]
                builder.sections[-1].is_link = parts[:1] + parts[-1:] == ["link_open", "link_close"]
            elif before.type in ("th_open", "td_open"):
                cells.append(content)
            else:
                builder.prose(number, content.split("\n"), before.level)
    _drop_contents(builder.sections)
    return builder.sections


def _drop_contents(sections: Sequence[Section]) -> None:
    """Remove a printed table of contents: opening lines that only number the headings."""
    headings = {section.heading for section in sections}
    for section in sections[:3]:
        section.lines = [
            line
            for line in section.lines
            if not (re.match(r"\d", line.text) and {*_NUMBERING.split(line.text[:300])} <= headings)
        ]


def outline_of_narrative(narrative: str) -> list[Section]:
    """Parse an incident's stored write-up back into sections, each a heading and its lines."""
    sections, in_code, outer = [Section("", 0, 1, None)], False, None
    for number, line in enumerate(narrative.splitlines(), start=1):
        if line.startswith("```"):
            in_code = not in_code
        elif not in_code and (heading := re.fullmatch(r"(#{1,6}) (\(Afterwards\) )?(.+)", line)):
            own = role_of(heading[3])
            if heading[2]:
                own = own if own in AFTERWARDS else outer if outer in AFTERWARDS else "aside"
            outer = own or (outer if len(heading[1]) > 2 else None)
            sections.append(Section(heading[3], len(heading[1]), number, outer))
        elif line.strip():
            text = line if in_code else line.removeprefix("- ")
            cells = tuple(text.split(" | ")) if " | " in text and not in_code else ()
            lines = sections[-1].lines
            is_header = bool(cells) and not (lines and lines[-1].cells)
            lines.append(
                Line(number, text, in_code, text != line, cells=cells, is_header=is_header)
            )
    return sections


class _Builder:
    """Collects a document's sections from its headings, paragraphs and rows, in order."""

    def __init__(self, boilerplate: Collection[str]) -> None:
        self.links: tuple[str, ...] = ()  # of the paragraph or row that is being read
        self._boilerplate = boilerplate
        self._sentences = sorted(text for text in boilerplate if len(text) > 60)[:50]
        self.sections = [Section("", 0, 1, None)]
        self._around = list(self.sections)  # the open headings, outermost first
        # Labels in lists, with their depth. Each ends at its own list's next item.
        self._labels: list[tuple[int, Role | None]] = []
        self._has_columns = False

    def add(self, line: Line) -> None:
        section = self.sections[-1]
        # An action item may well read like a prompt: "Describe the failover in the runbook".
        may_prompt = not (line.code or (section.role == "actions" and line.depth))
        if not line.code:
            for shared in self._sentences:  # a footer may have run into the line before it
                line = replace(line, text=line.text.replace(shared, "").strip())
        if not line.text.strip() or (not line.code and line.text in self._boilerplate):
            return
        if not (may_prompt and is_placeholder(line.text)):
            section.lines.append(replace(line, links=self.links))
        if section.role == "title":  # what follows it is the opening text
            self.sections.append(Section("", LABEL, line.number, None))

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
        """Add a paragraph to the outline, starting a new section at each label such as "Fix:".

        `number` is its first line's number, and `depth` how deeply it is nested in lists.
        """
        # Items often stand beside "Action items:", and not under it.
        opening = role_of(_label(lines[0])[0] or "") if lines else None
        is_item = opening is None or (opening == "fix" and _BOLD not in lines[0])
        goes_on = self._outer_role() == "actions" and is_item
        if depth and self._labels and self._labels[-1][0] >= depth and not goes_on:
            self._labels = [label for label in self._labels if label[0] < depth]
            self._close_label(number)
        run: list[str] = []
        start, listed = number, depth // 2
        for offset, line in enumerate(lines):
            if _PRINT_STAMP.fullmatch(_plain(line)) and not listed:
                self.sections[-1].print_stamps.append(_plain(line))
                continue
            label, rest = _label(line)
            may_head = not (label or offset or depth or _plain(line) in self._boilerplate)
            if may_head and _is_bare_heading(_plain(line), lines[1:]):
                label, rest = _plain(line), ""
            if label and self._is_within_action(label, rest, depth):
                label, rest = None, line
            is_entry = re.match(r"\W*\d\d?[:/-]\d|\W*\d{4}-|\s*[•☐☑☒] ", line)
            is_apart = any(is_property(_plain(text)) for text in (line, *run[-1:]))
            if label or is_entry or (is_apart and not _plain(line)[:1].islower()):
                self._end_line(start, run, listed, since=number)
                run, start = [], number + offset
            if label:
                self._label(label, start, depth)
                listed = 0
            run.append(rest)
            if self._is_in_field(number) and self.sections[-1].role != "aside" and _plain(rest):
                self._end_line(start, run, listed, since=number)
                run, start = [], number + offset + 1
        self._end_line(start, run, listed, since=number)

    def _end_line(self, number: int, parts: Sequence[str], depth: int, *, since: int) -> None:
        """Add a paragraph's text, given in `parts`, to the current section, split at "•".

        A one-line section, such as "Service: api", that began at line `since` is then closed.
        """
        first, *items = re.split(r"(?:^| )• ", text := _plain(" ".join(parts)))
        for item in items if not first or first[-1] in ".:!?" or len(items) > 1 else ():
            self.add(Line(number, first, depth=depth))
            self.add(Line(number, item, depth=depth + 1))
            first = text = ""
        self.add(Line(number, text, depth=depth))
        if self._is_in_field(since) and _plain(" ".join(parts)):
            self._labels.pop()
            self._close_label(number)

    def _is_in_field(self, since: int) -> bool:
        """Whether a one-line section, such as "Service: api", is open from line `since` on."""
        last = self.sections[-1]
        is_label = last.level == LABEL and bool(last.heading) and last.number >= since
        return is_label and last.role in (*_FACTS, "aside")

    def row(self, number: int, cells: Sequence[str], *, is_first: bool) -> None:
        """Add a postmortem's table row as a line, or as sections if it holds name-value pairs."""
        # A template's instructions may follow the bold name in its cell.
        names = [_plain(cell.strip().lstrip(_BOLD).partition(_BOLD)[0]) for cell in cells[::2]]
        cells = list(map(_plain, cells))
        pairs = list(zip(names, cells[1::2], strict=False))
        roles = [role_of(name) for name, _ in pairs]
        is_header = all(role_of(cell) for cell in cells) or self._around[-1].role == "timeline"
        is_header = is_header or self._outer_role() == "actions"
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

    def _is_within_action(self, label: str, rest: str, depth: int) -> bool:
        """Whether a label such as "Fix:" or "Owner:" is only a part of an action item."""
        if self._outer_role() != "actions":
            return False
        is_nested = depth > (self._labels[-1][0] if self._labels else 0)
        is_part = role_of(label) in (None, "fix", "status") or label.casefold().startswith("owner")
        return is_nested or (is_part and bool(rest.strip()))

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
        own = role_of(heading)
        role = outer if outer in AFTERWARDS and own != "actions" else own or outer
        self.sections.append(Section(heading, level, number, role))

    def _outer_role(self) -> Role | None:
        if self._labels:
            return self._labels[-1][1]
        heading = self._around[-1]
        is_title = heading.level == 1 and heading is self.sections[1]
        return None if is_title else heading.role


def _label(line: str) -> tuple[str | None, str]:
    """Split a line into its label, if any, and the rest, as in `**Impact**: text`."""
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
    """Whether a line of plain text is a common postmortem heading, such as "Root cause"."""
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


def _without_unseen(text: str) -> str:
    """Remove the HTML elements whose text is struck out or hidden, keeping line numbers."""
    kept, position = [], 0
    for found in _ELEMENT.finditer(text):
        is_unseen = found[1] in ("s", "del", "strike") or UNSEEN_STYLE.search(found[2])
        if is_unseen and found.start() >= position:
            kept += [text[position : found.start()], "\n" * found[3].count("\n")]
            position = found.end(3)
    return "".join(kept) + text[position:]


def _plain(text: str) -> str:
    return " ".join(text.replace(_BOLD, "").split())
