"""A Slack message's markup as the text that its author typed."""

import re
from collections.abc import Mapping
from typing import Any

_SPECIAL = re.compile(r"<([^<>|]{1,2000})(?:\|([^<>]{0,2000}))?>")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&amp;": "&"}
_ENTITY = re.compile("|".join(_ENTITIES))


def markup_of(message: Mapping[str, Any]) -> str:
    """Monitoring tools put their words in attachments. A person's are only previews of links."""
    parts = [message.get("text")]
    for attached in message.get("attachments", []) if message.get("bot_id") else []:
        parts += [attached.get("title"), attached.get("text") or attached.get("fallback")]
    return "\n".join(filter(None, parts))


def text_and_logs(markup: str, bot: str | None) -> tuple[str, str]:
    """What was said, without mentions of the `bot`, and what was pasted in code blocks."""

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
