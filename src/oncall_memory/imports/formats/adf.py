"""Atlassian Document Format, in which Jira's API gives descriptions and comments."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from oncall_memory.imports.formats.document import escaped

_TEXT_ATTRIBUTES = ("text", "url")  # of mentions, statuses, emoji and cards


def from_adf(node: object) -> str:
    """Write a node and all within it as Markdown."""
    if not isinstance(node, dict):
        return ""
    kind, attrs = node.get("type"), node.get("attrs")
    attrs = attrs if isinstance(attrs, dict) else {}
    children = node["content"] if isinstance(node.get("content"), list) else []
    parts = [from_adf(child) for child in children]
    inner = "".join(parts)
    match kind:
        case "text":
            return _marked(str(node.get("text") or ""), node.get("marks"))
        case "hardBreak":
            return "\n"
        case "heading":
            level = attrs["level"] if attrs.get("level") in range(2, 7) else 2
            return f"{'#' * int(level)} {inner}\n\n"
        case "codeBlock":
            code = "".join(
                str(child.get("text", "")) for child in children if isinstance(child, dict)
            )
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
    return escaped(str(next(filter(None, map(attrs.get, _TEXT_ATTRIBUTES)), "")))


def _marked(text: str, marks: Any) -> str:
    listed = (
        [mark for mark in marks if isinstance(mark, Mapping)] if isinstance(marks, list) else []
    )
    kinds = {str(mark.get("type")): mark.get("attrs") for mark in listed}
    if "strike" in kinds:
        return ""
    if isinstance(link := kinds.get("link"), dict):
        return f"[{escaped(text)}](<{link.get('href', '')}>)"
    if "strong" in kinds and text.strip():
        return text.replace(text.strip(), f"**{escaped(text.strip())}**", 1)
    return escaped(text)
