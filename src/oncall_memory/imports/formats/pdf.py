"""Converts PDFs to Markdown. Headings and paragraphs are told from sizes and positions."""

import ctypes
import math
import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from statistics import median

import pypdfium2
from pypdfium2 import raw

from oncall_memory.errors import InputError
from oncall_memory.imports.formats.document import ConvertedFile, escaped
from oncall_memory.imports.headings import role_of

MAX_PAGES = 200

_HEADING_SIZE = 1.12  # times that of the body
_MARGIN = 0.09  # of a page's height, where running headers and footers stand
_EDGE = 0.04  # where nothing else does
_FEWEST_LETTERS = 40
_MOST_RULES = 500  # on a page, that may strike out text
_PRIVATE = "[\ue000-\uf8ff]"
_BULLET = re.compile(rf"(?:[•◦▪▫●○■‣–*-]|{_PRIVATE}|\d{{1,2}}[.)])(?:\s+|$)")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?(?: [A-Z]{3,4})?", re.IGNORECASE)
_MOMENT = re.compile(rf"(?:\d{{4}}-\d\d-\d\d )?(?:{_CLOCK.pattern})", re.IGNORECASE)
_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d\d")  # alone on its line in a narrow cell
_STAMP_PART = re.compile(r"\d{4}-\d\d-(?:\d\d)?|\d\d \d\d:\d\d")
_UNFINISHED = re.compile(r"(?:\w-| (?:at|to|from|until|and|on|around))$")  # even before a time
# No sentence ends so.
_MID_SENTENCE = re.compile(
    r"(?:,| (?:an?|the|of|by|for|in|into|with|or|but|that|which|because|when|as|than|our|its"
    r"|their|is|are|was|were|has|had|have|been|we))$"
)
_STAMPED = re.compile(r"~?\d\d?:\d\d|\d{4}-\d\d-\d\d|20\d{6}\b|\d{8}T")

_pdfium = threading.Lock()  # the library is not safe in threads


@dataclass(frozen=True)
class _PrintedLine:
    text: str
    page: int
    height: float  # of its baseline, as a share of the page's
    left: float
    right: float
    first_y: float
    last_y: float
    size: float
    bold: bool
    monospaced: bool


def from_pdf(data: bytes) -> ConvertedFile:
    with _pdfium:
        lines = _read_lines(data)
    text = "".join(line.text for line in lines)
    unreadable = len(re.findall(rf"{_PRIVATE}|[\x00-\x08\ufffd]", text))
    if unreadable > len(text) / 3:
        raise InputError("This PDF's fonts hide its text. Export the original in another format.")
    body, running = _without_running_text(lines)
    if sum(letter.isalpha() for line in body for letter in line.text) < _FEWEST_LETTERS:
        raise InputError(
            "This PDF has no text; it is probably a scan. Run OCR on it, or export the original."
        )
    printed_from = re.search(r"https?://[^\s/]+/[^\s…]+(?<!\.\.\.)(?=\s|$)", " ".join(running))
    markdown = "\n\n".join(_blocks(body))
    markdown, lost = re.subn(_PRIVATE, " ", markdown)
    warning = f"Signs that its fonts do not name were left out: {lost:,}." if lost else None
    return ConvertedFile(markdown, "PDF", address=printed_from and printed_from[0], warning=warning)


def _read_lines(data: bytes) -> list[_PrintedLine]:
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            if len(document) > MAX_PAGES:
                raise InputError(f"A PDF may have {MAX_PAGES} pages at most. Split it.")
            return [line for n in range(len(document)) for line in _page_lines(document, n)]
    except pypdfium2.PdfiumError as error:
        fault = "has a password" if "password" in str(error).lower() else "is damaged"
        raise InputError(f"This PDF {fault}. Open it and print it to a new PDF.") from None


