"""One sync: list the source, read what changed, and mark what is gone. It deletes nothing."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from oncall_memory.connectors.models import Action, ConnectorConfig
from oncall_memory.connectors.reading import (
    Batch,
    Found,
    described,
    read_incidents,
    read_runbooks,
)
from oncall_memory.connectors.revising import revise
from oncall_memory.connectors.sources.base import Fetched, Item, Source, SourceError
from oncall_memory.connectors.store import Link, SyncStore
from oncall_memory.db.database import Database
from oncall_memory.imports.importing import RecordResult
from oncall_memory.imports.models import Notice, ReadOptions
from oncall_memory.imports.service import Transfer
from oncall_memory.imports.sources import digest
from oncall_memory.records.entries import MISSING_AT_SOURCE
from oncall_memory.records.models import MAX_NAME, Incident
from oncall_memory.records.revisions import Actor
from oncall_memory.runbooks.models import Runbook
from oncall_memory.runbooks.service import Runbooks

_BATCH_ITEMS = 250
_BATCH_BYTES = 100_000_000
_NOTES_KEPT = 10  # of one item

Links = Mapping[str, Sequence[Link]]  # by fingerprint


@dataclass
class Sync:
    """Progress is saved after each batch, so the next sync goes on where a failed one ended."""

    config: ConnectorConfig
    options: ReadOptions
    boilerplate: list[str]
    store: SyncStore
    database: Database
    transfer: Transfer
    runbooks: Runbooks
    counts: Counter[str] = field(default_factory=Counter)  # by the fields of `Run`
    _listed: dict[str, Item] = field(default_factory=dict)

    @property
    def actor(self) -> Actor:
        return Actor(f"connector {self.config.name}")

    async def run(self, source: Source) -> None:
        self._listed = {item.key: item for item in await source.listing()}
        self.counts["listed"] = len(self._listed)
        known = await self.store.versions()
        if known and not self._listed:
            raise SourceError(
                f"The source lists nothing, where it had {len(known):,}. Nothing was changed. "
                "Check that it has not moved, and that the account may still see it."
            )
        changed = [item for key, item in self._listed.items() if known.get(key) != item.state]
        if changed and self.config.runbooks:
            # A runbook may take its steps from another, so they are read together.
            await self._take_runbooks([one async for one in source.fetch([*self._listed.values()])])
        elif changed:
            async for fetched in _batches(source.fetch(changed)):
                await self._take_incidents(fetched)
        if gone := known.keys() - self._listed.keys():
            await self._mark_missing([n for n in await self.store.present() if n.item_key in gone])
            await self.store.forget_items(gone)

    async def _take_incidents(self, fetched: Sequence[Fetched]) -> None:
        batch = await asyncio.to_thread(read_incidents, fetched, self.options, self.boilerplate)
        self.boilerplate = batch.boilerplate
        links = await self.store.links(mark for one in batch.found for mark in one.fingerprints)

        # What is known to be a stored record goes in under that id, however it was edited.
        # The importer refuses that if it is plainly another incident, and then decides by itself.
        known, unknown = [], []
        for one, link in zip(batch.found, self._recognise(batch.found, links), strict=True):
            if link:
                record = one.record.model_copy(update={"id": link.record_id})
                origin = replace(one.origin, made_id=None, file_key=link.file_key)
                known.append((one, replace(one, record=record, origin=origin)))
            else:
                unknown.append(one)
        results = []
        for (one, same), effect in zip(known, await self._import(k for _, k in known), strict=True):
            if effect.incident:
                results.append((same, effect))
            else:
                unknown.append(one)

        # One that resembles a deleted record may only update a record that is still here.
        doubted = [one for one in unknown if _deleted(one, links)]
        effects = await self._import(doubted, dry_run=True)
        barred = [one for one, e in zip(doubted, effects, strict=True) if e.action == "created"]
        barred_ids = {one.record.id for one in barred}
        admitted = [one for one in unknown if one.record.id not in barred_ids]
        results += zip(admitted, await self._import(admitted), strict=True)

        saved: list[tuple[Link, Action | None]] = []
        for one, effect in results:
            if effect.incident is None:
                batch.problems.append(Notice.at(one.origin, effect.notes[0]))
            else:
                action = effect.action if effect.action in ("created", "updated") else None
                saved.append((_link(one, incident_id=effect.incident.id), action))
        back = [
            e.incident.id
            for _, e in results
            if e.incident and MISSING_AT_SOURCE in e.incident.extra
        ]
        await revise(self.database, back, _without_mark, self.actor)
        await self._finish(fetched, batch, saved, barred, links)

    async def _import(
        self, found: Iterable[Found[Incident]], *, dry_run: bool = False
    ) -> list[RecordResult]:
        records = [(one.record, one.origin) for one in found]
        if not records:
            return []
        origins = {record.id: origin for record, origin in records}
        _, effects = await self.transfer.take(
            [record for record, _ in records], origins, actor=self.actor, dry_run=dry_run
        )
        return [effects[record.id] for record, _ in records]

    async def _take_runbooks(self, fetched: Sequence[Fetched]) -> None:
        if not fetched:
            return
        batch = await asyncio.to_thread(read_runbooks, fetched, self.options)
        links = await self.store.links(mark for one in batch.found for mark in one.fingerprints)
        held = {runbook.id: runbook for runbook in await self.runbooks.all()}
        wanted: dict[str, tuple[Found[Runbook], Runbook]] = {}
        barred = []
        recognised = self._recognise(batch.found, links)
        taken = {link.record_id for link in recognised if link}
        for one, link in zip(batch.found, recognised, strict=True):
            id = (link and link.record_id) or _runbook_id(one.record, held, taken, self.config)
            if id not in held and _deleted(one, links):
                barred.append(one)
            else:
                wanted[id] = one, one.record.model_copy(update={"id": id})
        stored = await self.runbooks.store([book for _, book in wanted.values()], actor=self.actor)
        actions: dict[str, Action | None] = dict.fromkeys(held)
        actions |= dict.fromkeys(stored.created, "created")
        actions |= dict.fromkeys(stored.replaced, "updated")
        # A copy of another runbook is not stored, and so has no link.
        saved = [
            (_link(one, runbook_id=id), actions[id])
            for id, (one, _) in wanted.items()
            if id in actions
        ]
        await self._finish(fetched, batch, saved, barred, links)

    def _recognise(self, found: Sequence[Found[Any]], links: Links) -> list[Link | None]:
        """Find the stored record of each: the one from its item, or from an item that is gone."""
        claimed = set()

        def claim(candidates: Sequence[Link]) -> Link | None:
            for link in candidates:
                if link.record_id and link.record_id not in claimed:
                    claimed.add(link.record_id)
                    return link
            return None

        def renamed(one: Found[Any]) -> list[Link]:
            alike = (link for mark in one.content for link in links.get(mark, ()))
            return [link for link in alike if one.place and link.item_key not in self._listed]

        in_place = [claim(links.get(one.place or "", ())) for one in found]
        return [link or claim(renamed(one)) for one, link in zip(found, in_place, strict=True)]

    async def _finish(
        self,
        fetched: Sequence[Fetched],
        batch: Batch[Any],
        saved: list[tuple[Link, Action | None]],
        barred: Sequence[Found[Any]],
        links: Links,
    ) -> None:
        """Save what became of a batch, and mark the records that its items no longer hold."""
        self.counts.update(action for _, action in saved if action)
        self.counts.update(fetched=len(fetched), kept_out=len(barred))
        # A deleted record's link follows its item's edits, so that a later rename is seen too.
        followed = [
            (replace(_link(one), key=link.key), None)
            for one in barred
            for link in _deleted(one, links)[:1]
        ]
        await self.store.save_links([*saved, *followed])

        notices = defaultdict(list)
        gave_records = {one.item.name for one in batch.found}
        for notice in (*batch.problems, *(n for n in batch.skipped if n.file not in gave_records)):
            notices[notice.file].append(notice)
        # Of an item that could not be read, nothing is known to be gone.
        read = {item.key for item, _ in fetched if item.name not in notices}
        held = {link.key for link, _ in saved}
        present = await self.store.present()
        await self._mark_missing([n for n in present if n.item_key in read and n.key not in held])
        notes = {item: described(notices[item.name][:_NOTES_KEPT]) for item, _ in fetched}
        await self.store.save_items(notes, self.boilerplate)

    async def _mark_missing(self, links: Sequence[Link]) -> None:
        mark = {MISSING_AT_SOURCE: f"{datetime.now(UTC):%F}"}
        ids = [link.incident_id for link in links if link.incident_id]
        await revise(self.database, ids, lambda one: {"extra": mark | one.extra}, self.actor)
        await self.store.save_links([(link, "missing") for link in links])
        self.counts["missing"] += len(links)


async def _batches(fetching: AsyncIterator[Fetched]) -> AsyncIterator[list[Fetched]]:
    """Group what is fetched. If the source fails, what it gave before is still yielded."""
    batch: list[Fetched] = []
    failure = None
    try:
        async for one in fetching:
            batch.append(one)
            if len(batch) >= _BATCH_ITEMS or sum(len(data) for _, data in batch) > _BATCH_BYTES:
                yield batch
                batch = []
    except SourceError as error:
        failure = error
    if batch:
        yield batch
    if failure:
        raise failure


def _link(one: Found[Any], incident_id: str | None = None, runbook_id: str | None = None) -> Link:
    key = digest([incident_id, runbook_id])
    return Link(key, one.item.key, one.origin.file_key, one.fingerprints, incident_id, runbook_id)


def _deleted(one: Found[Any], links: Links) -> list[Link]:
    """Return the links of the deleted records that this may be."""
    return [link for mark in one.fingerprints for link in links.get(mark, ()) if not link.record_id]


def _without_mark(incident: Incident) -> dict[str, Any]:
    return {
        "extra": {name: text for name, text in incident.extra.items() if name != MISSING_AT_SOURCE}
    }


def _runbook_id(
    runbook: Runbook, held: Mapping[str, Runbook], taken: set[str | None], config: ConnectorConfig
) -> str:
    """Choose an id that replaces an uploaded copy of a runbook, and never another source's."""
    uploaded = [book for book in held.values() if "://" not in (book.source_url or "")]
    for book in uploaded:
        is_copy = (book.title, book.steps) == (runbook.title, runbook.steps)
        if book.id not in taken and (
            is_copy or (book.id, book.title) == (runbook.id, runbook.title)
        ):
            return book.id
    if runbook.id not in held:
        return runbook.id
    return f"{runbook.id[: MAX_NAME - 7]}-{digest([config.name, runbook.source_url])[:6]}"
