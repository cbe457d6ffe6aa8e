"""Follow a schedule: retain what each case may know, and only then gather its evidence."""

import asyncio
import random
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Sequence,
)
from contextlib import aclosing, suppress
from functools import partial
from typing import NamedTuple, Self, TypeVar

from oncall_memory.diagnosis.models import Evidence, Situation
from oncall_memory.diagnosis.pipeline import Arm, depth_for, gather
from oncall_memory.errors import UnavailableError
from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.folder import LoadedRun
from oncall_memory.evals.replay.rows import AnswerKey, Manifest
from oncall_memory.evals.replay.schedule import Case, Fold, Schedule
from oncall_memory.evals.runs.banks import Bank, Banks
from oncall_memory.evals.runs.progress import Paused
from oncall_memory.records.models import Incident
from oncall_memory.records.names import Services
from oncall_memory.retrieval.document import to_document
from oncall_memory.retrieval.hindsight import HindsightMemory
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.memory import Document, Hit, Query
from oncall_memory.settings import Settings
from oncall_memory.text.tokens import shorten

T = TypeVar("T")


class RecallSnapshot:
    """A read-only `Memory` that all the arms of a case share.

    Its recalls never reach the bank, which may hold the case itself by then. `reflect` does, so a
    run that reflects must keep the bank still.
    """

    def __init__(self, bank: HindsightMemory, hits: dict[Query, Sequence[Hit]], size: int) -> None:
        self.size = size
        self._bank = bank
        self._hits = hits
        self._reflections: dict[str, str] = {}
        self._unanswered: str | None = None

    @classmethod
    async def of(cls, bank: HindsightMemory, queries: Iterable[Query]) -> Self:
        size = asyncio.create_task(_twice(bank.count))
        try:
            hits = {query: await _twice(partial(bank.recall, query)) for query in queries}
            return cls(bank, hits, await size)
        finally:
            size.cancel()
            await asyncio.gather(size, return_exceptions=True)

    @property
    def recalled(self) -> set[str]:
        return {hit.id for hits in self._hits.values() for hit in hits}

    def check(self) -> None:
        """The diagnosis carries on without a reflection, but a run must not score that answer."""
        if self._unanswered:
            raise UnavailableError(self._unanswered)

    async def retain(self, documents: Sequence[Document]) -> None:
        raise TypeError("The past is read-only.")

    async def forget(self, ids: Sequence[str]) -> None:
        raise TypeError("The past is read-only.")

    async def recall(self, query: Query) -> Sequence[Hit]:
        return self._hits[query]

    async def reflect(self, question: str) -> str:
        if question not in self._reflections:
            earlier = self._unanswered
            # This stands if the caller's own deadline cancels the call.
            self._unanswered = earlier or "Hindsight did not answer in time."
            try:
                self._reflections[question] = await _twice(partial(self._bank.reflect, question))
            except UnavailableError as error:
                self._unanswered = str(error)
                raise
            self._unanswered = earlier
        return self._reflections[question]


async def _twice(call: Callable[[], Awaitable[T]]) -> T:
    """One hiccup should not pause a long run."""
    try:
        return await call()
    except UnavailableError:
        return await call()


_BATCH = 50  # documents between two reports of progress
# Seconds for a request to get on its way, before ranking takes over the event loop.
_HEAD_START = 0.01
_GRACE = 2.0  # seconds
_PROBE_TOKENS = 100

Gathered = tuple[AnswerKey, Evidence]


class _Turn(NamedTuple):
    retain: Sequence[Incident]
    case: Case
    queries: Collection[Query]


