import io
from datetime import UTC, datetime

import pypdfium2
import pytest
from playwright.sync_api import sync_playwright

from oncall_memory.imports.formats import archive, pdf
from oncall_memory.imports.reader import read_files
from testkit.services import require_program
from tests.imports.postmortems.documents import as_html, docx, zipped

CAUSE = (
    "A clean-up job had been given the wrong path_prefix, so it removed the thumbnails of every "
    "customer instead of only the expired ones, and each page then tried to make them all again."
)
MARKDOWN = f"""\
# Product pages load without images

## Summary

Product pages loaded slowly and without images.

## Root cause

{CAUSE}

## Resolution

We restored the thumbnails from the nightly backup.

## Timeline

| Time | Event |
|---|---|
| 2026-03-04 09:10 | The first alert fires |
| 2026-03-04 10:05 | Resolved |
"""
BODY = as_html(MARKDOWN.partition("\n")[2]).partition("<body>")[2]
TITLE = "Product pages load without images"
CONFLUENCE = f"""<title>Ops : {TITLE}</title><div id="breadcrumb-section">Ops / Reviews</div>
<h1 id="title-heading"><span id="title-text"> Ops : {TITLE} </span></h1>
<div id="main-content">{BODY.replace("h2", "h1")}</div><div id="footer">Made on 2026-06-30</div>"""
NOTION = f"""<article><header><h1 class="page-title">{TITLE}</h1></header>{BODY}</article>"""
GOOGLE = f"""<style>.c3{{color:#000;font-weight:700}}</style><p class="c1 title">{TITLE}</p>
{BODY.replace("<h2>", '<p><span class="c3">').replace("</h2>", "</span></p>")}"""
SITE = f"""<link rel="canonical" href="https://status.example.com/41"><nav><h1>Acme</h1>
2026-06-30</nav><script>alert(1)</script><main><h1>{TITLE}</h1>{BODY}</main>"""
MEDIAWIKI = f"""= {TITLE} =
{{{{Scorecard|start=2026-03-04 09:10|end=2026-03-04 10:05}}}}
== Summary ==
[[Shop|Product pages]] loaded ''slowly'' and without images.<ref/>
== Root cause ==
{CAUSE}
== Resolution ==
* We restored the <code>thumbnails</code> from the nightly backup.
"""
JIRA = f"""h1. {TITLE}
h2. Summary
Product pages loaded *slowly* and without images.
h2. Root cause
{CAUSE}
h2. Resolution
We restored the {{{{thumbnails}}}} from the nightly backup.
h2. Timeline
|2026-03-04 09:10|The first alert fires|
|2026-03-04 10:05|Resolved|
"""
WITH_SIDEBAR = f"""<style>body{{font:14px/1.5 sans-serif}} aside{{float:right;width:190px}}
main{{margin-right:220px}} aside b{{display:block;margin-top:14px;font-size:11px}}
.entry{{display:flex;gap:30px;margin:14px 0;font-size:12px}}</style>
<aside><b>OWNER OF REVIEW PROCESS</b>The web team<b>IMPACT TIME</b>Mar 4 at 01:10 to Mar 4 at 02:05
<b>DURATION</b>55m<p>*All times listed in this report are in Pacific Time (US &amp; Canada).</aside>
<main><h1>{TITLE}</h1>{BODY.partition("<h2>Timeline")[0]}
<h2 style="break-before:page">Timeline</h2><p><b>Mar 4, 2026</b></p>
<div class=entry><b>1:20 AM</b><div>The first alert fires</div></div>
<div class=entry><b>2:30 AM</b><div>The alert is closed</div></div></main>"""

# As a word processor sets it: bullets are text, and the times have a narrow column.
AS_LISTS = f"""<!doctype html><style>body{{font:14px/1.3 sans-serif;width:520px}} p{{margin:9px 0}}
.in{{margin-left:40px}} td{{vertical-align:top}}</style><h1>{TITLE}</h1>
<p>• <b>Summary</b><p class=in>– Product pages loaded slowly and without images.
<p>• <b>Root cause:</b><p class=in>– {CAUSE}
<p>• <b>Resolution:</b><p class=in>– We restored the thumbnails from the nightly backup.
<h2>Timeline</h2><table><tr><td width=200>2026-03-04 09:10<td>The first alert fires
<tr><td>2026-03-04 10:05<td>Images are back<br>for all<br>(resolved)
<tr><td>2026-03-04<br>15:00<td>The review is held</table>"""
LOCKED = (
    "The nightly job had locked every row in table Bookings, and so the API called Reserve Seat "
    "kept waiting until Postgres Bouncer closed all the connections."
)
NARROW = f"""<h1>{TITLE}</h1><h2>Root cause</h2><p style="width:300px;line-height:2">
<s>The card processor had an outage.</s> {LOCKED.replace("every row", "<u>every row</u>")}"""


