"""Converts MediaWiki's markup, and Atlassian's markup and Document Format, to Markdown."""

import re
from datetime import UTC, datetime
from typing import Any

from oncall_memory.errors import InputError
from oncall_memory.imports.formats.document import (
    UNSEEN_STYLE,
    ConvertedFile,
    check_nesting,
    escaped,
)

MAX_WIKI = 1_000_000  # characters

_MEDIAWIKI_HEADING = re.compile(r"^(={1,6}) *([^=\n][^\n]{0,200}?) *\1[ \t]*$", re.MULTILINE)
_JIRA_HEADING = re.compile(r"^h[1-6]\. ", re.MULTILINE)
_JIRA_MARKUP = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"^[ \t]*[#*-]+ ", "- "),
        (r"^h([1-6])\. *", lambda found: "#" * max(2, int(found[1])) + " "),
        (r"\{\{([^{}\n]*)\}\}", r"\1"),
        (r"\{(?:color|panel|quote|anchor)(?::[^{}\n]*)?\}|^-{4,}$", ""),
        (r"(?<![^\s(])-(?=[^\W\d])[^\n]{1,500}?(?<=[^\s-])-(?![^\s.,;:)])", ""),  # struck out
        (r"\[~[^\[\]\n]*\] ?|![^\s!|]+\.\w{3,4}(?:\|[^!\n]*)?!", ""),
        (r"\[([^\[\]|\n]*)\|[^\[\]\n]*\]", r"\1"),
        (r"(?<![\w*])\*(?=\S)([^*\n]{1,200}?)(?<=\S)\*(?![\w*])", r"**\1**"),
        (r"^\|.*\|[ \t]*$", lambda found: "- " + " | ".join(filter(None, found[0].split("|")))),
    )
]


def from_wiki(text: str) -> ConvertedFile | None:
    """Convert MediaWiki's or Jira's markup. Returns None if the text has neither's headings."""
    if _JIRA_HEADING.search(text):
        return ConvertedFile(from_jira(text), "wiki markup")
    if _MEDIAWIKI_HEADING.search(text) and not re.search(r"^#{2,6} ", text, re.MULTILINE):
        return ConvertedFile(_from_mediawiki(text), "wiki markup")
    return None


def from_jira(text: str) -> str:
    """Convert Jira's wiki markup to Markdown."""
    parts = re.split(r"\{(?:code|noformat)(?::[^{}\n]*)?\}", text)
    for index in range(0, len(parts), 2):
        for pattern, replacement in _JIRA_MARKUP:
            parts[index] = pattern.sub(replacement, parts[index])
    return "\n~~~\n".join(parts)


def _from_mediawiki(text: str) -> str:
    import mwparserfromhell
    from mwparserfromhell.nodes import Heading, Tag, Template

    if len(text) > MAX_WIKI:
        raise InputError(f"A wiki page may have {MAX_WIKI:,} characters at most. Split it.")
    check_nesting(text, r"\{\{", r"\}\}", "templates")
    parts = []
    for node in mwparserfromhell.parse(text.replace("\u00a0", " ")).nodes:
        tag = str(node.tag).lower() if isinstance(node, Tag) else None
        if isinstance(node, Heading):
            parts.append(f"\n{'#' * node.level} {node.title.strip_code().strip()}\n")
        elif isinstance(node, Template):  # a box of facts, such as the start and the end
            facts = [
                (p.name.strip(), p.value.strip_code().strip()) for p in node.params if p.showkey
            ]
            parts += [f"\n\n**{name}**: {value}\n\n" for name, value in facts if value]
        elif not isinstance(node, Tag):
            parts.append(str(node.__strip__(normalize=True) or ""))
        elif tag in ("s", "del", "strike") or UNSEEN_STYLE.search(str(node.attributes)):
            continue
        elif tag in ("li", "dd", "dt"):
            parts.append("" if parts and parts[-1] in ("- ", "") else "- ")
        elif tag == "b":
            parts.append(f"**{node.contents.strip_code()}**")
        elif tag in ("pre", "syntaxhighlight", "source"):
            parts.append(f"\n~~~\n{node.contents}\n~~~\n")
        elif tag == "table":
            rows = node.contents.filter_tags(recursive=False, matches=lambda n: n.tag == "tr")
            for row in [node, *rows]:
                cells = [c for c in row.contents.filter_tags(recursive=False) if c.tag != "tr"]
                line = " | ".join(" ".join(cell.contents.strip_code().split()) for cell in cells)
                parts.append(f"\n\n{line}\n\n")
        else:
            parts.append(node.contents.strip_code() if node.contents else " ")
    return "".join(parts)


def from_adf(node: object) -> str:
    """Convert a node of Atlassian Document Format, and all within it, to Markdown."""
    if not isinstance(node, dict):
        return ""
    kind, attrs = node.get("type"), node.get("attrs")
    attrs = attrs if isinstance(attrs, dict) else {}
    children = objects_in(node.get("content"))
    parts = [from_adf(child) for child in children]
    inner = "".join(parts)
    match kind:
        case "text":
            return _marked(str(node.get("text") or ""), objects_in(node.get("marks")))
        case "hardBreak":
            return "\n"
        case "heading":
            level = attrs["level"] if attrs.get("level") in range(2, 7) else 2
            return f"{'#' * int(level)} {inner}\n\n"
        case "codeBlock":
            code = "".join(str(child.get("text", "")) for child in children)
            return f"~~~~\n{code}\n~~~~\n\n"
        case "listItem" | "taskItem":
            box = {"DONE": "[x] ", "TODO": "[ ] "}.get(str(attrs.get("state")), "")
            return f"- {box}" + inner.strip().replace("\n", "\n  ") + "\n"
        case "tableRow":
            return "| " + " | ".join(" ".join(cell.split()) for cell in parts) + " |\n"
        case "table" if parts:
            rule = "|---" * (parts[0].count(" | ") + 1) + "|\n"
            return "".join([parts[0], rule, *parts[1:], "\n"])
        case "date" if (stamp := str(attrs.get("timestamp"))).isdecimal() and len(stamp) < 14:
            return f"{datetime.fromtimestamp(int(stamp) / 1000, UTC):%F}"
        case "placeholder":
            return ""
    if children:
        return f"{inner}\n\n"
    return escaped(str(attrs.get("text") or attrs.get("url") or ""))  # a mention, an emoji, a card


def _marked(text: str, marks: list[dict[str, Any]]) -> str:
    kinds = {str(mark.get("type")): mark.get("attrs") for mark in marks}
    if "strike" in kinds:
        return ""
    if isinstance(link := kinds.get("link"), dict):
        return f"[{escaped(text)}](<{link.get('href', '')}>)"
    if "strong" in kinds and text.strip():
        return text.replace(text.strip(), f"**{escaped(text.strip())}**", 1)
    return escaped(text)


def objects_in(value: object) -> list[dict[str, Any]]:
    """Return the dicts in a JSON list, or an empty list if the value is not a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
