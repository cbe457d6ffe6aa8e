"""Finds how long users were affected, by what a write-up states or by its marked start and end."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import chain

from oncall_memory.imports.dates import Dates, at, span_in
from oncall_memory.imports.headings import role_of
from oncall_memory.imports.postmortems.outline import Line, Section
from oncall_memory.imports.postmortems.timeline import TimedLine
from oncall_memory.matching.language import BEFORE_CAUSE, NEGATION, is_plan
from oncall_memory.text.stemming import sentences

_HARM = (
    r"(?:down|downtime|outages?|un\w*able|unavailability|unresponsive"
    r"|in(?:accessible|operable)|offline|fail\w*|errors?|5[0x][0-9x]s?|broken?|degrad\w+|disrupt\w+"
    r"|impact\w*|affect\w*|interrupt\w+|tim(?:ed|ing|e) ?outs?|slow\w*|delay\w*|crash\w*|stopped"
    r"|stall\w+|stuck|read.only|loss|lost|incident|blank|empty|could not|couldn.t|not \w+ing)"
)
_ROUGHLY = (
    r"(?:(?:a (?:total|period|duration|span) of|about|approx\w*\.?|around|roughly|nearly|almost"
    r"|close to|just|a (?:bit|little)|slightly|over|under|up to|(?:more|less) than|at least|ca\.?"
    r"|a(?= about)|some|circa|the (?:next|following)) |~ ?){0,3}"
)
_BEFORE_SPAN = re.compile(
    r"(?i)\b(?:for|last(?:ed|ing)(?: for)?|during|(?:period|outage|downtime|total|window) of"
    rf"|(?:duration|downtime)(?: was| of|:)) {_ROUGHLY}"
)
_RESTORED_AFTER = re.compile(rf"(?i)\b(?:restored|recovered|back (?:up|online)) after {_ROUGHLY}")
_RESTORING = re.compile(rf"{_RESTORED_AFTER.pattern}|\bto (?:restore|recover)\b")
_LEAD_UP = re.compile(r"(?i)\bhad been \w+ing\b")  # what went on before the incident
_AFTER_SPAN = re.compile(
    r"(?i) to (?:restore|recover) (?:the )?service\b"
    r"|(?:[ -]long)? (?:of )?(?:[\w-]+ ){0,2}?(?:outage|downtime|disruption|unavailability"
    r"|degradation|interruption|incident|impact)\b"
)
_SPAN_START = re.compile(r"(?<![\w.:/-])\w")
_RANGE = re.compile(r"(?i)(?<![\w:.])(?=\d\d?(?:[:.]\d\d| ?[ap]m))")
_UNTIL = re.compile(r"(?i)(?: on [^.]{5,25}?)?,? ?(?:to|until|till|and|through|[-–—→]+) ?")
_HALF = re.compile(r"(?i)\d ?[ap]\.?m\b")
_HAS_HARM = re.compile(rf"(?i)\b{_HARM}\b")
_NO_IMPACT = re.compile(
    r"(?i)\W*(?:there (?:was|were) )?(?:no (?:(?:end.)?user|customer)s?(?:.(?:facing|visible))?"
    r" (?:impact|(?:was|were) (?:affected|impacted))"
    r"|(?:user|customer)s were not (?:affected|impacted))\W*"
)
# Time that passed before people knew, or that a part of the work took, is not the whole.
_PARTIAL = re.compile(
    r"(?i)\b(?:unnoticed|undetected|before (?:we|it was|being|anyone)|every|each|per|previous\w*"
    r"|last (?:time|week|month|year)|extend\w+|prolong\w+|further|additional|another|ttl|cached?"
    r"|silenc\w+|downtimed|not (?:page|alert))\b"  # to a monitor, downtime is silence
)
_SUBJECT = r"(?:outage|impact|incident|downtime|problem|issue|degradation|disruption|errors?)"
_BEGINS = re.compile(
    rf"(?i)\b(?:{_SUBJECT} (?:begins?|began|start(?:s|ed)?)(?! (?:to|\w+ing)\b)"
    rf"|(?:start|beginning) of (?:the |\w+ )?{_SUBJECT}|fault occurs|first detected)\b"
)
_ENDS = re.compile(
    rf"(?i)\b(?:{_SUBJECT} (?:ends?|ended|(?:is )?over|stops?)|end of (?:the |\w+ )?{_SUBJECT}"
    r"|repaired|mitigated)\b"
)
_SYMPTOM = re.compile(
    rf"(?i)\b(?:{_HARM}|alert\w*|alarm\w*|page[ds]|report\w*|notic\w+|detect\w+|problems?|issues?"
    r"|drops?|critical|spikes?|overload\w*|refus\w+)\b"
)
_RECOVERY = re.compile(
    r"(?i)\b(?:resolved|restored|recover(?:s|ed|y)|mitigated|repaired|to normal|operational"
    r"|back (?:up|online)|(?:is|are|comes?|came) back|resumes|all clear"
    r"|(?:work|runn?|succeed|launch)\w* (?:again|fine)"
    r"|(?:fix|solv)(?:ed|es|ing) (?:it|the)|(?:is|are) (?:fixed|healthy|working))\b"
)
_RELAPSE = re.compile(
    r"\bPROBLEM\b|(?i:\b(?:still|again|another|pages|paged|fires|(?:goes|went|is|are) down)\b)"
)
_BEGAN_EARLIER = re.compile(
    r"(?i)\b(?:(?:hours?|days?|minutes) before (?:we|anyone|it was) (?:notic|detect|reali)"
    r"|unnoticed|for (?:several|a few|many) (?:hours|days))"
)
_SECURITY = re.compile(r"(?i)\b(?:security|vulnerab\w+|leaked|exposed|breach|cve)\b")
_AT_CLOCK = re.compile(r"(?i)\b(?:at|by|around|about|until|since|from) ~?(?=\d)")
_SHORTEST_UNMARKED = timedelta(minutes=3)  # less is an alert that flapped
_LONGEST_UNMARKED = timedelta(days=1)
_LONGEST = timedelta(days=90)


def impact_minutes(
    title: str, sections: Sequence[Section], entries: Sequence[TimedLine], dates: Dates
) -> int | None:
    """Return the minutes for which users were affected, by the write-up's most direct statement."""
    told = [
        sentence[:600]
        for section in sections
        if section.role in ("summary", "symptoms", None)
        for line in section.lines[:8]
        if not (line.code or line.cells or re.match(r"\W*\d\d?:\d\d", line.text))
        for sentence in sentences(line.text)[:8]
    ]
    everything = " ".join(line.text[:600] for section in sections for line in section.lines)
    spans = chain(
        _labelled_durations(sections, r"impact|outage|downtime|customer|user", dates),
        *(_stated_durations(sentence, dates) for sentence in (title, *told)),
        _labelled_durations(sections, r"duration|length", dates),
        _marked_durations(entries),
        _labelled_durations(sections, r"recover|repair|restor|mitigat", dates),
        _labelled_durations(sections, r"", dates),
        _inferred_durations(list(_moments_in(told, dates))),
        () if _BEGAN_EARLIER.search(everything) else _inferred_durations(entries),
    )
    if _SECURITY.search(title) and not _HAS_HARM.search(title.lower().replace("incident", "")):
        return None  # its times tell how long something was exposed
    span = next((span for span in spans if timedelta() < span <= _LONGEST), None)
    if span is None:
        return 0 if any(map(_NO_IMPACT.fullmatch, told)) else None
    return _minutes(span)


