"""Guesses an incident's service from its tags, its folder and the names in past incidents."""

import calendar
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from oncall_memory.records.models import MAX_NAME, Incident
from oncall_memory.records.names import service_key

_TAG = re.compile(
    r"(?i)(?:service|svc|app|application|component|system|(?P<loose>area|category))"
    r"\s*(?:::?|[/=])\s*(?P<name>\S.*)"
)
_WORD = re.compile(r"[^\W_]+(?:[._-][^\W_]+)*")  # whole, so `payments-api-v2` is one word
# A word in mid-sentence, where only a name has a capital, and the word after it.
_MID_SENTENCE = re.compile(r"(?<=[a-z,] )([^\W\d_][^\W_]+)(?![\w/@:-]|\.\w)(?= ?(\w*))")
_NOT_POSSESSIVE = re.compile(r"[^\W_]++(?!['’]s)")  # "From Kim's notes" names no service
_RUN_TOGETHER = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")  # Mail|DNS|Outage
_NOT_SERVICES = {
    *map(str.casefold, [*calendar.month_name, *calendar.month_abbr, *calendar.day_name]),
    *"""utc cet cest bst gmt pst pdt est edt cpu ram http https api url ip ips pr id oom ssl tls
    pending running ready notready failed error errors critical down unknown oomkilled
    incident incidents outage outages postmortem postmortems report reports review reviews rca docs
    archive drafts export files misc other cloud platform production staging service services team
    slack pagerduty pingdom""".split(),  # noqa: SIM905
}
_READ = 8_000  # characters of each record
_MOST_READ = 500  # records
_LONGEST_NAME = 4  # words
_FEW = 5  # records
_LEAST_MENTIONS = 3


class ServiceGuesser:
    """Guesses the affected service for incidents that name none."""

    def __init__(self, known: Iterable[str], history: Sequence[Incident]) -> None:
        """Start from the `known` services, and learn other names from the `history`."""
        self._known = {service_key(name): name for name in reversed(list(known))}
        self._known.pop(None, None)
        self._tag_uses = Counter(tag for incident in history for tag in set(incident.tags))
        self._most = max(_FEW, len(history) / 2)
        self._names = _proper_names([one.narrative for one in history if one.narrative])

    def propose(self, incident: Incident, folder: str = "") -> list[str]:
        """Guess up to three services for an incident, best first. `folder` holds its file."""
        tags = [tag for text in incident.tags if (tag := _TAG.fullmatch(text))]
        seen = " ".join([incident.description, *incident.symptoms])[:_READ] if self._known else ""
        in_words = (*incident.tags, folder, *_phrases(incident.title), *_phrases(seen[:2_000]))
        # A category that most records have names the wiki or the platform, and tells none apart.
        telling = [tag["name"] for tag in tags if self._tag_uses[tag[0]] <= self._most]
        names = [
            *(tag["name"] for tag in tags if not tag["loose"]),
            *(name for name in in_words if self._known and service_key(name) in self._known),
            *self.subjects(incident),
            *filter(_fits, telling),
        ]
        by_key: dict[str | None, str] = {}
        for name in (name for name in names if len(name) <= MAX_NAME):
            by_key.setdefault(service_key(name), self._known.get(service_key(name)) or name)
        return list(by_key.values())[:3]

    def subjects(self, incident: Incident) -> list[str]:
        """List the products and components that the title of a write-up names."""
        words: list[str] = []
        for word in _NOT_POSSESSIVE.findall(incident.title) if incident.narrative else ():
            parts = [word] if word.casefold() in self._names else _RUN_TOGETHER.split(word)
            words += map(str.casefold, parts)
        return [self._names[word] for word in dict.fromkeys(words) if word in self._names]


def _fits(name: str) -> bool:
    return _NOT_SERVICES.isdisjoint(name.casefold().split())


def _proper_names(write_ups: Sequence[str]) -> dict[str, str]:
    """Find likely product names: words that postmortems often capitalise in mid-sentence.

    Returns them keyed by their lower case. Names that most postmortems use, such as the company's,
    and halves of longer names are left out.
    """
    found = [_MID_SENTENCE.findall(text[:_READ]) for text in write_ups[:_MOST_READ]]
    uses = Counter(word for pairs in found for word, _ in pairs)
    halves = Counter(word for pairs in found for word, after in pairs if after.istitle())
    spread = Counter(word for pairs in found for word in {word.casefold() for word, _ in pairs})
    return {
        word.casefold(): word
        for word, count in reversed(uses.most_common())
        if not word.islower() and count >= max(_LEAST_MENTIONS, uses[word.lower()] / 3)
        if spread[word.casefold()] <= max(_FEW, len(found) / 3)
        if 2 * halves[word] <= count and _fits(word)
    }


def _phrases(text: str) -> Iterator[str]:
    """Yield every run of one to four consecutive words in the text."""
    words = _WORD.findall(text)
    for start in range(len(words)):
        for length in range(_LONGEST_NAME, 0, -1):
            yield " ".join(words[start : start + length])
