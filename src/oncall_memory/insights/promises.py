"""Lists action items across incidents, merging those that several postmortems repeat."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from oncall_memory.insights.failures import by_time
from oncall_memory.insights.models import ItemMention, Promise
from oncall_memory.records.models import ActionItem, ActionStatus, Incident
from oncall_memory.records.names import Services
from oncall_memory.text.stemming import terms

_ADDRESS = re.compile(r"https?://\S+")
_SPECIFIC = 4  # terms; "Add monitoring" is one promise only within one service
_SHARED = 0.7  # of the longer wording's terms, which must hold all of the shorter's
_COMPARED = 10  # earlier promises for each of an item's rarest terms
_SMALL = 1_000  # items, which are all compared again so that the order of changes leaves no trace

_Listing = tuple[Incident, ActionItem]
_ItemKey = tuple[str, str | None, str, str | None]  # an item's incident, service, text and link


class _Wording(NamedTuple):
    """The parts of an action item by which it is compared with others."""

    terms: frozenset[str]
    service: str | None
    url: str | None


@dataclass(slots=True, eq=False)
class _PromiseGroup:
    """Action items from different incidents that describe the same task."""

    wordings: dict[str, _Wording] = field(default_factory=dict)  # by incident
    listings: list[_Listing] = field(default_factory=list)
    promise: Promise | None = None


class PromiseReader:
    """Collects incidents' action items, merging duplicates. It blocks, and is not thread-safe."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._groups: dict[_ItemKey, _PromiseGroup] = {}
        self._by_term: dict[str, list[_PromiseGroup]] = defaultdict(list)
        self._uses: Counter[str] = Counter()

    def read(self, incidents: Iterable[Incident]) -> list[Promise]:
        """List the incidents' action items, oldest first, with duplicates merged."""
        listed = {
            (one.id, one.service, item.text, item.url): (one, item)
            for one in sorted(incidents, key=by_time)
            for item in one.action_items
        }
        if len(listed) <= _SMALL:
            self._groups, self._by_term, self._uses = {}, defaultdict(list), Counter()
        for gone in self._groups.keys() - listed.keys():
            del self._groups.pop(gone).wordings[gone[0]]
        self._add([key for key in listed if key not in self._groups])
        now: dict[_PromiseGroup, list[_Listing]] = defaultdict(list)
        for key, listing in listed.items():
            now[self._groups[key]].append(listing)
        for group, listings in now.items():
            if group.listings != listings:
                group.listings, group.promise = listings, _promise(listings)
        return [group.promise for group in now if group.promise]

    def _add(self, keys: Sequence[_ItemKey]) -> None:
        """Put each new action item in the group of an equivalent item, or in a new group."""
        stems = [frozenset(terms(_ADDRESS.sub(" ", text[:1000]))) for _, _, text, _ in keys]
        self._uses.update(term for found in stems for term in found)
        for key, found in zip(keys, stems, strict=True):
            incident_id, service, _, url = key
            wording = _Wording(found, self._services.key(service), url)
            rarest = sorted(found, key=lambda term: (self._uses[term], term))
            # A term that no other item has cannot lead to one, but a later item may bring it.
            leads = [term for term in rarest if self._uses[term] > 1][:2] + ([url] if url else [])
            for group in (group for term in leads for group in self._by_term[term][-_COMPARED:]):
                first = next(iter(group.wordings.values()), None)
                if first and incident_id not in group.wordings and _is_same(first, wording):
                    break
            else:
                group = _PromiseGroup()
                for term in {*leads, *rarest[:2]}:
                    self._by_term[term].append(group)
            group.wordings[incident_id] = wording
            self._groups[key] = group


def _is_same(one: _Wording, other: _Wording) -> bool:
    """Whether two action items are one task: they link the same ticket or are worded alike."""
    shorter, longer = sorted((one.terms, other.terms), key=len)
    if one.url and one.url == other.url and one.url[-1].isdigit():  # a ticket, not a manual
        return 2 * len(shorter & longer) >= len(shorter)
    if one.service and other.service and one.service != other.service:
        return False
    is_specific = len(shorter) >= _SPECIFIC or bool(one.service and other.service)
    return is_specific and shorter <= longer and len(shorter) >= _SHARED * len(longer)


def _promise(listings: Sequence[_Listing]) -> Promise:
    """Merge duplicates of an action item, keeping the latest wording, status, owner and link."""
    status: ActionStatus = "unknown"
    owner = url = None
    mentions = []
    for one, item in listings:
        # One that was done and then promised again is not known to be done.
        status = "open" if (status, item.status) == ("open", "unknown") else item.status
        owner, url = item.owner or owner, item.url or url
        mentions.append(ItemMention(one.id, one.title, one.service, one.occurred_at, item.text))
    key = hashlib.sha256(f"{mentions[0].incident_id}\n{mentions[0].text}".encode()).hexdigest()
    return Promise(key[:10], mentions[-1].text, status, owner, url, mentions)
