"""Cut a runbook's Markdown into when it applies and what to do. Steps stay as they were written."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from markdown_it import MarkdownIt

_parser = MarkdownIt("commonmark").enable("table").disable("inline")

# Headings of sections that describe, and of those that are neither description nor steps.
_DESCRIBES = re.compile(
    r"(?i)\W*(?:meaning|impact|overview|summary|description|symptoms?|background|context|purpose"
    r"|severity|triggers?|alerts?|about|when to use\b.*|what (?:it|this) means)\W*"
)
_ASIDE = re.compile(r"(?i)\W*(?:references?|links|see also|related\b.*|change ?log|contents)\W*")
_ALERT_NAME = re.compile(r"\b[A-Z][A-Za-z0-9]*[a-z0-9][A-Z][A-Za-z0-9]*\b")
_ONLY_AN_ALERT = re.compile(rf"(?i:alert(?: name)?\W+)?\W*({_ALERT_NAME.pattern})\W*")
_LISTS = ("bullet_list_open", "ordered_list_open")
_CODE = ("fence", "code_block")


class Block(NamedTuple):
    kind: str  # markdown-it's type of the token that opens it
    text: str
    level: int = 0  # of a heading


class Procedure(NamedTuple):
    title: str
    about: str
    steps: list[str]


def procedures_in(markdown: str) -> list[Procedure]:
    """One, or one for each alert if the document is a catalogue with a heading for each."""
    blocks = list(_blocks(markdown))
    named = [
        at for at, b in enumerate(blocks) if b.level and _ONLY_AN_ALERT.fullmatch(b.text[:200])
    ]
    # Product names such as PostgreSQL have two humps; a catalogue's alerts mostly have more.
    if sum(len(re.findall("[A-Z][a-z]", blocks[at].text)) > 2 for at in named) < 2:
        return [_procedure(blocks)]
    found = []
    for start, limit in zip(named, [*named[1:], len(blocks)], strict=True):
        level = blocks[start].level
        ends = (at for at in range(start + 1, limit) if 0 < blocks[at].level <= level)
        name = _ALERT_NAME.findall(blocks[start].text)[-1]
        found.append(_procedure(blocks[start : next(ends, limit)])._replace(title=name))
    return found


def alert_names(text: str) -> list[str]:
    return _ALERT_NAME.findall(text)


def _blocks(markdown: str) -> Iterator[Block]:
    """Headings, paragraphs, code and each item of a list, as their own source lines."""
    lines, tokens = markdown.split("\n"), _parser.parse(markdown)
    for at, token in enumerate(tokens):
        top = token.level == 0 and token.type not in (*_LISTS, "hr")
        if not token.map or not (top or (token.level == 1 and token.type == "list_item_open")):
            continue
        source = "\n".join(lines[token.map[0] : token.map[1]]).rstrip()
        if token.type == "heading_open":
            yield Block(token.type, tokens[at + 1].content.strip("*_` "), int(token.tag[1]))
        elif not source.lstrip().startswith("<!--"):
            yield Block(token.type, source if token.type in _CODE else textwrap.dedent(source))


def _procedure(blocks: Sequence[Block]) -> Procedure:
    title = ""
    if blocks and blocks[0].level and all(not 0 < b.level <= blocks[0].level for b in blocks[1:]):
        title, blocks = blocks[0].text, blocks[1:]
    about: list[str] = []
    steps: list[str] = []
    heading, role, role_level = "", "steps", 0
    for is_heading, group in groupby(blocks, key=lambda block: bool(block.level)):
        run = list(group)
        if is_heading:
            for block in run:
                if not role_level or block.level <= role_level:  # a subsection is like its section
                    describes, aside = (p.fullmatch(block.text[:200]) for p in (_DESCRIBES, _ASIDE))
                    role = "about" if describes else "aside" if aside else "steps"
                    role_level = 0 if role == "steps" else block.level
            heading = ": ".join(block.text for block in run)
            continue
        # An opening paragraph describes, unless it is all there is or it introduces what follows.
        while not heading and len(blocks) > 1 and run and _describes(run) and not steps:
            about.append(run.pop(0).text)
        # A command is a step under any heading.
        if role == "about" and not any(block.kind in _CODE for block in run):
            about += [block.text for block in run]
        elif role != "aside" and run:
            first, *others = _steps(run)
            # The heading often holds the condition: "If the disk is full".
            steps += [f"{heading}\n{first}" if heading else first, *others]
    return Procedure(title, "\n".join(about), steps)


def _describes(run: Sequence[Block]) -> bool:
    introduces = run[0].text.endswith(":") or (len(run) > 1 and run[1].kind in _CODE)
    return run[0].kind == "paragraph_open" and not introduces


def _steps(run: Sequence[Block]) -> list[str]:
    """Code belongs to the words before it."""
    steps: list[str] = []
    for block in run:
        if steps and block.kind in _CODE:
            steps[-1] += f"\n{block.text}"
        else:
            steps.append(block.text)
    return steps
