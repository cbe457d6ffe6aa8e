"""Walk a schedule: retain what each case may know, and only then gather its evidence."""

import asyncio
import random
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing

from oncall_memory.diagnosis.arm import Arm
from oncall_memory.diagnosis.document import to_document
from oncall_memory.diagnosis.history import History
from oncall_memory.diagnosis.pipeline import Evidence, gather
from oncall_memory.errors import UnavailableError
from oncall_memory.evaluation.banks import Bank, Banks
from oncall_memory.evaluation.pause import Paused
from oncall_memory.evaluation.replay.arms import arm_value
from oncall_memory.evaluation.replay.cases import Case, Fold, Schedule
from oncall_memory.evaluation.replay.rows import Key, Manifest
from oncall_memory.evaluation.shared_recalls import SharedRecalls
from oncall_memory.incidents.model import Incident
from oncall_memory.incidents.services import Services
from oncall_memory.settings import Settings

_BATCH = 50  # documents between two reports of progress

Gathered = tuple[Key, Evidence]


class Walk:
    """The evidence for the answers that a run still lacks, in the order of the run."""

    def __init__(
        self, schedule: Schedule, manifest: Manifest, pending: Collection[Key], settings: Settings
    ) -> None:
        self._schedule = schedule.only({key.case for key in pending})
        self._manifest = manifest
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
        memory = SharedRecalls(bank.memory)
        history = History(
            memory,
            services=Services(self._settings.service_aliases),
            recency="recency" in self._settings.strategies,
        )
        for step in fold.steps:
            self.retaining = len(step.retain) > _BATCH  # long enough to be worth saying
            await self._retain(step.retain, memory, history)
            self.retaining = False
            for case in step.cases:
                async with asyncio.TaskGroup() as group:
                    size = group.create_task(_size(bank))
                    gathered = await self._case(case, memory, history)
                memory.check()
                # Hindsight answers for a bank that has lost documents as for any other.
                if size.result() != len(history):
                    raise UnavailableError("Hindsight does not hold what the run retained.")
                for item in gathered:
                    yield item
                if bank.worn:
                    return

    async def _retain(
        self, incidents: Sequence[Incident], memory: SharedRecalls, history: History
    ) -> None:
        for start in range(0, len(incidents), _BATCH):
            batch = incidents[start : start + _BATCH]
            await memory.retain([to_document(incident) for incident in batch])
            for incident in batch:
                history.add(incident)
            self.retained += len(batch)

    async def _case(self, case: Case, memory: SharedRecalls, history: History) -> list[Gathered]:
        memory.next_case()
        manifest = self._manifest
        by_arm: dict[Arm, Evidence] = {}
        gathered = []
        for key in _interleaved(manifest, case.id):
            if key in self._pending:
                arm = arm_value(key.arm, manifest, key.repeat)
                if arm not in by_arm:
                    by_arm[arm] = await gather(case.incident.seen(), history, arm, manifest.labels)
                gathered.append((key, by_arm[arm]))
        return gathered


def _interleaved(manifest: Manifest, case: str) -> list[Key]:
    """A case's answers in a seeded order, so that no arm is always first to meet a limit."""
    keys = [Key(case, arm, repeat) for arm in manifest.arms for repeat in range(manifest.repeats)]
    random.Random(f"{manifest.seed} {case}").shuffle(keys)
    return keys


async def _size(bank: Bank) -> int | None:
    try:
        return await bank.memory.count()
    except UnavailableError:
        return None
