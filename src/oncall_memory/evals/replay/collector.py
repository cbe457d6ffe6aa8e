"""Finds similar past incidents for each replayed incident, indexing only what it may know."""

import asyncio
import random
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import TypeVar

from oncall_memory.diagnosis.models import Evidence, Situation
from oncall_memory.diagnosis.pipeline import depth_for, gather
from oncall_memory.errors import UnavailableError
from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.folder import LoadedRun
from oncall_memory.evals.replay.rows import AnswerKey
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

_BATCH = 50  # documents between two reports of progress
_HEAD_START = 0.01  # seconds for a request to get on its way, before ranking takes the event loop
_GRACE = 2.0  # seconds for a retain to end
_PROBE_TOKENS = 100

T = TypeVar("T")
Gathered = tuple[AnswerKey, Evidence]


@dataclass
class RecallSnapshot:
    """Hindsight's search results for one replayed incident, cached as a read-only `Memory`.

    The live index may hold that incident by the time they are read. `reflect` still queries the
    live index, so a replay that reflects must not index ahead.
    """

    bank: HindsightMemory
    hits: dict[Query, Sequence[Hit]]
    size: int  # documents in the bank
    reflections: dict[str, str] = field(default_factory=dict)
    unanswered: int = 0  # reflections that failed, or that the caller's deadline cancelled

    async def retain(self, documents: Sequence[Document]) -> None:
        raise TypeError("The past is read-only.")

    async def forget(self, ids: Sequence[str]) -> None:
        raise TypeError("The past is read-only.")

    async def recall(self, query: Query) -> Sequence[Hit]:
        return self.hits[query]

    async def reflect(self, question: str) -> str:
        if question not in self.reflections:
            self.unanswered += 1
            self.reflections[question] = await _twice(self.bank.reflect, question)
            self.unanswered -= 1
        return self.reflections[question]


async def _twice(call: Callable[..., Awaitable[T]], *arguments: object) -> T:
    """Call Hindsight, and once more if that fails: one hiccup should not pause a long run."""
    try:
        return await call(*arguments)
    except UnavailableError:
        return await call(*arguments)


class EvidenceCollector:
    """Finds the similar past incidents for each diagnosis that a replay has yet to make."""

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
        """Yield the key of each pending diagnosis, with the past incidents found for it.

        Close the generator when done, so that its temporary Hindsight index is deleted.
        """
        try:
            await banks.sweep()
            for fold in self._schedule.folds:
                while fold.cases:  # more than once if a bank is given up for its age
                    async with banks.fresh() as bank, aclosing(self._fold(fold, bank)) as items:
                        async for key, evidence in items:
                            self._pending.discard(key)
                            yield key, evidence
                    fold = fold.only({key.case for key in self._pending})
                    self.to_retain += fold.cases[-1].memory_size if fold.cases else 0
        except UnavailableError as error:
            raise Paused("memory", f"{error} No answer is scored without it.") from error

    async def _fold(self, fold: Fold, bank: Bank) -> AsyncGenerator[Gathered, None]:
        """Yield similar past incidents for each test incident in `fold`, indexing as it goes."""
        history = IncidentIndex(
            None,
            services=Services(self._settings.service_aliases),
            recency="recency" in self._settings.strategies,
        )
        steps, ahead = list(fold.steps()), None
        try:
            for (retain, case), following in zip_longest(steps, steps[1:]):
                ahead = ahead or asyncio.create_task(self._snapshot(bank, fold, retain, case))
                for incident in retain:
                    await asyncio.sleep(0)
                    history.add(incident)
                with suppress(UnavailableError):  # a diagnosis says so if the embedder is away
                    await history.embed_all()
                history.memory = snapshot = await ahead
                ahead = None
                # Hindsight answers for a bank that has lost documents as for any other.
                if snapshot.size != len(history):
                    raise UnavailableError("Hindsight does not hold what the run retained.")
                if following and not self._manifest.settings.get("reflect"):
                    ahead = asyncio.create_task(self._snapshot(bank, fold, *following))
                    await asyncio.wait([ahead], timeout=_HEAD_START)
                gathered = await self._gather(case, history)
                if snapshot.unanswered:  # a diagnosis goes on without it, but a run must not
                    raise UnavailableError("Hindsight did not answer when asked to reflect.")
                for item in gathered:
                    yield item
                if bank.expiring:
                    return
        finally:
            if ahead:  # a retain that is cut off can bring back a bank that has been deleted
                await asyncio.gather(asyncio.wait_for(ahead, _GRACE), return_exceptions=True)

    async def _snapshot(
        self, bank: Bank, fold: Fold, retain: Sequence[Incident], case: Case
    ) -> RecallSnapshot:
        """Add the incidents `retain` to Hindsight, then cache its searches for a test incident."""
        self.retaining = len(retain) > _BATCH  # long enough to be worth saying
        for start in range(0, len(retain), _BATCH):
            batch = retain[start : start + _BATCH]
            await bank.memory.retain([to_document(incident) for incident in batch])
            self.retained += len(batch)
        self.retaining = False
        arms = (ARMS[name] for name in self._manifest.arms)
        # Arms that agree on the signature ask the same.
        asking = {arm.value.signature: arm.value for arm in arms if arm.searches == "memory"}
        queries = {one for arm in asking.values() for one in arm.queries(self._cases[case.id].seen)}
        recalls = asyncio.gather(*(_twice(bank.memory.recall, query) for query in queries))
        size, hits = await asyncio.gather(_twice(bank.memory.count), recalls)
        if case.memory_size and queries and not self._any_known(chain(*hits)):
            # A bank may rightly find nothing for a case, but not for a document's own words.
            own_words = Query(text=shorten(to_document(fold.memory[0]).text, _PROBE_TOKENS))
            if not self._any_known(await _twice(bank.memory.recall, own_words)):
                raise UnavailableError("Hindsight lists what it retained, but recalls none of it.")
        return RecallSnapshot(bank.memory, dict(zip(queries, hits, strict=True)), size)

    def _any_known(self, hits: Iterable[Hit]) -> bool:
        return any(hit.id in self._schedule.incidents for hit in hits)

    async def _gather(self, case: Case, history: IncidentIndex) -> list[Gathered]:
        """Find the past incidents to show for a test incident, under each diagnosis strategy.

        The order is shuffled by the seed, so that no strategy always hits a rate limit first.
        """
        manifest, asked = self._manifest, self._cases[case.id]
        keys = [
            AnswerKey(case.id, arm, n) for arm in manifest.arms for n in range(manifest.repeats)
        ]
        random.Random(f"{manifest.seed} {case.id}").shuffle(keys)
        arms = {k: ARMS[k.arm].value_for(manifest, k.repeat) for k in keys if k in self._pending}
        known = Situation(changes=asked.changes)
        depth = depth_for(self._settings.prompt_tokens if manifest.model != "none" else 0)
        by_arm = {
            arm: await gather(asked.seen, history, arm, manifest.labels, known, depth)
            for arm in dict.fromkeys(arms.values())
        }
        return [(key, by_arm[arm]) for key, arm in arms.items()]
