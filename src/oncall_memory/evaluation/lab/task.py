"""The lab as a task: a configuration goes in, and scores come out."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oncall_memory.errors import InputError
from oncall_memory.evaluation.lab.config import DEFAULTS, RANGES, Config, clamp_config
from oncall_memory.evaluation.lab.dataset import METRICS, Dataset, is_numeric
from oncall_memory.evaluation.lab.scores import OVERFIT_GAP, Scores, write_note
from oncall_memory.evaluation.lab.trainer import Trainer
from oncall_memory.evaluation.trials import Result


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
