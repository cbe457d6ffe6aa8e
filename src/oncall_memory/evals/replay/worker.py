"""Runs replays of the ledger in a server's background, saving them in its data folder."""

import asyncio
import logging
import secrets
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from oncall_memory.app import App
from oncall_memory.demo.recordings import unpack_replay
from oncall_memory.embedded.lease import entered
from oncall_memory.errors import ConflictError, InputError, OncallError, UnavailableError
from oncall_memory.evals.first_reports import FirstReport
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.prepare import Design, RunLimits
from oncall_memory.evals.replay.report.status import ReplayStatus, read_status
from oncall_memory.evals.replay.schedule import LEDGER, ReplaySource
from oncall_memory.masking.secrets import mask

if TYPE_CHECKING:
    from oncall_memory.evals.replay.run import Replay


logger = logging.getLogger(__name__)


class Replays:
    """Runs a server's replays in the background. All their state is in folders on disk."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._root = app.settings.home / ("demo-replays" if app.settings.demo else "replays")
        self._tasks: set[asyncio.Task[None]] = set()
        self._starting = asyncio.Lock()
        if app.settings.demo:
            unpack_replay(self._root / "recorded")

    def folders(self) -> list[RunFolder]:
        return [folder for folder in map(RunFolder, self._root.glob("*")) if folder.exists()]

    def new_folder(self) -> RunFolder:
        return RunFolder(self._root / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}")

    async def start(
        self,
        folder: RunFolder,
        design: Design,
        limits: RunLimits,
        reports: Sequence[FirstReport] = (),
    ) -> ReplayStatus:
        """Begin or resume a replay of the ledger, and return once it runs in the background."""
        from oncall_memory.evals.replay.run import open_replay

        app = self._app
        async with self._starting, AsyncExitStack() as stack:
            # They would share one model's quota, and slow the Hindsight that diagnoses need.
            if any(other.is_running() for other in self.folders()):
                raise ConflictError("A replay is running. Wait for it, or pause it.")
            if not (incidents := await app.ledger.all()):
                raise InputError("The ledger is empty. Import a history first.")
            if not await app.hindsight.healthy():
                raise UnavailableError("A replay needs Hindsight, which is not up.")
            source = ReplaySource(LEDGER, incidents, changes=await app.changes.latest(None, None))
            opening = open_replay(folder.path, source, design, app.settings, limits, reports)
            replay = await stack.enter_async_context(entered(opening))
            status = read_status(folder)
            task = asyncio.create_task(self._run(replay, stack.pop_all()))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return status

    async def aclose(self) -> None:
        """Stop the replay that is running, which is then left paused."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _run(self, replay: "Replay", lock: AsyncExitStack) -> None:
        app = self._app
        async with lock:
            try:
                url = app.endpoints.database_url
                await replay.run(app.hindsight, url, before_call=app.rate_limit.wait)
            except Exception as error:
                logger.exception("A replay stopped")
                known = isinstance(error, OncallError)
                message = mask(str(error)) if known else "It failed. The server's log says why."
                if replay.folder.exists():
                    with suppress(OSError):
                        replay.folder.save_progress(replay.progress().paused("error", message))
