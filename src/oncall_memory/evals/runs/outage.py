"""Tells a model or an agent that is down from a call that failed, in replays and trials."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from oncall_memory.evals.runs.progress import Paused, PauseReason


@dataclass
class OutageWatch:
    """Pauses a run whose calls keep failing, for whatever reason, so that it gives no verdict.

    A failure's `save` is held back until its arm works again, which shows that it was a miss.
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
        """Take one call's outcome, and call `save` now, later or never. May raise `Paused`."""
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
        """Save the failures that are held. Raises `Paused` if nothing ever worked."""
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
