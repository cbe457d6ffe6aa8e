"""Runs a trial: makes the runs that its folder lacks, and retries those that failed.

Each arm of each trial is a track whose runs follow one another. Tracks share nothing and every run
has a seed of its own, so how many run at once changes no result.
"""

import asyncio
import hashlib
import inspect
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import product

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.runs.banks import Banks
from oncall_memory.evals.runs.progress import OutageWatch, Paused, Progress, TaskPool
from oncall_memory.evals.runs.runlog import RESULTS, append_lines
from oncall_memory.evals.trials.arms import BASELINE, arm_named, placebo_notes
from oncall_memory.evals.trials.folder import TrialFolder
from oncall_memory.evals.trials.protocol import Task, Trial, Turn
from oncall_memory.evals.trials.rows import RunRow
from oncall_memory.evals.trials.sources import MemorySource
from oncall_memory.evals.trials.turns import UserCodeError, call, failed, take_turn
from oncall_memory.llm.gateway import BeforeCall, Settle
from oncall_memory.retrieval.memory import Document, Memory, Query
from oncall_memory.text.tokens import estimate_tokens, shorten

_LONGEST_QUERY = 400  # tokens; Hindsight refuses more than 500


def seed_for(*parts: object) -> int:
    """Derive a seed that depends on these values alone."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4])


def default_query(brief: str, history: Sequence[Document]) -> str:
    """Build the default memory search query from the task's instructions and the latest note."""
    latest = shorten(history[-1].text, 150) if history else ""
    return f"What was tried before, and how did it go?\n{latest}\n{shorten(brief, 200)}"


@dataclass
class _TrackState:
    """The state of one running agent: its task, its memory and its attempts so far."""

    trial: int
    arm: str
    task: Task
    brief: str
    memory: Memory | None = None
    earlier: list[RunRow] = field(default_factory=list)  # the agent never hears of a failed run
    retained: int = 0  # how many of those the memory holds


