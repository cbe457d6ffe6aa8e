"""The history that a replay reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from oncall_memory.evaluation.replay.cases import Schedule
from oncall_memory.evaluation.replay.splits import make_schedule
from oncall_memory.incidents import Incident


@dataclass(frozen=True)
class Source:
    name: str  # the file's name, or `ledger`
    incidents: Sequence[Incident]  # masked
    refused: tuple[str, ...] = ()  # the rows and files that could not be read

    def schedule(self, split: str, seed: int = 0) -> Schedule:
        """Its folds, with what could not be read counted among the unusable records."""
        schedule = make_schedule(self.incidents, split, seed=seed)
        if not self.refused:
            return schedule
        unusable = {**schedule.unusable, "could not be read": self.refused}
        return replace(schedule, records=schedule.records + len(self.refused), unusable=unusable)
