"""Lets a person grade diagnoses blind, one at a time or in a spreadsheet."""

import csv
import io
import json
import re
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from filelock import FileLock
from pydantic import Field

from oncall_memory.errors import ConflictError, InputError, NotFoundError
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.graders import HUMAN
from oncall_memory.evals.replay.grading.blind import BlindItem, not_blind
from oncall_memory.evals.replay.grading.service import GradingTask, blind_tasks, require_gradable
from oncall_memory.evals.replay.rows import Judgement, JudgementRow
from oncall_memory.evals.runs.runlog import write_bytes
from oncall_memory.imports.exporting import escape_formula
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
_SWALLOWED_ROW = re.compile(r"[\r\n]item-[0-9a-f]{12}[,;\t|]")  # within a cell
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class HumanGrading(FrozenModel):
    """The next answer for a person to grade, and how far grading has come."""

    item: BlindItem | None = Field(description="The next to judge; null when none is left.")
    graded: int
    total: int
    not_blind: str | None = Field(default=None, description="Why the arms can be told apart.")


class GradedItem(BlindItem):
    """A diagnosis that was shown for blind grading, with the grade that a person gave it."""

    judgement: Judgement
    note: str
    by: str | None
    at: datetime


def next_item(folder: RunFolder, grader: str) -> HumanGrading:
    """Pick the next ungraded diagnosis for a person, preferring one nobody else is reading."""
    tasks = _tasks(folder)
    waiting = [name for name, task in tasks.items() if not task.standing]
    item = _offer(folder, grader, waiting) if waiting else None
    return HumanGrading(
        item=tasks[item].item if item else None,
        graded=len(tasks) - len(waiting),
        total=len(tasks),
        not_blind=not_blind(folder.manifest()),
    )


def graded_items(folder: RunFolder) -> list[GradedItem]:
    """List a replay's diagnoses that people have graded, the latest first."""
    items = [
        GradedItem(
            **dict(task.item), judgement=row.judgement, note=row.reason, by=row.by, at=row.at
        )
        for task in _tasks(folder).values()
        if (row := task.standing)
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
    """Save a person's grade for a diagnosis. `may_replace` lets them change only their own."""
    with FileLock(folder.path / _LOCK):
        task = _task(folder, item)
        if (earlier := task.standing) and (earlier.by != by or not may_replace):
            if earlier.judgement == judgement and not note:
                return
            raise ConflictError(
                f"{earlier.by or 'Someone'} has graded this answer {earlier.judgement}. "
                "To give another grade, undo that one first."
            )
        folder.add_judgements(*_rows(task, judgement, note, by))


def take_back(folder: RunFolder, item: str, by: str | None = None) -> None:
    """Withdraw a person's grade for a diagnosis, so that it is ungraded again."""
    folder.add_judgements(*_rows(_task(folder, item), "failed", "The grade was taken back.", by))


def export_sheet(folder: RunFolder, *, everything: bool = False) -> tuple[bytes, int]:
    """Return a CSV sheet of a replay's ungraded diagnoses (or `everything`), and their count."""
    items = [task.item for task in _tasks(folder).values() if everything or not task.standing]
    writer = csv.writer(text := io.StringIO())
    writer.writerow(_HEADER)
    for item in items:
        lines = (one.replace("\n", " | ") for one in (item.incident, item.true_cause, item.answer))
        cells = (escape_formula(clip(_UNPRINTABLE.sub(" ", line), _MAX_CELL)) for line in lines)
        writer.writerow([item.item, *cells, "", ""])
    return text.getvalue().encode("utf-8-sig"), len(items)  # without the mark, Excel misreads it


def import_sheet(folder: RunFolder, data: bytes, by: str | None = None) -> int:
    """Save the grades in a filled-in spreadsheet, all or none, and return their count.

    Rows with no grade are skipped.
    """
    tasks, rows = _tasks(folder), list[JudgementRow]()
    judged: dict[str, HumanJudgement] = {}
    for number, cells in _sheet_rows(data):
        item, word = _plain(cells.get("item", "")), _plain(cells.get("judgement", ""))
        if not word or item == "item":  # not judged yet, or the header of a sheet pasted below
            continue
        judgement = next((name for name, words in _WORDS.items() if word in words), None)
        if judgement is None:
            raise InputError(f"Row {number}: {clip(word, 40)!r} is not correct, partial or wrong.")
        if item not in tasks:
            raise InputError(f"Row {number}: {clip(item, 40)!r} is no item of this run's folder.")
        if item not in judged:
            rows += _rows(tasks[item], judgement, cells.get("note", ""), by)
        if judged.setdefault(item, judgement) != judgement:
            raise InputError(f"Row {number} grades {item} differently from an earlier row.")
    folder.add_judgements(*rows)
    return len(judged)


def _sheet_rows(data: bytes) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row below the header of a CSV file or workbook: its number, and cells by name."""
    if is_workbook(data):
        tables = read_workbook(data)
    else:
        tables = [read_csv(decode(data), lambda rows: any(_header(row) for _, row in rows))]
    for table in tables:
        names: list[str] = []
        for number, (_, row) in enumerate(table.rows, start=1):
            if any(map(_SWALLOWED_ROW.search, row)):
                raise InputError(f"Row {number} has a quotation mark that is never closed.")
            if names:
                yield number, dict(zip(names, row, strict=False))
            elif (names := _header(row)).count("judgement") > 1:
                raise InputError("The sheet has two judgement columns. Keep one.")
        if names:
            return
    raise InputError("The sheet has no header row with the columns item and judgement.")


def _header(row: list[str]) -> list[str]:
    """Return the names of a row's columns, or none if the row is not the sheet's header."""
    words = (re.split(r"[\s_(]", _plain(cell))[0] for cell in row)
    names = [{"judgment": "judgement", "notes": "note"}.get(word, word) for word in words]
    return names if {"item", "judgement"} <= set(names) else []


def _plain(cell: str) -> str:
    return " ".join(cell.casefold().split()).strip("='\".! \ufeff\u200b")


def _offer(folder: RunFolder, grader: str, waiting: list[str]) -> str:
    """Reserve one of the ungraded diagnoses `waiting` for a person, and return its id.

    Reservations are kept in a file, so that every server sees them.
    """
    path, now = folder.path / _OFFERS, time.time()
    with FileLock(folder.path / _LOCK):
        offers = json.loads(path.read_bytes()) if path.exists() else {}
        held = {who: x for who, x in offers.items() if x["item"] in waiting and x["until"] > now}
        own = held.pop(grader, {}).get("item")
        taken = {one["item"] for one in held.values()}
        item: str = own or next((name for name in waiting if name not in taken), waiting[0])
        held[grader] = {"item": item, "until": now + _HELD_FOR}
        write_bytes(path, json.dumps(held).encode())
    return item


def _task(folder: RunFolder, item: str) -> GradingTask:
    if task := _tasks(folder).get(item):
        return task
    raise NotFoundError("This run has no such item to grade.")


def _tasks(folder: RunFolder) -> dict[str, GradingTask]:
    run = folder.load()
    require_gradable(run, HUMAN)
    return {task.item.item: task for task in blind_tasks(run, HUMAN)}


def _rows(task: GradingTask, grade: Judgement, note: str, by: str | None) -> list[JudgementRow]:
    return [
        JudgementRow(**key._asdict(), grader=HUMAN.name, judgement=grade, reason=mask(note), by=by)
        for key in task.answers
    ]
