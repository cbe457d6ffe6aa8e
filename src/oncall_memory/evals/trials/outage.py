"""Stop a trial whose runs keep failing alike, rather than spend hours on no verdict."""

import re
from collections import defaultdict
from collections.abc import Sequence

from oncall_memory.evals.runs.progress import Paused
from oncall_memory.evals.trials.arms import BASELINE
from oncall_memory.evals.trials.rows import RunRow, TrialDesign

_ALIKE_IN_ALL_ARMS = 10  # runs in a row that fail alike before the trial stops
_ALIKE_IN_ONE_ARM = 30  # the same after the first session, in an arm that the verdict needs


class OutageWatch:
    """Is shown each run as it ends, and raises `Paused`."""

    def __init__(self, design: TrialDesign, *, fresh: bool) -> None:
        self._design = design
        self._streaks: dict[str | None, list[RunRow]] = defaultdict(list)  # by arm; None is all
        self._first_notes: list[str | None] | None = [] if fresh else None

    def see(self, row: RunRow, *, retried: bool) -> None:
        self._see_task(row)
        # Runs that fail every time must not keep a resumed trial from those that are left.
        if row.failure and retried:
            return
        design, streak = self._design, self._extend(None, row)
        if len(streak) >= _ALIKE_IN_ALL_ARMS and {one.arm for one in streak} == set(design.arms):
            self._stop(streak, "runs")
        if row.session > 1 and row.arm in (design.memories[0], BASELINE):
            streak = self._extend(row.arm, row)
            if len(streak) >= _ALIKE_IN_ONE_ARM:
                self._stop(streak, f"runs of {row.arm} after a first session")

    def _extend(self, arm: str | None, row: RunRow) -> list[RunRow]:
        """The latest runs, as far back as they failed like this one."""

        def kind(one: RunRow) -> str:
            return re.sub(r"\S*\d\S*", "", one.note)[:50]  # less the request ids and the waits

        streak = self._streaks[arm]
        if not row.failure or (streak and kind(streak[-1]) != kind(row)):
            streak.clear()
        if row.failure:
            streak.append(row)
        return streak

    def _stop(self, streak: Sequence[RunRow], which: str) -> None:
        failure = streak[-1].failure
        assert failure
        said = f"The {failure.source} failed alike in the last {len(streak)} {which}"
        raise Paused("error", _sentence(f"{said}: {failure.message}"))

    def _see_task(self, row: RunRow) -> None:
        """Only at a trial's start: later on, crashes are the agent's bad attempts."""
        if (notes := self._first_notes) is None or len(notes) == _ALIKE_IN_ALL_ARMS:
            return
        notes.append(row.note if row.status == "crashed" and not row.failure else None)
        if notes.count(row.note) == _ALIKE_IN_ALL_ARMS:
            raise Paused("error", _sentence(f"The first {len(notes)} runs ended alike. {row.note}"))


def _sentence(text: str) -> str:
    return f"{text.rstrip('.')}."
