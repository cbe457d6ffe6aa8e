"""Runs one sync: lists the source, reads what changed, marks what is gone. It deletes nothing."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from sqlalchemy import Row, case, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from oncall_memory.connectors import reading
from oncall_memory.connectors.models import ConnectorConfig, Fetched, Item, SourceError
from oncall_memory.connectors.reading import ParsedItems, Source, SourceRecord
from oncall_memory.connectors.sites import GitHub, Jira
from oncall_memory.connectors.tables import connectors, items, synced
from oncall_memory.db.database import Database
from oncall_memory.errors import NotFoundError
from oncall_memory.imports.models import Notice, ReadOptions, RecordResult
from oncall_memory.imports.service import Transfer
from oncall_memory.imports.sources import digest
from oncall_memory.records import entries, rows
from oncall_memory.records.entries import MISSING_AT_SOURCE
from oncall_memory.records.ledger import find_entry, save_entry
from oncall_memory.records.models import MAX_NAME, Incident
from oncall_memory.records.revisions import AUTOMATIC_KINDS, Actor, Revision
from oncall_memory.records.tables import incidents
from oncall_memory.runbooks.models import Runbook
from oncall_memory.runbooks.service import Runbooks

_BATCH_ITEMS = 250
_BATCH_BYTES = 100_000_000
_NOTES_KEPT = 10  # of one item
_ISSUES_CHECKED = 200  # in one sync: at the usual interval, a sixth of GitHub's hourly limit
_RECORD_ID = func.coalesce(synced.c.incident_id, synced.c.runbook_id).label("record_id")

Links = Mapping[str, Sequence[Row[Any]]]  # rows of `synced`, by each of their fingerprints


class Sync:
    """One run of a connector, which imports what changed in git, Confluence, Jira or GitHub.

    Each batch is saved, so the next run resumes where a failed one stopped.
    """

    def __init__(
        self, connector: Row[Any], database: Database, transfer: Transfer, runbooks: Runbooks
    ) -> None:
        self.config = ConnectorConfig.model_validate(connector.config)
        self.counts: Counter[str] = Counter()  # by the fields of `SyncRun`
        self._id = connector.id
        self._boilerplate = connector.boilerplate
        self._issues = connector.issue_statuses
        self._database = database
        self._transfer = transfer
        self._runbooks = runbooks
        self._actor = Actor(f"connector {connector.name}")
        self._listed: dict[str, Item] = {}

    async def run(self, source: Source, options: ReadOptions) -> None:
        self._listed = {item.key: item for item in await source.listing()}
        self.counts["listed"] = len(self._listed)
        ours = items.c.connector_id == self._id
        async with self._database.reading() as connection:
            read = await connection.execute(select(items.c.key, items.c.version).where(ours))
            known = {row.key: row.version for row in read}
        if known and not self._listed:
            raise SourceError(
                f"The source lists nothing, where it had {len(known):,}. Nothing was changed. "
                "Check that it has not moved, and that the account may still see it."
            )
        changed = [item for key, item in self._listed.items() if known.get(key) != item.state]
        if changed and self.config.runbooks:
            if fetched := [one async for one in source.fetch([*self._listed.values()])]:
                await self._store_runbooks(fetched, options)
        elif changed:
            async for fetched in _batches(source.fetch(changed)):
                await self._store_incidents(fetched, options)
        if gone := known.keys() - self._listed.keys():
            await self._mark_missing(gone)
            async with self._database.transaction() as connection:  # read them if they come back
                await connection.execute(delete(items).where(ours, rows.among(items.c.key, gone)))
        if isinstance(source, Jira | GitHub):
            await self._follow_issues(source)

    async def save(self, **columns: object) -> None:
        """Save the sync's state, and any further `columns`, in the connector's database row."""
        state = {"boilerplate": self._boilerplate, "issue_statuses": self._issues, **columns}
        saving = update(connectors).where(connectors.c.id == self._id).values(state)
        async with self._database.transaction() as connection:
            if not (await connection.execute(saving)).rowcount:
                raise NotFoundError("The connector was removed while it was being synced.")

    async def _store_incidents(self, fetched: Sequence[Fetched], options: ReadOptions) -> None:
        read = partial(reading.read_incidents, fetched, options, self._boilerplate)
        parsed = await asyncio.to_thread(read)
        self._boilerplate = parsed.boilerplate
        links = await self._links(parsed.records)

        # What is known to be a stored record goes in under that id, however it was edited.
        # The importer refuses that if it is plainly another incident, and then decides by itself.
        recognised = list(zip(parsed.records, self._recognise(parsed.records, links), strict=True))
        known = [(one, _as_stored(one, link)) for one, link in recognised if link]
        unknown = [one for one, link in recognised if not link]
        results = await self._import([stored for _, stored in known])
        unknown += [one for (one, _), (_, r) in zip(known, results, strict=True) if not r.incident]
        results = [(one, result) for one, result in results if result.incident]

        # One that resembles a deleted record may only update a record that is still here.
        trial = await self._import([one for one in unknown if _deleted(one, links)], dry_run=True)
        barred = {one.record.id: one for one, result in trial if result.action == "created"}
        results += await self._import([one for one in unknown if one.record.id not in barred])

        held = []
        for one, result in results:
            if not (incident := result.incident):
                parsed.unread.append(Notice.at(one.origin, result.notes[0]))
                continue
            held.append(await self._link(one, result.action, incident_id=incident.id))
            if MISSING_AT_SOURCE in incident.extra:
                await self._revise(incident.id, _without_mark)
        await self._finish(fetched, parsed, held, barred.values(), links)

    async def _import(
        self, found: Sequence[SourceRecord], *, dry_run: bool = False
    ) -> list[tuple[SourceRecord, RecordResult]]:
        if not found:
            return []
        origins = {one.record.id: one.origin for one in found}
        results = await self._transfer.take(
            [one.record for one in found], origins, actor=self._actor, dry_run=dry_run
        )
        return [(one, results[one.record.id]) for one in found]

    async def _store_runbooks(self, fetched: Sequence[Fetched], options: ReadOptions) -> None:
        parsed = await asyncio.to_thread(reading.read_runbooks, fetched, options)
        links = await self._links(parsed.records)
        before = {runbook.id: runbook for runbook in await self._runbooks.all()}
        recognised = self._recognise(parsed.records, links)
        taken = {link.record_id for link in recognised if link}
        wanted, barred = {}, []
        for one, link in zip(parsed.records, recognised, strict=True):
            id = link.record_id if link else _runbook_id(one.record, before, taken, self.config)
            if id not in before and _deleted(one, links):
                barred.append(one)
            else:
                wanted[id] = one
        books = [one.record.model_copy(update={"id": id}) for id, one in wanted.items()]
        stored = await self._runbooks.store(books, actor=self._actor)
        actions = dict.fromkeys(before, "unchanged") | dict.fromkeys(stored.created, "created")
        actions |= dict.fromkeys(stored.replaced, "updated")
        linked = [id for id in wanted if id in actions]  # a copy of another is not stored
        held = [await self._link(wanted[id], actions[id], runbook_id=id) for id in linked]
        await self._finish(fetched, parsed, held, barred, links)

    async def _links(self, found: Sequence[SourceRecord]) -> Links:
        """Load the rows that say which incident or runbook each fetched record was stored as.

        They are keyed by a hash of the record's location or content. Rows of records that are still
        at their source come first.
        """
        wanted = [fingerprint for one in found for fingerprint in one.fingerprints]
        query = select(synced, _RECORD_ID).where(synced.c.fingerprints.overlap(wanted))
        query = query.order_by(synced.c.action == "missing", synced.c.at.desc())
        links = defaultdict(list)
        async with self._database.reading() as connection:
            for link in await connection.execute(query):
                for fingerprint in link.fingerprints:
                    links[fingerprint].append(link)
        return links

    def _recognise(self, found: Sequence[SourceRecord], links: Links) -> list[Row[Any] | None]:
        """For each fetched record, find the row that an earlier sync saved for it, or None.

        It is matched by its location at the source, or by its content if it was renamed.
        """
        claimed = set()

        def claim(candidates: Iterable[Row[Any]]) -> Row[Any] | None:
            for link in candidates:
                if link.record_id and link.record_id not in claimed:
                    claimed.add(link.record_id)
                    return link
            return None

        def renamed(one: SourceRecord) -> list[Row[Any]]:
            alike = (link for fingerprint in one.content for link in links[fingerprint])
            return [link for link in alike if one.place and link.item_key not in self._listed]

        in_place = [claim(links[one.place or ""]) for one in found]
        return [link or claim(renamed(one)) for one, link in zip(found, in_place, strict=True)]

    async def _link(self, one: SourceRecord, action: str, key: str = "", **record_id: str) -> str:
        """Save which incident or runbook a fetched file, page or issue was stored as.

        `action` is "created", "updated" or "unchanged". Returns the key of the saved row.
        """
        key, now = key or digest(record_id), func.clock_timestamp()
        link = {"item_key": one.item.key, "file_key": one.origin.file_key, **record_id}
        row: dict[str, Any] = {**link, "fingerprints": one.fingerprints, "action": "", "at": now}
        # An unchanged record keeps its last action, unless that was to mark it as missing.
        is_back = synced.c.action == "missing"
        changes = row | {
            "action": case((is_back, "updated"), else_=synced.c.action),
            "at": case((is_back, now), else_=synced.c.at),
        }
        if action != "unchanged":
            self.counts[action] += 1
            row = changes = row | {"action": action}
        adding = insert(synced).values(connector_id=self._id, key=key, **row)
        async with self._database.transaction() as connection:
            await connection.execute(adding.on_conflict_do_update(synced.primary_key, set_=changes))
        return key

    async def _finish(
        self,
        fetched: Sequence[Fetched],
        parsed: ParsedItems,
        held: Collection[str],
        barred: Collection[SourceRecord],
        links: Links,
    ) -> None:
        """Mark a batch of fetched files as imported, so that they are skipped until they change.

        Records that the files no longer contain are marked as missing. `held` has the keys of those
        that remain, and `barred` are those that a user deleted, which are not imported again.
        """
        self.counts.update(fetched=len(fetched), kept_out=len(barred))
        for one in barred:  # its link follows its item's edits, so that a later rename is seen too
            await self._link(one, "unchanged", _deleted(one, links)[0].key)
        notices = defaultdict(list)
        for notice in parsed.unread:
            notices[notice.file].append(notice)
        notes = {
            item: reading.notice_lines(notices[item.name][:_NOTES_KEPT]) for item, _ in fetched
        }
        # Of an item that could not be read, nothing is known to be gone.
        await self._mark_missing([item.key for item in notes if not notes[item]], held)
        await self.save()
        adding = insert(items).values(connector_id=self._id)
        fresh = {name: adding.excluded[name] for name in ("version", "not_read")}
        async with self._database.transaction() as connection:
            await connection.execute(
                adding.on_conflict_do_update(items.primary_key, set_=fresh),
                [{"key": one.key, "version": one.state, "not_read": notes[one]} for one in notes],
            )

    async def _mark_missing(self, item_keys: Collection[str], held: Collection[str] = ()) -> None:
        """Flag imported incidents or runbooks as no longer present in git, Jira or the like.

        `item_keys` are their files, pages or issues. `held` has the keys of records to leave alone.
        """
        gone = (synced.c.connector_id == self._id) & (synced.c.action != "missing")
        gone &= rows.among(synced.c.item_key, item_keys) & ~rows.among(synced.c.key, held)
        gone &= _RECORD_ID.is_not(None)
        async with self._database.reading() as connection:
            ids = list(await connection.scalars(select(synced.c.incident_id).where(gone)))
        mark = {MISSING_AT_SOURCE: f"{datetime.now(UTC):%F}"}
        for id in filter(None, ids):
            await self._revise(id, lambda incident: {"extra": mark | incident.extra})
        marking = update(synced).where(gone).values(action="missing", at=func.clock_timestamp())
        async with self._database.transaction() as connection:
            await connection.execute(marking)
        self.counts["missing"] += len(ids)

    async def _follow_issues(self, tracker: Jira | GitHub) -> None:
        """Copy the status of Jira or GitHub issues to the action items that link to them.

        One sync checks a limited number, starting with those unchecked for longest.
        """
        listed = incidents.c.record["action_items"]
        query = select(incidents.c.id, listed).where(listed.as_string().contains('"http'))
        linking = defaultdict(list)
        async with self._database.reading() as connection:
            for id, action_items in await connection.execute(query):
                for item in action_items:
                    if issue := tracker.issue_at(item["url"] or ""):
                        linking[issue].append((id, item))
        self._issues = {issue: seen for issue, seen in self._issues.items() if issue in linking}
        for issue in [*sorted(linking.keys() - self._issues), *self._issues][:_ISSUES_CHECKED]:
            status = await tracker.status(issue)
            self._issues.pop(issue, None)
            self._issues[issue] = status  # at the end of the queue
            for id, item in linking[issue]:
                if status and status != item["status"]:
                    await self._set_status(id, item["url"], status)

    async def _set_status(self, id: str, url: str, status: str) -> None:
        """Set the status of an incident's action item, unless a person has changed it."""
        async with self._database.reading() as connection:
            revisions = (await rows.load_revisions(connection, [id])).get(id, [])
        if not _was_set_by_a_person(url, revisions):
            await self._revise(id, partial(_with_status, url, status))
            self.counts["action_items"] += 1

    async def _revise(self, id: str, values: Callable[[Incident], dict[str, Any]]) -> None:
        """Update an incident's fields with `values(incident)`, recording it as an import."""
        author = self._actor.author
        async with self._database.writing() as (connection, change):
            if entry := await find_entry(connection, id):
                entry = entries.revised(entry, values(entry.incident), "imported", author)
                await save_entry(connection, entry, change)


