"""Time zones as people name them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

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
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?(\d\d))?", re.IGNORECASE)
_IN_PROSE = re.compile(
    r"\b(?:(?:UTC|GMT) ?[+-]\d\d?(?::?\d\d)?|[A-Z][a-z]+/[A-Z][A-Za-z_]+"
    r"|(?:Central|Eastern|Western) European|Pacific|Mountain|Central|Eastern|[A-Z]{2,4})\b"
)


def zone_named(name: str, home: tzinfo = UTC) -> tzinfo | None:
    """The user's own zone, `home`, settles abbreviations that several places use, such as IST."""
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


def zone_in(text: str, home: tzinfo = UTC) -> tzinfo | None:
    """The first zone that a remark such as `All times in CET` names."""
    zones = (zone_named(found[0], home) for found in _IN_PROSE.finditer(text[:300]))
    return next(filter(None, zones), None)
