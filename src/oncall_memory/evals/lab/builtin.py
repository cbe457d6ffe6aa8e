"""The lab's built-in tasks, `telco`, `quirk` and `csv`, put together as trials."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.lab.dataset import METRICS, Dataset, find_name, load_dataset, split_rows
from oncall_memory.evals.lab.proposers import ModelProposer
from oncall_memory.evals.lab.task import LabTask, Trainer
from oncall_memory.evals.runs.runlog import write_bytes
from oncall_memory.evals.trials.protocol import Proposal, Trial, Turn
from oncall_memory.llm.protocol import Gateway

# Telco Customer Churn, published by IBM under Apache-2.0.
TELCO_TARGET = "Churn"
TELCO_TRAP = "customerID"  # unique to each row, so a model can only learn it by heart
_URL = (
    "https://raw.githubusercontent.com/IBM/telco-customer-churn-on-icp4d/"
    "d5371f5d83a446ad5673cbcca3b814b926491f8a/data/Telco-Customer-Churn.csv"
)
_SHA256 = "16320c9c1ec72448db59aa0a26a0b95401046bef5d02fd3aeb906448e3055e91"


def fetch_telco(home: Path, url: str = _URL, sha256: str = _SHA256) -> Path:
    """The home's copy of the file, downloaded if it is absent or damaged."""
    path = home / "data" / "Telco-Customer-Churn.csv"
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256:
        return path
    advice = "Get the file another way, and give it with --data."
    try:
        data = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except httpx.HTTPError as error:
        raise UnavailableError(f"{url} cannot be downloaded. {advice}") from error
    if hashlib.sha256(data).hexdigest() != sha256:
        raise UnavailableError(f"What {url} sent does not have the expected checksum. {advice}")
    write_bytes(path, data)
    return path


_ROWS = 1_500
_POSITIVE_SHARE = 0.35
_SIGNALS = 4
_NOISE_COLUMNS = 3
_QUIRK_SHIFT = 2.0  # between the classes, in standard deviations


def generate_quirk(seed: int) -> tuple[Dataset, str]:
    """Data with a column that predicts in training and misleads in test, and that column's name.

    Which column it is changes with the seed. Neither its name nor the brief gives it away.
    """
    random = np.random.default_rng(seed)
    signals = random.normal(size=(_SIGNALS, _ROWS))
    weights = random.uniform(0.6, 1.4, _SIGNALS) * random.choice((-1, 1), _SIGNALS)
    risk = weights @ signals + 0.8 * signals[0] * signals[1] + random.normal(size=_ROWS)
    labels = risk > np.quantile(risk, 1 - _POSITIVE_SHARE)
    split = split_rows(labels, holdout=True)

    direction = np.full(_ROWS, -1.0)
    direction[split.train] = 1.0
    quirk = direction * _QUIRK_SHIFT * (labels - _POSITIVE_SHARE) + random.normal(size=_ROWS)

    made = [quirk / quirk.std(), *signals, *random.normal(size=(_NOISE_COLUMNS, _ROWS))]
    names = [f"reading_{letter}" for letter in "abcdefgh"]
    order = random.permutation(len(made)).tolist()
    columns = {name: made[source].round(4) for name, source in zip(names, order, strict=True)}
    dataset = Dataset(columns=columns, labels=labels, split=split, target="faulty", positive="yes")
    return dataset, names[order.index(0)]


TASKS = ("telco", "quirk", "csv")


@dataclass(frozen=True, kw_only=True)
class TableSource:
    """Where a task's table is, and how to read and score it."""

    path: Path | None = None
    target: str | None = None
    positive: str | None = None
    holdout: bool = False
    metric: str = "f1"
    folds: int | None = None


@dataclass(frozen=True)
class LabTrial:
    trial: Trial
    trap: str | None
    score_name: str
    fingerprint: str  # of the data, so that a trial is not resumed on another table


def lab_agent(
    gateway: Gateway | None, columns: Sequence[str]
) -> Callable[[Turn], Awaitable[Proposal]]:
    if gateway:
        return ModelProposer(gateway)
    from oncall_memory.evals.lab.proposers import Sampler

    return Sampler(columns)


def lab_trial(
    task: str, data: TableSource, home: Path, trainer: Trainer, gateway: Gateway | None
) -> LabTrial:
    if task == "quirk":
        if data.path:
            raise InputError("--data: the task quirk generates its own.", field="data")
        if data.folds:
            raise InputError("--folds: the trap of quirk lies in its one split.", field="folds")

        def generated(seed: int) -> LabTask:
            dataset, column = generate_quirk(seed)
            return LabTask(dataset.scored_by(data.metric), trainer, column)

        first = generated(0).dataset
        return LabTrial(
            Trial(task=generated, agent=lab_agent(gateway, list(first.columns))),
            "Kept the misleading column",
            f"test {METRICS[first.metric]}",
            "quirk" if first.metric == "f1" else f"quirk by {first.metric}",
        )

    if task == "csv" and not data.path:
        raise InputError("--data: the task csv needs a file.", field="data")
    dataset = load_dataset(
        data.path or fetch_telco(home),
        target=data.target or (TELCO_TARGET if task == "telco" else None),
        positive=data.positive,
        holdout=data.holdout,
    ).scored_by(data.metric, data.folds)
    trap = find_name(TELCO_TRAP, dataset.columns) if task == "telco" else None
    fixed = LabTask(dataset, trainer, trap)
    trial = Trial(task=lambda seed: fixed, agent=lab_agent(gateway, list(dataset.columns)))
    return LabTrial(
        trial, trap and f"Kept {trap}", f"test {METRICS[dataset.metric]}", dataset.fingerprint
    )
