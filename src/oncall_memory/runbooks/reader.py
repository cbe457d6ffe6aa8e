"""Reads files as runbooks: when each applies, and its steps as they were written."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt

from oncall_memory.errors import InputError
from oncall_memory.imports.folders import files_in
from oncall_memory.imports.formats.archive import is_docx, unpack
from oncall_memory.imports.formats.document import ConvertedFile, is_pdf
from oncall_memory.imports.formats.html import from_html
from oncall_memory.imports.formats.pdf import from_pdf
from oncall_memory.imports.formats.word import from_docx
from oncall_memory.imports.limits import Limits, run_within
from oncall_memory.imports.models import Notice, ReadOptions
from oncall_memory.imports.postmortems.importer import MARKDOWN_SUFFIXES
from oncall_memory.imports.postmortems.outline import front_matter
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import MAX_NAME, MAX_TITLE, UNSTORABLE
from oncall_memory.records.names import service_key
from oncall_memory.runbooks.models import Runbook
from oncall_memory.text.decoding import decode_with_name

_parser = MarkdownIt("commonmark").enable("table").disable("inline")

# Headings of sections that describe, and of those that are neither description nor steps.
_DESCRIBES = re.compile(
    r"(?i)\W*(?:meaning|impact|overview|summary|description|symptoms?|background|context|purpose"
    r"|severity|triggers?|alerts?|about|when to use\b.*|what (?:it|this) means)\W*"
)
_ASIDE = re.compile(r"(?i)\W*(?:references?|links|see also|related\b.*|change ?log|contents)\W*")
_ALERT_NAME = re.compile(r"\b[A-Z][A-Za-z0-9]*[a-z0-9][A-Z][A-Za-z0-9]*\b")
_ONLY_AN_ALERT = re.compile(rf"(?i:alert(?: name)?\W+)?\W*({_ALERT_NAME.pattern})\W*")
_LISTS = ("bullet_list_open", "ordered_list_open")
_CODE = ("fence", "code_block")

_MOST_LINKS = 5  # followed from one runbook
MAX_FILE = 50_000_000  # bytes, with its images
MAX_TEXT = 500_000  # characters

_PROSE = (*MARKDOWN_SUFFIXES, ".txt", ".rst", "")
_PAGES = (".html", ".htm")
_SUFFIXES = (*_PROSE, *_PAGES, ".pdf", ".docx")
_FRONT_PAGES = ("readme", "index", "_index")
_LINK_ONLY = re.compile(r"(?:.*\n)?\W*(?:\d+\.\s*)?\[[^\[\]]*\]\([^()]*\).{0,80}")
# A step that only sends the reader to another page, under its heading if it has one.
_POINTER = re.compile(
    r"(?i)(?:.*\n)?(?:\W*\d+\.)?(?:\W*\b(?:please|see|follow|refer|go|use|same|as|moved|has|this"
    r"|the|to|in|for|of|steps?|runbook|procedure|instructions|details|also)\b){0,8}\W*?"
    r"(?:\[(?P<text>[^\[\]]*)\]\((?P<target>[^()]*)\)|\[\[(?P<page>[^\[\]]+)\]\]"
    r"|(?P<file>[\w./:%-]+\.(?:md|html)))[^\n\[]{0,40}"
)
_ESCAPE = re.compile(r"(```.*?```|`[^`\n]*`)|\\([^\w\s]|_)", re.DOTALL)


class Block(NamedTuple):
    """A heading, paragraph, list item or piece of code, as its Markdown source."""

    kind: str  # markdown-it's type of the token that opens it
    text: str
    level: int = 0  # of a heading


class Procedure(NamedTuple):
    """A parsed runbook: its title, a description of when it applies, and its steps."""

    title: str
    about: str
    steps: list[str]


def procedures_in(markdown: str) -> list[Procedure]:
    """Parse a runbook's Markdown into its title, description and steps.

    A catalogue with a heading for each alert gives one procedure for each. Any other gives one.
    """
    blocks = list(_blocks(markdown))
    named = [
        at for at, b in enumerate(blocks) if b.level and _ONLY_AN_ALERT.fullmatch(b.text[:200])
    ]
    # Product names such as PostgreSQL have two humps; a catalogue's alerts mostly have more.
    if sum(len(re.findall("[A-Z][a-z]", blocks[at].text)) > 2 for at in named) < 2:
        return [_procedure(blocks)]
    found = []
    for start, limit in zip(named, [*named[1:], len(blocks)], strict=True):
        level = blocks[start].level
        ends = (at for at in range(start + 1, limit) if 0 < blocks[at].level <= level)
        name = _ALERT_NAME.findall(blocks[start].text)[-1]
        found.append(_procedure(blocks[start : next(ends, limit)])._replace(title=name))
    return found


def _blocks(markdown: str) -> Iterator[Block]:
    """Split Markdown into its headings, paragraphs, code and list items."""
    lines, tokens = markdown.split("\n"), _parser.parse(markdown)
    for at, token in enumerate(tokens):
        top = token.level == 0 and token.type not in (*_LISTS, "hr")
        if not token.map or not (top or (token.level == 1 and token.type == "list_item_open")):
            continue
        source = "\n".join(lines[token.map[0] : token.map[1]]).rstrip()
        if token.type == "heading_open":
            yield Block(token.type, tokens[at + 1].content.strip("*_` "), int(token.tag[1]))
        elif not source.lstrip().startswith("<!--"):
            yield Block(token.type, source if token.type in _CODE else textwrap.dedent(source))


def _procedure(blocks: Sequence[Block]) -> Procedure:
    """Sort a runbook's Markdown blocks into its title, its description and its steps."""
    title = ""
    if blocks and blocks[0].level and all(not 0 < b.level <= blocks[0].level for b in blocks[1:]):
        title, blocks = blocks[0].text, blocks[1:]
    about: list[str] = []
    steps: list[str] = []
    heading, role, role_level = "", "steps", 0
    for is_heading, group in groupby(blocks, key=lambda block: bool(block.level)):
        run = list(group)
        if is_heading:
            for block in run:
                if not role_level or block.level <= role_level:  # a subsection is like its section
                    describes, aside = (p.fullmatch(block.text[:200]) for p in (_DESCRIBES, _ASIDE))
                    role = "about" if describes else "aside" if aside else "steps"
                    role_level = 0 if role == "steps" else block.level
            heading = ": ".join(block.text for block in run)
            continue
        # An opening paragraph describes, unless it is all there is or it introduces what follows.
        while (
            not heading and len(blocks) > 1 and run and _opens_with_description(run) and not steps
        ):
            about.append(run.pop(0).text)
        # A command is a step under any heading.
        if role == "about" and not any(block.kind in _CODE for block in run):
            about += [block.text for block in run]
        elif role != "aside" and run:
            first, *others = _steps(run)
            # The heading often holds the condition: "If the disk is full".
            steps += [f"{heading}\n{first}" if heading else first, *others]
    return Procedure(title, "\n".join(about), steps)


