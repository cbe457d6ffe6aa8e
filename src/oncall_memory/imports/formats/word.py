"""Converts Word documents to Markdown, without their hidden text and unfilled placeholders."""

import io
from dataclasses import replace
from zipfile import ZipFile

import mammoth
from lxml import etree  # type: ignore[import-untyped]

from oncall_memory.errors import InputError
from oncall_memory.imports.formats.archive import check_size
from oncall_memory.imports.formats.document import ConvertedFile
from oncall_memory.imports.formats.html import MAX_MARKUP, from_html

_STYLE_MAP = """
p[style-name='Title'] => h1:fresh
p.Title => h1:fresh
p.SourceCode => pre:separator('\\n')
p[style-name='Preformatted Text'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
"""
_BODY, _STYLES = "word/document.xml", "word/styles.xml"
_UNSEEN_MARKS = ("{*}vanish", "{*}strike", "{*}dstrike")


def from_docx(data: bytes) -> ConvertedFile:
    archive = ZipFile(io.BytesIO(data))
    parts = [member for member in archive.infolist() if "media/" not in member.filename]
    check_size(sum(member.file_size for member in parts), MAX_MARKUP)
    try:
        files = {member.filename: archive.read(member) for member in parts}
        files[_BODY] = _visible(files[_BODY], files.get(_STYLES, b"<styles/>"))
        packed = io.BytesIO()
        with ZipFile(packed, "w") as cleaned:
            for name, content in files.items():
                cleaned.writestr(name, content)
        html = mammoth.convert_to_html(packed, style_map=_STYLE_MAP, convert_image=lambda _: [])
    except Exception:  # the ZIP reader, the XML parser and mammoth each have errors of their own
        raise InputError("This Word document is damaged. Open it and save it again.") from None
    return replace(from_html(html.value), kind="Word")


def _visible(body: bytes, styles: bytes) -> bytes:
    """Return a Word document's XML without its hidden, struck-out and placeholder text."""
    parser = etree.XMLParser(resolve_entities=False)
    unseen_styles = {"PlaceholderText"} | {
        _attribute(style, "styleId")
        for style in etree.fromstring(styles, parser).iterfind("{*}style")
        if _is_unseen(style)
        or (_attribute(style.find("{*}name"), "val") or "").casefold() == "placeholder text"
    }
    document = etree.fromstring(body, parser)
    emptied = [
        run
        for control in document.iterfind(".//{*}sdt")
        if _is_on(control.find("{*}sdtPr/{*}showingPlcHdr"))
        for run in control.iterfind(".//{*}r")
    ]
    for paragraph in document.iterfind(".//{*}p"):
        around = _attribute(paragraph.find("{*}pPr/{*}pStyle"), "val")
        for run in paragraph.iterfind(".//{*}r"):
            own = _attribute(run.find("{*}rPr/{*}rStyle"), "val")
            if _is_unseen(run) or unseen_styles & {around, own} - {None}:
                emptied.append(run)
    for run in emptied:
        for text in run.iterfind("{*}t"):
            text.text = ""
    return bytes(etree.tostring(document))


def _is_unseen(run_or_style: etree._Element) -> bool:
    return any(_is_on(run_or_style.find(f"{{*}}rPr/{mark}")) for mark in _UNSEEN_MARKS)


def _is_on(mark: etree._Element | None) -> bool:
    return mark is not None and _attribute(mark, "val") not in ("0", "false", "off")


def _attribute(element: etree._Element | None, name: str) -> str | None:
    """Read an attribute of a Word XML element, in whichever namespace the element uses."""
    if element is None:
        return None
    value: str | None = element.get(f"{{{etree.QName(element).namespace}}}{name}")
    return value
