"""Gives action items the status of the Jira or GitHub issues that they link to."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from sqlalchemy import select

from oncall_memory.connectors.revising import revise
from oncall_memory.connectors.sources.base import SourceError, Tracker
from oncall_memory.connectors.store import SyncStore
from oncall_memory.db.database import Database
from oncall_memory.records import rows
from oncall_memory.records.models import ActionStatus, Incident
from oncall_memory.records.revisions import AUTOMATIC_KINDS, Actor, Revision
from oncall_memory.records.tables import incidents

_CHECKED = 200  # issues in one sync: at the usual interval, a sixth of GitHub's hourly limit

Statuses = dict[str, ActionStatus | None]


async def follow_issues(
    database: Database, store: SyncStore, tracker: Tracker, last_seen: Statuses, actor: Actor
) -> int:
    """Ask after the linked issues, the longest unchecked first. Returns the items that changed."""
    listed = incidents.c.record["action_items"]
    query = select(incidents.c.id, listed).where(listed.as_string().contains('"http'))
    async with database.reading() as connection:
        items = {row[0]: row[1] for row in await connection.execute(query)}
    urls = {item["url"] for found in items.values() for item in found if item["url"]}
    issue_at = {url: issue for url in sorted(urls) if (issue := tracker.issue_at(url))}

    linked = dict.fromkeys(issue_at.values())
    statuses: Statuses = {issue: None for issue in linked if issue not in last_seen}
    statuses |= {issue: status for issue, status in last_seen.items() if issue in linked}
    failure = None
    try:
        for issue in list(statuses)[:_CHECKED]:
            status = await tracker.status(issue)
            del statuses[issue]
            statuses[issue] = status  # at the end of the queue
    except SourceError as error:
        failure = error  # a rate limit must not waste the answers that came before it
    await store.update(issue_statuses=statuses)
    current = {url: status for url, issue in issue_at.items() if (status := statuses[issue])}
    changed = await _apply(database, items, current, actor)
    if failure:
        raise failure
    return changed


async def _apply(
    database: Database, items: Mapping[str, Any], current: Mapping[str, ActionStatus], actor: Actor
) -> int:
    """Store the `current` status of each link. `items` are the action items, by incident."""
    outdated = [
        id
        for id, found in items.items()
        if any(current.get(item["url"], item["status"]) != item["status"] for item in found)
    ]
    async with database.reading() as connection:
        revisions = await rows.load_revisions(connection, outdated)
    changed = 0
    for id, history in revisions.items():
        decided = _decided_by_people(history)
        new = {url: status for url, status in current.items() if url not in decided}
        count = sum(new.get(item["url"], item["status"]) != item["status"] for item in items[id])
        if count:
            await revise(database, [id], partial(_with_statuses, new), actor)
            changed += count
    return changed


def _with_statuses(by_url: Mapping[str, ActionStatus], incident: Incident) -> dict[str, Any]:
    items = [
        item.model_copy(update={"status": by_url.get(item.url or "", item.status)})
        for item in incident.action_items
    ]
    return {"action_items": items}


def _decided_by_people(revisions: Sequence[Revision]) -> set[str]:
    """Return the links of the items whose status a person changed, and did not change back."""
    original: dict[str, str] = {}
    changes = (c for r in revisions if r.kind not in AUTOMATIC_KINDS for c in r.changes)
    for change in (change for change in changes if change.field == "action_items"):
        before, after = _by_url(change.before), _by_url(change.after)
        for url in before.keys() & after.keys():
            if before[url] != after[url] and original.setdefault(url, before[url]) == after[url]:
                del original[url]
    return set(original)


def _by_url(items: Any) -> dict[str, str]:
    return {item["url"]: item["status"] for item in items or () if item.get("url")}
