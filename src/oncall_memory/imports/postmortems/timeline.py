"""Finds when a postmortem's incident began and ended, and warns where its dates disagree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo
from itertools import chain, pairwise

from oncall_memory.imports.dates import at, span_in, tidy, zone_in
from oncall_memory.imports.files import SourceFile
from oncall_memory.imports.headings import AFTERWARDS, Role, role_of
from oncall_memory.imports.models import HINTS
from oncall_memory.imports.postmortems.outline import Line, Section, is_property

_LEAD = 30  # characters: a date further into a timeline's line is only mentioned there
_DAYS_APART = 45  # from its neighbours, at which a timeline's entry is probably a slip
_RESOLVED = re.compile(r"(?i)\bresolved\b")
_BOUND = re.compile(r"(?i)\b(?:(?P<start>began|started)|ended) (?:at|on) ")
_UNTIL = re.compile(r" (?:to|until|[-–—→]) ")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEARLESS = re.compile(
    rf"(?i)(?:^|\bon )(?:\w+day,? )?"
    rf"(?:{_MONTH} \d\d?(?:st|nd|rd|th)?|\d\d?(?:st|nd|rd|th)? {_MONTH})"
    r"(?![\w:])(?![,. ]*\d{4})"
)
ZONE_REMARK = re.compile(r"(?i)\b(?:all (?:the )?times|time ?zone|times(?:tamps)? (?:are|in)\b)")
_LOCAL = re.compile(r"(?i)\blocal\b|24.?h|approx|estimat")
# A date after these is the day of writing, and counts only if the text gives no other.
_WRITTEN = re.compile(
    r"(?i)\b(?:published|posted|written|created|updated|drafted|review\w*|by \w+)"
)
_OPENING = 12  # lines
_CLOCK_HEADING = re.compile(r"\d:\d\d")
_ANY_DAY = date(2000, 1, 1)  # for the times of a write-up that has no date


@dataclass(frozen=True)
class TimedLine:
    """A line of a write-up, with the date and time that it mentions."""

    line: Line
    moment: datetime
    timed: bool = True
    role: Role | None = None  # of its section, if that marks the start or the end


@dataclass(frozen=True)
class Times:
    """An incident's start and end as read from its write-up, and the lines that give a time."""

    began: datetime | None
    ended: datetime | None  # when the last was done about it, which may be long after the impact
    entries: list[TimedLine]  # those with a time of day


def times_of(
    sections: Sequence[Section], names: Sequence[str], file: SourceFile, zone_name: str = ""
) -> Times:
    """Find an incident's start and end in its write-up, and the lines that give a time of day.

    `names` are other texts that may hold the date, such as the title and the file's name.
    """
    file.dates.learn([*names, *(line.text for section in sections for line in section.lines)])
    sections = _with_years(_with_bounds(sections), names, file)
    zone = _zone(sections, zone_name, file)

    named = [Line(1, name) for name in names]
    stated = list(_entries([*_lines(sections, "date"), *named], file, zone, anywhere=True))
    days = list(dict.fromkeys(entry.moment.date() for entry in stated))
    # A stated start or end may stand anywhere, so only the timeline itself has an order.
    first_day = days[0] if days else None
    entries = list(_entries(_lines(sections, "timeline"), file, zone, day=first_day))
    bounds = list(_entries(_lines(sections, "start", "end"), file, zone, day=first_day))
    told = {entry.moment.date() for entry in [*entries, *bounds]}
    day = next((day for day in days if day in told), days[0] if days else None)
    if len(days) > 1 or (day and told and not min(told) <= day <= max(told)):
        written = ", ".join(map(str, dict.fromkeys([*days, *sorted(told)[:1]])))
        file.warn(None, f"Its title, name and timeline give conflicting dates: {written}.")
    entries = _in_order(entries, file)

    start = list(_entries(_lines(sections, "start"), file, zone, day=day, warn=False))
    mentioned = _first_date_mentioned(sections, file, zone, warn=not entries and not days)
    if mentioned and not day and mentioned.moment.date() in told:
        day = mentioned.moment.date()  # the timeline may begin with a lead-up
    elif mentioned and day and not told and (day - mentioned.moment.date()).days > 1:
        file.warn(
            None, f"The dates conflict: it is dated {day}, and tells of {mentioned.moment:%F}."
        )
    if entries and not day and not start:
        day = _first_day(entries, file)
    that_day = [entry for entry in [*entries, *stated] if entry.moment.date() == day]
    first = next(iter([*start, *sorted(that_day, key=lambda entry: not entry.timed)]), mentioned)
    timed = _timed(sections, file, zone, first.moment.date() if first else _ANY_DAY)
    if first is None:
        return Times(None, None, timed)
    later = [entry for entry in [*entries, *bounds] if entry.moment > first.moment]
    # The last mention: the write-up may know nothing of the cause before it.
    ends = [entry.moment for entry in later if _RESOLVED.search(entry.line.text)]
    stated_ends = _entries(_lines(sections, "end"), file, zone, day=first.moment.date(), warn=False)
    ends = [e.moment for e in stated_ends if e.timed and e.moment > first.moment] or ends
    if not ends and first.timed and (span := _span(time_to_repair(sections) or "")):
        return Times(first.moment, first.moment + span, timed)
    return Times(first.moment, max(ends or (e.moment for e in later), default=None), timed)