class TrialRunner:
    """Runs an agent with and without memory, resuming from the trial's locked folder."""

    def __init__(
        self,
        folder: TrialFolder,
        trial: Trial,
        memories: Mapping[str, MemorySource],
        timeout: float,
        concurrency: int,
    ) -> None:
        assert trial.agent
        self._folder = folder
        self._design = design = folder.manifest().design
        self._make_task = trial.task
        self._agent = trial.agent
        self._memories = memories
        self._timeout = timeout  # seconds for each call to a memory, the agent or the task
        self._tracks = folder.tracks()
        self._steps = list(product(range(1, design.sessions + 1), range(1, design.runs + 1)))
        self._concurrency = concurrency
        # First come, first served: the arms take turns, and a model that drifts does so for all.
        self._run_slots = asyncio.Semaphore(concurrency)
        self._outage = OutageWatch("Runs keep failing", "error", in_all_arms=10, in_one_arm=30)
        self._broken_task = OutageWatch("The first runs all crashed", "error", in_all_arms=10)
        self._first_note: str | None = None
        self._starting = not self._tracks
        self._pause: Paused | UnavailableError | None = None
        self._banks: Banks | None = None
        self._admit: BeforeCall | None = None

    def progress(self) -> Progress:
        done = sum(track.attempted for track in self._tracks.values())
        return Progress(stage="answering", answered=done, planned=self._design.planned)

    @property
    def needs_hindsight(self) -> bool:
        trials = range(1, self._design.trials + 1)
        return any(
            source.make is None and any(self._has_work(trial, arm) for trial in trials)
            for arm, source in self._memories.items()
        )

    async def run(
        self,
        banks: Banks | None = None,
        watch: Callable[[Progress], None] = lambda progress: None,
        admit: BeforeCall | None = None,
    ) -> Progress:
        """Run the trial until it finishes or pauses, and return its progress.

        `banks` makes temporary Hindsight indexes, `watch` receives progress, and `admit` is a rate
        limiter that is awaited before each call of the agent.
        """
        self._banks, self._admit = banks, admit
        self._folder.save_progress(self.progress())
        end = await self._folder.supervise(self._work(), self.progress, watch)
        self._folder.save_progress(end)
        return end

    def _has_work(self, trial: int, arm: str) -> bool:
        return self._tracks[trial, arm].attempted < len(self._steps)

    async def _work(self) -> None:
        if self._banks and self.needs_hindsight:
            with _memory_outage():
                await self._banks.sweep()
        async with TaskPool() as trials:
            for number in range(1, self._design.trials + 1):
                await trials.start(self._trial, number, at_once=self._concurrency)
        if self._pause:
            raise self._pause

    async def _trial(self, number: int) -> None:
        arms = [arm for arm in self._design.arms if self._has_work(number, arm)]
        if self._pause or not arms:
            return
        with _users_code("The task could not be made", "task"):
            task = self._make_task(seed_for(self._design.seed, number))
            brief = str(task.brief)
        async with TaskPool() as tracks:
            for arm in arms:
                await tracks.start(self._track, _TrackState(number, arm, task, brief))

    async def _track(self, state: _TrackState) -> None:
        async with self._memory(state.arm) as state.memory:
            for step in self._steps:
                row = self._tracks[state.trial, state.arm].get(step)
                if row is None or row.failure:
                    async with self._run_slots:
                        await asyncio.sleep(0)  # so that others queue, even if no agent ever waits
                        if self._pause:
                            return
                        try:
                            self._save(row := await self._run(state, *step))
                        except (Paused, UnavailableError) as error:
                            # The runs under way may end, as they may have been paid for.
                            self._pause = self._pause or error
                            return
                if not row.failure:
                    state.earlier.append(row)
            with suppress(UserCodeError, Paused):  # no run depends on the last note
                await self._retain(state)

    def _save(self, row: RunRow) -> None:
        """Save a run's result. Raises `Paused` if the task is broken or runs keep failing."""
        append_lines(self._folder.path / RESULTS, row)
        track = self._tracks[row.trial, row.arm]
        retried = row.step in track
        track.add(row)
        run = (row.trial, row.arm, *row.step)
        # Later on, or with notes that differ, crashes are the agent's bad attempts.
        self._first_note = self._first_note or row.note
        self._starting &= (row.status, row.note, row.failure) == ("crashed", self._first_note, None)
        if self._starting:
            self._broken_task.report(run, row.note)
        arm = row.arm if row.session > 1 else None  # in the first session the arms are the same
        if row.failure is None:
            self._outage.report(run, None, arm=arm)
        # Runs that fail every time must not keep a resumed trial from those that are left.
        elif row.arm in (self._design.memories[0], BASELINE) and not retried:
            failure = f"the {row.failure.source} failed with {row.failure.message}"
            self._outage.report(run, failure, arm=arm)

    async def _run(self, state: _TrackState, session: int, run: int) -> RunRow:
        """Have the agent attempt the task once, given any notes it may see on earlier attempts."""
        design, kind = self._design, arm_named(state.arm)
        seed = seed_for(design.seed, state.trial, state.arm, session, run)
        today = [row for row in state.earlier if row.session == session]
        history = tuple(row.document() for row in (state.earlier if kind.keeps_context else today))
        recalled: list[Document] = []
        if kind.placebo:
            past = [row.document() for row in state.earlier if row.session < session]
            recalled = placebo_notes(past, design.recall, seed)

        started, fields = time.perf_counter(), None
        try:
            await self._retain(state)
            if kind.remembers and session > 1:
                recalled = await self._recall(state, today)
        except UserCodeError as error:
            fields = failed("memory", error)
        in_memory = time.perf_counter() - started if kind.remembers else 0.0

        turn = Turn(brief=state.brief, history=history, recalled=tuple(recalled), seed=seed)
        settle = await _wait_for(self._admit, turn) if self._admit and not fields else None
        started = time.perf_counter()
        fields = fields or await take_turn(self._agent, state.task, turn, self._timeout)
        row = RunRow(
            trial=state.trial,
            arm=state.arm,
            session=session,
            run=run,
            seed=seed,
            history=[note.id for note in history],
            recalled=[note.id for note in recalled],
            seconds=in_memory + time.perf_counter() - started,
            memory_seconds=in_memory,
            **fields,
        )
        if settle and (used := row.usage.input_tokens + row.usage.output_tokens):
            await settle(used)
        return row

    async def _retain(self, state: _TrackState) -> None:
        """Save the notes on the agent's new attempts to its memory, if it has one."""
        if state.memory is not None and (rows := state.earlier[state.retained :]):
            notes = [row.document() for row in rows]
            with _memory_outage():
                await call(state.memory.retain, notes, timeout=self._timeout)
            state.retained += len(rows)

    async def _recall(self, state: _TrackState, today: Sequence[RunRow]) -> list[Document]:
        """Search the agent's memory for notes, omitting this session's runs, `today`."""
        assert state.memory is not None
        most, context = self._design.recall, [row.document() for row in today]
        own = next((row.query for row in reversed(today) if row.query), "")
        text = shorten(own, _LONGEST_QUERY) or default_query(state.brief, context)
        query = Query(text=text, limit=most + len(context))
        with _memory_outage():
            hits = await call(state.memory.recall, query, timeout=self._timeout)
        try:
            notes = [Document(id=str(hit.id), text=hit.text) for hit in hits if hit.text.strip()]
        except (TypeError, AttributeError):
            raise UserCodeError("recall must return a list of Hit, each with text") from None
        if self._memories[state.arm].make is None and state.retained and not notes:
            raise Paused("memory", "Hindsight does not hold what the trial retained.")
        known = {note.id for note in context}
        return [note for note in notes if note.id not in known][:most]

    @asynccontextmanager
    async def _memory(self, arm: str) -> AsyncIterator[Memory | None]:
        """Yield a new, empty memory and close it on exit, or None if `arm` has no memory."""
        if (source := self._memories.get(arm)) is None:
            yield None
        elif source.make is None:
            assert self._banks
            async with self._banks.fresh() as bank:
                yield bank.memory
        else:
            with _users_code(f"The memory {source.reference} could not be made", "memory"):
                made = source.make()
                memory = await made if inspect.isawaitable(made) else made
                if not (callable(memory.retain) and callable(memory.recall)):
                    raise TypeError("its retain and recall must be methods")
            try:
                yield memory
            finally:
                if close := getattr(memory, "aclose", None):
                    with suppress(UserCodeError):
                        await call(close, timeout=self._timeout)


async def _wait_for(admit: BeforeCall, turn: Turn) -> Settle | None:
    """Wait until the rate limiter `admit` allows an agent's turn, sized by the turn's text.

    Returns any callback for reporting the tokens that were really used.
    """
    texts = [turn.brief, *(note.text for note in (*turn.history, *turn.recalled))]
    while True:
        with suppress(TimeoutError):  # others have the whole limit for now
            return await admit(sum(map(estimate_tokens, texts)))


@contextmanager
def _memory_outage() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        raise Paused("memory", f"Memory failed: {error} No run is scored without it.") from error


@contextmanager
def _users_code(what: str, option: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(f"{what}. {type(error).__name__}: {error}", field=option) from error
