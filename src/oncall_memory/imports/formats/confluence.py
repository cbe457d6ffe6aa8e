"""Confluence's storage format: XHTML in which macros hold the code, links, dates and tasks."""

import html
import re

from bs4 import BeautifulSoup, Tag

_SELF_CLOSED = re.compile(r"<((?:ac|ri):[\w-]+|time)\b([^<>]{0,2000}?)\s*/>")
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_RENAMED = {
    "ac:plain-text-body": "pre",
    "ac:task-list": "ul",
    "ac:task": "li",
    "ac:rich-text-body": "div",
    "ac:layout-cell": "div",
}
_UNSEEN = ["ac:placeholder", "ac:image", "ac:task-id", "ac:task-uuid", "ac:adf-attribute"]
# The parameter that a macro shows in the text. All others are settings.
_SHOWN = {("status", "title"), ("jira", "key")}
_TARGETS = ("ri:content-title", "ri:filename", "ri:username", "ri:value", "ri:space-key")


def as_plain_html(text: str) -> str:
    """Rewrite the two XML forms that an HTML parser misreads: CDATA and self-closed tags."""
    return _SELF_CLOSED.sub(r"<\1\2></\1>", _CDATA.sub(lambda found: html.escape(found[1]), text))


def resolve_macros(page: BeautifulSoup) -> None:
    """Turn Confluence's own elements into the HTML that a reader of the page would see."""
    for element in page.find_all(re.compile("^ac:")):
        if element.name in _RENAMED:
            element.name = _RENAMED[element.name]
        elif element.name == "ac:link" and not element.get_text(strip=True):
            element.string = _target(element)
        elif element.name == "ac:task-status":
            element.string = "[x] " if element.get_text(strip=True) == "complete" else "[ ] "
        elif element.name == "ac:parameter":
            macro = element.parent.get("ac:name") if element.parent else None
            shown = (macro, element.get("ac:name")) in _SHOWN
            element.string = f" {element.get_text()} " if shown else ""
        elif element.name in _UNSEEN:
            element.clear()


def _target(link: Tag) -> str:
    """Name what a link with no text of its own points at."""
    names = (child.get(name) for child in link.find_all(True) for name in _TARGETS)
    return str(next(filter(None, names), link.get("ac:anchor") or ""))
