"""The lab's agent and tasks, put together as trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oncall_memory.errors import InputError
from oncall_memory.evaluation.lab import quirk, telco
from oncall_memory.evaluation.lab.dataset import find_name, load_dataset
from oncall_memory.evaluation.lab.proposer import ModelProposer
from oncall_memory.evaluation.lab.task import LabTask
from oncall_memory.evaluation.lab.trainer import Trainer
from oncall_memory.evaluation.trials import Agent, Trial
from oncall_memory.llm import Gateway

TASKS = ("telco", "quirk", "csv")


@dataclass(frozen=True, kw_only=True)
class Data:
    """Where a task's table is, and how to read it."""

    path: Path | None = None
    target: str | None = None
    positive: str | None = None
    holdout: bool = False


@dataclass(frozen=True)
class LabTrial:
    trial: Trial
    trap: str | None
    fingerprint: str  # of the data, so that a trial is not resumed on another table


def lab_agent(gateway: Gateway | None, columns: Sequence[str]) -> Agent:
    if gateway:
        return ModelProposer(gateway)
    from oncall_memory.evaluation.lab.sampler import Sampler

    return Sampler(columns)


def lab_trial(
    task: str, data: Data, home: Path, trainer: Trainer, gateway: Gateway | None
) -> LabTrial:
    if task == "quirk":
        if data.path:
            raise InputError("--data: the task quirk generates its own.", field="data")

        def generated(seed: int) -> LabTask:
            dataset, column = quirk.generate(seed)
            return LabTask(dataset, trainer, column)

        agent = lab_agent(gateway, list(generated(0).dataset.columns))
        return LabTrial(Trial(task=generated, agent=agent), "Kept the misleading column", "quirk")

    if task == "csv" and not data.path:
        raise InputError("--data: the task csv needs a file.", field="data")
    dataset = load_dataset(
        data.path or telco.fetch(home),
        target=data.target or (telco.TARGET if task == "telco" else None),
        positive=data.positive,
        holdout=data.holdout,
    )
    trap = find_name(telco.TRAP, dataset.columns) if task == "telco" else None
    fixed = LabTask(dataset, trainer, trap)
    trial = Trial(task=lambda seed: fixed, agent=lab_agent(gateway, list(dataset.columns)))
    return LabTrial(trial, trap and f"Kept {trap}", dataset.fingerprint)
