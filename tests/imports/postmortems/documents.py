"""One Markdown text as the files that other programs would make of it."""

import io
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from markdown_it import MarkdownIt

_markdown = MarkdownIt("commonmark").enable("table")
_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_TAGS = {"table": "w:tbl", "tr": "w:tr", "th": "w:tc", "td": "w:tc"}


def as_html(markdown, css=""):
    head = f"<meta charset=utf-8><title>Team wiki</title><style>{css}</style>"
    return f"<!doctype html>{head}<body>{_markdown.render(markdown)}"


def zipped(files):
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def docx(markdown):
    """With the styles Title and Heading 1 to 5, bold text, code and tables."""
    body, style = [], "Normal"
    for token in _markdown.parse(markdown):
        if token.tag in _TAGS:
            body.append(f"<{'/' * (token.nesting < 0)}{_TAGS[token.tag]}>")
        elif token.type == "heading_open":
            style = f"Heading{int(token.tag[1]) - 1}".replace("Heading0", "Title")
        elif token.type == "fence":
            code = '<w:pPr><w:pStyle w:val="SourceCode"/></w:pPr>'
            body.append(f"<w:p>{code}<w:r><w:t>{escape(token.content)}</w:t></w:r></w:p>")
        elif token.type == "inline":
            runs, bold = [], ""
            for child in token.children:
                if child.tag == "strong":
                    bold = "<w:b/>" * (child.nesting > 0)
                text = " " if child.type == "softbreak" else escape(child.content)
                runs.append(f"<w:r><w:rPr>{bold}</w:rPr><w:t>{text}</w:t></w:r>")
            body.append(f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{"".join(runs)}</w:p>')
            style = "Normal"
    document = f"<w:document {_WORD}><w:body>{''.join(body)}</w:body></w:document>"
    return zipped({"word/document.xml": document})
