"""Replays of the ledger, run in the background of a server and kept in its home."""

import asyncio
import logging
import secrets
import shutil
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from oncall_memory.app import App
from oncall_memory.demo.recordings import unpack_replay
from oncall_memory.embedded.lease import entered
from oncall_memory.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    OncallError,
    UnavailableError,
)
from oncall_memory.evals.first_reports import FirstReport
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.prepare import Design, RunLimits
from oncall_memory.evals.replay.report.status import ReplayStatus, read_status
from oncall_memory.evals.replay.schedule import LEDGER, Source
from oncall_memory.evals.runs.progress import (
    is_running,
    lock_folder,
    read_progress,
    request_pause,
    save_progress,
)
from oncall_memory.masking.secrets import mask

if TYPE_CHECKING:
    from oncall_memory.evals.replay.run import Replay


logger = logging.getLogger(__name__)


class Replays:
    """The folders are the only state, so several servers, and commands, can share them."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._root = app.settings.home / ("demo-replays" if app.settings.demo else "replays")
        self._tasks: set[asyncio.Task[None]] = set()
        self._starting = asyncio.Lock()
        if app.settings.demo:
            unpack_replay(self._root / "recorded")

    def folder(self, id: str) -> RunFolder:
        found = next((folder for folder in self._folders() if folder.path.name == id), None)
        if found is None:
            raise NotFoundError("There is no such replay.")
        return found

    def all(self) -> list[ReplayStatus]:
        """Newest first."""
        found = []
        for folder in self._folders():
            try:
                found.append(read_status(folder))
            except (OncallError, OSError) as error:  # one damaged folder must not hide the rest
                logger.warning("A replay cannot be listed: %s", error)
        return sorted(found, key=lambda status: status.created_at, reverse=True)

    async def start(
        self, design: Design, limits: RunLimits, reports: Sequence[FirstReport] = ()
    ) -> ReplayStatus:
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
        return await self._launch(RunFolder(self._root / name), design, limits, reports)

    async def resume(self, id: str, limits: RunLimits) -> ReplayStatus:
        folder = self.folder(id)
        manifest = folder.manifest()
        if manifest.recorded:
            raise ConflictError("This replay is a recording. Start a new one to ask a model.")
        if manifest.source != LEDGER:
            raise ConflictError(
                f"This run reads {manifest.source}. Resume it where it was started."
            )
        if "batch" not in limits.model_fields_set:  # a batch must not start calling a model unasked
            limits = RunLimits(**dict(limits) | {"batch": read_progress(folder.path).batch})
        return await self._launch(folder, Design.of(manifest), limits)

    async def take_replies(self, id: str, files: Sequence[bytes]) -> ReplayStatus:
        """Keep a batch's replies, and go on with the replay."""
        from oncall_memory.evals.replay.batch import add_replies

        folder = self.folder(id)
        await asyncio.to_thread(add_replies, folder.path, folder.manifest().run_id, files)
        return await self.resume(id, RunLimits(batch=True))

    async def refresh(self, folder: RunFolder) -> None:
        """Bring a stopped run's report up to date with its grades and the ledger's links."""
        if not is_running(folder.path) and folder.manifest().source == LEDGER:
            with suppress(UnavailableError):  # a report can be read while the ledger is down
                incidents = list(await self._app.diagnoses.history())
                await asyncio.to_thread(folder.follow_labels, incidents)
        await asyncio.to_thread(read_status, folder)

    def pause(self, id: str) -> ReplayStatus:
        """Asks it to stop; its state changes shortly afterwards."""
        folder = self.folder(id)
        if is_running(folder.path):
            request_pause(folder.path)
        return read_status(folder)

    def delete(self, id: str) -> None:
        path = self.folder(id).path
        if is_running(path):
            raise ConflictError("This replay is running. Pause it first.")
        with lock_folder(path):
            shutil.rmtree(path)

    async def aclose(self) -> None:
        """What is running is left paused."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _folders(self) -> list[RunFolder]:
        folders = map(RunFolder, self._root.glob("*"))
        return [folder for folder in folders if folder.exists()]

    async def _launch(
        self,
        folder: RunFolder,
        design: Design,
        limits: RunLimits,
        reports: Sequence[FirstReport] = (),
    ) -> ReplayStatus:
        from oncall_memory.evals.replay.run import open_replay

        app = self._app
        async with self._starting, AsyncExitStack() as stack:
            # They would share one model's quota, and slow the Hindsight that diagnoses need.
            if any(is_running(other.path) for other in self._folders()):
                raise ConflictError("A replay is running. Wait for it, or pause it.")
            if not (incidents := await app.ledger.all()):
                raise InputError("The ledger is empty. Import a history first.")
            if not await app.hindsight.healthy():
                raise UnavailableError("A replay needs Hindsight, which is not up.")
            source = Source(LEDGER, incidents, changes=await app.changes.latest(None, None))
            opening = open_replay(folder.path, source, design, app.settings, limits, reports)
            replay = await stack.enter_async_context(entered(opening))
            status = read_status(folder)
            task = asyncio.create_task(self._run(replay, stack.pop_all()))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return status

    async def _run(self, replay: "Replay", held: AsyncExitStack) -> None:
        async with held:
            try:
                app = self._app
                url = app.endpoints.database_url
                await replay.run(app.hindsight, url, before_call=app.rate_limit.wait)
            except Exception as error:
                logger.exception("A replay stopped")
                told = isinstance(error, OncallError)
                message = mask(str(error)) if told else "It failed. The server's log says why."
                if replay.folder.exists():
                    with suppress(OSError):
                        stopped = replay.progress().paused("error", message)
                        save_progress(replay.folder.path, stopped)
