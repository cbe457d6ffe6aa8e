"""Diagnoses and comparisons against the team's history, and their permanent links."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, TypeVar

from pydantic import Field

from oncall_memory.changes.service import Changes
from oncall_memory.diagnosis.models import NO_MODEL_NOTE, Comparison, Diagnosis, Situation
from oncall_memory.diagnosis.pipeline import Arm, analyze, compare, find_precedents
from oncall_memory.diagnosis.saved import SavedDiagnoses
from oncall_memory.errors import ConflictError, UnavailableError
from oncall_memory.llm.protocol import Gateway
from oncall_memory.records.intake import masked_and_shortened, offloaded, size_of
from oncall_memory.records.models import FrozenModel, Observation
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


class _Linked(FrozenModel):
    id: str | None = Field(description="For /api/diagnoses/{id}. Null if it was not saved.")
    created_at: datetime
    seen: Observation = Field(description="The report, masked, with long logs digested.")
    outdated: list[str] = Field(
        default=[], description="Precedents that were corrected or retired since."
    )
    resolved_as: str | None = Field(default=None, description="The incident that it became.")
    incident_id: str | None = Field(default=None, description="The open incident that it is of.")


class SavedAnalysis(Diagnosis, _Linked):
    kind: Literal["analysis"] = "analysis"


class SavedComparison(Comparison, _Linked):
    kind: Literal["comparison"] = "comparison"
    recorded: bool = Field(default=False, description="It came with the demo; nobody asked here.")


class _Stored(FrozenModel):
    saved: SavedAnalysis | SavedComparison = Field(discriminator="kind")


class Diagnoses:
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
        self._changes = changes
        self._runbooks = runbooks
        self._runbooks_read: tuple[Hashable, RunbookIndex] | None = None

    async def history(self) -> IncidentIndex:
        """The resolved incidents, with every write that any process has acknowledged."""
        history = await self._sync.current()
        history.memory = None if self._watch.given_up else self._memory
        return history

    async def precedents(self, seen: Observation) -> Recall:
        return await self._ask(lambda history, _: find_precedents(seen, history))

    async def analyze(
        self,
        seen: Observation,
        *,
        situation: Situation | None = None,
        without_model: str | None = None,
    ) -> Diagnosis:
        """Diagnose a report. `without_model` is the reason for leaving out a model that is set."""
        gateway = None if without_model else self._gateway()
        diagnosis = await self._ask(
            lambda history, known: analyze(seen, history, gateway, self._arm, known),
            seen,
            situation,
        )
        notes = [without_model or n if n == NO_MODEL_NOTE else n for n in diagnosis.notes]
        return diagnosis.model_copy(update={"notes": notes})

    async def compare(self, seen: Observation) -> Comparison:
        return await self._ask(
            lambda history, known: compare(seen, history, self._gateway(), self._arm, known), seen
        )

    async def analyze_and_save(
        self,
        seen: Observation,
        *,
        situation: Situation | None = None,
        of: str | None = None,
        without_model: str | None = None,
    ) -> SavedAnalysis:
        seen, link = await _masked(seen)
        link = link.model_copy(update={"incident_id": of})
        diagnosis = await self.analyze(seen, situation=situation, without_model=without_model)
        saved = SavedAnalysis(**link.__dict__, **dict(diagnosis))
        prompted = saved.exchange.precedents if saved.exchange else []
        behind = [id for one in (situation or Situation()).ruled_out for id in one.citations]
        return saved.model_copy(update=await self._save(saved, [*prompted, *behind]))

    async def compare_and_save(self, seen: Observation) -> SavedComparison:
        seen, link = await _masked(seen)
        saved = SavedComparison(**link.__dict__, **dict(await self.compare(seen)))
        prompted = saved.with_memory_exchange.precedents if saved.with_memory_exchange else []
        return saved.model_copy(update=await self._save(saved, prompted))

    async def load(self, key: str) -> SavedAnalysis | SavedComparison:
        """A saved diagnosis or comparison, as it was answered."""
        kept = await self._saved.get(key)
        saved = _Stored.model_validate_json(kept.body).saved
        since = {
            # The prompt quotes many more incidents than the answer shows.
            "outdated": sorted({*kept.outdated} & {precedent.id for precedent in saved.precedents}),
            "resolved_as": kept.resolved_as,
            "incident_id": kept.incident_id,
        }
        return saved.model_copy(update=since)

    async def _ask(
        self,
        question: Callable[[IncidentIndex, Situation], Awaitable[Answer]],
        seen: Observation | None = None,
        situation: Situation | None = None,
    ) -> Answer:
        """Put a question to the history, with the recent changes and runbooks of `seen`.

        When Postgres is the incident, the history as last read is better than no answer.
        """
        known, notes = situation or Situation(), []
        try:
            history = await self.history()
        except UnavailableError:
            if (last := self._sync.last) is None:
                raise
            history, notes = last, [_LEDGER_DOWN]
            history.memory = None  # Hindsight is on the same Postgres, as a rule
        if seen and not notes:
            with suppress(UnavailableError):
                changes = known.changes or await self._changes.before(
                    seen.service, seen.occurred_at
                )
                known = known.model_copy(update={"changes": changes})
                await self._read_runbooks(history)
        if seen and self._runbooks_read:
            runbooks = await self._runbooks_read[1].matching(seen)
            known = known.model_copy(update={"runbooks": runbooks})
        answer = await question(history, known)
        return answer.model_copy(update={"notes": [*notes, *answer.notes]})

    async def _read_runbooks(self, history: IncidentIndex) -> None:
        version = await self._runbooks.version()
        if self._runbooks_read is None or self._runbooks_read[0] != version:
            runbooks = await self._runbooks.all()
            index = await asyncio.to_thread(RunbookIndex, runbooks, history.services)
            self._runbooks_read = version, index

    async def _save(
        self, saved: SavedAnalysis | SavedComparison, prompted: list[str]
    ) -> dict[str, object]:
        """Save an answer. If that fails it is still given, with the changes that are returned.

        `prompted` are the incidents whose text may be in its prompt.
        """
        try:
            await self._saved.save(
                str(saved.id),
                _Stored(saved=saved).model_dump_json(),
                about=saved.seen,
                quotes={*prompted, *(precedent.id for precedent in saved.precedents)},
                at=saved.created_at,
            )
        except (ConflictError, UnavailableError) as error:
            return {
                "id": None,
                "notes": [*saved.notes, f"This answer has no permanent link. {error}"],
            }
        return {}


async def _masked(seen: Observation) -> tuple[Observation, _Linked]:
    safe, kept = await offloaded(size_of(seen), masked_and_shortened, seen, _KEPT_LOG_TOKENS)
    return safe, _Linked(id=secrets.token_hex(12), created_at=datetime.now(UTC), seen=kept)
