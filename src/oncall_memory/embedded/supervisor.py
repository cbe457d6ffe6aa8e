"""The process that runs the embedded Postgres and Hindsight while any command needs them."""

import logging
import os
import signal
import sys
import time
from pathlib import Path

from oncall_memory.embedded import programs
from oncall_memory.embedded.access import read_access
from oncall_memory.embedded.child import SupervisedService
from oncall_memory.embedded.folder import Folder, Status, is_locked, read_json
from oncall_memory.embedded.hindsight import Hindsight, end_hindsight
from oncall_memory.embedded.postgres import Postgres, end_postgres
from oncall_memory.embedded.reflect import MODEL_SETTING

TICK = 0.1  # seconds, while a service starts or a short command runs
_IDLE_TICK = 1.0

logger = logging.getLogger(__name__)


class Supervisor:
    """Runs the embedded Postgres and Hindsight until no `oncall` process is using them."""

    def __init__(self, folder: Folder, run: str, lock: int) -> None:
        """Set up the supervisor. `run` is its id, and `lock` the descriptor of its lock file."""
        access = read_access(folder)
        self._folder = folder
        self._run = run
        self._lock = lock
        self._engine = Hindsight(folder, access)
        self._postgres = SupervisedService(Postgres(folder, access), self._publish)
        self._hindsight = SupervisedService(self._engine, self._publish)
        self._hindsight_wanted = False
        self._told_to_stop = False

    def run(self) -> None:
        for name in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(name, self._on_signal)
        try:
            while not self._stop_if_unneeded():
                self._take_requests()
                self._postgres.supervise()
                if self._hindsight_wanted and self._postgres.status.state == "ready":
                    self._hindsight.supervise()
                time.sleep(_IDLE_TICK if self._hindsight.status.state == "ready" else TICK)
        finally:
            try:
                self._hindsight.stop()
            finally:
                self._postgres.stop()

    def _stop_if_unneeded(self) -> bool:
        """Stop Postgres and Hindsight if no process uses them, and return whether it did."""
        with self._folder.gate():
            if is_locked(self._folder.lease_lock) and not self._told_to_stop:
                return False
            self._hindsight.stop()
            self._postgres.stop()
            clear_up(self._folder)
            logger.info("Stopped")
            os.close(self._lock)
            return True

    def _take_requests(self) -> None:
        """Read other processes' request files, which ask for Hindsight to be started.

        The first request that names a language model sets the one that Hindsight uses.
        """
        for path in self._folder.requests.glob("*.json"):
            reflect = read_json(path)
            path.unlink()  # it may hold a provider's key
            self._hindsight_wanted = True
            if reflect and not self._engine.reflect:
                self._hindsight.stop()
                self._engine.reflect = reflect
                self._publish()

    def _publish(self) -> None:
        self._folder.publish(
            Status(
                run=self._run,
                supervisor_pid=os.getpid(),
                postgres=self._postgres.status,
                hindsight=self._hindsight.status,
                reflect_model=self._engine.reflect.get(MODEL_SETTING),
            )
        )

    def _on_signal(self, *_: object) -> None:
        self._told_to_stop = True


def clear_up(folder: Folder) -> None:
    """Stop the embedded servers and delete their temporary files. Hold `folder.gate()` first."""
    end_hindsight(folder)
    end_postgres(folder)
    programs.remove_temporary(folder)
    for request in folder.requests.iterdir():
        request.unlink()
    folder.publish(Status(run=""))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    Supervisor(Folder(Path(sys.argv[1])), sys.argv[2], int(sys.argv[3])).run()
