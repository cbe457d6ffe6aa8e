"""The `human` grader: a person judges blind items, one at a time or in a sheet."""

import csv
import io
import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from filelock import FileLock
from pydantic import Field

from oncall_memory.errors import ConflictError, InputError, NotFoundError
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.graders import HUMAN
from oncall_memory.evals.replay.grading.blind import BlindItem, not_blind
from oncall_memory.evals.replay.grading.service import Task, blind_tasks, require_gradable
from oncall_memory.evals.replay.rows import Judgement, JudgementRow
from oncall_memory.evals.runs.runlog import write_bytes
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import FrozenModel
from oncall_memory.text.decoding import decode
from oncall_memory.text.tabular import is_workbook, read_csv, read_workbook
from oncall_memory.text.wording import clip

HumanJudgement = Literal["correct", "partial", "wrong"]

_HEADER = ("item", "incident", "true_cause", "answer", "judgement (correct/partial/wrong)", "note")
_WORDS: dict[HumanJudgement, tuple[str, ...]] = {
    "correct": ("correct", "c", "right", "yes", "y", "true"),
    "partial": ("partial", "p", "partly", "partially correct", "partly correct"),
    "wrong": ("wrong", "w", "incorrect", "no", "n", "false"),
}
_OFFERS, _LOCK = ".grading.json", ".grading.lock"
_HELD_FOR = 600  # seconds for which an answer that someone was shown is not shown to others
_MAX_CELL = 30_000  # Excel holds 32,767 characters
# A cell's start, and wherever a spreadsheet that splits at semicolons would start one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@＝＋－＠])')
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Entry:
    row: int
    item: str
    judgement: HumanJudgement
    note: str


def write_sheet(items: Iterable[BlindItem]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADER)
    for item in items:
        cells = map(_inert, (item.incident, item.true_cause, item.answer))
        writer.writerow([item.item, *cells, "", ""])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel misreads UTF-8


def _inert(text: str) -> str:
    line = clip(_UNPRINTABLE.sub(" ", text.replace("\n", " | ")), _MAX_CELL)
    return _FORMULA.sub(r"\1'", line)


def read_sheet(data: bytes) -> list[Entry]:
    """The rows that carry a judgement."""
    if is_workbook(data):
        tables = read_workbook(data)
    else:
        tables = [read_csv(decode(data), lambda rows: any(_is_header(row) for _, row in rows))]
    for table in tables:
        rows = [cells for _, cells in table.rows]
        for number, row in enumerate(rows, start=1):
            if _is_header(row):
                return _entries(list(map(_column_name, row)), rows[number:], first_row=number + 1)
    raise InputError("The sheet has no header row with the columns item and judgement.")


def _is_header(row: list[str]) -> bool:
    return {"item", "judgement"} <= set(map(_column_name, row))


def _plain(cell: str) -> str:
    return " ".join(cell.casefold().split()).strip("='\".! \ufeff\u200b")


def _column_name(cell: str) -> str:
    name = re.split(r"[\s_(]", _plain(cell))[0]
    return {"judgment": "judgement", "notes": "note"}.get(name, name)


def _entries(names: list[str], rows: list[list[str]], first_row: int) -> list[Entry]:
    if names.count("judgement") > 1:
        raise InputError("The sheet has two judgement columns. Keep one.")
    entries: dict[str, Entry] = {}
    for number, row in enumerate(rows, start=first_row):
        cells = dict(zip(names, row, strict=False))
        item, word = _plain(cells.get("item", "")), _plain(cells.get("judgement", ""))
        if any(_swallowed_rows(cell) for cell in row):
            raise InputError(f"Row {number} has a quotation mark that is never closed.")
        if not word or item == "item":  # not judged yet, or the header of a sheet pasted below
            continue
        judgement = next((name for name, words in _WORDS.items() if word in words), None)
        if judgement is None:
            raise InputError(
                f"Row {number}: the judgement {clip(word, 40)!r} is not correct, partial or wrong."
            )
        entry = Entry(number, clip(item, 40), judgement, cells.get("note", "").strip())
        if entries.setdefault(item, entry).judgement != judgement:
            raise InputError(f"Rows {entries[item].row} and {number} judge one item differently.")
    return list(entries.values())


