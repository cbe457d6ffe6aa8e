"""Run a trial: make the runs that its folder lacks, then report."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from itertools import product
from pathlib import Path

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evaluation.runs import (
    RESULTS,
    Banks,
    Paused,
    Progress,
    append_lines,
    save_progress,
    supervise,
)
from oncall_memory.evaluation.trials.arms import ARMS, TrialArm, placebo_notes
from oncall_memory.evaluation.trials.folder import read_rows, write_report
from oncall_memory.evaluation.trials.protocol import Task, Trial, Turn
from oncall_memory.evaluation.trials.rows import RunRow, TrialDesign
from oncall_memory.evaluation.trials.turns import take_turn
from oncall_memory.memory import Document, Memory, Query
from oncall_memory.text import shorten

DEFAULT_TIMEOUT = 900.0  # seconds for a proposal, and as many for its run


def seed_for(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4])


def question(brief: str, history: Sequence[Document]) -> str:
    """What memory is asked: the assignment, and where the session has got to."""
    latest = shorten(history[-1].text, 150) if history else ""
    return f"What was tried before, and how did it go?\n{latest}\n{shorten(brief, 200)}"


class Runner:
    """Call it with the folder held."""

    def __init__(
        self, folder: Path, design: TrialDesign, trial: Trial, timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        self._folder = folder
        self._design = design
        self._trial = trial
        self._timeout = timeout
        self._rows: dict[tuple[int, TrialArm], list[RunRow]] = defaultdict(list)
        for row in read_rows(folder):
            self._rows[row.trial, row.arm].append(row)

    def progress(self) -> Progress:
        done = sum(map(len, self._rows.values()))
        return Progress(stage="answering", answered=done, planned=self._design.planned)

    async def run(
        self, banks: Banks | None, watch: Callable[[Progress], None] = lambda progress: None
    ) -> Progress:
        """Returns finished or paused. `banks` may be None if the trial brings its own memory."""
        save_progress(self._folder, self.progress())
        try:
            work = self._work(banks)
            stop = asyncio.Event()
            await supervise(work, self._folder, stop=stop, measure=self.progress, watch=watch)
            end = self.progress().model_copy(update={"state": "finished"})
        except Paused as paused:
            end = self.progress().paused(paused.reason, paused.message)
        except UnavailableError as error:
            end = self.progress().paused("error", str(error))
        await asyncio.to_thread(write_report, self._folder)
        save_progress(self._folder, end)
        return end

    async def _work(self, banks: Banks | None) -> None:
        design = self._design
        steps = list(product(range(1, design.sessions + 1), range(1, design.runs + 1)))
        for number in range(1, design.trials + 1):
            if all(len(self._rows[number, arm]) == len(steps) for arm in design.arms):
                continue
            with _users_code("The task could not be made"):
                task = self._trial.task(seed_for(design.seed, number))
                brief = str(task.brief)
            async with self._memory(banks) as memory:
                with _memory_failures():
                    await memory.retain([row.document() for row in self._rows[number, "memory"]])
                # The arms take turns, so that a model that drifts does so for all of them.
                for (done, (session, run)), arm in product(enumerate(steps), design.arms):
                    if len(self._rows[number, arm]) == done:
                        await self._one(task, brief, memory, number, arm, session, run)

    async def _one(
        self, task: Task, brief: str, memory: Memory, number: int, arm: TrialArm, *step: int
    ) -> None:
        session, run = step
        rows = self._rows[number, arm]
        seed = seed_for(self._design.seed, number, arm, session, run)
        earlier = [row.document() for row in rows if row.session < session]
        history = [row.document() for row in rows if row.session == session]
        recalled: list[Document] = []
        if ARMS[arm].keeps_context:
            history = earlier + history
        elif ARMS[arm].placebo:
            recalled = placebo_notes(earlier, self._design.recall, seed)
        elif ARMS[arm].remembers and session > 1:
            recalled = await self._recall(memory, brief, history)

        turn = Turn(brief=brief, history=tuple(history), recalled=tuple(recalled), seed=seed)
        row = RunRow(
            trial=number,
            arm=arm,
            session=session,
            run=run,
            seed=seed,
            history=[note.id for note in history],
            recalled=[note.id for note in recalled],
            **await take_turn(self._trial.agent, task, turn, self._timeout),
        )
        append_lines(self._folder / RESULTS, row)
        rows.append(row)
        if ARMS[arm].remembers:
            with _memory_failures():
                await memory.retain([row.document()])

    async def _recall(
        self, memory: Memory, brief: str, history: Sequence[Document]
    ) -> list[Document]:
        most, in_context = self._design.recall, {note.id for note in history}
        with _memory_failures():
            hits = await memory.recall(
                Query(text=question(brief, history), limit=most + len(history))
            )
            notes = [Document(id=hit.id, text=hit.text) for hit in hits]
        if not notes and not self._trial.memory:
            raise Paused("memory", "Hindsight does not hold what the trial retained.")
        return [note for note in notes if note.id not in in_context][:most]

    @asynccontextmanager
    async def _memory(self, banks: Banks | None) -> AsyncIterator[Memory]:
        if self._trial.memory:
            with _users_code("The memory could not be made"):
                memory = self._trial.memory()
            yield memory
            return
        assert banks
        with _memory_failures():
            await banks.sweep()
        async with banks.fresh() as bank:
            yield bank.memory


@contextmanager
def _memory_failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Paused("memory", f"Memory failed: {error} No run is scored without it.") from error


@contextmanager
def _users_code(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(f"{what}. {type(error).__name__}: {error}", field="task") from error
