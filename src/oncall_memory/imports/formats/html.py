"""Converts web pages, and what Confluence, Notion and Google Docs export, to Markdown."""

import email
import email.policy
import html
import re
from collections import defaultdict
from copy import copy

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from oncall_memory.errors import InputError
from oncall_memory.imports.formats.archive import check_size
from oncall_memory.imports.formats.document import UNSEEN_STYLE, ConvertedFile, check_nesting
from oncall_memory.imports.headings import role_of
from oncall_memory.text.decoding import decode

MAX_MARKUP = 20_000_000  # bytes of HTML, or of a Word document's XML, without its images

_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_CONTENT = "main, [role=main], article, #main-content, #mw-content-text"
# What a site or an export puts around the text, and what the author struck out or left unfilled.
_NOT_CONTENT = (
    "title, script, style, template, noscript, svg, img, button, form, nav, footer,"
    " [role=navigation], [role=banner], [role=contentinfo], [hidden], #breadcrumb-section, #footer,"
    " #toc, .page-metadata, .toc-macro, .headerlink, .mw-editsection, .page-header-icon,"
    " s, del, strike, .text-placeholder, .diff-html-removed"
)
_CHECKBOX = "input[type=checkbox], div.checkbox, ul.inline-task-list > li"
_TICKED = {"checkbox-on", "checked"}
_EMBEDDED_FILE = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")
_CSS_ASIDE = re.compile(r"/\*.{0,5000}?\*/|@media[^{]{0,200}\{(?:[^{}]*+\{[^{}]*+\})*+", re.DOTALL)
_SIMPLE_SELECTOR = re.compile(r"\w*([.#][\w-]+)")
# Such as `div.body span.old`. One with a state, such as `:hover`, does not apply to a saved page.
_NESTED_SELECTOR = re.compile(
    r"(?=.*[.#])(?:(?:[.#]?[a-zA-Z_][\w-]*+)++(?: *> *| +|$)){1,6}(?<![ >])"
)
_MOST_NESTED = 50  # each takes a search of the page
_LONGEST_SPAN = 100  # rows

# Confluence stores a page as XHTML, in which macros hold the code, links, dates and tasks.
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


class _Converter(MarkdownConverter):
    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Convert a list item to Markdown, using the number that `_number_items` gave it.

        The library's own method recounts the list for every item, which is slow.
        """
        mark = f"{el['data-number']}. " if el.has_attr("data-number") else "* "
        indented = text.strip().replace("\n", "\n" + " " * len(mark))
        return f"{mark}{indented}\n" if indented else "\n"


_converter = _Converter(heading_style="ATX", table_infer_header=True, escape_misc=True)


def from_html(text: str) -> ConvertedFile:
    """Convert a page to Markdown, without its navigation and its hidden or struck-out text."""
    text = _EMBEDDED_FILE.sub("", text)
    check_size(len(text), MAX_MARKUP)
    check_nesting(text, r"<table\b", "</table", "tables")
    page = BeautifulSoup(_as_plain_html(text), "lxml")
    title, address = _title(page), _address(page, text)
    _resolve_macros(page)
    _spell_out_controls(page)
    _apply_styles(page)
    for element in page.select(_NOT_CONTENT):
        _blank(element)
    candidates = page.select(_CONTENT)[:20]
    content = max(candidates, key=lambda element: len(element.get_text()), default=page)
    _number_items(content)
    for table in content.find_all("table"):
        _simplify_table(table)
    if (heading := page.select_one("#title-heading, #firstHeading")) and heading.extract():
        title = heading.get_text(" ", strip=True).split(" : ", 1)[-1]  # "Space : Page"
        content.insert(0, page.new_tag("h1", string=title))
    elif not content.h1 and (outside := page.find_all("h1")):
        content.insert(0, outside[-1].extract())
    try:
        return ConvertedFile(_converter.convert_soup(content), "HTML", title, address)
    except RecursionError:
        raise InputError("Its elements are nested too deeply. Save it as a PDF.") from None


def from_web_archive(data: bytes) -> ConvertedFile:
    """Convert MHTML, as browsers and Confluence's "Export to Word" save it, to Markdown."""
    message = email.message_from_bytes(data, policy=email.policy.default)
    for part in message.walk():
        if part.get_content_type() == "text/html":
            content = part.get_payload(decode=True)
            if isinstance(content, bytes):
                return from_html(decode(content))
    raise InputError("This web archive holds no page.")


def _title(page: BeautifulSoup) -> str:
    text = page.title.get_text(" ", strip=True) if page.title else ""
    return max(re.split(r" [|·—] ", text), key=len)  # without the site's name


def _address(page: BeautifulSoup, text: str) -> str | None:
    saved_from = re.search(r"<!-- saved from url=\(\d+\)(\S+)", text[:1_000])
    stated = page.select("link[rel=canonical], meta[property='og:url']")
    addresses = [*(str(e.get("href") or e.get("content")) for e in stated)]
    addresses += saved_from.groups() if saved_from else ()
    return next((a for a in addresses if re.match(r"https?://[^/]+/.", a)), None)


def _blank(element: Tag) -> None:
    """Turn an HTML element into an empty span, which is faster than removing it."""
    element.clear()
    element.name, element.attrs = "span", {}


