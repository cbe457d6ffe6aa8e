"""Web pages, the exports of Confluence, Notion and Google Docs, and Word documents."""

import email
import email.policy
import io
import re
from dataclasses import replace
from zipfile import ZipFile

import mammoth
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from oncall_memory.errors import InputError
from oncall_memory.imports.formats.archive import check_size
from oncall_memory.imports.formats.document import Document, check_nesting
from oncall_memory.text.decoding import decode

MAX_MARKUP = 20_000_000  # bytes of HTML, or of a Word document's XML, without its images

_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_CONTENT = "main, [role=main], article, #main-content, #mw-content-text"
# What a site or an export puts around the text.
_FURNITURE = (
    "script, style, template, noscript, svg, img, button, form, nav, footer, [role=navigation],"
    " [role=banner], [role=contentinfo], [hidden], #breadcrumb-section, #footer, #toc,"
    " .page-metadata, .toc-macro, .headerlink, .mw-editsection, .page-header-icon"
)
_WORD_STYLES = """
p[style-name='Title'] => h1:fresh
p.Title => h1:fresh
p.SourceCode => pre:separator('\\n')
p[style-name='Preformatted Text'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
"""
_EMBEDDED = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")

_converter = MarkdownConverter(heading_style="ATX", table_infer_header=True, escape_misc=True)


def from_html(text: str) -> Document:
    text = _EMBEDDED.sub("", text)
    check_size(len(text), MAX_MARKUP)
    check_nesting(text, r"<table\b", "</table", "tables")
    page = BeautifulSoup(text, "lxml")
    title, address = _title(page), _address(page, text)
    _mark_styled_text(page)
    for element in [*page.select(_FURNITURE), *page.find_all(["title", "ac:parameter"])]:
        element.extract()
    candidates = page.select(_CONTENT)[:20]
    content = max(candidates, key=lambda element: len(element.get_text()), default=page)
    _unwrap_layout_tables(content)
    if (heading := page.select_one("#title-heading, #firstHeading")) and heading.extract():
        title = heading.get_text(" ", strip=True).split(" : ", 1)[-1]  # "Space : Page"
        content.insert(0, page.new_tag("h1", string=title))
    elif not content.h1 and (outside := page.find_all("h1")):
        content.insert(0, outside[-1].extract())
    try:
        return Document(_converter.convert_soup(content), "HTML", title, address)
    except RecursionError:
        raise InputError("Its elements are nested too deeply. Save it as a PDF.") from None


def from_web_archive(data: bytes) -> Document:
    """MHTML, which browsers save and which Confluence's "Export to Word" writes."""
    message = email.message_from_bytes(data, policy=email.policy.default)
    for part in message.walk():
        if part.get_content_type() == "text/html":
            content = part.get_payload(decode=True)
            if isinstance(content, bytes):
                return from_html(decode(content))
    raise InputError("This web archive holds no page.")


def from_docx(data: bytes) -> Document:
    members = ZipFile(io.BytesIO(data)).infolist()
    check_size(sum(m.file_size for m in members if "media/" not in m.filename), MAX_MARKUP)
    try:
        converted = mammoth.convert_to_html(
            io.BytesIO(data), style_map=_WORD_STYLES, convert_image=lambda image: []
        )
    except Exception:  # the ZIP reader, the XML parser and mammoth each have errors of their own
        raise InputError("This Word document is damaged. Open it and save it again.") from None
    return replace(from_html(converted.value), kind="Word")


def _title(page: BeautifulSoup) -> str:
    text = page.title.get_text(" ", strip=True) if page.title else ""
    return max(re.split(r" [|·—] ", text), key=len)  # without the site's name


def _address(page: BeautifulSoup, text: str) -> str | None:
    saved_from = re.search(r"<!-- saved from url=\(\d+\)(\S+)", text[:1_000])
    stated = page.select("link[rel=canonical], meta[property='og:url']")
    addresses = [*(str(e.get("href") or e.get("content")) for e in stated)]
    addresses += saved_from.groups() if saved_from else ()
    return next((a for a in addresses if re.match(r"https?://[^/]+/.", a)), None)


def _mark_styled_text(page: BeautifulSoup) -> None:
    """Google Docs marks its title and its bold text only by classes."""
    css = " ".join(style.get_text() for style in page.find_all("style"))
    bold = set(re.findall(r"\.(c\d+)\{[^{}]{0,500}font-weight:700", css))
    for span in page.find_all("span") if bold else ():
        if bold.intersection(span.get_attribute_list("class")):
            span.name = "strong"
    if title := page.select_one("p.title"):
        title.name = "h1"


def _unwrap_layout_tables(content: Tag) -> None:
    """A cell of Markdown holds one line, so a table that has headings in it becomes blocks."""
    for table in content.find_all("table"):
        if table.find(_HEADINGS):
            for part in [table, *table.find_all(["thead", "tbody", "tr", "td", "th"])]:
                part.name = "div"
