"""Diagnoses reports against the team's history, and saves the answers."""

import asyncio
import secrets
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

from oncall_memory.changes.service import Changes
from oncall_memory.diagnosis.models import (
    NO_MODEL_NOTE,
    Comparison,
    Exchange,
    SavedAnalysis,
    SavedComparison,
    Situation,
)
from oncall_memory.diagnosis.pipeline import Arm, analyze, compare, find_precedents
from oncall_memory.diagnosis.saved import SavedDiagnoses
from oncall_memory.errors import ConflictError, UnavailableError
from oncall_memory.llm.protocol import Gateway
from oncall_memory.records.intake import masked_and_shortened, offloaded, size_of
from oncall_memory.records.models import Observation
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.index_sync import IndexSync
from oncall_memory.retrieval.indexing import HindsightWatch
from oncall_memory.retrieval.memory import Memory
from oncall_memory.retrieval.models import Recall
from oncall_memory.runbooks.search import RunbookIndex
from oncall_memory.runbooks.service import Runbooks

_KEPT_LOG_TOKENS = 8_000
_LEDGER_DOWN = "The ledger is down, so this draws on the history as it was last read."

Answer = TypeVar("Answer", bound=Recall)
Saved = TypeVar("Saved", SavedAnalysis, SavedComparison)


class Diagnoses:
    """Diagnoses reports with the team's past incidents, model, recent changes and runbooks."""

    def __init__(
        self,
        sync: IndexSync,
        memory: Memory,
        watch: HindsightWatch,
        gateway: Callable[[], Gateway | None],
        arm: Arm,
        saved: SavedDiagnoses,
        changes: Changes,
        runbooks: Runbooks,
    ) -> None:
        self._sync = sync
        self._memory = memory
        self._watch = watch
        self._gateway = gateway
        self._arm = arm
        self._saved = saved
        self.load = saved.load
        self._changes = changes
        self._runbooks = runbooks
        self._runbooks_read: tuple[Hashable, RunbookIndex] | None = None

    async def history(self) -> IncidentIndex:
        """Return the search index of resolved incidents, up to date with the ledger."""
        history = await self._sync.current()
        history.memory = None if self._watch.given_up else self._memory
        return history

    async def precedents(self, seen: Observation) -> Recall:
        """Find past incidents like a report, and rate each match. No model is called."""
        history, notes = await self._history_or_last()
        return _with_notes(await find_precedents(seen, history), notes)

    async def compare(self, seen: Observation) -> Comparison:
        """Diagnose a report with and without memory, and save nothing."""
        history, situation, notes = await self._surroundings(seen, Situation())
        comparison = await compare(seen, history, self._gateway(), self._arm, situation)
        return _with_notes(comparison, notes)

    async def analyze_and_save(
        self,
        seen: Observation,
        *,
        situation: Situation | None = None,
        of: str | None = None,
        without_model: str | None = None,
    ) -> SavedAnalysis:
        """Diagnose a report, and save the answer under a permanent link.

        `of` is the id of the open incident that the report belongs to. If `without_model` is given,
        the model is skipped and that text is shown as the reason.
        """
        seen, link = await _masked(seen)
        history, situation, notes = await self._surroundings(seen, situation or Situation())
        gateway = None if without_model else self._gateway()
        found = await analyze(seen, history, gateway, self._arm, situation)
        notes += [without_model or note if note == NO_MODEL_NOTE else note for note in found.notes]
        saved = SavedAnalysis(**dict(found) | {"notes": notes}, **link, incident_id=of)
        behind = [id for cause in situation.ruled_out for id in cause.citations]
        return await self._save(saved, saved.exchange, behind)

    async def compare_and_save(self, seen: Observation) -> SavedComparison:
        """Diagnose a report with and without memory, and save both under a permanent link."""
        seen, link = await _masked(seen)
        saved = SavedComparison(**dict(await self.compare(seen)), **link)
        return await self._save(saved, saved.with_memory_exchange)

    async def _history_or_last(self) -> tuple[IncidentIndex, list[str]]:
        """Return the incident index or, if Postgres is down, its last copy and a warning."""
        try:
            return await self.history(), []
        except UnavailableError:
            if (last := self._sync.last) is None:
                raise
            last.memory = None  # Hindsight is on the same Postgres, as a rule
            return last, [_LEDGER_DOWN]

    async def _surroundings(
        self, seen: Observation, known: Situation
    ) -> tuple[IncidentIndex, Situation, list[str]]:
        """Load a diagnosis's context: the incident index, recent changes and runbooks.

        Returns the index, `known` with the changes and runbooks added, and notes for the user.
        """
        history, notes = await self._history_or_last()
        changes = known.changes
        if not notes:
            with suppress(UnavailableError):
                changes = changes or await self._changes.before(seen.service, seen.occurred_at)
                await self._read_runbooks(history)
        runbooks = await self._runbooks_read[1].matching(seen) if self._runbooks_read else []
        return history, known.model_copy(update={"changes": changes, "runbooks": runbooks}), notes

    async def _read_runbooks(self, history: IncidentIndex) -> None:
        version = await self._runbooks.version()
        if self._runbooks_read is None or self._runbooks_read[0] != version:
            runbooks = await self._runbooks.all()
            index = await asyncio.to_thread(RunbookIndex, runbooks, history.services)
            self._runbooks_read = version, index

    async def _save(self, saved: Saved, call: Exchange | None, quotes: Sequence[str] = ()) -> Saved:
        """Save a diagnosis and return it. If saving fails, it has a note and no id."""
        quoted: set[str] = {precedent.id for precedent in saved.precedents}
        quoted.update(quotes, call.precedents if call else ())
        try:
            await self._saved.save(saved, quoted)
        except (ConflictError, UnavailableError) as error:
            notes = [*saved.notes, f"This answer has no permanent link. {error}"]
            return saved.model_copy(update={"id": None, "notes": notes})
        return saved


def _with_notes(answer: Answer, notes: list[str]) -> Answer:
    return answer.model_copy(update={"notes": [*notes, *answer.notes]})


async def _masked(seen: Observation) -> tuple[Observation, dict[str, Any]]:
    """Mask secrets in a report. Also returns the id, time and shortened report to save."""
    safe, kept = await offloaded(size_of(seen), masked_and_shortened, seen, _KEPT_LOG_TOKENS)
    return safe, {"id": secrets.token_hex(12), "created_at": datetime.now(UTC), "seen": kept}
