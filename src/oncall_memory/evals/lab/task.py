"""The lab as a task: a configuration goes in, and scores come out.

Training runs in a process of its own, which a time-out can end and whose crash we survive.
"""

import asyncio
import json
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.lab.config import DEFAULTS, RANGES, Config, clamp_config
from oncall_memory.evals.lab.dataset import METRICS, Dataset, is_numeric
from oncall_memory.evals.lab.scores import DEFAULT_TIMEOUT, OVERFIT_GAP, Scores, write_note
from oncall_memory.evals.trials.protocol import Result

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


@dataclass(frozen=True)
class LabTask:
    dataset: Dataset
    trainer: Trainer
    trap: str | None = None  # a column that is better dropped; the brief does not say so

    @cached_property
    def brief(self) -> str:
        dataset = self.dataset
        train, metric = dataset.split.train, METRICS[dataset.metric]
        kinds = {name: is_numeric(column) for name, column in dataset.columns.items()}
        numbers = [name for name, numeric in kinds.items() if numeric]
        categories = [name for name, numeric in kinds.items() if not numeric]
        ranges = ", ".join(f"{name} {r.low:g} to {r.high:g}" for name, r in RANGES.items())
        models = "; ".join(f"{model} ({', '.join(params)})" for model, params in DEFAULTS.items())
        return (
            f"Predict whether {dataset.target} is {dataset.positive}, as it is in "
            f"{np.mean(dataset.labels[train]):.0%} of the {len(train):,} training rows.\n"
            f"Number columns: {json.dumps(numbers, ensure_ascii=False)}\n"
            f"Category columns: {json.dumps(categories, ensure_ascii=False)}\n"
            f"Models and their parameters: {models}.\n"
            f"Ranges: {ranges}.\n"
            "Any columns may be dropped, numbers may be scaled, and the classes may be balanced. A "
            'configuration is JSON, such as {"model": "logreg", "params": {"C": 1}, '
            '"drop_columns": [], "scale": true, "class_weight": "balanced"}.\n'
            f"Aim for the highest test {metric}. A run is bad if it crashes, or if its train "
            f"{metric} exceeds its test {metric} by more than {OVERFIT_GAP} (overfit)."
        )

    async def experiment(self, action: str) -> tuple[Config | None, Scores, str]:
        """What was trained, if the proposal made sense, how it scored, and the note on it."""
        try:
            config, changes = clamp_config(action, self.dataset.columns)
        except InputError as error:
            scores = Scores.crashed(str(error))
            return None, scores, write_note(None, scores, [])
        scores = await self.trainer.train(self.dataset, config)
        return config, scores, write_note(config, scores, changes)

    async def attempt(self, action: str) -> Result:
        config, scores, note = await self.experiment(action)
        return Result(
            score=scores.test or 0.0,
            note=note,
            status=scores.status,
            # Numbers are left out: another C on the same columns is the same mistake again.
            approach=f"{config.model} without {config.drop_columns}" if config else "malformed",
            trapped=self.trap not in config.drop_columns if config and self.trap else None,
            holdout=scores.holdout,
        )