def minutes_in(text: str, unit: str = "") -> int | None:
    """Read a duration such as "1h 30m" or "01:30" as minutes. A bare number needs its `unit`."""
    text = text.strip().lstrip("~ ")[:100]
    if re.fullmatch(r"0+(?:[.,]0+)?(?: ?[a-z]+)?", text):
        return 0
    if clock := re.fullmatch(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d))?", text):
        text = f"{clock[1]}h {clock[2]}m {clock[3] or 0}s"
    found = span_in(text) or span_in(f"{text} {unit}")
    return _minutes(found[0]) if found else None


def minutes_between(began: datetime | None, ended: datetime | None) -> int | None:
    """Return the minutes between two moments, if both have a time of day and are in order."""
    if not (began and ended) or time() in (began.time(), ended.time()):
        return None
    return _minutes(ended - began) if timedelta() < ended - began <= _LONGEST else None


def _minutes(span: timedelta) -> int:
    return max(1, round(span.total_seconds() / 60))


def _labelled_durations(
    sections: Sequence[Section], label: str, dates: Dates
) -> Iterator[timedelta]:
    """Yield the durations, such as "Downtime: 8m", under headings that match `label`."""
    for section in sections:
        is_duration = section.lines and role_of(section.heading) == "duration"
        if is_duration and re.search(label, section.heading, re.IGNORECASE):
            text = section.lines[0].text[:200]
            unit = re.search(r"\((\w+)\)", section.heading)  # "Duration (minutes): 45"
            text = f"{text} {unit[1]}" if unit and text.isdecimal() else text
            starts = (found.start() for found in _SPAN_START.finditer(text))
            yield from (found[0] for start in starts if (found := span_in(text, start)))
            yield from _ranges(text, dates)