def _opens_with_description(run: Sequence[Block]) -> bool:
    """Whether Markdown blocks start with a paragraph that does not introduce a list or code."""
    introduces = run[0].text.endswith(":") or (len(run) > 1 and run[1].kind in _CODE)
    return run[0].kind == "paragraph_open" and not introduces


def _steps(run: Sequence[Block]) -> list[str]:
    """Turn a runbook's Markdown blocks into steps, joining each code block to the step before."""
    steps: list[str] = []
    for block in run:
        if steps and block.kind in _CODE:
            steps[-1] += f"\n{block.text}"
        else:
            steps.append(block.text)
    return steps


class NoRunbookError(InputError):
    """A file holds no runbook. If it was only found in a folder or a ZIP, it is skipped."""


@dataclass
class RunbookReading:
    """The runbooks that were read from some files, and the files that were refused or skipped."""

    runbooks: dict[str, Runbook] = field(default_factory=dict)  # by id, masked
    files: dict[str, str] = field(default_factory=dict)  # by id, the name of its file
    problems: list[Notice] = field(default_factory=list)
    skipped: list[Notice] = field(default_factory=list)


def read_runbook_paths(roots: Sequence[Path], options: ReadOptions) -> RunbookReading:
    """Read files and whole folders as runbooks. Nothing is stored."""
    reading, read = RunbookReading(), set()
    for root in roots:
        for path in files_in(root) if root.is_dir() else [root]:
            if (place := path.resolve()) in read:
                continue
            read.add(place)
            try:
                with path.open("rb") as stream:
                    data = stream.read(MAX_FILE + 1)
            except OSError as error:
                reading.problems.append(_notice(str(path), f"It cannot be read: {error.strerror}."))
            else:
                _read_file(str(path), place, data, options, reading, named=path == root)
    return _with_links_followed(reading)