async def _batches(fetching: AsyncIterator[Fetched]) -> AsyncIterator[list[Fetched]]:
    """Group fetched files into batches. If fetching fails, yield the partial batch, then raise."""
    batch: list[Fetched] = []
    try:
        async for one in fetching:
            batch.append(one)
            if len(batch) >= _BATCH_ITEMS or sum(len(data) for _, data in batch) > _BATCH_BYTES:
                yield batch
                batch = []
    except SourceError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def _as_stored(one: SourceRecord, link: Row[Any]) -> SourceRecord:
    """Copy a fetched incident with its stored version's id, so that importing it is an update."""
    record = one.record.model_copy(update={"id": link.record_id})
    origin = replace(one.origin, made_id=None, file_key=link.file_key)
    return replace(one, record=record, origin=origin)


def _deleted(one: SourceRecord, links: Links) -> list[Row[Any]]:
    """Return the sync rows showing that a fetched record was imported before and then deleted.

    None is found if its location, id, text and dated title have all changed at once.
    """
    return [link for mark in one.fingerprints for link in links[mark] if not link.record_id]


def _without_mark(incident: Incident) -> dict[str, Any]:
    return {"extra": {k: v for k, v in incident.extra.items() if k != MISSING_AT_SOURCE}}


def _with_status(url: str, status: str, incident: Incident) -> dict[str, Any]:
    action_items = [
        item.model_copy(update={"status": status}) if item.url == url else item
        for item in incident.action_items
    ]
    return {"action_items": action_items}


