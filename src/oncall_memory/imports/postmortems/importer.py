"""Reads postmortems as records: one a file, or several from a log or a table of incidents."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from pathlib import PurePath
from typing import Any, get_args

from oncall_memory.imports.fields import (
    SYNONYMS,
    find_columns,
    header_key,
    is_close_code,
    is_yes_or_no,
    outcome_of,
    status_of,
)
from oncall_memory.imports.files import Importer, NoIncidentsError, Record, SourceFile, short_hash
from oncall_memory.imports.formats.archive import check_size, is_docx
from oncall_memory.imports.formats.document import ConvertedFile, is_pdf
from oncall_memory.imports.formats.html import from_html, from_web_archive
from oncall_memory.imports.formats.pdf import from_pdf
from oncall_memory.imports.formats.wiki import from_wiki
from oncall_memory.imports.formats.word import from_docx
from oncall_memory.imports.headings import AFTERWARDS, Role
from oncall_memory.imports.postmortems.actions import items_in
from oncall_memory.imports.postmortems.impact import impact_minutes, minutes_between, minutes_in
from oncall_memory.imports.postmortems.outline import (
    LABEL,
    Section,
    front_matter,
    is_property,
    outline,
)
from oncall_memory.imports.postmortems.placeholders import is_blank
from oncall_memory.imports.postmortems.timeline import time_to_repair, times_of
from oncall_memory.imports.postmortems.writeup import narrative_of, passages, stated_in
from oncall_memory.records.models import MAX_NAME, MAX_TITLE, Trigger
from oncall_memory.text.stemming import sentences

# Front matter of status sites, such as cState.
_FIELDS = SYNONYMS | {
    "resolved_at": f"resolved when, {SYNONYMS['resolved_at']}",
    "service": f"{SYNONYMS['service']}, affected",
    "timezone": "time zone, tz",
}
# The name of the form, and not of the incident.
_GENERIC = re.compile(
    r"(?i)\W*+(?:(?:post|mortem|postmortem|incident|outage|major|blameless|report|review|form|rca"
    r"|root|cause|analysis|retrospective|summary|title|name|template|untitled|new)\b\W*+){0,6}"
)
_TITLE_LABEL = re.compile(r"(?i)^(?:incident )?title ?[:|] *")
_TICKET = re.compile(r"[A-Za-z]{1,10}(?:\d*-\d{2,}|\d{4,})(?:-\d+)*(?= |$)")
_FACT = re.compile(r"(?i)(?:category|area|component|system|tags?|severity) ?: ?\S.{0,80}")
_BODY = ("timeline", "context", "cause", "fix")
_TITLE_WORDS = 20
_MAX_DOCUMENT = 5_000_000  # characters, without images. It may be a log of many incidents

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".qmd", ".rmd", ".erb")
_PROSE = (*MARKDOWN_SUFFIXES, ".txt", ".rst", ".wiki", ".mediawiki", ".wikitext")
_PAGES = (".html", ".htm", ".xhtml", ".mhtml", ".mht")
DOCUMENT_SUFFIXES = (*_PROSE, *_PAGES, ".pdf", ".docx", ".doc")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")

_LICENCE = re.compile(
    r"(?i)\b(?:permission is hereby granted|redistribution and use in|licensed under the"
    r"|(?:mit|isc|bsd|apache|public)(?: [\w-]+)? licen[cs]e|cc0 1\.0|creative commons)\b"
)
_BLANK = re.compile(r"(?i)\{\{[^{}]{1,80}\}\}|\b(?:y{4}|20xx)-mm-dd\b|\[insert |<insert ")
_SAYS_TEMPLATE = re.compile(
    r"(?im)^[^\w\n]*(?:(?:post-? ?mortem|incident|report|review|rca|sample|blameless) ){0,4}"
    r"template(?: for (?:an? )?(?:post|incident|report)| from|[^\w\n]*$)"
)
_LINK_LINE = re.compile(r"\W*(?:\d+\.)?.{0,30}\[[^\[\]]+\]\([^()]+\).{0,40}")
_FRONT_PAGE = re.compile(r"(?i)readme|_?index|contributing|changelog|code.of.conduct|security")
_ANY_FOLDERS = re.compile(r"(?i)readme|_?index|post-?mortem|incident|report|rca|notes")
_ROW_KEY = ("title", "occurred_at")
_ACCOUNT: tuple[Role, ...] = ("summary", "symptoms", "cause", "factors", "fix")
_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W\d_]+")
_FEWEST_WORDS = 4
_WORDS_TO_A_BLANK = 25


def _fields_among(names: Sequence[str]) -> dict[str, int]:
    """Map each incident field to the index of its name among column headers or metadata keys."""
    return {field: at[0] for field, at in find_columns(names, _FIELDS, {}).items()}


def _record_of(
    sections: Sequence[Section],
    front: Mapping[str, Any],
    file: SourceFile,
    *,
    stem: str = "",
    fallback_title: str = "",
) -> Record:
    """Build a record from a postmortem's sections and front matter.

    `stem` is the file's name without its suffixes. It gives the id, and may give the date.
    """
    values = list(front.values())
    given = {field: values[at] for field, at in _fields_among(list(map(str, front))).items()}
    texts = {name: value for name, value in given.items() if isinstance(value, str) and value}
    flags = [
        v for k, v in front.items() if header_key(str(k)) == "resolved" and is_yes_or_no(str(v))
    ]
    if is_yes_or_no(texts.get("resolved_at", "")):
        flags.append(texts.pop("resolved_at"))

    # Further down, "Title" is that of a ticket or of a person.
    labelled = passages(list(takewhile(lambda s: s.role not in _ACCOUNT, sections)), "title")
    heading, sections = _split_title(sections)
    titles = [texts.get("title", ""), *labelled[:1], _TITLE_LABEL.sub("", heading)]
    stated_title = next((t for t in titles if not (_GENERIC.fullmatch(t) or is_blank(t))), "")
    record = stated_in(sections)
    title = stated_title or fallback_title or _title_from(sections, record["description"], stem)

    dated = [texts.get("occurred_at", ""), stated_title or fallback_title, heading, stem]
    times = times_of(sections, list(dict.fromkeys(dated)), file, texts.get("timezone", ""))
    resolved = file.dates.parse(texts.get("resolved_at", ""))
    unit = "min" if any("min" in str(key).lower() for key in front) else ""
    impacts = (
        minutes_in(texts.get("impact_minutes", ""), unit),
        impact_minutes(title, sections, times.entries, file.dates),
        minutes_between(times.began, resolved),
    )
    state = texts.get("status") or next(iter([*flags, *passages(sections, "status")]), "")
    services = _services(_listed(given.get("service")) or passages(sections, "service"))
    loose = passages(sections, None, "summary", "service", "aside")
    facts = [line for line in loose if _FACT.fullmatch(line)]
    trigger = texts.get("trigger", "").lower()
    lone = len(services) == 1 and len(services[0].split()) <= 4
    outcome = outcome_of(texts.get("outcome", ""))  # None if unclear, and it may have failed
    if outcome and not (record["remedies"] or is_blank(texts.get("fix", ""))):
        is_fix = not is_close_code(texts["fix"])
        record["remedies"] = [{"action": texts["fix"], "outcome": outcome}] if is_fix else []
    return record | {
        "id": texts.get("id") or _id_from_name(stem, stated_title or stem),
        "title": title[:MAX_TITLE],
        "service": services[0][:MAX_NAME] if lone else None,
        "status": status_of(state) or "resolved",
        "occurred_at": times.began,
        "resolved_at": resolved or times.ended,
        "impact_minutes": next((minutes for minutes in impacts if minutes is not None), None),
        "trigger": trigger if trigger in get_args(Trigger) else None,
        "action_items": record["action_items"]
        or items_in("\n".join(_listed(given.get("action_items")))),
        "description": record["description"] or texts.get("description"),
        "symptoms": record["symptoms"] or texts.get("symptoms"),
        "root_cause": texts.get("root_cause") or record["root_cause"],
        "narrative": narrative_of(sections),
        "source_url": texts.get("source_url"),
        "tags": [*_listed(given.get("tags")), *facts, *([] if lone else services[:20])],
        "retrospective": True,
        "time_to_repair": time_to_repair(sections),  # it goes to `extra`
    }


def _services(lines: Sequence[str]) -> list[str]:
    """Extract service names from a postmortem's "Service:" lines, without links or markup."""
    bare = (re.sub(r" ?\([^()]*[/.][^()]*\)", "", line) for line in lines if not is_property(line))
    names = (name.strip() for line in bare for name in line.split(","))
    names = (re.sub(r'^(?:~"?(?:\w+::)?|\[\[|@)|(?:"|\]\])$', "", name) for name in names)
    return [name for name in names if not is_blank(name)]


