"""Trains classifiers in child processes, as the task of an agent whose memory is tested."""

import asyncio
import json
import os
import pickle
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.lab.dataset import METRICS, Dataset, is_numeric
from oncall_memory.evals.lab.experiment import (
    DEFAULTS,
    OVERFIT_GAP,
    RANGES,
    Config,
    Scores,
    clamp_config,
    write_note,
)
from oncall_memory.evals.trials.protocol import Result

_LONGEST_FIT = 120.0  # seconds
# One thread is faster on tables of this size, and gives the same sums on every run.
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_PROCESS_GONE = (EOFError, OSError, pickle.UnpicklingError)

_Process = subprocess.Popen[bytes]


class Trainer(ExitStack):
    """Trains classifiers in child processes, with a timeout, and caches their scores.

    Use it in a `with` block, which ends the processes.
    """

    def __init__(self, timeout: float = _LONGEST_FIT, at_once: int = 1) -> None:
        super().__init__()
        self._timeout = min(timeout, _LONGEST_FIT)
        self._slots = asyncio.Semaphore(min(at_once, os.cpu_count() or 1))
        self._idle: list[_Process] = []
        self._cache: dict[tuple[str, str], Scores] = {}

    async def train(self, dataset: Dataset, config: Config) -> Scores:
        """Train and score a classifier, with caching. A crash gives `crashed` scores."""
        key = dataset.fingerprint, config.model_dump_json()
        if key in self._cache:
            return self._cache[key]
        timeout = self._timeout * (len(dataset.folds) or 1)
        async with self._slots:
            process = await self._ready_process()  # before the clock starts
            try:
                async with asyncio.timeout(timeout):
                    self._cache[key] = await _exchange(process, (dataset, config))
            except TimeoutError:
                return Scores.crashed(f"training took more than {timeout:g} s")
            except _PROCESS_GONE:
                return Scores.crashed("the training process died, perhaps for lack of memory")
            self._idle.append(process)
        return self._cache[key]

    async def _ready_process(self) -> _Process:
        while self._idle:
            if (process := self._idle.pop()).poll() is None:
                return process
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.fitting"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREADS, "1"),
        )
        self.callback(_stop, process)
        try:
            await _exchange(process, None)
        except _PROCESS_GONE as error:
            raise UnavailableError("The training process could not be started.") from error
        return process


async def _exchange(process: _Process, request: tuple[Dataset, Config] | None) -> Any:
    """Send any request to a training process and return its reply, killing it on failure."""

    def call() -> Any:
        assert process.stdin and process.stdout
        if request:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
        return pickle.load(process.stdout)

    try:
        return await asyncio.to_thread(call)
    except BaseException:
        _stop(process)
        raise


def _stop(process: _Process) -> None:
    with suppress(OSError), process:  # leaving it closes the pipes, and waits
        process.kill()


@dataclass(frozen=True)
class LabTask:
    """An agent's task of finding the classifier configuration that scores best on a data set."""

    dataset: Dataset
    trainer: Trainer
    trap: str | None = None  # a column that is better dropped; the brief does not say so

    @property
    def brief(self) -> str:
        """The agent's instructions: the data's columns, the allowed models and the goal."""
        dataset = self.dataset
        train, metric = dataset.split.train, METRICS[dataset.metric]
        numbers = [name for name, column in dataset.columns.items() if is_numeric(column)]
        categories = [name for name, column in dataset.columns.items() if not is_numeric(column)]
        ranges = ", ".join(f"{name} {low:g} to {high:g}" for name, (low, high) in RANGES.items())
        models = "; ".join(f"{model} ({', '.join(params)})" for model, params in DEFAULTS.items())
        return (
            f"Predict whether {dataset.target} is {dataset.positive}, as it is in "
            f"{dataset.labels[train].mean():.0%} of the {len(train):,} training rows.\n"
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
        """Train the JSON configuration `action`, and return it, its scores and a summary.

        The configuration returned is None if `action` is malformed.
        """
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