class EvidenceCollector:
    """The evidence for the answers that a run still lacks, in the order of the run."""

    def __init__(
        self, schedule: Schedule, run: LoadedRun, pending: Collection[AnswerKey], settings: Settings
    ) -> None:
        self._schedule = schedule.only({key.case for key in pending})
        self._manifest = run.manifest
        self._cases = run.cases
        self._pending = set(pending)
        self._settings = settings
        self.retaining = False
        self.retained = 0
        self.to_retain = self._schedule.retains

    async def evidence(self, banks: Banks) -> AsyncGenerator[Gathered, None]:
        """Close it when done, so that its bank is deleted."""
        try:
            await banks.sweep()
            for fold in self._schedule.folds:
                left: Fold | None = fold
                while left:
                    async with banks.fresh() as bank, aclosing(self._fold(left, bank)) as items:
                        async for key, evidence in items:
                            self._pending.discard(key)
                            yield key, evidence
                    left = self._rest(fold)
        except UnavailableError as error:
            raise Paused("memory", f"{error} No answer is scored without it.") from error

    def _rest(self, fold: Fold) -> Fold | None:
        """What is left of a fold whose bank was given up for its age."""
        rest = fold.only({key.case for key in self._pending})
        self.to_retain += sum(len(step.retain) for step in rest.steps)
        return rest if rest.steps else None

    async def _fold(self, fold: Fold, bank: Bank) -> AsyncGenerator[Gathered, None]:
        """The bank works on the next case while this one is ranked and answered."""
        history = IncidentIndex(
            None,
            services=Services(self._settings.service_aliases),
            recency="recency" in self._settings.strategies,
        )
        lockstep = bool(self._manifest.settings.get("reflect"))
        turns = self._turns(fold)
        held: dict[str, Incident] = {}
        turn = next(turns)
        visit = asyncio.create_task(self._visit(turn, bank, held))
        try:
            while True:
                for incident in turn.retain:
                    await asyncio.sleep(0)
                    history.add(incident)
                with suppress(UnavailableError):  # a diagnosis says so if the embedder is away
                    await history.embed_all()
                following = next(turns, None)
                history.memory = snapshot = await visit
                # Hindsight answers for a bank that has lost documents as for any other.
                if snapshot.size != len(history):
                    raise UnavailableError("Hindsight does not hold what the run retained.")
                if following and not lockstep:
                    visit = asyncio.create_task(self._visit(following, bank, held))
                    await asyncio.wait([visit], timeout=_HEAD_START)
                gathered = await self._case(turn.case, history)
                snapshot.check()
                for item in gathered:
                    yield item
                if following is None or bank.expiring:
                    return
                if lockstep:
                    visit = asyncio.create_task(self._visit(following, bank, held))
                turn = following
        finally:
            await _wind_up(visit)

    def _turns(self, fold: Fold) -> Iterator[_Turn]:
        arms = [ARMS[name] for name in self._manifest.arms]
        # Arms that agree on the signature ask the same.
        asking = {arm.value.signature: arm.value for arm in arms if arm.searches == "memory"}
        for step in fold.steps:
            for number, case in enumerate(step.cases):
                seen = self._cases[case.id].seen
                queries = {query for arm in asking.values() for query in arm.queries(seen)}
                yield _Turn(() if number else step.retain, case, queries)

    async def _visit(self, turn: _Turn, bank: Bank, held: dict[str, Incident]) -> RecallSnapshot:
        self.retaining = len(turn.retain) > _BATCH  # long enough to be worth saying
        for start in range(0, len(turn.retain), _BATCH):
            batch = turn.retain[start : start + _BATCH]
            await bank.memory.retain([to_document(incident) for incident in batch])
            self.retained += len(batch)
        self.retaining = False
        snapshot = await RecallSnapshot.of(bank.memory, turn.queries)
        held.update((incident.id, incident) for incident in turn.retain)
        if held and turn.queries and not any(id in held for id in snapshot.recalled):
            await _probe(bank, held)
        return snapshot

    async def _case(self, case: Case, history: IncidentIndex) -> list[Gathered]:
        manifest = self._manifest
        asked = self._cases[case.id]
        known = Situation(changes=asked.changes)
        depth = depth_for(self._settings.prompt_tokens if manifest.model != "none" else 0)
        by_arm: dict[Arm, Evidence] = {}
        gathered = []
        for key in _interleaved(manifest, case.id):
            if key in self._pending:
                arm = ARMS[key.arm].value_for(manifest, key.repeat)
                if arm not in by_arm:
                    by_arm[arm] = await gather(
                        asked.seen, history, arm, manifest.labels, known, depth
                    )
                gathered.append((key, by_arm[arm]))
        return gathered


async def _probe(bank: Bank, held: dict[str, Incident]) -> None:
    """A bank may rightly find nothing for a case, but not for a document's own words."""
    own_words = Query(text=shorten(to_document(next(iter(held.values()))).text, _PROBE_TOKENS))
    if not any(hit.id in held for hit in await _twice(partial(bank.memory.recall, own_words))):
        raise UnavailableError(
            "Hindsight lists what the run retained, but recalls none of it, even by its own words."
        )


def _interleaved(manifest: Manifest, case: str) -> list[AnswerKey]:
    """A case's answers in a seeded order, so that no arm is always first to meet a limit."""
    keys = [
        AnswerKey(case, arm, repeat) for arm in manifest.arms for repeat in range(manifest.repeats)
    ]
    random.Random(f"{manifest.seed} {case}").shuffle(keys)
    return keys


async def _wind_up(visit: asyncio.Task[RecallSnapshot]) -> None:
    """A retain that is cut off can bring back the bank that is about to be deleted."""
    try:
        await asyncio.wait([visit], timeout=_GRACE)
    finally:
        visit.cancel()
        await asyncio.gather(visit, return_exceptions=True)