def _split_title(sections: Sequence[Section]) -> tuple[str, Sequence[Section]]:
    """Split off a document's title. Returns it, or "", and the sections without it."""
    headed = [section for section in sections if section.heading]
    if len(headed) > 1 and headed[0].is_link and (headed[1].level, headed[1].role) == (1, None):
        return _split_title(
            sections[sections.index(headed[1]) :]
        )  # a saved page's site comes first
    first = next(iter(headed), None)
    is_title = (
        first
        and first.level < LABEL
        and (first.role is None or (first.level == 1 and len(first.heading.split()) > 3))
    )
    if not (first and is_title):
        if any(section.role for section in sections):
            return "", sections
        return "", [s if s.heading else replace(s, role="summary") for s in sections]
    sections = [replace(s, heading="", role="summary") if s is first else s for s in sections]
    opens_body = (s.heading and (s.level < LABEL or s.role in _BODY) for s in sections)
    after = next((at for at, opens in enumerate(opens_body) if opens), None)
    return first.heading, [
        *(s if s.heading or s.role else replace(s, role="summary") for s in sections[:after]),
        *sections[after or len(sections) :],
    ]


def _title_from(sections: Sequence[Section], description: str, stem: str) -> str:
    """Make up a missing title from the first line, the file's name or the description."""
    if not (first := next((s for s in sections if s.heading or s.lines), None)):
        return stem
    opening, lines = first.heading or first.lines[0].text, first.lines[:2]
    opens_list = any(n.depth and (n is lines[0] or n.text[0].isalpha()) for n in lines)
    is_title = 1 < len(opening.split()) <= _TITLE_WORDS and opening[-1] not in ".:"
    if is_title and not (first.heading and first.role) and not (opens_list and _is_telling(stem)):
        return opening
    seen = next(iter(sentences(description)), "")
    return stem if _is_telling(stem) or not 0 < len(seen.split()) <= _TITLE_WORDS else seen