def read_runbook_files(files: Iterable[tuple[str, bytes]], options: ReadOptions) -> RunbookReading:
    """Parse uploaded files, each a name and its bytes, into runbooks, without storing them."""
    reading = RunbookReading()
    for name, data in files:
        _read_file(name, PurePath(name), data, options, reading, named=True)
    return _with_links_followed(reading)


def _with_links_followed(reading: RunbookReading) -> RunbookReading:
    """Replace each step that only links to another imported runbook with that runbook's steps."""
    by_name = {service_key(book.title): book for book in reading.runbooks.values()}
    by_name |= {_page_key(reading.files[id]): book for id, book in reading.runbooks.items()}
    by_name.pop(None, None)

    def steps_of(book: Runbook, visited: set[str]) -> Iterator[str]:
        visited.add(book.id)
        for step in book.steps:
            link = _POINTER.fullmatch(step) if len(step) < 500 else None
            names = link.group("target", "page", "file", "text") if link else ()
            keys = map(_page_key, filter(None, names))
            target = next((by_name[key] for key in keys if key in by_name), None)
            if target and target.id not in visited and len(visited) <= _MOST_LINKS:
                yield from steps_of(target, visited)
            else:
                yield step

    for id, book in list(reading.runbooks.items()):
        steps = list(steps_of(book, set()))
        reading.runbooks[id] = book.model_copy(update={"steps": steps})
        if all(map(_LINK_ONLY.fullmatch, steps)):
            del reading.runbooks[id]
            reading.skipped.append(_notice(reading.files[id], "It has no steps."))
    return reading


def _page_key(address: str) -> str | None:
    """Reduce a link's path, URL or Hugo `ref` to a normalised page name, for matching runbooks."""
    reference = re.search(r'ref "([^"]*)"', address)
    path = re.split(r'[#?|"]', reference[1] if reference else unquote(address))[0]
    parts = [part.partition(".")[0] for part in path.strip(" <>").split("/") if part.strip(".")]
    return service_key(next((p for p in reversed(parts) if p.lower() not in _FRONT_PAGES), None))


def _read_file(
    name: str,
    place: PurePath,
    data: bytes,
    options: ReadOptions,
    reading: RunbookReading,
    *,
    named: bool,
) -> None:
    """Add the runbooks of one file or ZIP to `reading`, or else the reason why it has none."""
    try:
        if len(data) > MAX_FILE:
            raise InputError(f"A runbook may take {MAX_FILE // 10**6} MB at most.")
        if place.suffix.lower() == ".zip" and named:
            for member, content in unpack(data, [s for s in _SUFFIXES if s]):
                inner = PurePath(member)
                _read_file(f"{name}/{member}", inner, content or b"", options, reading, named=False)
            return
        limits = Limits.for_size(len(data))
        for runbook in run_within(limits, _runbooks_in, name, place, data, options):
            reading.files.setdefault(runbook.id, name)
            if (other := reading.runbooks.setdefault(runbook.id, runbook)) is not runbook:
                raise InputError(
                    f"Its id, {runbook.id}, is taken by {other.source_url}. "
                    "Rename one of them, or give it an `id` in its front matter."
                )
    except InputError as error:
        found_by_chance = isinstance(error, NoRunbookError) and not named
        (reading.skipped if found_by_chance else reading.problems).append(_notice(name, str(error)))