def _stated_durations(sentence: str, dates: Dates) -> Iterator[timedelta]:
    """Yield the outage durations that a sentence states, as in "was down for 8 minutes"."""
    if _PARTIAL.search(sentence):  # perhaps only in its reason: "because the cache was cold"
        sentence = BEFORE_CAUSE.split(sentence, maxsplit=1)[0]
    sentence = ", and ".join(c for c in sentence.split(", and ") if not _LEAD_UP.search(c))
    is_harm = any(words.search(sentence) for words in (_HAS_HARM, NEGATION, _RESTORING))
    if not is_harm or _PARTIAL.search(sentence) or is_plan(sentence):
        return
    introduced = {f.end() for p in (_BEFORE_SPAN, _RESTORED_AFTER) for f in p.finditer(sentence)}
    for start in (found.start() for found in _SPAN_START.finditer(sentence)):
        if found := span_in(sentence, start):
            span, end = found
            if start in introduced or _AFTER_SPAN.match(sentence, end):
                yield span
    yield from _ranges(sentence, dates)


def _ranges(text: str, dates: Dates) -> Iterator[timedelta]:
    """Yield the length of each time range in a text, such as "21:20 to 21:55"."""
    days = [(w.day, dates.clock(text, w.end)) for w in dates.find(text) if w.day]
    if len({day for day, _ in days}) > 1:
        if len(days) == 2 and all(clock for _, clock in days):
            zone = next((c.time.tzinfo for _, c in days if c and c.time.tzinfo), dates.zone)
            yield at(*days[1], zone) - at(*days[0], zone)
        return
    for found in _RANGE.finditer(text):
        rest = text[found.start() :]
        began = dates.clock(rest)
        until = began and _UNTIL.match(rest, began.end)
        ended = until and dates.clock(rest[until.end() :].removeprefix("about "))
        if began and until and ended:
            zone = began.time.tzinfo or ended.time.tzinfo or dates.zone
            span = at(date(2000, 1, 1), ended, zone) - at(date(2000, 1, 1), began, zone)
            # In "2:10 to 2:45 pm", the one "pm" is for both.
            halves = _HALF.findall(rest, 0, until.end() + ended.end)
            yield span % timedelta(hours=12 if len(halves) == 1 else 24)


def _marked_durations(entries: Sequence[TimedLine]) -> Iterator[timedelta]:
    """Yield the time between the timeline entries that say the incident began and ended."""
    starts = [e for e in entries if e.role == "start" or _BEGINS.search(e.line.text)]
    if not starts:
        return
    began = min(entry.moment for entry in starts)
    later = [entry for entry in entries if entry.moment > began]
    ends = [entry for entry in later if _tells_of(_ENDS, entry)]
    ends = ends or [e for e in later if e.role == "end" or _tells_of(_RECOVERY, e)]
    if ends:
        yield min(entry.moment for entry in ends) - began


def _moments_in(told: Sequence[str], dates: Dates) -> Iterator[TimedLine]:
    """Yield the clauses of the sentences `told` that give a time of day, each with that time.

    Yields nothing if the sentences mention more than one date.
    """
    if len({written.day for sentence in told for written in dates.find(sentence)}) > 1:
        return
    last = None
    for clause in (part for sentence in told for part in re.split(r",? and |; |, but ", sentence)):
        clocks = (dates.clock(clause[found.end() :]) for found in _AT_CLOCK.finditer(clause))
        if clock := next(filter(None, clocks), None):
            moment = at(date(2000, 1, 1), clock, last.tzinfo or UTC if last else UTC)
            is_next_day = last and last - moment > timedelta(hours=12)
            last = moment + timedelta(days=1) if is_next_day else moment
            yield TimedLine(Line(0, clause), last)


def _inferred_durations(entries: Sequence[TimedLine]) -> Iterator[timedelta]:
    """Yield the time from a timeline's first symptom to its final recovery, if it has both."""
    began = ended = None
    has_relapsed = True
    for entry in sorted(entries, key=lambda entry: entry.moment):
        is_over = entry.role == "end" or _tells_of(_ENDS, entry) or _tells_of(_RECOVERY, entry)
        if not began:
            began = entry.moment if _SYMPTOM.search(entry.line.text) and not is_over else None
        elif is_over and has_relapsed:
            ended, has_relapsed = entry.moment, False
        elif not is_over and _RELAPSE.search(entry.line.text[:200]):
            has_relapsed = True
    if began and ended and _SHORTEST_UNMARKED <= ended - began <= _LONGEST_UNMARKED:
        yield ended - began


def _tells_of(event: re.Pattern[str], entry: TimedLine) -> bool:
    text = entry.line.text[:400]
    found = event.search(text)
    return bool(found and not NEGATION.search(text[max(0, found.start() - 25) : found.start()]))
