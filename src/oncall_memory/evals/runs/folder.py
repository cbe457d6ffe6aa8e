"""What the folders of replays and trials share: a lock, the progress and the report."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oncall_memory.errors import ConflictError, InputError, UnavailableError
from oncall_memory.evals.runs import runlog
from oncall_memory.evals.runs.progress import Paused, Progress

_LOCK = ".run.lock"
_PAUSE = ".pause"
_TICK = 0.25  # seconds between looks for a request to pause
_TICKS_A_SAVE = 4
# What a file manager leaves, and what a run that was killed before its manifest leaves.
_LITTER = (".DS_Store", "Thumbs.db", ".gitkeep", ".*.lock", ".*.tmp", _PAUSE)


@dataclass(frozen=True)
class BaseFolder:
    """The folder that holds all the state of one replay or trial, which any process may read."""

    path: Path

    def exists(self) -> bool:
        """Whether the folder holds a replay or trial, as shown by its manifest file."""
        return (self.path / runlog.MANIFEST).is_file()

    def require_usable(self) -> None:
        """Raise unless the path is new, an empty folder, or that of a replay or trial."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give a folder for the run.", field="out")
        others = [p.name for p in self.path.glob("*") if not any(map(p.match, _LITTER))]
        if others and not self.exists():
            raise ConflictError(
                f"{self.path} is not a run folder, and holds other things, such as {min(others)}. "
                "Give a new or empty folder."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder and hold its lock, raising if another process has it."""
        # The wait outlasts `is_running`, which takes the lock for an instant.
        lock = FileLock(self.path / _LOCK, timeout=0.5, thread_local=False)
        try:
            self.require_usable()
            self.path.mkdir(parents=True, exist_ok=True)
            held = lock.acquire()
        except Timeout:
            raise ConflictError(
                f"Another process is running in {self.path}. Wait for it, or give another folder."
            ) from None
        except OSError as error:
            message = f"Cannot write to {self.path}: {error.strerror}."
            raise InputError(message, field="out") from None
        with held:
            (self.path / _PAUSE).unlink(missing_ok=True)
            yield

    def is_running(self) -> bool:
        """Whether some process holds the folder's lock."""
        if not (self.path / _LOCK).exists():
            return False
        with suppress(Timeout), FileLock(self.path / _LOCK, timeout=0.05, poll_interval=0.01):
            return False
        return True

    def request_pause(self) -> None:
        """Ask the process that runs this folder's replay or trial to pause."""
        if self.is_running():
            (self.path / _PAUSE).touch()

    def save_progress(self, progress: Progress) -> None:
        runlog.write_json(self.path / runlog.PROGRESS, progress)

    def progress(self) -> Progress:
        """The progress that was last saved. A run whose process has died counts as paused."""
        running = self.is_running()  # first, or a run that ends just now would look killed
        progress = runlog.read_if_exists(self.path / runlog.PROGRESS, Progress) or Progress()
        if progress.state == "running" and not running:
            return progress.paused("interrupted", "The process that ran it has ended.")
        return progress

    def save_report(self, report: runlog.VersionedModel, page: str) -> None:
        runlog.write_json(self.path / runlog.REPORT_JSON, report)
        runlog.write_bytes(self.path / runlog.REPORT_HTML, page.encode())

    def saved_report(self, shape: type[runlog.R]) -> runlog.R | None:
        """Read report.json. None if it must be computed again: missing, damaged or of format 1."""
        with suppress(FileNotFoundError, ValueError):
            fields = json.loads((self.path / runlog.REPORT_JSON).read_bytes())
            if isinstance(fields, dict) and fields.get("format_version") == runlog.FORMAT_VERSION:
                return shape.model_validate(fields)
        return None

    async def supervise(
        self,
        work: Coroutine[Any, Any, None],
        measure: Callable[[], Progress],
        watch: Callable[[Progress], None],
    ) -> Progress:
        """Run `work` until it finishes or is paused, and return its final progress.

        Meanwhile `measure` is polled for the progress, which is saved and passed to `watch`.
        """
        task, ticks = asyncio.create_task(work), 0
        try:
            try:
                while not (await asyncio.wait([task], timeout=_TICK))[0]:
                    if not self.exists():
                        raise ConflictError(f"{self.path} was deleted while the run was under way.")
                    if (self.path / _PAUSE).exists():
                        raise Paused("interrupted", "It was asked to stop.")
                    watch(progress := measure())
                    if (ticks := ticks + 1) % _TICKS_A_SAVE == 0:
                        await asyncio.to_thread(self.save_progress, progress)
                task.result()
            finally:
                if task.cancel():
                    with suppress(asyncio.CancelledError, Paused):
                        await task
        except Paused as pause:
            return measure().paused(pause.reason, pause.message)
        except UnavailableError as error:
            return measure().paused("error", str(error))
        return measure().model_copy(update={"state": "finished"})


def describe_changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Name each setting that differs since a run began, as in "seed was 0 and is now 1"."""

    def text(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(str, value))
        return "unset" if value is None else str(value)

    return [
        f"{name} was {text(before.get(name))} and is now {text(now.get(name))}"
        for name in {**before, **now}
        if before.get(name) != now.get(name)
    ]