def _zone(sections: Sequence[Section], stated: str, file: SourceFile) -> tzinfo:
    """Find the time zone that a write-up's times are in, or else return the import's default.

    It warns if the write-up names a zone that is not recognised.
    """
    said = [Line(1, f"Time zone: {stated}")] if stated else []
    said += [n for s in sections for n in s.lines if not n.code and ZONE_REMARK.search(n.text)][:3]
    headings = [s.heading for s in sections if s.role == "timeline"]
    timeline = [line.text for line in _lines(sections, "timeline", "start", "end")[:3]]
    home = file.dates.zone
    zones = chain(
        (zone_in(text, home, cities=role_of(text) == "timeline") for text in headings),
        (zone_in(t, home, cities=not re.search(r"\d", t)) for t in timeline if "time" in t.lower()),
        (zone_in(line.text[-300:], home) for line in said if len(line.text) < 300),
    )
    if zone := next(filter(None, zones), None):
        return zone
    for line in said[:1] if file.options.timezone == "UTC" else ():
        if len(line.text.split()) < 15 and not _LOCAL.search(line.text):
            file.warn(line.number, f"This names no known time zone. {HINTS['timezone']}")
    return home


def _first_date_mentioned(
    sections: Sequence[Section], file: SourceFile, zone: tzinfo, *, warn: bool
) -> TimedLine | None:
    """Find the first date in a write-up's prose, or else the date of the document itself."""

    def is_about_document(line: Line) -> bool:
        is_short = len(line.text.split()) <= 10
        is_bare = len(re.findall(r"[^\W\d]{2,}", line.text)) <= 3
        return is_bare or is_property(line.text) or bool(is_short and _WRITTEN.search(line.text))

    lines = _lines(sections, "summary", None)[:_OPENING]
    lines += _lines(sections, "symptoms", "cause")[:_OPENING]
    ranked = sorted(lines, key=is_about_document)
    return next(_entries(ranked, file, zone, anywhere=True, warn=warn), None)


def _timed(
    sections: Sequence[Section], file: SourceFile, zone: tzinfo, day: date
) -> list[TimedLine]:
    """List a write-up's timeline entries that have a time of day, and its stated start and end.

    A time without a date is taken to be on `day`.
    """
    lines = []
    has_timeline = any(section.role == "timeline" for section in sections)
    for section in sections:
        if section.role == "timeline" and _CLOCK_HEADING.search(section.heading):
            told = " ".join(line.text for line in section.lines[:2] if not line.code)
            lines.append(Line(section.number, f"{section.heading} {told}"))
        elif section.role == "timeline" or not (has_timeline or section.role in AFTERWARDS):
            lines += _lines([section], section.role)
    entries = list(_entries(lines, file, zone, day=day, warn=False))
    for role in ("start", "end"):
        since = min((e.moment for e in entries if e.role == "start"), default=None)
        marked = _entries(_lines(sections, role), file, zone, day=day, warn=False, since=since)
        entries += [replace(entry, role=role) for entry in marked]
    return [entry for entry in entries if entry.timed]


def time_to_repair(sections: Sequence[Section]) -> str | None:
    """Return the first time to repair or duration that the write-up states, in its own words."""
    stated = (s.lines[0].text for s in sections if s.lines and role_of(s.heading) == "duration")
    return next((text[:200] for text in stated if _span(text)), None)


def _span(text: str) -> timedelta:
    number = re.search(r"\d", text.partition("(")[0][:100])
    found = span_in(text, number.start() if number else 0)
    return found[0] if found else timedelta()


def _with_bounds(sections: Sequence[Section]) -> list[Section]:
    """Add "start" and "end" sections for an incident's times that are only given inline.

    Examples are "Impact time: A to B" and "began at A and ended at B".
    """
    bounds: list[tuple[Role, Line]] = []
    for section in sections:
        for line in section.lines[:5]:
            if section.role == "start" and len(parts := _UNTIL.split(line.text)) == 2:
                if re.search(r"\d[:.]\d", parts[1][:_LEAD]):
                    bounds.append(("end", replace(line, text=parts[1])))
            elif section.role in (None, "summary") and not line.code:
                said = list(_BOUND.finditer(line.text[:400]))
                if [bool(bound["start"]) for bound in said] == [True, False]:
                    bounds.append(("start", replace(line, text=line.text[said[0].end() :])))
                    bounds.append(("end", replace(line, text=line.text[said[1].end() :])))
    return [*sections, *(Section("", 0, line.number, role, [line]) for role, line in bounds)]


