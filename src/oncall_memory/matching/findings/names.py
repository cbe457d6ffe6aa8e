"""Which service a write-up may be about, in the names that its own history uses."""

import calendar
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from oncall_memory.records.models import Incident
from oncall_memory.records.names import service_key

_READ = 8_000  # characters of each record
_WORD = re.compile(r"(?<![\w/.:@-])[^\W\d_][^\W_]*(?:-[^\W_]+)*(?![\w/@])")
_TAG = re.compile(r"(?i)(?:service|component|system|area|category)\s*[:=]+\s*(\S.{0,60})")
_NOT_NAMES = {
    *map(str.casefold, [*calendar.month_name, *calendar.month_abbr, *calendar.day_name]),
    *("utc", "cet", "cest", "bst", "gmt", "pst", "pdt", "est", "edt", "cpu", "ram", "http"),
    *(
        "https",
        "api",
        "url",
        "ip",
        "ips",
        "pr",
        "id",
        "oom",
        "oomkilled",
        "slack",
        "pagerduty",
        "pingdom",
    ),
}


class ServiceNames:
    """The services that records name, and the proper names that recur in the write-ups."""

    def __init__(self, services: Iterable[str], history: Sequence[Incident]) -> None:
        self._services = {service_key(name): name for name in reversed(list(services))}
        spellings: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
        records: Counter[str | None] = Counter()
        for incident in history:
            words = list(_mid_sentence_words(_text(incident)))
            records.update({service_key(word) for word in words})
            for word in words:
                spellings[service_key(word)][word] += 1
        # A name in most write-ups is the company's or the platform's, and tells none apart.
        most = max(3, len(history) // 3)
        self._names = {
            key: written.most_common(1)[0][0]
            for key, written in spellings.items()
            if records[key] <= most and key not in _NOT_NAMES and _is_proper(written)
        }

    def propose(self, incident: Incident) -> list[str]:
        """Up to three, the likeliest first. Each occurs in what was seen of the incident."""
        seen = " ".join([incident.title, incident.description, *incident.symptoms])[:_READ]
        in_title, in_all = set(_keys(incident.title)), Counter(_keys(_text(incident)))
        candidates = [
            key
            for key in dict.fromkeys(_keys(seen))
            if key in self._services
            or (key in self._names and in_all[key] + 2 * (key in in_title) > 3)
        ]
        candidates.sort(key=lambda k: (k not in self._services, k not in in_title, -in_all[k]))
        names = [self._services.get(key) or self._names[key] for key in candidates]
        tagged = [found[1] for tag in incident.tags if (found := _TAG.fullmatch(tag))]
        return list({service_key(name): name for name in [*names[:2], *tagged, *names]}.values())[
            :3
        ]


def _text(incident: Incident) -> str:
    return (incident.narrative or incident.description)[:_READ]


def _keys(text: str) -> Iterator[str | None]:
    """Of each word and each two words, so that "ingress controller" finds `ingress-controller`."""
    words = _WORD.findall(text)
    for at, word in enumerate(words):
        yield from map(service_key, dict.fromkeys([" ".join(words[at : at + 2]), word]))


def _mid_sentence_words(text: str) -> Iterator[str]:
    """Only there does a capital mean a name."""
    for line in text.splitlines():
        for found in () if line.startswith("#") else _WORD.finditer(line):
            if re.fullmatch(r"[a-z,] ", line[max(0, found.start() - 2) : found.start()]):
                yield found[0]


def _is_proper(spellings: Counter[str]) -> bool:
    """Often written with a capital or, as in `fluent-bit`, a hyphen."""
    marked = sum(count for word, count in spellings.items() if not word.islower() or "-" in word)
    return len(next(iter(spellings))) > 2 and 3 * marked >= spellings.total() > 1