def _page_lines(document: pypdfium2.PdfDocument, number: int) -> Iterator[_PrintedLine]:
    with closing(document[number]) as page, closing(page.get_textpage()) as glyphs:
        codes = [raw.FPDFText_GetUnicode(glyphs, at) for at in range(glyphs.count_chars())]
        text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
        text = _without_struck(text, page, glyphs)
        _, bottom, _, top = page.get_bbox()
        for found in re.finditer(r"\S(?:[^\r\n]*\S)?", text):
            first, last = found.start(), found.end() - 1
            marks = [at for at in range(first, last + 1) if text[at].isalnum()] or [first]
            samples = (marks[0], marks[len(marks) // 2], marks[-1])
            sizes, bold, monospaced = zip(*(_font(glyphs, at) for at in samples), strict=True)
            first_y = _baseline(glyphs, marks[0])
            yield _PrintedLine(
                _tidy(found[0]),
                number,
                height=(first_y - bottom) / (top - bottom or 1),
                left=glyphs.get_charbox(first)[0],
                right=glyphs.get_charbox(last)[2],
                first_y=first_y,
                last_y=_baseline(glyphs, marks[-1]),
                size=round(sorted(sizes)[1], 1),
                bold=all(bold),
                monospaced=all(monospaced),
            )


def _without_struck(text: str, page: pypdfium2.PdfPage, glyphs: pypdfium2.PdfTextPage) -> str:
    """Replace the struck-out characters in a PDF page's text with spaces."""
    drawn = (path.get_bounds() for path in page.get_objects([raw.FPDF_PAGEOBJ_PATH], max_depth=1))
    rules = [box for box in drawn if box[3] - box[1] < 2.5 < 10 < box[2] - box[0]]
    letters = list(text)
    for left, bottom, right, top in rules[:_MOST_RULES]:
        middle = (bottom + top) / 2
        first, last = (glyphs.get_index(x, middle, 6, 9) for x in (left + 1, right - 1))
        if first is not None and last is not None and 0 <= first < last:
            raised = [
                (middle - _baseline(glyphs, at)) / (_font(glyphs, at)[0] or 1)
                for at in (first, last)
            ]
            if all(0.15 < share < 0.5 for share in raised):  # an underline is below the baseline
                letters[first : last + 1] = " " * (last + 1 - first)
    return "".join(letters)


def _font(glyphs: pypdfium2.PdfTextPage, at: int) -> tuple[float, bool, bool]:
    """Return a glyph's size as printed, whether it is bold, and whether it is monospaced."""
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(200)
    raw.FPDFText_GetMatrix(glyphs, at, matrix)
    raw.FPDFText_GetFontInfo(glyphs, at, name, len(name), ctypes.c_int())
    size = raw.FPDFText_GetFontSize(glyphs, at) * math.hypot(matrix.c, matrix.d)
    bold = re.search(rb"(?i)bold|black|heavy", name.value)
    return size, bool(bold), bool(re.search(rb"(?i)mono|courier|consol|menlo", name.value))


def _baseline(glyphs: pypdfium2.PdfTextPage, at: int) -> float:
    x, y = ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetCharOrigin(glyphs, at, x, y)
    return y.value


def _tidy(text: str) -> str:
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = re.sub("[\ufb00-\ufb06]", lambda f: unicodedata.normalize("NFKC", f[0]), text)
    # Some fonts have nameless forms of the punctuation that stands between digits.
    text = re.sub(rf"\b(\d{{4}}){_PRIVATE}(\d\d){_PRIVATE}(?=\d\d)", r"\1-\2-", text)
    text = re.sub(rf"(?<!\d{{3}})(?<=\d){_PRIVATE}(?=[0-5]\d\b)", ":", text)
    return " ".join(re.sub("[\x02\ufffe]", "-", text).split())  # a hyphen at a line's end


def _without_running_text(lines: Sequence[_PrintedLine]) -> tuple[list[_PrintedLine], list[str]]:
    """Separate the body's lines from the text of running headers, footers and page numbers."""

    def shape(line: _PrintedLine) -> tuple[str, int]:
        return re.sub(r"\d+", "0", line.text), round(line.height * 200)

    def from_edge(line: _PrintedLine) -> float:
        return min(line.height, 1 - line.height)

    body_size = _body_size(lines)
    repeats = Counter(shape(line) for line in lines if from_edge(line) < _MARGIN)
    pages = len({line.page for line in lines})
    body, running = [], []
    for line in lines:
        is_cell = line.size >= body_size and _STAMP_PART.fullmatch(line.text)
        is_running = repeats[shape(line)] >= max(2, pages - 1) and not (
            is_cell or _CLOCK.fullmatch(line.text)
        )
        is_number = re.fullmatch(r"(?i)(?:page )?\d+(?: ?(?:/|of) ?\d+)?", line.text)
        is_small_print = from_edge(line) < _EDGE and line.size < body_size
        if is_running or is_small_print or (is_number and from_edge(line) < _MARGIN):
            running.append(line.text)
        else:
            body.append(line)
    return body, running


def _body_size(lines: Sequence[_PrintedLine]) -> float:
    """Find the font size of a PDF's body text, as the largest size that is widely used."""
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text) if len(line.text) > 60 else 0
    if not sizes.total():
        sizes = Counter(line.size for line in lines for _ in line.text)
    common = [size for size, n in sizes.items() if n >= max(160, sizes.total() / 5)]
    return max(common, default=max(sizes, key=sizes.__getitem__, default=0))


def _blocks(lines: Sequence[_PrintedLine]) -> Iterator[str]:
    """Convert a PDF's lines to Markdown headings, paragraphs, list items and code."""
    body_size = _body_size(lines)
    has_code = sum(line.monospaced for line in lines) < 0.8 * len(lines)
    blocks = _paragraphs(lines, body_size)
    large = [b for b in blocks if b.size > _HEADING_SIZE * body_size and len(b.text) < 250]
    large = [block for block in large if re.search(r"\w", block.text)]
    first_page = [block for block in large if block.page == blocks[0].page]
    title = max(first_page, key=lambda block: block.size, default=None)
    if title and role_of(title.text) and len(title.text.split()) <= 3:
        title = None
    headings = {id(block) for block in large}
    sizes = sorted({block.size for block in large if block is not title}, reverse=True)
    if title:
        yield f"# {escaped(title.text)}"
    stamp = ""
    indents: list[float] = []  # of the lists that are open
    for block in (block for block in blocks if block is not title):
        is_label = block.bold and len(block.text) < 60
        # In bold, "19. April" is no item of a numbered list.
        bullet = None if is_label and block.text[0].isdigit() else _BULLET.match(block.text)
        text = escaped(block.text[bullet.end() :] if bullet else block.text)
        indents = [left for left in indents if bullet and left < block.left - block.size / 2]
        if id(block) in headings:
            yield f"{'#' * min(6, 2 + sizes.index(block.size))} {text}"
        elif _MOMENT.fullmatch(block.text):  # it belongs to the entry that follows
            yield stamp
            stamp = f"{text} "
            continue
        elif stamp:
            yield stamp + text
        elif block.monospaced and has_code:
            yield f"    {block.text}"
        elif text:
            mark = "  " * len(indents) + "- " if bullet else ""
            yield f"{mark}**{text}**" if is_label else mark + text
            indents += [block.left] if bullet else []
        stamp = ""
    yield stamp


def _paragraphs(lines: Sequence[_PrintedLine], body_size: float) -> list[_PrintedLine]:
    """Join a PDF's wrapped lines into paragraphs, each returned as one long line."""
    # How far the lines that begin at each indentation reach.
    reach: defaultdict[int, float] = defaultdict(float)
    for line in (line for line in lines if line.size <= _HEADING_SIZE * body_size):
        for near in range(round(line.left) - 2, round(line.left) + 3):
            reach[near] = max(reach[near], line.right)
    leading = _leading(lines)
    groups = [group := [lines[0]]]
    for before, line in pairwise(lines):
        group = group if line.page == before.page else _broken_off(groups, line)
        margin = max(reach[round(group[-1].left)], reach[round(line.left)])
        is_large = line.size > _HEADING_SIZE * body_size
        if _continues(group, line, margin, leading.get(line.size), is_large=is_large):
            group.append(line)
        else:
            groups.append(group := [line])
    return [
        replace(
            group[0],
            text=re.sub(r"(?<=\w-)\n", "", "\n".join(n.text for n in group)).replace("\n", " "),
            bold=all(line.bold for line in group),
            monospaced=all(line.monospaced for line in group),
        )
        for group in groups
    ]


def _leading(lines: Sequence[_PrintedLine]) -> dict[float, float]:
    """Map each font size to the median distance between the lines of a paragraph."""
    drops = defaultdict(list)
    for last, line in pairwise(lines):
        is_wrapped = line.text[0].islower() and len(last.text) > 30 and last.text[-1] not in ".!?"
        if is_wrapped and (last.page, last.size) == (line.page, line.size):
            drops[line.size].append(last.last_y - line.first_y)
    return {size: median(found) for size, found in drops.items()}


def _broken_off(groups: Sequence[list[_PrintedLine]], line: _PrintedLine) -> list[_PrintedLine]:
    """Find the previous page's paragraph that a page's first line may continue."""
    page = groups[-1][-1].page
    alike = (
        group
        for group in takewhile(lambda group: group[-1].page == page, reversed(groups))
        if group[-1].size == line.size and abs(group[-1].left - line.left) < 2 * line.size
        if group[-1].height < 2 * _MARGIN
    )
    return next(alike, groups[-1])


def _continues(
    group: Sequence[_PrintedLine],
    line: _PrintedLine,
    margin: float,
    leading: float | None,
    *,
    is_large: bool,
) -> bool:
    """Whether a PDF's `line` continues the paragraph whose lines so far are `group`.

    `margin` is the paragraph's right edge, and `leading` the usual distance between its lines.
    """
    first, last = group[0], group[-1]
    drop = last.last_y - line.first_y
    if abs(last.size - line.size) > 0.16 * line.size or _BULLET.match(line.text):
        return False
    if last.monospaced and line.monospaced:
        return False
    is_open = last.text[-1] not in ".!?"
    is_cut = _MID_SENTENCE.search(last.text) or _UNFINISHED.search(last.text)
    # The line was wrapped if its successor's first word would not have fitted on it.
    first_word = (line.right - line.left) * (len(line.text.split()[0]) + 1) / len(line.text)
    is_full = last.right + first_word + line.size > margin and len(last.text) > 30
    if line.page != last.page:
        goes_on = is_full and is_open and not (line.bold or _STAMPED.match(line.text))
        return bool(is_cut or goes_on or (line.text[0].islower() and is_open))
    widest = max(1.9 * line.size, 1.1 * min(leading or 0, 2.6 * line.size))  # double spacing
    if is_large:
        return last.size == line.size and 0 < drop < 1.6 * line.size and not role_of(line.text)
    if _UNFINISHED.search(last.text) or (_DAY.fullmatch(last.text) and _STAMPED.match(line.text)):
        return 0 < drop < widest
    if _STAMPED.match(line.text) or (last.bold and not line.bold and len(last.text) < 60):
        return False
    if not re.search(r"[^\W\d]{3}", last.text) and _STAMPED.match(last.text):
        return abs(drop) < 4 * line.size and line.left > last.right  # the next cell of its row
    if not 0 < drop < widest or (re.match(r"[A-Z][\w ]{2,25}: ", line.text) and not is_cut):
        return False
    if _STAMPED.match(first.text) and first.left + 4 * line.size < line.left < first.right:
        return True  # it hangs in the row's last cell
    if is_cut or (line.text[0].islower() and is_open):
        return True
    if leading and drop > 1.04 * leading and not is_open:
        return False  # the next item of a list whose bullets are drawn, not written
    # A column may be narrower than the widest line that starts with it, so its own lines count too.
    widest_own = max(one.right for one in (*group[-3:], line))
    fills_column = is_open and len(last.text) > 45 and last.right + first_word > widest_own
    return is_full or (fills_column and line.text[-1] in ".!?" and line.left <= last.left + 2)