def _with_years(
    sections: Sequence[Section], names: Sequence[str], file: SourceFile
) -> Sequence[Section]:
    """Add the missing year to a write-up's dates, such as "Feb 1", from a full date in it.

    `names` are other texts that may hold a full date, such as the title.
    """
    dated = _lines(sections, "date", "timeline")[:50]
    stamps = [stamp for section in sections for stamp in section.print_stamps]
    texts = [*names, *(line.text[:400] for line in dated), *stamps]
    known = next((w.day for text in texts for w in file.dates.find(tidy(text)) if w.day), None)
    if known is None:
        return sections

    def completed(text: str) -> str:
        if not (found := _YEARLESS.search(text[:400])):
            return text
        choices = [f"{found[0]} {known.year + step}" for step in (0, -1, 1)]
        days = {text: w.day for text in choices for w in file.dates.find(text) if w.day}
        # Nothing is written up long before it happens.
        days = {text: day for text, day in days.items() if (day - known).days <= _DAYS_APART}
        nearest = min(days, key=lambda choice: abs(days[choice] - known), default=found[0])
        return text[: found.start()] + nearest + text[found.end() :]

    return [
        replace(
            section,
            heading=completed(section.heading),
            lines=[replace(line, text=completed(line.text)) for line in section.lines],
        )
        if section.role in ("timeline", "start", "end", "summary")
        else section
        for section in sections
    ]


def _first_day(entries: Sequence[TimedLine], file: SourceFile) -> date:
    """Guess the day on which an incident began, from its timeline.

    A gap of many weeks splits the timeline, and the first day of the longest part is taken.
    """
    runs = [[entries[0]]]
    for earlier, entry in pairwise(entries):
        if (entry.moment - earlier.moment).days > _DAYS_APART:
            runs.append([])
        runs[-1].append(entry)
    first, opening = max(runs, key=len)[0], entries[0]
    if first is not opening:
        file.warn(
            first.line.number,
            f"It states no date. Its timeline opens on {opening.moment:%F}, but most of it "
            f"follows {first.moment:%F}, which was taken as the start.",
        )
    return first.moment.date()


def _lines(sections: Sequence[Section], *roles: Role | None) -> list[Line]:
    lines = []
    for section in (section for section in sections if section.role in roles):
        label = "Resolved " if section.role == "end" else ""
        if section.role == "timeline":
            lines.append(Line(section.number, section.heading))
        lines += [Line(n.number, label + n.text) for n in section.lines if not n.code]
    return lines


def _entries(
    lines: Sequence[Line],
    file: SourceFile,
    zone: tzinfo,
    *,
    anywhere: bool = False,
    day: date | None = None,
    warn: bool = True,
    since: datetime | None = None,
) -> Iterator[TimedLine]:
    """Yield a write-up's lines that start with a date or time, each with that timestamp.

    With `anywhere`, the date may be anywhere in the line. A line that has only a time belongs to
    the day of the line before it, or to `day`.
    """
    last = since
    for line in lines:
        text = tidy(line.text[:400])
        written = next(file.dates.find(text), None)
        if written and (anywhere or written.start <= _LEAD):
            if written.day:
                day = written.day
                clock = file.dates.clock(text, written.end)
                yield TimedLine(line, last := at(day, clock, zone), timed=clock is not None)
            elif warn:
                file.warn(line.number, str(written.fault))
        elif day and not anywhere and (clock := file.dates.clock(text.removeprefix("Resolved "))):
            if last and last - at(day, clock, zone) > timedelta(hours=12):  # past midnight
                day += timedelta(days=1)
            yield TimedLine(line, last := at(day, clock, zone))


def _in_order(entries: Sequence[TimedLine], file: SourceFile) -> list[TimedLine]:
    """Return a timeline's entries, warning of dates that are out of order.

    A "resolved" entry that is dated months after the one before it is dropped as a typo.
    """
    kept: list[TimedLine] = []
    for entry in entries:
        days = (entry.moment.date() - kept[-1].moment.date()).days if kept else 0
        if days < -1 or (days > _DAYS_APART and _RESOLVED.search(entry.line.text)):
            reason = f"{entry.moment:%F} follows {kept[-1].moment:%F} in the timeline."
            file.warn(entry.line.number, f"The dates conflict: {reason}")
            if days > 0:
                continue
        kept.append(entry)
    return kept
