"""Counts a record's action items by status, and merges imported ones into them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from oncall_memory.records.models import MAX_ITEMS, ActionItem, ActionStatus
from oncall_memory.text.wording import clip

# Most write-ups state no status, so an unknown one is never called open.
STATUS_WORDS: dict[ActionStatus, str] = {
    "open": "open",
    "unknown": "status unknown",
    "done": "done",
    "dropped": "dropped",
}
UNDONE: tuple[ActionStatus, ...] = ("open", "unknown")


def undone(items: Iterable[ActionItem]) -> list[ActionItem]:
    """Return the action items not known to be done or dropped, the open ones first."""
    left = (item for item in items if item.status in UNDONE)
    return sorted(left, key=lambda item: item.status != "open")


def tally(statuses: Iterable[ActionStatus]) -> str:
    """Count action items by status, as in "1 open, 2 of unknown status"."""
    counts = Counter(statuses)
    words: dict[ActionStatus, str] = {**STATUS_WORDS, "unknown": "of unknown status"}
    return ", ".join(f"{counts[status]:,} {words[status]}" for status in words if counts[status])


def undone_line(items: Iterable[ActionItem]) -> str | None:
    """Summarise the unfinished action items in one line, or return None if there are none."""
    if not (left := undone(items)):
        return None
    counts = tally(item.status for item in left)
    return f"{counts}{', such as' if left[1:] else ':'} “{clip(left[0].text, 56)}”"


def with_imported(kept: Sequence[ActionItem], imported: Sequence[ActionItem]) -> list[ActionItem]:
    """Merge imported action items into the stored ones, without overwriting stored values."""
    offered = {item.text: item for item in imported}
    merged = []
    for item in kept:
        other = offered.pop(item.text, item)
        gaps = {"owner": item.owner or other.owner, "url": item.url or other.url}
        status = other.status if item.status == "unknown" else item.status
        merged.append(item.model_copy(update=gaps | {"status": status}))
    return [*merged, *offered.values()][:MAX_ITEMS]
