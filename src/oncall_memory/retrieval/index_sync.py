"""Keeps the in-memory incident index up to date with the ledger, whichever process writes."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import embed
from oncall_memory.matching.failures.extract import Extract, extractor_version
from oncall_memory.records.feed import Extracts, Feed, Position
from oncall_memory.records.models import Incident
from oncall_memory.retrieval.history import IncidentIndex

_SLICE = 0.005  # seconds of indexing between turns of other requests, which each need dozens
_WORTH_STORING = 50  # incidents
_STORED_AT_ONCE = 200  # the driver encodes them on the event loop


class IndexSync:
    """Keeps the in-memory incident search index up to date with the ledger."""

    def __init__(self, feed: Feed, extracts: Extracts, empty: Callable[[], IncidentIndex]) -> None:
        self._feed = feed
        self._extracts = extracts
        self._empty = empty
        self._lock = asyncio.Lock()
        self._history = empty()
        self._position = Position()
        self._embedded_to = Position()

    @property
    def change(self) -> int:
        """The sequence number of the latest ledger change that the search index includes."""
        return self._position.change

    @property
    def last(self) -> IncidentIndex | None:
        """The search index as last updated, or None if it has not been fully loaded yet."""
        return self._history if self.change >= 0 else None

    async def current(self) -> IncidentIndex:
        """Bring the incident search index up to date with the ledger, and return it."""
        position = await self._feed.position()
        if position != self._position:
            async with self._lock:
                if position != self._position:
                    await self._follow()
        return self._history

    async def embed_ahead(self) -> None:
        """Embed the records that have no vectors yet, so that later diagnoses need not."""
        history, position = self._history, self._position
        if position == self._embedded_to:
            return
        if history:
            await embed(["Load the model"])  # stored vectors alone would leave that to a diagnosis
        await history.embed_all()
        self._embedded_to = position

    async def _follow(self) -> None:
        news = await self._feed.since(self._position)
        if news.position.change < self._position.change:  # a backup was restored
            self._history, self._position = self._empty(), Position()
            news = await self._feed.since(self._position)
        history = self._history
        history.unindexed = news.unindexed
        if news.remaining_ids is not None:
            for gone in {incident.id for incident in history} - news.remaining_ids:
                history.remove(gone)
        large = len(news.incidents) >= _WORTH_STORING
        for start in range(0, len(news.incidents), _STORED_AT_ONCE):
            batch = news.incidents[start : start + _STORED_AT_ONCE]
            await self._index(batch, news.position.change, with_stored=large)
        if news.remaining_feedback is not None:
            for undone in history.feedback.keys() - news.remaining_feedback:
                del history.feedback[undone]
        for given in news.feedback:
            history.add_feedback(given)
        # Last, so that an interrupted update is made again from its start.
        self._position = news.position

    async def _index(self, incidents: Sequence[Incident], as_of: int, *, with_stored: bool) -> None:
        """Add incidents to the search index. `with_stored` caches their analysis in Postgres."""
        resolved = [incident for incident in incidents if incident.status == "resolved"]
        ids, version = [incident.id for incident in resolved], extractor_version()
        stored = await self._extracts.load(ids, version, as_of) if with_stored else {}
        made: dict[str, str] = {}
        pause_at = time.monotonic() + _SLICE
        for incident in incidents:
            extract = None
            if body := stored.get(incident.id):
                extract = Extract.model_validate_json(body)
            elif with_stored and incident.status == "resolved":
                extract = Extract.of(incident)
                made[incident.id] = extract.model_dump_json()
            self._history.add(incident, extract)
            if time.monotonic() > pause_at:
                await asyncio.sleep(0)
                pause_at = time.monotonic() + _SLICE
        await self._history.vectors.restore(resolved)
        if made:
            with suppress(UnavailableError):  # a full disk must not stop a diagnosis
                await self._extracts.save(made, version, as_of)