def _swallowed_rows(cell: str) -> bool:
    return bool(re.search(r"[\r\n]item-[0-9a-f]{12}[,;\t|]", cell))


class HumanGrading(FrozenModel):
    item: BlindItem | None = Field(description="The next to judge; null when none is left.")
    graded: int
    total: int
    not_blind: str | None = Field(default=None, description="Why the arms can be told apart.")


class GradedItem(BlindItem):
    judgement: Judgement
    note: str
    by: str | None
    at: datetime


def next_item(folder: RunFolder, grader: str) -> HumanGrading:
    """Offer a grader an answer that waits, and if possible one that nobody else is reading."""
    tasks = _tasks(folder)
    waiting = [name for name, task in tasks.items() if _is_waiting(task)]
    item = _offer(folder, grader, waiting) if waiting else None
    return HumanGrading(
        item=tasks[item].item if item else None,
        graded=len(tasks) - len(waiting),
        total=len(tasks),
        not_blind=not_blind(folder.manifest()),
    )


def graded_items(folder: RunFolder) -> list[GradedItem]:
    """What people have judged, the latest first."""
    items = [
        GradedItem(
            **dict(task.item), judgement=row.judgement, note=row.reason, by=row.by, at=row.at
        )
        for task in _tasks(folder).values()
        if not _is_waiting(task) and (row := next(iter(task.answers.values())).judgement)
    ]
    return sorted(items, key=lambda item: item.at, reverse=True)


def record(
    folder: RunFolder,
    item: str,
    judgement: Judgement,
    note: str = "",
    by: str | None = None,
    *,
    may_replace: bool = True,
) -> None:
    """Save one judgement. It replaces only a grade of the same person, and only if it may."""
    with FileLock(folder.path / _LOCK):
        task = _task(folder, item)
        earlier = None if _is_waiting(task) else next(iter(task.answers.values())).judgement
        if earlier and (earlier.by != by or not may_replace):
            if earlier.judgement == judgement and not note:
                return
            raise ConflictError(
                f"{earlier.by or 'Someone'} has graded this answer {earlier.judgement}. "
                "To give another grade, undo that one first."
            )
        folder.add_judgements(*_rows(task, judgement, note, by))


def take_back(folder: RunFolder, item: str, by: str | None = None) -> None:
    """Make an item wait for a grade again. The folder keeps both lines."""
    folder.add_judgements(*_rows(_task(folder, item), "failed", "The grade was taken back.", by))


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


def _offer(folder: RunFolder, grader: str, waiting: list[str]) -> str:
    """Choose an item, and note in the folder who has it, so that every server knows."""
    path, now = folder.path / _OFFERS, time.time()
    with FileLock(folder.path / _LOCK):
        offers = json.loads(path.read_bytes()) if path.exists() else {}
        held = {
            who: one for who, one in offers.items() if one["item"] in waiting and one["until"] > now
        }
        own = held.pop(grader, {}).get("item")
        taken = {one["item"] for one in held.values()}
        item: str = own or next((name for name in waiting if name not in taken), waiting[0])
        held[grader] = {"item": item, "until": now + _HELD_FOR}
        write_bytes(path, json.dumps(held).encode())
    return item


def _task(folder: RunFolder, item: str) -> Task:
    if task := _tasks(folder).get(item):
        return task
    raise NotFoundError("This run has no such item to grade.")


def _tasks(folder: RunFolder) -> dict[str, Task]:
    run = folder.load()
    require_gradable(run, HUMAN)
    return {task.item.item: task for task in blind_tasks(run, HUMAN)}


def _is_waiting(task: Task) -> bool:
    return any(answer.correctness == "ungraded" for answer in task.answers.values())


def _rows(task: Task, judgement: Judgement, note: str, by: str | None) -> Iterator[JudgementRow]:
    for key in task.answers:
        yield JudgementRow(
            **key._asdict(), grader=HUMAN.name, judgement=judgement, reason=mask(note), by=by
        )
