"""When a postmortem's incident began and ended, with a warning wherever its dates disagree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

from oncall_memory.integrations.importers.batch import SourceFile
from oncall_memory.integrations.importers.dates import at, tidy, zone_in
from oncall_memory.integrations.importers.postmortems.outline import Line, Role, Section

_LEAD = 30  # characters: a date further into a timeline's line is only mentioned there
_DAYS_APART = 45  # from its neighbours, at which a timeline's entry is probably a slip
_RESOLVED = re.compile(r"(?i)\bresolved\b")


@dataclass(frozen=True)
class _Entry:
    line: Line
    moment: datetime
    timed: bool = True


def moments(
    sections: Sequence[Section], names: Sequence[str], file: SourceFile
) -> tuple[datetime | None, datetime | None]:
    """`names` may hold the date too: the title, the front matter's date, the file's name."""
    file.dates.learn([*names, *(line.text for section in sections for line in section.lines)])
    timeline = _lines(sections, "timeline", "start", "end")
    remarks = [s.heading for s in sections if s.role == "timeline"]
    remarks += [line.text for line in timeline[:3] if re.search(r"(?i)\btime", line.text)]
    zone = zone_in(" ".join(remarks), file.dates.zone) or file.dates.zone

    named = [Line(1, name) for name in names]
    stated = list(_entries([*_lines(sections, "date"), *named], file, zone, anywhere=True))
    days = list(dict.fromkeys(entry.moment.date() for entry in stated))
    entries = list(_entries(timeline, file, zone, day=days[0] if days else None))
    told = {entry.moment.date() for entry in entries}
    day = next((day for day in days if day in told), days[0] if days else None)
    if len(days) > 1 or (day and told and not min(told) <= day <= max(told)):
        written = ", ".join(map(str, dict.fromkeys([*days, *sorted(told)[:1]])))
        file.warn(None, f"Its title, name and timeline give conflicting dates: {written}.")
    entries = _in_order(entries, file)

    start = list(_entries(_lines(sections, "start"), file, zone, day=day, warn=False))
    opening = _lines(sections, "summary", None)[:5]
    mentioned = next(
        _entries(opening, file, zone, anywhere=True, warn=not entries and not days), None
    )
    if mentioned and not day and mentioned.moment.date() in told:
        day = mentioned.moment.date()  # the timeline may begin with a lead-up
    elif mentioned and day and not told and (day - mentioned.moment.date()).days > 1:
        file.warn(
            None, f"The dates conflict: it is dated {day}, and tells of {mentioned.moment:%F}."
        )
    day = day or next((entry.moment.date() for entry in entries), None)
    that_day = [entry for entry in [*entries, *stated] if entry.moment.date() == day]
    first = next(iter([*start, *sorted(that_day, key=lambda entry: not entry.timed)]), mentioned)
    if first is None:
        return None, None
    later = [entry for entry in entries if entry.moment > first.moment]
    # The last mention: the write-up may know nothing of the cause before it.
    ends = [entry for entry in later if _RESOLVED.search(entry.line.text)] or later
    return first.moment, max((entry.moment for entry in ends), default=None)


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
) -> Iterator[_Entry]:
    """A line that has only a time belongs to the day of the line before it."""
    last = None
    for line in lines:
        text = tidy(line.text[:400])
        written = next(file.dates.find(text), None)
        if written and (anywhere or written.start <= _LEAD):
            if written.day:
                day = written.day
                clock = file.dates.clock(text, written.end)
                yield _Entry(line, last := at(day, clock, zone), timed=clock is not None)
            elif warn:
                file.warn(line.number, str(written.fault))
        elif day and not anywhere and (clock := file.dates.clock(text.removeprefix("Resolved "))):
            if last and last - at(day, clock, zone) > timedelta(hours=12):  # past midnight
                day += timedelta(days=1)
            yield _Entry(line, last := at(day, clock, zone))


def _in_order(entries: Sequence[_Entry], file: SourceFile) -> list[_Entry]:
    """Without a resolution that is months from all else, which is likely a slip of the pen."""
    kept: list[_Entry] = []
    for entry in entries:
        days = (entry.moment.date() - kept[-1].moment.date()).days if kept else 0
        if days < -1 or (days > _DAYS_APART and _RESOLVED.search(entry.line.text)):
            reason = f"{entry.moment:%F} follows {kept[-1].moment:%F} in the timeline."
            file.warn(entry.line.number, f"The dates conflict: {reason}")
            if days > 0:
                continue
        kept.append(entry)
    return kept
