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
    """Trains one configuration at a time, and no configuration twice."""

    def __init__(self, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._loaded: str | None = None
        self._cache: dict[tuple[str, str], Scores] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    async def train(self, dataset: Dataset, config: Config) -> Scores:
        key = dataset.fingerprint, config.model_dump_json()
        if key not in self._cache:
            await self._load(dataset)  # before the clock starts
            try:
                async with asyncio.timeout(self._timeout):
                    self._cache[key] = await self._ask(config)
            except TimeoutError:
                return Scores.crashed(f"training took more than {self._timeout:g} s")
            except _PROCESS_GONE:
                return Scores.crashed("the training process died, perhaps for lack of memory")
        return self._cache[key]

    async def _load(self, dataset: Dataset) -> None:
        if self._process and self._process.poll() is not None:
            self._stop()
        try:
            if self._loaded != dataset.fingerprint:
                await self._ask(dataset)
                self._loaded = dataset.fingerprint
        except _PROCESS_GONE as error:
            raise UnavailableError("The training process could not be started.") from error

    async def _ask(self, request: Dataset | Config) -> Any:
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.fitting"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREADS, "1"),
        )
        try:
            return await asyncio.to_thread(_exchange, self._process, request)
        except BaseException:
            self._stop()
            raise

    def _stop(self) -> None:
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