def _was_set_by_a_person(url: str, revisions: Sequence[Revision]) -> bool:
    """Whether a person changed the status of the action item at `url`, and did not revert it."""

    def status_in(action_items: Any) -> str | None:
        return next((one["status"] for one in action_items or () if one.get("url") == url), None)

    changes = (c for r in revisions if r.kind not in AUTOMATIC_KINDS for c in r.changes)
    pairs = [
        (status_in(c.before), status_in(c.after)) for c in changes if c.field == "action_items"
    ]
    edits = [(before, after) for before, after in pairs if before and after and before != after]
    return bool(edits) and edits[0][0] != edits[-1][1]


def _runbook_id(
    runbook: Runbook, held: Mapping[str, Runbook], taken: set[str], config: ConnectorConfig
) -> str:
    """Choose the id under which to store a runbook that a connector fetched.

    It reuses the id of an uploaded copy, and never that of another runbook. `held` are the stored
    runbooks, and `taken` the ids that this sync has matched already.
    """
    for book in held.values():
        is_uploaded = "://" not in (book.source_url or "") and book.id not in taken
        is_alike = book.id == runbook.id or book.steps == runbook.steps
        if is_uploaded and is_alike and book.title == runbook.title:
            return book.id
    if runbook.id not in held:
        return runbook.id
    return f"{runbook.id[: MAX_NAME - 7]}-{digest([config.name, runbook.source_url])[:6]}"
