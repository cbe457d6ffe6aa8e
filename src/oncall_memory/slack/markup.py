"""Turns a Slack message's markup back into the text that its author typed."""

import html
import re
from collections.abc import Iterator, Mapping
from typing import Any

_SPECIAL = re.compile(r"<([^<>|]{1,2000})(?:\|([^<>]{0,2000}))?>")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_ENTITY = re.compile("|".join(_ENTITIES))
_BOLD = re.compile(r"(?<!\S)\*{1,2}([^\s*][^*\n]{0,300})(?<!\s)\*{1,2}(?![\w*])")
_PLACEHOLDERS = ("[no preview available]", "This content can't be displayed.")


def markup_of(message: Mapping[str, Any]) -> str:
    """Return a Slack message's text as markup, with blocks and attachments if a bot sent it."""
    if not message.get("bot_id"):
        return message.get("text") or ""
    # Beside blocks, `text` is for notifications: a summary, or only Slack's placeholder.
    lines = [*_blocks(message.get("blocks")), message.get("text")]
    for attached in message.get("attachments") or ():
        said = [*map(attached.get, ("title", "pretext", "text")), *_blocks(attached.get("blocks"))]
        for field in attached.get("fields") or ():
            said.append(": ".join(str(field[n]) for n in ("title", "value") if field.get(n)))
        lines += said if any(said) else [attached.get("fallback")]
    return "\n".join(dict.fromkeys(line for line in lines if line and line not in _PLACEHOLDERS))


def _blocks(blocks: Any) -> Iterator[str]:
    """Yield the text of a Slack message's blocks, skipping buttons, menus and images."""
    for block in blocks or ():
        kind, text = block.get("type"), block.get("text")
        if kind in ("rich_text_section", "rich_text_quote", "rich_text_preformatted"):
            line = "".join(e.get("text") or e.get("url") or "" for e in block.get("elements", ()))
            line = html.escape(line, quote=False)
            yield f"```{line}```" if kind == "rich_text_preformatted" else line
        elif isinstance(text, str):
            yield _BOLD.sub(r"\1", text)
        elif kind not in ("actions", "button", "input"):
            yield from _blocks([text] if text else ())
            for name in ("fields", "elements"):
                yield from _blocks(block.get(name))


def text_and_logs(markup: str, bot: str | None = None) -> tuple[str, str]:
    """Split a Slack message into (plain text, code blocks), removing mentions of `bot`."""

    def typed(match: re.Match[str]) -> str:
        target, label = match[1], match[2]
        if target == f"@{bot}":
            return ""
        if target[0] in "@#!":
            return label or target
        is_bare = not label or target.endswith(label)  # Slack links an address by itself
        return label or target if is_bare else f"{label} ({target})"

    parts = _ENTITY.sub(lambda m: _ENTITIES[m[0]], _SPECIAL.sub(typed, markup)).split("```")
    said, pasted = ([part.strip() for part in parts[start::2]] for start in (0, 1))
    return "\n".join(filter(None, said)), "\n".join(filter(None, pasted))
