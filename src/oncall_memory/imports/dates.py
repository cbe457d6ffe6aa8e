"""Reads dates, times and zones in any common spelling. Unlike other parsers, it never guesses."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from importlib import import_module
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from oncall_memory.errors import InputError
from oncall_memory.imports.models import HINTS, ReadOptions

_MONTHS = "january february march april may june july august september october november december"
_ENGLISH = {m[:n]: i for i, m in enumerate(_MONTHS.split(), 1) for n in (3, 9)} | {"sept": 9}
_LANGUAGES = ("de", "fr", "es", "pt", "it", "nl", "sv", "da", "nb", "pl", "ru", "tr")

_TH = r"(?:st|nd|rd|th|er)?"
_NAME = r"[^\W\d_]{3,14}"
_SPELLINGS = [
    re.compile(rf"(?<![\d.]){spelling}(?!\d|\.\d)", re.IGNORECASE)
    for spelling in (
        r"(?P<y>\d{4,6})(?P<s>[-/._])(?P<m>\d\d?)(?P=s)(?P<d>\d\d?)",
        r"(?P<y>\d{4}) ?[年년] ?(?P<m>\d\d?) ?[月월] ?(?P<d>\d\d?) ?[日일]",
        r"(?P<y>(?:19|20)\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)",
        r"(?P<a>\d\d?)(?P<s>[-/.]) ?(?P<b>\d\d?)(?P=s) ?(?P<y>\d{4}|\d\d)",
        rf"(?P<y>\d{{4}})[-/ ](?P<n>{_NAME})[-/ ](?P<d>\d\d?)",
        rf"(?P<d>\d\d?)[-/](?P<n>{_NAME})\.?[-/](?P<y>\d{{4}}|\d\d)",
        rf"(?P<d>\d\d?){_TH}\.? ?(?:of |de )?(?P<n>{_NAME})\.?,? ?(?:de )?(?P<y>\d{{4}})",
        rf"\b(?P<n>{_NAME})\.?[-/ ](?P<d>\d\d?){_TH}(?:, ?|[-/ ])(?P<y>\d{{4}})",
    )
]
# Only a whole cell is read this way: in prose, `5 May 12` may be anything.
_SHORT_YEAR = [
    re.compile(rf"(?P<d>\d\d?)\.? (?P<n>{_NAME})\.? (?P<y>\d\d)(?![\d:])"),
    re.compile(rf"(?P<n>{_NAME})\.? (?P<d>\d\d?), (?P<y>\d\d)(?![\d:])"),
]
_CLOCK = re.compile(
    r"(?:[\s,@T~_|–[(-]|at|um|à|ca\.|approx\.?|around){0,6}?(?P<h>\d\d?)"
    r"(?:[:.h](?P<m>\d\d)(?:[:.](?P<s>\d\d)(?:[.,](?P<f>\d{1,9}))?)?"
    r"|(?<=\d\d)(?P<m2>\d\d)(?P<s2>\d\d)?|(?= ?[ap]\.?m\b))(?!\d)(?: ?(?P<half>[ap])\.? ?m\b\.?)?",
    re.IGNORECASE,
)
_ZONE = re.compile(
    r" ?\(?((?:UTC|GMT) ?[+−-]\d\d?(?::?\d\d)?|[+−-]\d\d(?::?\d\d)?(?![\d:])"
    r"|[A-Z][a-z]+/\w+|[A-Za-z]{1,4}\b)\)?"
)
_CTIME = re.compile(rf"(?:\w+ )?({_NAME} \d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{{4}})")
_WEEKDAY = re.compile(r"(?:[^\W\d_]{2,10}(?:-feira)?[.,]{0,2} ?)?")
_NOTHING = re.compile(
    r"[\W_]*|n/?a|#n/a|na[nt]|none|null|nil|unknown|tb[acd]|ongoing|open|\\n|0000-00-00[ 0:]*",
    re.IGNORECASE,
)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)

# People write CET or PST all year round for the time on their wall, so these follow summer time.
_REGIONS = {
    "Europe/Berlin": "CET, MEZ, Central European",
    "Europe/Athens": "EET, Eastern European",
    "Europe/Lisbon": "WET, Western European",
    "Europe/London": "UK",
    "America/Los_Angeles": "PST, PT, Pacific",
    "America/Denver": "MST, MT, Mountain",
    "America/Chicago": "CST, CT, Central",
    "America/New_York": "EST, ET, Eastern",
    "Australia/Sydney": "AEST, AET",
    "Pacific/Auckland": "NZST",
}
_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "WEST": 1, "CEST": 2, "MESZ": 2, "EEST": 3, "MSK": 3},
    **{"SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEDT": 11, "NZDT": 13},
    **{"BRT": -3, "EDT": -4, "CDT": -5, "MDT": -6, "PDT": -7},
}
_NAMED = {name.upper(): zone for zone, names in _REGIONS.items() for name in names.split(", ")}
# Cities that tools offer as zones, and that the time zone database does not name.
_OTHER_CITIES = {
    "Asia/Kolkata": "Mumbai, Chennai, Delhi, New Delhi, Bangalore, Bengaluru, Pune, India, Indian",
    "Asia/Shanghai": "Beijing, Shenzhen, China",
    "Asia/Tokyo": "Osaka, Sapporo, Japan",
    "Asia/Dubai": "Abu Dhabi",
    "Asia/Jerusalem": "Tel Aviv, Israel",
    "Europe/Berlin": "Munich, Hamburg, Frankfurt, German",
    "Europe/Zurich": "Bern, Geneva",
    "Europe/London": "Edinburgh, Manchester, British",
    "America/Los_Angeles": "San Francisco, Seattle",
    "America/New_York": "Boston, NYC",
    "America/Sao_Paulo": "Brasilia",
    "Pacific/Auckland": "Wellington, New Zealand",
}
_PLACE = re.compile(r"\b(?=([^\W\d_a-z][^\W\d_]+(?: [^\W\d_a-z][^\W\d_]+){0,2}))")
_PLACE_AFTER_CLOCK = re.compile(
    r" ?(?:\(([^\W\d][\w ]{2,30})\)|([^\W\d][\w ]{2,30}?)(?: time\b|$))"
)
_ONES = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS: dict[str, float] = {word: n for n, word in enumerate(f"{_ONES} {_TEENS}".split(), 1)}
_NUMBERS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_NUMBERS |= {"a": 1, "an": 1, "half an": 0.5, "half a": 0.5}
_NUMBERS |= {"a quarter of an": 0.25, "three quarters of an": 0.75}
_NUMBER = "|".join(sorted(_NUMBERS, key=len, reverse=True))
_SPAN_PART = re.compile(
    rf"(?i)(?:,? (?:and )?)?(?:(?P<digits>\d{{1,5}}(?:[.,]\d{{1,2}})?)[ -]?"
    rf"|(?P<word>{_NUMBER})(?:(?<=ty)[ -](?P<ones>{_NUMBER}))?"
    r"(?P<half> and a half)?[ -](?=\w{3}))"
    r"(?P<unit>d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
    r"(?P<more> and a half)?(?P<minutes>(?<=h)[0-5]\d\b)?"
)
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?", re.IGNORECASE)
_IN_PROSE = re.compile(
    r"\b(?:(?:UTC|GMT) ?[+-]\d\d?(?::?\d\d)?|[A-Z][a-z]+/[A-Z][A-Za-z_]+"
    r"|(?:Central|Eastern|Western) European|Pacific|Mountain|Central|Eastern|[A-Z]{2,4})\b"
)


class WrittenDate(NamedTuple):
    """A date found in text, with its position. If it is unreadable, `fault` says why."""

    start: int
    end: int
    day: date | None
    fault: str | None = None


class Clock(NamedTuple):
    """A time of day found in text, and the position at which it ends."""

    time: time  # with a zone if one was written
    end: int


class Dates:
    """Parses the dates of one imported file, assuming one order of day and month throughout."""

    def __init__(self, options: ReadOptions) -> None:
        self.zone: tzinfo = ZoneInfo(options.timezone)
        self._told = options.date_order
        self._seen: set[str] = set()

    def learn(self, values: Iterable[object]) -> None:
        """Note whether days or months come first, from any date such as 25/03/2026."""
        for value in values:
            if isinstance(value, str):
                for found in _SPELLINGS[3].finditer(value):
                    first, second = int(found["a"]), int(found["b"])
                    if 0 < min(first, second) <= 12 < max(first, second) <= 31:
                        self._seen.add("dmy" if first > 12 else "mdy")

    def parse(self, cell: str) -> datetime | None:
        """Parse a table's cell as a date and time. Returns None for a blank, "n/a" or the like."""
        text = tidy(cell[:200]).strip("'\"")
        if _NOTHING.fullmatch(text):
            return None
        if re.fullmatch(r"\d{5}(?:[.,]\d+)?|\d{9,10}(?:\.\d+)?|\d{13}", text):
            return _from_number(float(text.replace(",", ".")), self.zone)
        if ctime := _CTIME.fullmatch(text):
            text = f"{ctime[1]} {ctime[3]} {ctime[2]}"
        for pattern in (*_SPELLINGS, *_SHORT_YEAR):
            found = pattern.search(text)
            if found and _WEEKDAY.fullmatch(text[: found.start()]):
                clock = self.clock(text, found.end())
                rest = text[clock.end if clock else found.end() :]
                if re.fullmatch(r"(?i)(?: ?(?:uhr|z|utc|\([\w ]+\)|\[[\w/]+\]))?[ .]*", rest):
                    return at(self._day(found, foreign=True), clock, self.zone)
                if clock and re.fullmatch(r" [A-Z]{2,5}", rest):
                    raise InputError(f"{text!r} has an unknown time zone. {HINTS['timezone']}")
        raise InputError(f"{text[:60]!r} is not a date. Write it as 2026-03-25 14:30.")

    def read(self, field: str, *cells: object, after: datetime | None = None) -> datetime | None:
        """Parse a date and time from one cell, or from a date cell and a time cell.

        A time with no date is taken as the next such time `after`. Errors name the `field`.
        """
        try:
            return self._joined([str(cell) for cell in cells if cell], after)
        except InputError as error:
            raise InputError(f"{field}: {error}") from None

    def _joined(self, cells: Sequence[str], after: datetime | None) -> datetime | None:
        clocks = {cell: self.clock(tidy(cell[:200])) for cell in cells if not cell.isdecimal()}
        times = {cell: c for cell, c in clocks.items() if c and c.end == len(tidy(cell))}
        days = [cell for cell in cells if cell not in times]
        clock = next(iter(times.values()), None)
        moment = next(filter(None, map(self.parse, days)), None)
        if not clock or (moment and moment.time() != time()):
            return moment
        if not (day := moment or after):
            if days:
                return None
            raise InputError(f"{cells[0][:60]!r} is a time with no date.")
        joined = at(day.date(), clock, day.tzinfo or self.zone)
        return joined + timedelta(days=1) if not moment and joined < day else joined

    def find(self, text: str) -> Iterator[WrittenDate]:
        """Yield the dates in a line of prose, in order."""
        matches = [found for pattern in _SPELLINGS for found in pattern.finditer(text)]
        position = 0
        for found in sorted(matches, key=lambda m: m.start()):
            if found.start() >= position and _meant_as_date(found):
                position = found.end()
                try:
                    yield WrittenDate(*found.span(), self._day(found, foreign=False))
                except InputError as error:
                    yield WrittenDate(*found.span(), None, str(error))

    def clock(self, text: str, position: int = 0) -> Clock | None:
        """Parse a time of day, such as "09:30", at `position` in the text, or return None."""
        found = _CLOCK.match(text, position)
        if not found or (found["m2"] and not position):
            return None
        hour, end = int(found["h"]), found.end()
        if found["half"] and hour <= 12:
            hour = hour % 12 + 12 * (found["half"].lower() == "p")
        minute, second = int(found["m"] or found["m2"] or 0), int(found["s"] or found["s2"] or 0)
        if hour > 23 or minute > 59 or second > 59:
            return None
        named = _ZONE.match(text, end)
        # In `09:00-1100` or `9:00 -11`, only a time with seconds or a date before it has an offset.
        is_range = named and named[1][0] == "-" and not found["s"] and "T" not in found[0]
        zone = zone_named(named[1], self.zone) if named else None
        if not zone and (place := _PLACE_AFTER_CLOCK.match(text, end)):  # "18:40 Helsinki time"
            named, zone = place, _cities().get(_fold((place[1] or place[2]).removesuffix("time")))
        if is_range and named and not re.fullmatch(r" ?-\d\d:?[03]0", text[end:]):
            zone = None
        micro = int((found["f"] or "0").ljust(6, "0")[:6])
        return Clock(
            time(hour, minute, second, micro, zone), named.end() if named and zone else end
        )

    def _day(self, found: re.Match[str], *, foreign: bool) -> date:
        parts, written = found.groupdict(), found[0]
        year = int(parts["y"])
        if len(parts["y"]) == 2:
            year += 2000 if year < 71 else 1900
        if "a" in parts:
            day, month = self._in_order(found)
        elif "n" in parts:
            name = _fold(parts["n"])
            day, month = int(parts["d"]), _ENGLISH.get(name, 0)
            month = month or (_foreign_months().get(name, 0) if foreign else 0)
        else:
            day, month = int(parts["d"]), int(parts["m"])
        with suppress(ValueError):
            if 1971 <= year <= 2999:
                return date(year, month, day)
        raise InputError(f"{written!r} is not a valid date.")

    def _in_order(self, found: re.Match[str]) -> tuple[int, int]:
        first, second = int(found["a"]), int(found["b"])
        if found["s"] == "-" and len(found["y"]) == 2 and not self._told:
            raise InputError(
                f"{found[0]!r} is ambiguous: the year may come first. If it comes last: "
                + HINTS["date_order"]
            )
        if first == second or max(first, second) > 12:
            return max(first, second), min(first, second)
        order = next(iter(self._seen)) if len(self._seen) == 1 else self._told
        if order is None:
            raise InputError(
                f"{found[0]!r} is ambiguous: the day or the month may come first. "
                + HINTS["date_order"]
            )
        return (first, second) if order == "dmy" else (second, first)


