"""One postmortem's outline as a record."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from oncall_memory.incidents import MAX_NAME, MAX_TITLE
from oncall_memory.integrations.importers.batch import Record, SourceFile, short_hash
from oncall_memory.integrations.importers.fields import (
    SYNONYMS,
    find_columns,
    is_yes_or_no,
    plain,
    status_of,
)
from oncall_memory.integrations.importers.postmortems.outline import LABEL, Section
from oncall_memory.integrations.importers.postmortems.timeline import moments, time_to_repair
from oncall_memory.integrations.importers.postmortems.writeup import (
    is_blank,
    narrative_of,
    passages,
    stated_in,
)
from oncall_memory.text import sentences

# Front matter of status sites, such as cState.
_FIELDS = SYNONYMS | {
    "resolved_at": f"resolved when, {SYNONYMS['resolved_at']}",
    "service": f"{SYNONYMS['service']}, affected",
}
_GENERIC = re.compile(r"(?i)\W*(?:post-?mortem|incident(?: report)?|summary|title)?\W*")
_TICKET = re.compile(r"[A-Za-z]{1,10}(?:\d*-\d{2,}|\d{4,})(?:-\d+)*(?= |$)")
_FACT = re.compile(r"(?i)(?:category|area|component|system|tags?|severity) ?: ?\S.{0,80}")
_BODY = ("timeline", "context", "cause", "fix")
_TITLE_WORDS = 20


def fields_among(names: Sequence[str]) -> dict[str, int]:
    """Which key of front matter, or column of a table, holds which field."""
    return {field: at[0] for field, at in find_columns(names, _FIELDS, {}).items()}


def record_of(
    sections: Sequence[Section],
    front: Mapping[str, Any],
    file: SourceFile,
    *,
    stem: str = "",
    fallback_title: str = "",
) -> Record:
    """`stem` is the file's name without its suffixes. It gives the id, and may give the date."""
    values = list(front.values())
    given = {field: values[at] for field, at in fields_among(list(map(str, front))).items()}
    texts = {name: value for name, value in given.items() if isinstance(value, str) and value}
    flags = [v for k, v in front.items() if plain(str(k)) == "resolved" and is_yes_or_no(str(v))]
    if is_yes_or_no(texts.get("resolved_at", "")):
        flags.append(texts.pop("resolved_at"))

    heading, sections = _titled(sections)
    stated_title = texts.get("title") or ("" if _GENERIC.fullmatch(heading) else heading)
    record = stated_in(sections)
    title = stated_title or fallback_title or _title_from(sections, record["description"], stem)

    dated = [texts.get("occurred_at", ""), stated_title or fallback_title, heading, stem]
    began, ended = moments(sections, list(dict.fromkeys(dated)), file)
    state = texts.get("status") or next(iter([*flags, *passages(sections, "status")]), "")
    named = _listed(given.get("service")) or passages(sections, "service")
    services = [name.strip() for line in named for name in line.split(",") if not is_blank(name)]
    services = [re.sub(r'^~"?(?:\w+::)?|"$', "", name) for name in services]  # GitLab's labels
    facts = [line for line in passages(sections, None, "aside") if _FACT.fullmatch(line)]
    lone = len(services) == 1 and len(services[0].split()) <= 4
    if "fix" in texts and not record["remedies"]:
        record["remedies"] = [{"action": texts["fix"]}]
    return record | {
        "id": texts.get("id") or id_from_name(stem, stated_title or stem),
        "title": title[:MAX_TITLE],
        "service": services[0][:MAX_NAME] if lone else None,
        "status": status_of(state) or "resolved",
        "occurred_at": began,
        "resolved_at": file.dates.parse(texts.get("resolved_at")) or ended,
        "description": record["description"] or texts.get("description"),
        "symptoms": record["symptoms"] or texts.get("symptoms"),
        "root_cause": texts.get("root_cause") or record["root_cause"],
        "narrative": narrative_of(sections),
        "source_url": texts.get("source_url"),
        "tags": [*_listed(given.get("tags")), *facts, *([] if lone else services[:20])],
        "retrospective": True,
        "time_to_repair": time_to_repair(sections),  # it goes to `extra`
    }


def _titled(sections: Sequence[Section]) -> tuple[str, Sequence[Section]]:
    """The title, if a heading is one, and the sections with the text under it as a summary."""
    headed = [section for section in sections if section.heading]
    if len(headed) > 1 and headed[0].is_link and (headed[1].level, headed[1].role) == (1, None):
        return _titled(sections[sections.index(headed[1]) :])  # a saved page's site comes first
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
    """With no title: a first line that looks like one, the file's name, or what was seen."""
    opening = next((s.heading or s.lines[0].text for s in sections if s.heading or s.lines), "")
    is_loose = next((not (s.heading and s.role) for s in sections if s.heading or s.lines), False)
    if is_loose and 1 < len(opening.split()) <= _TITLE_WORDS and opening[-1] not in ".:":
        return opening
    seen = next(iter(sentences(description)), "")
    return stem if _is_telling(stem) or not 0 < len(seen.split()) <= _TITLE_WORDS else seen


def _is_telling(stem: str) -> bool:
    words = re.findall(r"[^\W\d_]{3,}", stem)
    return bool(re.search(r"\d{4}", stem)) and any(
        word.lower() not in ("incident", "rca") for word in words
    )


def id_from_name(stem: str, title: str) -> str:
    """From the file's name, so that an edited postmortem updates its record."""
    if ticket := _TICKET.match(stem):
        return ticket[0]
    name = "-".join(re.findall(r"[^\W_]+", stem))[:80]
    # A bare date, or a name such as README, may be another folder's too.
    return name if _is_telling(stem) else f"{name}-{short_hash(title)}"


def _listed(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and item.strip()]
