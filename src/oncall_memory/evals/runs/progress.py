"""A run under way: the lock on its folder, its progress, and why it pauses."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import Field

from oncall_memory.errors import ConflictError, InputError, NotFoundError, UnavailableError
from oncall_memory.evals.runs import runlog

PauseReason = Literal["interrupted", "cap", "daily_quota", "model", "memory", "error", "batch"]


class Paused(Exception):
    """Raised where the run cannot go on. The answer in hand is not scored."""

    def __init__(self, reason: PauseReason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


class AwaitingReply(Exception):
    """Raised in place of a model's reply that a batch has not brought yet."""


PROGRESS = "progress.json"

_LOCK = ".run.lock"
_PAUSE = ".pause"
_TICK = 0.25  # seconds between looks for a request to pause
_TICKS_A_SAVE = 4
# What a file manager leaves, and what a run that was killed before its manifest leaves.
_LITTER = (".DS_Store", "Thumbs.db", ".gitkeep", ".*.lock", ".*.tmp", _PAUSE)

Stage = Literal["starting", "drafting", "remembering", "answering", "grading", "reporting"]


class Progress(runlog.VersionedModel):
    """`progress.json`: how far a run is. No figure of the report depends on it."""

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


def check_folder(folder: Path) -> None:
    """Refuse a place that is neither new, nor empty, nor a run's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the run.", field="out")
    if not folder.exists() or (folder / runlog.MANIFEST).exists():
        return
    others = sorted(p.name for p in folder.iterdir() if not any(map(p.match, _LITTER)))
    if others:
        raise ConflictError(
            f"{folder} is not a run folder, and holds other things, such as {others[0]}. "
            "Give a new or empty folder."
        )


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Keep every other process out of the folder. The lock dies with its holder."""
    # The wait outlasts `is_running`, which takes the lock for an instant.
    lock = FileLock(folder / _LOCK, timeout=0.5, thread_local=False)
    try:
        check_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise ConflictError(
            f"Another process is running in {folder}. Wait for it, or give another folder."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.", field="out") from None
    try:
        (folder / _PAUSE).unlink(missing_ok=True)
        yield
    finally:
        lock.release()


def is_running(folder: Path) -> bool:
    if not (folder / _LOCK).exists():
        return False
    try:
        with FileLock(folder / _LOCK, timeout=0.05, poll_interval=0.01):
            return False
    except Timeout:
        return True


def request_pause(folder: Path) -> None:
    """Ask whichever process runs in the folder to pause."""
    (folder / _PAUSE).touch()


def save_progress(folder: Path, progress: Progress) -> None:
    runlog.write_json(folder / PROGRESS, progress)


def read_progress(folder: Path) -> Progress:
    running = is_running(folder)  # first, or a run that ends just now would look killed
    try:
        progress = runlog.read_json(folder / PROGRESS, Progress)
    except NotFoundError:
        progress = Progress()
    if progress.state == "running" and not running:
        return progress.paused("interrupted", "The process that ran it has ended.")
    return progress


async def supervise(
    work: Coroutine[Any, Any, None],
    folder: Path,
    measure: Callable[[], Progress],
    watch: Callable[[Progress], None],
) -> Progress:
    """Do a run's work, publishing its progress. Returns how it ended: finished or paused."""
    task, pause = asyncio.create_task(work), None
    try:
        ticks = 0
        while not (await asyncio.wait([task], timeout=_TICK))[0]:
            if not (folder / runlog.MANIFEST).exists():
                raise ConflictError(f"{folder} was deleted while the run was under way.")
            if (folder / _PAUSE).exists():
                raise Paused("interrupted", "It was asked to stop.")
            watch(progress := measure())
            if (ticks := ticks + 1) % _TICKS_A_SAVE == 0:
                await asyncio.to_thread(save_progress, folder, progress)
        task.result()
    except Paused as paused:
        pause = paused
    except UnavailableError as error:
        pause = Paused("error", str(error))
    finally:
        if task.cancel():
            with suppress(asyncio.CancelledError, Paused):
                await task
    if pause:
        return measure().paused(pause.reason, pause.message)
    return measure().model_copy(update={"state": "finished"})
