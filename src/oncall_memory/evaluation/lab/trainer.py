"""Training in a process of its own, which a time-out can end and a crash cannot take us with."""

import asyncio
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any, Self

from oncall_memory.errors import UnavailableError
from oncall_memory.evaluation.lab.config import Config
from oncall_memory.evaluation.lab.dataset import Dataset
from oncall_memory.evaluation.lab.scores import DEFAULT_TIMEOUT, Scores

# One thread is faster on tables of this size, and gives the same sums on every run.
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_PROCESS_GONE = (EOFError, OSError, pickle.UnpicklingError)


class Trainer:
    """Trains as many configurations at once as it has processes, and remembers their scores."""

    def __init__(self, timeout: float = DEFAULT_TIMEOUT, at_once: int = 1) -> None:
        self._timeout = timeout
        self._workers = [_Worker() for _ in range(min(at_once, os.cpu_count() or 1))]
        self._idle = asyncio.LifoQueue[_Worker]()  # so that none starts before it is needed
        for worker in self._workers:
            self._idle.put_nowait(worker)
        self._cache: dict[tuple[str, str], Scores] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self._workers:
            worker.stop()

    async def train(self, dataset: Dataset, config: Config) -> Scores:
        key = dataset.fingerprint, config.model_dump_json()
        if key in self._cache:
            return self._cache[key]
        timeout = self._timeout * (len(dataset.folds) or 1)
        worker = await self._idle.get()
        try:
            await worker.load(dataset)  # before the clock starts
            async with asyncio.timeout(timeout):
                self._cache[key] = await worker.ask(config)
        except TimeoutError:
            return Scores.crashed(f"training took more than {timeout:g} s")
        except _PROCESS_GONE:
            return Scores.crashed("the training process died, perhaps for lack of memory")
        finally:
            self._idle.put_nowait(worker)
        return self._cache[key]


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._loaded: str | None = None

    async def load(self, dataset: Dataset) -> None:
        if self._process and self._process.poll() is not None:
            self.stop()
        try:
            if self._loaded != dataset.fingerprint:
                await self.ask(dataset)
                self._loaded = dataset.fingerprint
        except _PROCESS_GONE as error:
            raise UnavailableError("The training process could not be started.") from error

    async def ask(self, request: Dataset | Config) -> Any:
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.fitting"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREADS, "1"),
        )
        try:
            return await asyncio.to_thread(_exchange, self._process, request)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        process, self._process, self._loaded = self._process, None, None
        if process:
            process.kill()
            with suppress(OSError), process:  # closes its pipes, and waits for it
                pass


def _exchange(process: "subprocess.Popen[bytes]", request: Dataset | Config) -> Any:
    assert process.stdin and process.stdout
    pickle.dump(request, process.stdin)
    process.stdin.flush()
    return pickle.load(process.stdout)