def _is_telling(stem: str) -> bool:
    words = re.findall(r"[^\W\d_]{3,}", stem)
    return bool(re.search(r"\d{4}", stem) and set(map(str.lower, words)) - {"incident", "rca"})


def _id_from_name(stem: str, title: str) -> str:
    """Make an id from a file's name, so that an edited postmortem updates its record."""
    if ticket := _TICKET.match(stem):
        return ticket[0]
    name = "-".join(re.findall(r"[^\W_]+", stem))[:80]
    # A bare date, or a name such as README, may be another folder's too.
    return name if _is_telling(stem) else f"{name}-{short_hash(title)}"


def _listed(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and item.strip()]


def _importer(
    recognises: Callable[[SourceFile], bool], convert: Callable[[SourceFile], ConvertedFile]
) -> Importer:
    return Importer(recognises, lambda file: _read(convert(file), file))


def _is_web_archive(file: SourceFile) -> bool:
    """Whether a file is MHTML, which Confluence calls `.doc`."""
    return file.suffix in (".doc", ".mht", ".mhtml") and b"MIME-Version:" in file.data[:2_000]


def _is_page(file: SourceFile) -> bool:
    is_xml = file.data[:100].lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<")
    return file.suffix in _PAGES or (is_xml and b"<ac:" in file.data)


def _is_prose(file: SourceFile) -> bool:
    return file.suffix in _PROSE or not re.fullmatch(r"\.[a-z]\w{0,5}", file.suffix)


def _from_prose(file: SourceFile) -> ConvertedFile:
    text = file.text.replace("\r\n", "\n").replace("\r", "\n")
    wiki = None if file.suffix in MARKDOWN_SUFFIXES else from_wiki(text)
    return wiki or ConvertedFile(text, "Markdown")


PROSE = _importer(_is_prose, _from_prose)
DOCUMENTS = (
    _importer(lambda file: is_pdf(file.data), lambda file: from_pdf(file.data)),
    _importer(lambda file: is_docx(file.data), lambda file: from_docx(file.data)),
    _importer(_is_web_archive, lambda file: from_web_archive(file.data)),
    _importer(_is_page, lambda file: from_html(file.text)),
)


def _read(document: ConvertedFile, file: SourceFile) -> None:
    stem, source = _stem(file.name), document.address or _source(file.name)
    fields, body = front_matter(document.markdown)
    check_size(len(re.sub(r";base64,[\w+/=]+", "", body)), _MAX_DOCUMENT)
    sections = outline(body, file.boilerplate)
    is_account = fields or passages(sections, *_ACCOUNT, "timeline", "date")
    if _LICENCE.search(body[:1_000]) and not is_account and not any(file.dates.find(stem)):
        file.skip("It is a licence.")
        return
    file.read_as(document.kind)
    if document.warning:
        file.warn(None, document.warning)

    if parts := _incident_log(sections, file) or list(_incident_table(sections)):
        # Rows under one merged title differ only in the remedy that they tell of.
        for _, rows in groupby(parts, key=_without_remedy):
            (line, name, part, row), *further = rows
            with file.row(line):
                record = _record_of(part, row, file)
                for *_, more in further:
                    record["remedies"] += _record_of(part, more, file)["remedies"]
                is_stated = "id" in _fields_among(list(row))
                key = record["id"] if is_stated else f"{stem}-{name}"
                link = record["source_url"] or f"{source}#{name}"
                record |= {"id": key, "source_url": link}
                file.add(line, record, id_stated=is_stated, whole_id=_id_from_name(stem, stem))
        return

    record = _record_of(sections, fields, file, stem=stem, fallback_title=document.title)
    if _is_index(record, sections, body, stem):
        raise NoIncidentsError("It is an index page, or tells of no incident.")
    if _is_template(record, sections, body):
        prompts = (line.text for section in sections for line in section.lines)
        file.result.template_lines.update(t for t in prompts if len(t.split()) >= _FEWEST_WORDS)
        file.skip("It is a template, or says nothing of an incident.")
    else:
        record["source_url"] = record["source_url"] or source
        file.add(None, record, id_stated="id" in _fields_among(list(map(str, fields))))


