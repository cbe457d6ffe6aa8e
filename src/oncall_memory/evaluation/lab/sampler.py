"""The proposer for when there is no model: Optuna's TPE, told only what the turn holds."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from oncall_memory.evaluation.lab.config import DEFAULTS, RANGES, Config, ModelName
from oncall_memory.evaluation.lab.scores import read_note
from oncall_memory.evaluation.rendering import counted
from oncall_memory.evaluation.trials import Proposal, Turn

STARTUP_RUNS = 3
_CITED = 3
_EITHER = CategoricalDistribution([False, True])

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Sampler:
    """Builds a new study for every proposal, so it cannot remember by itself."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns

    async def __call__(self, turn: Turn) -> Proposal:
        return await asyncio.to_thread(self._propose, turn)

    def _propose(self, turn: Turn) -> Proposal:
        # By id, so that the order in which memory returned them changes nothing.
        notes = sorted([*turn.recalled, *turn.history], key=lambda note: note.id)
        known = {note.id: run for note in notes if (run := read_note(note.text))}
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=STARTUP_RUNS, multivariate=False, seed=turn.seed
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.add_trials(self._as_trial(config, f1) for config, f1 in known.values())
        action = json.dumps(self._sample(study), ensure_ascii=False)
        if len(known) < STARTUP_RUNS:
            reason = f"A random start-up run, with {counted(len(known), 'run')} to go by."
            return Proposal(action=action, reason=reason)
        return Proposal(
            action=action,
            reason=f"Sampled near the best of the {len(known)} runs known.",
            cites=sorted(known, key=lambda id: -known[id][1])[:_CITED],
        )

    def _sample(self, study: optuna.Study) -> dict[str, Any]:
        values = study.ask(self._space(*DEFAULTS)).params
        model = values["model"]
        dropped = [column for column in self._columns if values[f"drop {column}"]]
        return {
            "model": model,
            "params": {name: float(f"{values[f'{model} {name}']:.3g}") for name in DEFAULTS[model]},
            # A narrow table would otherwise often lose every column.
            "drop_columns": dropped if len(dropped) < len(self._columns) else [],
            "scale": values["scale"],
        }

    def _as_trial(self, config: Config, f1: float) -> optuna.trial.FrozenTrial:
        values: dict[str, Any] = {"model": config.model, "scale": config.scale}
        values |= {f"{config.model} {name}": value for name, value in config.params.items()}
        values |= {f"drop {column}": column in config.drop_columns for column in self._columns}
        space = self._space(config.model)
        return optuna.trial.create_trial(params=values, distributions=space, value=f1)

    def _space(self, *models: ModelName) -> dict[str, BaseDistribution]:
        """Every column is treated alike: nothing here knows of a trap."""
        space: dict[str, BaseDistribution] = {
            "model": CategoricalDistribution(list(DEFAULTS)),
            "scale": _EITHER,
        }
        for model in models:
            for name in DEFAULTS[model]:
                limits = RANGES[name]
                space[f"{model} {name}"] = (
                    IntDistribution(int(limits.low), int(limits.high), log=True)
                    if limits.whole
                    else FloatDistribution(limits.low, limits.high, log=True)
                )
        return space | {f"drop {column}": _EITHER for column in self._columns}
