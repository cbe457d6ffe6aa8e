"""Markdown postmortems as records."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from oncall_memory.incidents import MAX_NAME, MAX_TITLE
from oncall_memory.integrations.importers.batch import (
    Importer,
    NoIncidentsError,
    Record,
    SourceFile,
    short_hash,
)
from oncall_memory.integrations.importers.fields import (
    SYNONYMS,
    find_columns,
    is_yes_or_no,
    status_of,
)
from oncall_memory.integrations.importers.postmortems.outline import (
    LABEL,
    Section,
    front_matter,
    outline,
)
from oncall_memory.integrations.importers.postmortems.timeline import moments
from oncall_memory.integrations.importers.postmortems.writeup import (
    is_blank,
    narrative_of,
    passages,
    stated_in,
)

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".qmd", ".rmd", ".erb")
_PROSE = (*MARKDOWN_SUFFIXES, ".txt", ".rst")

_LICENCE = re.compile(
    r"(?i)\W*(?:(?:the )?(?:mit|isc|bsd|apache|gnu|mozilla)\b.{0,40}licen[cs]e|cc0 1\.0"
    r"|creative commons|copyright \(c\))"
)
_HOUSEKEEPING = re.compile(r"(?i)readme|_?index|contributing|changelog|code.of.conduct|security")
_TICKET = re.compile(r"[A-Za-z]{1,10}(?:\d*-\d{2,}|\d{4,})(?:-\d+)*(?= |$)")
_FACT = re.compile(r"(?i)(?:category|area|component|system|tags?|severity) ?: ?\S.{0,80}")
_FEWEST_WORDS = 4


def _is_prose(file: SourceFile) -> bool:
    """By its suffix, or for lack of one."""
    return file.suffix in _PROSE or not re.fullmatch(r"\.[a-z]\w{0,5}", file.suffix)


def _read(file: SourceFile) -> None:
    text, stem = file.text, _stem(file.name)
    if re.fullmatch(r"(?i)licen[cs]e.*|copying|notice", stem) or _LICENCE.match(text):
        file.skip("It is a licence.")
        return
    fields, body = front_matter(text.replace("\r\n", "\n").replace("\r", "\n"))
    sections = outline(body)
    file.read_as("Markdown")
    if parts := _incident_log(sections, file):
        for part in parts:
            with file.row(part[0].number):
                name = f"{stem}-{short_hash(part[0].heading)}"
                file.add(part[0].number, _record(part, {}, "", file) | {"id": name})
        return

    record = _record(sections, fields, stem, file)
    told = passages(sections, "summary", "symptoms", "cause", "factors", "fix")
    if not any(section.role for section in sections):
        told = passages(sections, None)
    words = re.findall(r"[^\W\d_]+", " ".join(told))
    undated = record["occurred_at"] is None
    if undated and re.search(r"(?i)template", f"{stem} {record['title']}"):
        file.skip("It is a template.")
    elif len(words) < _FEWEST_WORDS and undated and not record["root_cause"]:
        file.skip("It is a blank template, or says nothing of an incident.")
    elif _HOUSEKEEPING.fullmatch(stem) and not passages(sections, "cause", "timeline", "fix"):
        raise NoIncidentsError("It tells of no incident.")
    else:
        file.add(None, record)


MARKDOWN = Importer(_is_prose, _read)


def _record(
    sections: Sequence[Section], front: Mapping[str, Any], stem: str, file: SourceFile
) -> Record:
    names, values = list(map(str, front)), list(front.values())
    given = {name: values[at[0]] for name, at in find_columns(names, SYNONYMS, {}).items()}
    texts = {name: value for name, value in given.items() if isinstance(value, str) and value}

    if is_yes_or_no(texts.get("resolved_at", "")):
        texts = {"status": texts.pop("resolved_at"), **texts}

    first = next((section for section in sections if section.heading), None)
    headed = (
        first
        and first.level < LABEL
        and (first.role is None or (first.level == 1 and len(first.heading.split()) > 3))
    )
    heading = first.heading if first and headed else ""
    if first and headed:  # text right under the title is its summary
        lead = replace(first, heading="", role="summary")
        sections = [lead if section is first else section for section in sections]
        after = next((i for i, s in enumerate(sections) if s.heading and s.level < LABEL), None)
        sections = [
            *(s if s.heading or s.role else replace(s, role="summary") for s in sections[:after]),
            *sections[after or len(sections) :],
        ]
    generic = re.fullmatch(
        r"(?i)\W*(?:post-?mortem|incident(?: report)?|summary|title)?\W*", heading
    )
    title = texts.get("title") or ("" if generic else heading) or stem

    dated = [texts.get("occurred_at", ""), title, heading, stem]
    began, ended = moments(sections, list(dict.fromkeys(dated)), file)
    state = texts.get("status") or next(iter(passages(sections, "status")), "")
    status = status_of(state) or "resolved"
    record = stated_in(sections, resolved=status == "resolved")
    named = _listed(given.get("service")) or passages(sections, "service")
    services = [name.strip() for line in named for name in line.split(",") if not is_blank(name)]
    services = [re.sub(r'^~"?(?:\w+::)?|"$', "", name) for name in services]  # GitLab's labels
    facts = [line for line in passages(sections, None, "aside") if _FACT.fullmatch(line)]
    lone = len(services) == 1 and len(services[0].split()) <= 4
    if "fix" in texts and not record["remedies"]:
        record["remedies"] = [{"action": texts["fix"]}]
    return record | {
        "id": texts.get("id") or _id(stem, title),
        "title": title[:MAX_TITLE],
        "service": services[0][:MAX_NAME] if lone else None,
        "status": status,
        "occurred_at": began,
        "resolved_at": file.dates.parse(texts.get("resolved_at")) or ended,
        "description": record["description"] or texts.get("description"),
        "root_cause": texts.get("root_cause") or record["root_cause"],
        "narrative": narrative_of(sections),
        "source_url": texts.get("source_url"),
        "tags": [*_listed(given.get("tags")), *facts, *([] if lone else services[:20])],
        "retrospective": True,
    }


def _incident_log(sections: Sequence[Section], file: SourceFile) -> list[list[Section]]:
    """A file of many incidents: each has a dated heading, and a cause, impact or fix below it."""
    for level in (1, 2, 3):
        starts = [
            index
            for index, section in enumerate(sections)
            if section.level == level and not section.role and any(file.dates.find(section.heading))
        ]
        parts = [list(sections[a:b]) for a, b in zip(starts, [*starts[1:], None], strict=False)]
        if sum(bool(passages(part, "cause", "symptoms", "fix")) for part in parts) > 1:
            return parts
    return []


def _stem(name: str) -> str:
    path = PurePath(name)
    while path.suffix.lower() in (*_PROSE, ".html"):
        path = path.with_suffix("")
    return path.name


def _id(stem: str, title: str) -> str:
    """From the file's name, so that an edited postmortem updates its record."""
    if ticket := _TICKET.match(stem):
        return ticket[0]
    name = "-".join(re.findall(r"[^\W_]+", stem))[:80]
    words = re.findall(r"[^\W\d_]{3,}", stem)
    telling = re.search(r"\d{4}", stem) and any(w.lower() not in ("incident", "rca") for w in words)
    # A bare date, or a name such as README, may be another folder's too.
    return name if telling else f"{name}-{short_hash(title)}"


def _listed(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and item.strip()]
