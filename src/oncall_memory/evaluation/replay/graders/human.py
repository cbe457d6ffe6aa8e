"""The `human` grader: a person judges blind items, one at a time or in a sheet."""

from collections.abc import Iterator

from pydantic import Field

from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.evaluation.replay.folder import RunFolder
from oncall_memory.evaluation.replay.graders.blind import BlindItem
from oncall_memory.evaluation.replay.graders.grading import Task, blind_tasks, require_gradable
from oncall_memory.evaluation.replay.graders.sheet import (
    HumanJudgement,
    read_sheet,
    write_sheet,
)
from oncall_memory.evaluation.replay.rows import JudgementRow
from oncall_memory.incidents import FrozenModel
from oncall_memory.masking import mask

__all__ = ["HumanGrading", "HumanJudgement", "export_sheet", "import_sheet", "next_item", "record"]


class HumanGrading(FrozenModel):
    item: BlindItem | None = Field(description="The next to judge; null when none is left.")
    graded: int
    total: int


def next_item(folder: RunFolder) -> HumanGrading:
    tasks = _tasks(folder)
    waiting = [task.item for task in tasks.values() if _is_waiting(task)]
    return HumanGrading(
        item=waiting[0] if waiting else None, graded=len(tasks) - len(waiting), total=len(tasks)
    )


def record(
    folder: RunFolder, item: str, judgement: HumanJudgement, note: str = "", by: str | None = None
) -> None:
    """Save one judgement. Judging an item again replaces the earlier one."""
    task = _tasks(folder).get(item)
    if task is None:
        raise NotFoundError("This run has no such item to grade.")
    folder.add_judgements(*_rows(task, judgement, note, by))


def export_sheet(folder: RunFolder, *, everything: bool = False) -> tuple[bytes, int]:
    """A CSV sheet of the items that nobody has judged yet, and their number."""
    items = [task.item for task in _tasks(folder).values() if everything or _is_waiting(task)]
    return write_sheet(items), len(items)


def import_sheet(folder: RunFolder, data: bytes, by: str | None = None) -> int:
    """Save a sheet's judgements, all or none, and return their number. Blank rows can wait."""
    tasks = _tasks(folder)
    entries = read_sheet(data)
    if stranger := next((entry for entry in entries if entry.item not in tasks), None):
        raise InputError(
            f"Row {stranger.row}: {stranger.item!r} is no item of this run. "
            "Was the sheet made from another folder?"
        )
    folder.add_judgements(
        *(row for e in entries for row in _rows(tasks[e.item], e.judgement, e.note, by))
    )
    return len(entries)


def _tasks(folder: RunFolder) -> dict[str, Task]:
    run = folder.load()
    require_gradable(run, "human")
    return {task.item.item: task for task in blind_tasks(run, "human")}


def _is_waiting(task: Task) -> bool:
    return any(answer.mark == "ungraded" for answer in task.answers.values())


def _rows(
    task: Task, judgement: HumanJudgement, note: str, by: str | None
) -> Iterator[JudgementRow]:
    for key in task.answers:
        yield JudgementRow(
            **key._asdict(), grader="human", judgement=judgement, reason=mask(note), by=by
        )
