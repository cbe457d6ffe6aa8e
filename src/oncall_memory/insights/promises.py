"""Action items across incidents, with the same promise in several write-ups as one."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from oncall_memory.insights.failures import by_time
from oncall_memory.records.decisions import Edit, NewDecision
from oncall_memory.records.models import ActionItem, ActionStatus, Incident
from oncall_memory.records.names import Services
from oncall_memory.text.stemming import terms
from oncall_memory.text.wording import clip

_ADDRESS = re.compile(r"https?://\S+")
_SPECIFIC = 4  # terms; "Add monitoring" is one promise only within one service
_SHARED = 0.7  # of the longer wording's terms, which must hold all of the shorter's
_COMPARED = 10  # earlier promises for each of an item's rarest terms


# Plain dataclasses, since tens of thousands are made again after each change of the ledger.
@dataclass(slots=True)
class ItemMention:
    """An action item as one incident lists it."""

    incident_id: str
    title: str
    service: str | None
    occurred_at: datetime | None
    text: str


@dataclass(slots=True)
class Promise:
    """An action item as last worded. `key` names it in a change; `mentions` are oldest first."""

    key: str
    text: str
    status: ActionStatus
    owner: str | None
    url: str | None
    mentions: list[ItemMention]


class _Wording(NamedTuple):
    incident_id: str
    service: str | None
    text: str
    url: str | None


def promises_of(incidents: Iterable[Incident], services: Services) -> list[Promise]:
    """List the promises that these incidents made, oldest first. It blocks."""
    listed = [(one, item) for one in sorted(incidents, key=by_time) for item in one.action_items]
    keys = {name: services.key(name) for name in {one.service for one, _ in listed}}
    wordings = tuple(_Wording(one.id, keys[one.service], i.text, i.url) for one, i in listed)
    return [_promise([listed[at] for at in group]) for group in _same_promises(wordings)]


def change_of(
    promise: Promise, records: Sequence[Incident], values: dict[str, ActionStatus | str | None]
) -> NewDecision:
    """Return the decision that gives a promise a status or an owner, wherever it is listed."""
    edits = []
    for record, mention in zip(records, promise.mentions, strict=True):
        items = [
            item.model_copy(update=values) if item.text == mention.text else item
            for item in record.action_items
        ]
        edits.append(Edit(record, {"action_items": items}))
    changes = ", ".join(f"{name} {value or 'nobody'}" for name, value in values.items())
    # A summary outlives the deletion of another record, so it quotes none if there are several.
    name = f"“{clip(promise.text, 200)}”" if len(records) == 1 else promise.key
    return NewDecision("action_item", f"Action item {name}: {changes}.", edits)


def _promise(listed: Sequence[tuple[Incident, ActionItem]]) -> Promise:
    status: ActionStatus = "unknown"
    owner = url = None
    mentions = []
    for one, item in listed:
        # One that was done and then promised again is not known to be done.
        status = "open" if (status, item.status) == ("open", "unknown") else item.status
        owner, url = item.owner or owner, item.url or url
        mentions.append(ItemMention(one.id, one.title, one.service, one.occurred_at, item.text))
    key = hashlib.sha256(f"{mentions[0].incident_id}\n{mentions[0].text}".encode()).hexdigest()
    return Promise(key[:10], mentions[-1].text, status, owner, url, mentions)


@lru_cache(maxsize=1)  # ticking an item changes no wording
def _same_promises(wordings: tuple[_Wording, ...]) -> list[list[int]]:
    """Group the wordings' positions. Each is compared with a group's first, so none chain."""
    stems = [frozenset(terms(_ADDRESS.sub(" ", one.text[:1000]))) for one in wordings]
    uses = Counter(term for found in stems for term in found)

    def same(a: int, b: int) -> bool:
        one, other = wordings[a], wordings[b]
        shorter, longer = sorted((stems[a], stems[b]), key=len)
        if one.url and one.url == other.url and one.url[-1].isdigit():  # a ticket, not a manual
            return 2 * len(shorter & longer) >= len(shorter)
        if one.service and other.service and one.service != other.service:
            return False
        is_specific = len(shorter) >= _SPECIFIC or bool(one.service and other.service)
        return is_specific and shorter <= longer and len(shorter) >= _SHARED * len(longer)

    groups: list[list[int]] = []
    by_term: dict[str, list[list[int]]] = defaultdict(list)
    for at, wording in enumerate(wordings):
        # A term that no other item has cannot lead to one.
        rarest = sorted((t for t in stems[at] if uses[t] > 1), key=lambda t: (uses[t], t))[:2]
        rarest += [wording.url] if wording.url else []
        for group in (group for term in rarest for group in by_term[term][-_COMPARED:]):
            if wordings[group[-1]].incident_id != wording.incident_id and same(group[0], at):
                group.append(at)
                break
        else:
            groups.append([at])
            for term in rarest:
                by_term[term].append(groups[-1])
    return groups
