"""Tracks a running evaluation's progress, pauses it on outages, and runs its tasks in parallel."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field

from oncall_memory.evals.runs.runlog import VersionedModel

PauseReason = Literal["interrupted", "cap", "daily_quota", "model", "memory", "error", "batch"]
Stage = Literal["starting", "drafting", "remembering", "answering", "grading", "reporting"]


class Paused(Exception):
    """Raised to pause a replay or trial until it is resumed. The current answer is not scored."""

    def __init__(self, reason: PauseReason, message: str) -> None:
        super().__init__(reason, message)  # both, so that it survives pickling by a worker
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class AwaitingReply(Exception):
    """Raised when a model request that goes through a batch API has no reply yet."""


class Progress(VersionedModel):
    """How far a replay or trial has got, and why it is paused, as saved in `progress.json`."""

    state: Literal["running", "paused", "finished"] = "running"
    stage: Stage = "starting"
    answered: int = 0
    planned: int = 0
    drafted: int = Field(default=0, description="Reports of symptoms that the model has written.")
    to_draft: int = 0
    retained: int = Field(default=0, description="Documents retained since the last resume.")
    to_retain: int = 0
    calls: int = Field(default=0, description="Model calls since then, the judge's too.")
    tokens: int = Field(default=0, description="Tokens since then.")
    batch: bool = Field(default=False, description="Its calls go out and come back as files.")
    requests: int = Field(default=0, description="Calls that wait in a batch's requests.jsonl.")
    reason: PauseReason | None = Field(default=None, description="Why it is paused.")
    message: str = ""

    def paused(self, reason: PauseReason, message: str) -> "Progress":
        return self.model_copy(update={"state": "paused", "reason": reason, "message": message})


@dataclass
class OutageWatch:
    """Pauses an evaluation when calls keep failing, so an outage is not scored as wrong answers.

    A failure is saved only once a later call in the same condition (`arm`) works, or at `finish`.
    """

    complaint: str  # how the pause's message begins, such as "ollama:qwen does not answer"
    reason: PauseReason = "model"
    # Questions that fail in a row. They are not calls: one long incident may time out in every arm.
    in_all_arms: int = 3
    in_one_arm: int = 10
    has_answered: bool = False
    pauses_at_once: bool = True  # or in `finish`, where going on costs nothing

    pause: Paused | None = field(default=None, init=False)
    _failing: set[Hashable] = field(default_factory=set, init=False)
    _last_failure: str = field(default="", init=False)
    _held: defaultdict[str | None, list[tuple[Hashable, Callable[[], object]]]] = field(
        default_factory=lambda: defaultdict(list), init=False
    )

    def report(
        self,
        question: Hashable,
        failure: str | None,
        save: Callable[[], object] = lambda: None,
        arm: str | None = None,
    ) -> None:
        """Note whether a model call failed, and raise `Paused` if too many in a row have.

        `save` stores the call's result: at once on success, or later if it proves to be no outage.
        """
        if failure is None:
            self.has_answered = True
            self._failing.clear()
            self._release(arm)
            save()
            return
        self._last_failure = failure
        self._failing.add(question)
        self._held[arm].append((question, save))
        if len(self._failing) >= self.in_all_arms:
            self._give_up()
        elif arm and len({asked for asked, _ in self._held[arm]}) >= self.in_one_arm:
            self._give_up(f" in the {arm} arm")
        if self.pause and self.pauses_at_once:
            raise self.pause

    def finish(self) -> None:
        """Save the failed calls that were held back, or raise `Paused` if they were an outage."""
        if self._failing and not self.has_answered:
            self._give_up()
        if self.pause:
            raise self.pause
        for arm in list(self._held):
            self._release(arm)

    def _release(self, arm: str | None) -> None:
        for _, save in () if self.pause else self._held.pop(arm, ()):
            save()

    def _give_up(self, where: str = "") -> None:
        message = (
            f"{self.complaint}{where}: {self._last_failure.rstrip('.')}. "
            "No verdict rests on those failures."
        )
        self.pause = self.pause or Paused(self.reason, message)


class TaskPool:
    """Runs tasks side by side, and waits for them at the end of its `async with`.

    The first error cancels the others and is raised as it is. `Paused` lets them end first, since
    their model calls are paid for.
    """

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    async def start(
        self, work: Callable[..., Coroutine[Any, Any, None]], *arguments: Any, at_once: int = 0
    ) -> None:
        """Start `work(*arguments)`, once fewer than `at_once` tasks run. 0 sets no limit."""
        await self._until_fewer(at_once or math.inf)
        self._running.add(asyncio.create_task(work(*arguments)))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if isinstance(error, Paused):
                raise error
            if error is None:
                await self._until_fewer(1)
        except Paused:
            await asyncio.gather(*self._running, return_exceptions=True)
            raise
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)

    async def _until_fewer(self, than: float) -> None:
        while True:
            for task in [task for task in self._running if task.done()]:
                self._running.remove(task)
                task.result()
            if len(self._running) < than:
                return
            await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