def at(day: date, clock: Clock | None, zone: tzinfo) -> datetime:
    """Combine a date and a time of day into a datetime, in `zone` unless the time has its own."""
    moment = datetime.combine(day, clock.time if clock else time())
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def span_in(text: str, position: int = 0) -> tuple[timedelta, int] | None:
    """Parse a duration at `position`, such as "1h 5m". Returns it with its end position."""
    seconds, last_unit = 0.0, float("inf")
    while part := _SPAN_PART.match(text, position):
        if (unit := _SECONDS[part["unit"][0].lower()]) >= last_unit:
            break
        words = (_NUMBERS[word.lower()] for word in (part["word"], part["ones"]) if word)
        count = float(part["digits"].replace(",", ".")) if part["digits"] else sum(words)
        last_unit, position = unit, part.end()
        seconds += last_unit * (count + 0.5 * bool(part["half"] or part["more"]))
        seconds += 60 * int(part["minutes"] or 0)  # 2h10
    return (timedelta(seconds=seconds), position) if 0 < seconds < 1e8 else None


def tidy(text: str) -> str:
    """Replace unusual digits, spaces and hyphens with plain ones."""
    text = unicodedata.normalize("NFKC", text)
    return " ".join(re.sub("[\u200b-\u200f\ufeff]", "", re.sub("[‐‑]", "-", text)).split())