def _runbooks_in(name: str, place: PurePath, data: bytes, options: ReadOptions) -> list[Runbook]:
    """Parse one file into runbooks, with their ids, services and alerts."""
    document = _as_markdown(place.suffix.lower(), data, options.encoding)
    if len(document.markdown) > MAX_TEXT:
        raise InputError(f"A runbook may hold {MAX_TEXT:,} characters at most. Split it.")
    fields, body = front_matter(_clean(document.markdown))
    # A page of links is an index. A single link may lead to the steps.
    found = [
        one
        for one in procedures_in(body)
        if (len(one.steps) == 1 and place.stem.lower() not in _FRONT_PAGES)
        or not all(map(_LINK_ONLY.fullmatch, one.steps))
    ]
    if not found:
        raise NoRunbookError("It has no steps.")

    def stated(*names: str) -> str:
        values = (value for key, value in fields.items() if str(key).lower() in names and value)
        value = next(values, "")
        return " ".join(
            " ".join(map(str, value) if isinstance(value, list) else [str(value)]).split()
        )

    folder, stem = place.parent.name, place.name.partition(".")[0]
    known = {service_key(service): service for service in options.known_services}
    service = stated("service") or options.service or known.get(service_key(folder))
    subject = folder if stem.lower() in _FRONT_PAGES and folder else stem
    runbooks = []
    for procedure in found:
        title, id = procedure.title, stated("id") or f"{folder or service or ''} {stem}"
        if len(found) > 1:
            id, alerts = f"{id} {title}", [title]
        else:
            title = stated("title") or title or document.title or re.sub(r"[_-]+", " ", subject)
            alerts = _ALERT_NAME.findall(f"{title[:MAX_TITLE]} {subject}") + re.findall(
                r"[\w:-]+", stated("alert", "alerts", "alertname")
            )
        runbooks.append(
            Runbook(
                id="-".join(re.findall(r"[^\W_]+", _clean(id).casefold()))[:MAX_NAME] or "runbook",
                title=" ".join(_clean(title).split())[:MAX_TITLE],
                service=_clean(service)[:MAX_NAME] if service else None,
                source_url=_clean(stated("url", "source_url") or document.address or name),
                alerts=list(dict.fromkeys(map(_clean, alerts))),
                about=procedure.about,
                steps=procedure.steps,
            )
        )
    return runbooks


def _as_markdown(suffix: str, data: bytes, encoding: str | None) -> ConvertedFile:
    """Convert a file of any supported format to Markdown."""
    if is_pdf(data):
        document = from_pdf(data)
    elif is_docx(data):
        document = from_docx(data)
    elif suffix in _PAGES:
        document = from_html(decode_with_name(data, encoding)[0])
    elif suffix in _PROSE:
        return ConvertedFile(decode_with_name(data, encoding)[0], "Markdown")
    else:
        raise NoRunbookError("It is not Markdown, text, HTML, Word or PDF.")
    # The converters escape what Markdown would read as markup, and a command must not keep that.
    plain = _ESCAPE.sub(lambda match: match[1] or match[2], document.markdown)
    return ConvertedFile(plain, document.kind, document.title, document.address)


def _clean(text: str) -> str:
    """Mask a text's secrets, and normalise its line ends and non-breaking spaces."""
    text = re.sub(r"\r\n?", "\n", UNSTORABLE.sub("\ufffd", text))
    return mask("\n".join(line.rstrip() for line in text.replace("\xa0", " ").split("\n")))


def _notice(name: str, reason: str) -> Notice:
    return Notice(file=" ".join(_clean(name).split()), reason=" ".join(_clean(reason).split()))
