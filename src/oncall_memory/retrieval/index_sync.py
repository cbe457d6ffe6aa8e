"""The history that diagnoses read, kept in step with the ledger whichever process writes to it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import embed
from oncall_memory.matching.failures.extract import Extract, extractor_version
from oncall_memory.records.feed import Extracts, Feed, LedgerDelta, Position
from oncall_memory.records.models import Incident
from oncall_memory.retrieval.history import IncidentIndex

_SLICE = 0.005  # seconds of indexing between turns of other requests, which each need dozens
_WORTH_STORING = 50  # incidents
_STORED_AT_ONCE = 200  # the driver encodes them on the event loop


class IndexSync:
    def __init__(self, feed: Feed, extracts: Extracts, empty: Callable[[], IncidentIndex]) -> None:
        self._feed = feed
        self._extracts = extracts
        self._empty = empty
        self._lock = asyncio.Lock()
        self._history = empty()
        self._position = Position()
        self._feedback: set[tuple[str, str]] = set()
        self._embedded_to = Position()

    @property
    def change(self) -> int:
        """The number of the last ledger change that the history holds."""
        return self._position.change

    @property
    def last(self) -> IncidentIndex | None:
        """The history without asking the ledger. None until it has been read whole."""
        return self._history if self.change >= 0 else None

    async def current(self) -> IncidentIndex:
        """Holds every write that was acknowledged before the call."""
        position = await self._feed.position()
        if position != self._position:
            async with self._lock:
                if position != self._position:
                    await self._follow()
        return self._history

    async def embed_ahead(self) -> None:
        """Embed what has not been, so that later diagnoses need not. None waits for this."""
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
            self._start_over()
            news = await self._feed.since(self._position)
        await self._apply(news)
        # Last, so that an interrupted update is made again from its start.
        self._position = news.position

    async def _apply(self, news: LedgerDelta) -> None:
        history = self._history
        history.unindexed = news.unindexed
        if news.remaining_ids is not None:
            for gone in {incident.id for incident in history} - news.remaining_ids:
                history.remove(gone)
        await self._index(news.incidents, news.position.change)
        for start in range(0, len(news.incidents), _STORED_AT_ONCE):
            batch = news.incidents[start : start + _STORED_AT_ONCE]
            await history.vectors.restore([one for one in batch if history.get(one.id) is one])
        if news.remaining_feedback is not None:
            for subject, incident_id in self._feedback - news.remaining_feedback:
                history.forget_feedback(subject, incident_id)
            self._feedback &= news.remaining_feedback
        for given in news.feedback:
            history.add_feedback(given.subject, given.seen, given.incident_id, given.relevant)
            self._feedback.add((given.subject, given.incident_id))

    async def _index(self, incidents: Sequence[Incident], as_of: int) -> None:
        """Large loads go through stored extracts, which spare the next start most of the work."""
        ids = [incident.id for incident in incidents if incident.status == "resolved"]
        large = len(ids) >= _WORTH_STORING
        stored = await self._extracts.load(ids, extractor_version(), as_of) if large else {}
        made: dict[str, str] = {}
        pause_at = time.monotonic() + _SLICE
        for incident in incidents:
            extract = None
            if body := stored.pop(incident.id, None):
                extract = Extract.model_validate_json(body)
            elif large and incident.status == "resolved":
                extract = Extract.of(incident)
                made[incident.id] = extract.model_dump_json()
            self._history.add(incident, extract)
            if len(made) == _STORED_AT_ONCE:
                await self._store(made, as_of)
                made = {}
            if time.monotonic() > pause_at:
                await asyncio.sleep(0)
                pause_at = time.monotonic() + _SLICE
        if made:
            await self._store(made, as_of)

    async def _store(self, extracts: dict[str, str], as_of: int) -> None:
        with suppress(UnavailableError):  # a full disk must not stop a diagnosis
            await self._extracts.save(extracts, extractor_version(), as_of)

    def _start_over(self) -> None:
        self._history, self._position, self._feedback = self._empty(), Position(), set()