def _meant_as_date(found: re.Match[str]) -> bool:
    """Whether a match is a date, and not a version, an address or a count."""
    parts = found.groupdict()
    if "n" in parts:
        return _fold(parts["n"]) in _ENGLISH
    if "a" in parts:
        return len(parts["y"]) == 4 or parts["s"] == "/"
    return "20" in parts["y"][:3] or parts["y"].startswith("19")


def _from_number(number: float, zone: tzinfo) -> datetime:
    """Read Unix time in seconds or milliseconds, or a spreadsheet's count of days."""
    if number >= 100_000:
        return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
    if not 32_874 <= number <= 73_050:  # 1990 to 2099
        raise InputError(f"{number:g} is not a date. Write it as 2026-03-25 14:30.")
    return (_SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))).replace(tzinfo=zone)


def _fold(name: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", name.casefold())))


@cache
def _foreign_months() -> dict[str, int]:
    """Map non-English month names to their numbers, leaving out ambiguous names."""
    meanings: dict[str, set[int]] = {}
    for language in _LANGUAGES:
        names = import_module(f"dateparser.data.date_translation_data.{language}").info
        for number, month in enumerate(_MONTHS.split(), 1):
            for name in names[month]:
                meanings.setdefault(_fold(name), set()).add(number)
    return {name: min(numbers) for name, numbers in meanings.items() if len(numbers) == 1}


def zone_named(name: str, home: tzinfo = UTC) -> tzinfo | None:
    """Return the time zone that an offset, an abbreviation or an IANA name stands for.

    An ambiguous abbreviation, such as IST, is read as `home`, the user's zone, if that uses it.
    """
    name = name.strip().replace("−", "-")
    if offset := _OFFSET.fullmatch(name):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-span if offset[1] == "-" else span) if span.days == 0 else None
    if name.upper() in _HOURS:
        return timezone(timedelta(hours=_HOURS[name.upper()]))
    if any(datetime(2020, month, 1, tzinfo=home).tzname() == name.upper() for month in (1, 7)):
        return home
    try:
        known = _NAMED.get(name.upper()) or (name if "/" in name else None)
        return ZoneInfo(known) if known else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def zone_in(text: str, home: tzinfo = UTC, *, cities: bool = True) -> tzinfo | None:
    """Find the zone that a remark names, such as "All times in CET" or "Times are in Helsinki"."""
    zones = [zone_named(found[0], home) for found in _IN_PROSE.finditer(text[:300])]
    for words in map(str.split, _PLACE.findall(text[:300]) if cities else ()):
        zones += [_cities().get(_fold("".join(words[:length]))) for length in (3, 2, 1)]
    return next(filter(None, zones), None)


@cache
def _cities() -> dict[str, ZoneInfo]:
    """Map each city's name, without case, accents or spaces, to its zone."""
    regions = ("Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Pacific")
    names = {
        z.rpartition("/")[2]: z for z in sorted(available_timezones()) if z.startswith(regions)
    }
    names |= {city: zone for zone, cities in _OTHER_CITIES.items() for city in cities.split(", ")}
    return {_fold(city): ZoneInfo(zone) for city, zone in names.items()}
