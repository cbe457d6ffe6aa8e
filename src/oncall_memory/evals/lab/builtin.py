"""Sets up the built-in model-training tasks (`telco`, `quirk`, `csv`) for testing memory."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.lab.dataset import METRICS, Dataset, find_name, load_dataset, split_rows
from oncall_memory.evals.lab.proposers import ModelProposer, Sampler
from oncall_memory.evals.lab.task import LabTask, Trainer
from oncall_memory.evals.runs.runlog import write_bytes
from oncall_memory.evals.trials.protocol import Trial
from oncall_memory.llm.protocol import Gateway

TASKS = ("telco", "quirk", "csv")

# Telco Customer Churn, published by IBM under Apache-2.0.
TELCO_TRAP = "customerID"  # unique to each row, so a model can only learn it by heart
_URL = (
    "https://raw.githubusercontent.com/IBM/telco-customer-churn-on-icp4d/"
    "d5371f5d83a446ad5673cbcca3b814b926491f8a/data/Telco-Customer-Churn.csv"
)
_SHA256 = "16320c9c1ec72448db59aa0a26a0b95401046bef5d02fd3aeb906448e3055e91"


def fetch_telco(home: Path) -> Path:
    """Return the path of the Telco churn CSV in the data folder, downloading it if needed."""
    path = home / "data" / "Telco-Customer-Churn.csv"
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == _SHA256:
        return path
    advice = "Get the file another way, and give it with --data."
    try:
        data = httpx.get(_URL, follow_redirects=True, timeout=60).raise_for_status().content
    except httpx.HTTPError as error:
        raise UnavailableError(f"{_URL} cannot be downloaded. {advice}") from error
    if hashlib.sha256(data).hexdigest() != _SHA256:
        raise UnavailableError(f"What {_URL} sent does not have the expected checksum. {advice}")
    write_bytes(path, data)
    return path


_ROWS = 1_500
_POSITIVE_SHARE = 0.35
_SIGNALS = 4
_NOISE_COLUMNS = 3
_QUIRK_SHIFT = 2.0  # between the classes, in standard deviations


def generate_quirk(seed: int) -> tuple[Dataset, str]:
    """Generate a data set with one column that predicts in training but misleads in test.

    Returns the data set and that column's name, which varies with the seed so that an agent cannot
    guess it.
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


@dataclass(frozen=True, kw_only=True)
class TableSource:
    """A machine-learning task's CSV file, its target column, and how models are scored."""

    path: Path | None = None
    target: str | None = None
    positive: str | None = None
    holdout: bool = False
    metric: str = "f1"
    folds: int | None = None


@dataclass(frozen=True)
class LabTrial:
    """A built-in model-training task and its agent, ready to run with and without memory."""

    trial: Trial
    trap: str | None  # the mistake that the report counts
    score_name: str
    fingerprint: str  # of the data, so that a trial is not resumed on another table


def lab_trial(
    task: str, data: TableSource, home: Path, trainer: Trainer, gateway: Gateway | None
) -> LabTrial:
    """Set up a built-in model-training task (`telco`, `quirk` or `csv`) and its agent.

    The agent asks the language model behind `gateway` or, with none, an Optuna sampler.
    """
    trap: str | None
    if task == "quirk":
        if data.path:
            raise InputError("--data: the task quirk generates its own.")
        if data.folds:
            raise InputError("--folds: the trap of quirk lies in its one split.")
        dataset, trap = generate_quirk(0)[0].scored_by(data.metric), "the misleading column"
        fingerprint = "quirk" if dataset.metric == "f1" else f"quirk by {dataset.metric}"
    elif task == "csv" and not data.path:
        raise InputError("--data: the task csv needs a file.")
    else:
        path, target = data.path or fetch_telco(home), "Churn" if task == "telco" else None
        dataset = load_dataset(
            path, target=data.target or target, positive=data.positive, holdout=data.holdout
        ).scored_by(data.metric, data.folds)
        trap = find_name(TELCO_TRAP, dataset.columns) if task == "telco" else None
        fingerprint = dataset.fingerprint

    def make_task(seed: int) -> LabTask:
        table, column = generate_quirk(seed) if task == "quirk" else (dataset, trap)
        return LabTask(table.scored_by(data.metric), trainer, column)

    agent = ModelProposer(gateway) if gateway else Sampler(list(dataset.columns))
    score_name = f"test {METRICS[dataset.metric]}"
    return LabTrial(
        Trial(task=make_task, agent=agent), trap and f"Kept {trap}", score_name, fingerprint
    )