def _spell_out_controls(page: BeautifulSoup) -> None:
    """Write the values of a page's checkboxes and dates as text, such as "[x]"."""
    for box in page.select(_CHECKBOX):
        is_ticked = box.has_attr("checked") or _TICKED & {*box.get_attribute_list("class")}
        box.insert(0, "[x] " if is_ticked else "[ ] ")
        box.name = "li" if box.name == "li" else "span"
    for done in page.select(".to-do-children-checked"):  # Notion strikes out what is done
        del done["class"]
    for time in page.select("time[datetime]"):
        if not re.search(r"\d{4}", time.get_text()):  # it is empty, or says "3 days ago"
            time.string = str(time["datetime"])


def _apply_styles(page: BeautifulSoup) -> None:
    """Remove the text that a page's CSS hides or strikes out.

    Google Docs marks its bold text and title by CSS too, so those become HTML tags.
    """
    css = _CSS_ASIDE.sub("", " ".join(style.get_text() for style in page.find_all("style")))
    rules: defaultdict[str, str] = defaultdict(str)
    shown = set()  # by a rule that may outweigh the one that hides, such as `.tab.active`
    nested = []
    for rule in css.split("}"):
        selectors, _, declarations = rule.rpartition("{")
        for selector in selectors.rpartition(";")[2].split(","):
            if simple := _SIMPLE_SELECTOR.fullmatch(selector.strip()):
                rules[simple[1]] += f";{declarations[:2_000]}"
            elif _NESTED_SELECTOR.fullmatch(selector.strip()) and UNSEEN_STYLE.search(declarations):
                nested.append(selector.strip())
            if re.search(r"display\s*:\s*+(?!none)", declarations[:2_000]):
                shown.update(re.findall(r"[.#][\w-]+$", selector.strip()[-200:]))
    unseen = {name for name, style in rules.items() if UNSEEN_STYLE.search(style)}
    bold = {n for n, style in rules.items() if re.match(r"\.c\d", n) and "weight:700" in style}
    unseen_elements = {id(e) for selector in nested[:_MOST_NESTED] for e in page.select(selector)}
    for element in page.body.find_all(True) if page.body else ():
        names = {f"#{element.get('id')}", *(f".{c}" for c in element.get_attribute_list("class"))}
        own = str(element.get("style") or "")
        is_overridden = names & shown or "display" in own
        is_unseen = names & unseen or id(element) in unseen_elements
        if UNSEEN_STYLE.search(own) or (is_unseen and not is_overridden):
            _blank(element)
        elif element.name == "span" and names & bold:
            element.name = "strong"
    if title := page.select_one("p.title"):
        title.name = "h1"


def _number_items(content: Tag) -> None:
    for numbered in content.find_all("ol"):
        start = str(numbered.get("start"))
        first = int(start) if start.isdecimal() and len(start) < 9 else 1
        for number, item in enumerate(numbered.find_all("li", recursive=False), first):
            item["data-number"] = str(number)


def _simplify_table(table: Tag) -> None:
    """Rewrite an HTML table so that Markdown can express it.

    A cell that spans rows is repeated in each. A table used for layout becomes plain blocks.
    """
    rows = [row.find_all(["td", "th"], recursive=False) for row in table.find_all("tr")]
    is_form = all(len(cells) <= 2 for cells in rows) and any(
        len(cells) == 2 and role_of(cells[0].get_text()) and cells[1].find(["ul", "ol", "pre"])
        for cells in rows
    )
    if is_form:
        for name in (cells[0] for cells in rows if len(cells) == 2):
            name.string, name.name = name.get_text(" ", strip=True), "h6"
    if is_form or table.find(_HEADINGS):
        for part in [table, *table.find_all(["thead", "tbody", "tr", "td", "th"])]:
            part.name = "div"
        return
    for head in table.find_all("thead"):
        head.name = "tbody"  # the library counts a head's rows anew for each
    spanning: dict[int, tuple[Tag, int]] = {}  # by column: the cell, and the last row that it fills
    for number, (row, cells) in enumerate(zip(table.find_all("tr"), rows, strict=True)):
        spanning = {column: held for column, held in spanning.items() if held[1] >= number}
        for column, (cell, _) in sorted(spanning.items()):
            repeated = copy(cell)
            row.insert(row.index(cells[column]) if column < len(cells) else len(row), repeated)
            cells.insert(column, repeated)
        for column, cell in enumerate(cells):
            if (span := str(cell.attrs.pop("rowspan", ""))[:9]).isdecimal():
                spanning[column] = cell, number + min(int(span), _LONGEST_SPAN) - 1


def _as_plain_html(text: str) -> str:
    """Rewrite the two XML forms that an HTML parser misreads: CDATA and self-closed tags."""
    return _SELF_CLOSED.sub(r"<\1\2></\1>", _CDATA.sub(lambda found: html.escape(found[1]), text))


def _resolve_macros(page: BeautifulSoup) -> None:
    """Replace a Confluence page's macros with the plain HTML that a reader would see."""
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
    """Return the name of the page, file or user that a Confluence link points to."""
    names = (child.get(name) for child in link.find_all(True) for name in _TARGETS)
    return str(next(filter(None, names), link.get("ac:anchor") or ""))