def _is_index(record: Record, sections: Sequence[Section], body: str, stem: str) -> bool:
    """Whether a document is a list of links or a folder's README, and not a postmortem."""
    if record["root_cause"] or passages(sections, "timeline", "fix", "symptoms", "factors"):
        return False
    lines = [line for line in body.splitlines() if line.strip() and line[0] != "#"]
    links = sum(bool(_LINK_LINE.fullmatch(line[:400])) for line in lines)
    has_prose = sum(line[0] != "|" for line in lines) > links
    is_front_page = _FRONT_PAGE.fullmatch(stem) and not (has_prose and record["occurred_at"])
    return bool(is_front_page) or (links > 1 and 2 * links > len(lines))


def _is_template(record: Record, sections: Sequence[Section], body: str) -> bool:
    """Whether a document calls itself a template, or has only empty sections and blanks."""
    told = [line for line in passages(sections, *_ACCOUNT, "timeline") if not is_property(line)]
    if record["occurred_at"]:  # a tool fills in the date when it makes the page
        heading = next((s.heading for s in sections if s.heading), "")
        is_form = sum(s.role in _ACCOUNT and bool(s.heading) for s in sections) > 1
        is_untitled = _GENERIC.fullmatch(heading) or is_blank(heading) or _BLANK.search(heading)
        return bool(is_form and is_untitled and not told and not passages(sections, "title"))
    if not any(section.role in _ACCOUNT and section.lines for section in sections):
        told = told or [line for line in passages(sections, None) if not is_property(line)]
    words = len(_WORD.findall(" ".join(told)))
    prose = [line.text for section in sections for line in section.lines if not line.code]
    blanks = len(_BLANK.findall(" ".join([*prose, *(section.heading for section in sections)])))
    if _SAYS_TEMPLATE.search(f"{record['title']}\n{body[:300]}"):
        return True
    if record["root_cause"]:
        return blanks > 2 and words < blanks * _WORDS_TO_A_BLANK
    return words < max(_FEWEST_WORDS, blanks * _WORDS_TO_A_BLANK)


_Part = tuple[int, str, list[Section], dict[str, str]]  # its line, name, sections and fields


def _without_remedy(part: _Part) -> object:
    line, _, _, row = part
    own = {at for name, at in _fields_among(list(row)).items() if name in ("fix", "outcome")}
    return [cell for at, cell in enumerate(row.values()) if at not in own] or line


def _incident_log(sections: Sequence[Section], file: SourceFile) -> list[_Part]:
    """Split a document that lists many incidents under dated headings into one part for each.

    Returns an empty list for any other document.
    """
    for level in (1, 2, 3):
        starts = [
            index
            for index, section in enumerate(sections)
            if section.level == level and not section.role and any(file.dates.find(section.heading))
        ]
        parts = [list(sections[a:b]) for a, b in zip(starts, [*starts[1:], None], strict=False)]
        if sum(bool(passages(part, "cause", "symptoms", "fix")) for part in parts) > 1:
            return [(part[0].number, short_hash(part[0].heading), part, {}) for part in parts]
    return []


def _incident_table(sections: Sequence[Section]) -> Iterator[_Part]:
    """Yield an incident for each row of a document's table of incidents, if it has one.

    A document with a cause, fix or timeline section is a single postmortem, and yields none.
    """
    if passages(sections, "cause", "fix", "timeline"):
        return
    for section in sections:
        header: tuple[str, ...] = ()
        for line in section.lines if section.role not in AFTERWARDS else ():
            if line.is_header or not line.cells:
                fields = set(_fields_among(line.cells) if line.cells else ())
                header = line.cells if "title" in fields and fields & {"root_cause", "fix"} else ()
            elif header:
                columns = _fields_among(header)
                name = short_hash(*(line.cells[columns[f]] for f in _ROW_KEY if f in columns))
                yield line.number, name, [], dict(zip(header, line.cells, strict=False))


def _stem(name: str) -> str:
    path = PurePath(name)
    while path.suffix.lower() in DOCUMENT_SUFFIXES:
        path = path.with_suffix("")
    return path.name


def _source(name: str) -> str:
    """Return a file's name, with its folder's if the name is generic, such as README.md."""
    return "/".join(PurePath(name).parts[-2 if _ANY_FOLDERS.fullmatch(_stem(name)) else -1 :])
