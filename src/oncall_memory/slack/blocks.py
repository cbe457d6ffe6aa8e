"""Slack's Block Kit. Only `links` makes markup, so nobody's text can mention or link."""

import json
from typing import Any
from urllib.parse import quote

Message = dict[str, Any]

HEADER = 150  # the most characters that Slack takes, as is the next
SECTION = 3_000


def message(fallback: str, blocks: list[Message]) -> Message:
    off = dict.fromkeys(("mrkdwn", "unfurl_links", "unfurl_media"), False)
    return {"text": escape(fallback, SECTION), "blocks": blocks, "parse": "none", **off}


def plain(text: str, most: int = SECTION) -> Message:
    return {"type": "plain_text", "text": escape(text, most), "emoji": False}


def header(text: str) -> Message:
    return {"type": "header", "text": plain(text, HEADER)}


def section(text: str) -> Message:
    return {"type": "section", "text": plain(text)}


def links(site: str, paths: dict[str, str]) -> Message:
    """To our own pages, by labels of our own."""
    base = quote(site.rstrip("/"), safe=":/[]%")
    text = " · ".join(f"<{base}{path}|{label}>" for label, path in paths.items())
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def buttons(labels: dict[str, str], **about: str) -> Message:
    """`labels` is by action id. A click on any of them sends `about` back."""
    value = json.dumps(about, ensure_ascii=False)
    elements = [
        {"type": "button", "action_id": action, "text": plain(label), "value": value}
        for action, label in labels.items()
    ]
    return {"type": "actions", "elements": elements}


def escape(text: str, most: int) -> str:
    """At most `most` characters once escaped, and never cut inside an entity."""
    escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    if len(escaped.encode("utf-16-le")) <= 2 * most:
        return escaped
    cut = escaped.encode("utf-16-le")[: 2 * most - 2].decode("utf-16-le", "ignore")
    last = cut.rfind("&", -4)
    return (cut if last < 0 or ";" in cut[last:] else cut[:last]) + "…"