def read(name, content):
    return read_files([(name, content if isinstance(content, bytes) else content.encode())])


def check(reading):
    assert (reading.problems, reading.warnings) == ([], [])
    (found,) = reading.incidents
    assert (found.title, found.root_cause) == (TITLE, CAUSE)
    assert found.description == "Product pages loaded slowly and without images."
    assert [(remedy.action, remedy.outcome) for remedy in found.remedies] == [
        ("We restored the thumbnails from the nightly backup.", "UNVERIFIED")
    ]
    assert found.occurred_at == datetime(2026, 3, 4, 9, 10, tzinfo=UTC)
    assert found.resolved_at == datetime(2026, 3, 4, 10, 5, tzinfo=UTC)
    return found


FILES = {
    "crlf.md": MARKDOWN.replace("\n", "\r\n"),
    "cr.md": MARKDOWN.replace("\n", "\r"),
    "no-break.md": MARKDOWN.replace("# ", "#\u00a0"),
    "wide.md": MARKDOWN.encode("utf-16"),
    "plain.txt": MARKDOWN.replace("## ", "").replace("# ", ""),
    "word.docx": docx(MARKDOWN),
    "page.html": as_html(MARKDOWN),
    "confluence.html": CONFLUENCE,
    "confluence.doc": f"MIME-Version: 1.0\nContent-Type: text/html\n\n{NOTION}",
    "notion.html": NOTION,
    "google.html": GOOGLE,
    "page.wiki": MEDIAWIKI,
    "jira.txt": JIRA,
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_reads_the_same(name):
    assert check(read(name, FILES[name])).source_url == name


def test_a_saved_page_keeps_its_address_and_loses_its_site():
    found = check(read("41.html", SITE))
    assert found.source_url == "https://status.example.com/41"
    assert "alert(1)" not in found.narrative


def test_pdfs_printed_by_a_browser():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=require_program("chromium")).new_page()
        printed = []
        for html in (as_html(MARKDOWN), WITH_SIDEBAR, AS_LISTS, NARROW):
            page.set_content(html)
            margin = dict.fromkeys(("top", "bottom", "left", "right"), "0.5in")
            printed.append(page.pdf(display_header_footer=True, margin=margin))
    (narrow,) = read("narrow.pdf", printed.pop()).incidents
    plain, with_sidebar, as_lists = (check(read("report.pdf", content)) for content in printed)
    assert narrow.root_cause == LOCKED
    assert "about:blank" not in plain.narrative + with_sidebar.narrative
    assert with_sidebar.extra == {"time_to_repair": "55m"}
    assert "1:20 AM The first alert fires" in with_sidebar.narrative
    assert "2026-03-04 15:00 The review is held" in as_lists.narrative


def test_a_log_in_a_word_document_is_no_part_of_its_timeline():
    log = "```\n2026-03-09 23:20 lookup resolved\n```"
    check(read("word.docx", docx(f"{MARKDOWN}\n{log}")))


def test_an_export_as_a_zip():
    inner = zipped({"Reviews/page.html": NOTION, "Reviews/chart.png": b"\x89PNG"})
    index = '<ul><li><a href="a.html">One</a><li><a href="b.html">Two</a></ul>'
    reading = read("export.zip", zipped({"Part-1.zip": inner, "index.html": index}))
    check(reading)
    assert ["index page" in notice.reason for notice in reading.skipped] == [True, False]


def blank_pdf(pages):
    document, saved = pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(pages):
        document.new_page(600, 800)
    document.save(saved)
    return saved.getvalue()


REFUSED = {
    "scan.pdf": (lambda: blank_pdf(1), "probably a scan"),
    "book.pdf": (lambda: blank_pdf(pdf.MAX_PAGES + 1), "200 pages at most"),
    "cut.pdf": (lambda: blank_pdf(1)[:100], "damaged"),
    "cut.docx": (lambda: zipped({"word/document.xml": "<w:"}), "damaged"),
    "cut.zip": (lambda: zipped({"a.md": MARKDOWN})[:60], "damaged"),
    "deep.html": (lambda: "<table><tr><td>x" * 2_000, "nested over 30 deep"),
    "deep.wiki": (lambda: "== Summary ==\n" + "{{a|" * 2_000, "nested over 30 deep"),
    "large.zip": (lambda: zipped({"a.md": bytes(archive.MAX_UNPACKED + 1)}), "200 MB"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_reason(name):
    make, reason = REFUSED[name]
    reading = read(name, make())
    assert not reading.incidents
    assert reason in reading.problems[0].reason
