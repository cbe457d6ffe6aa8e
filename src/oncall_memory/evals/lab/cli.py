"""The `oncall lab` commands."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.runs.commands import (
    FoldsOption,
    HoldoutOption,
    MetricOption,
    PositiveOption,
    TargetOption,
)
from oncall_memory.surfaces.commands import JsonOption, get_settings, with_app
from oncall_memory.terminal.output import print_json, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.evals.lab.dataset import Dataset
    from oncall_memory.evals.lab.notebook import NotebookEntry


app = typer.Typer(help="Train models on a CSV file, and remember each run.", no_args_is_help=True)

DataOption = Annotated[Path, typer.Option(help="A CSV file with a target of two classes.")]
ProjectOption = Annotated[str | None, typer.Option(help="The notebook. Default: the file's name.")]


@app.command()
def train(
    data: DataOption,
    config: Annotated[
        str,
        typer.Option(help="JSON, or a file: model, params, drop_columns, scale, class_weight."),
    ],
    project: ProjectOption = None,
    target: TargetOption = None,
    positive: PositiveOption = None,
    holdout: HoldoutOption = False,
    metric: MetricOption = "f1",
    folds: FoldsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train one configuration, and write it into the project's notebook."""
    from oncall_memory.evals.lab.experiment import clamp_config
    from oncall_memory.evals.lab.notebook import Notebook
    from oncall_memory.evals.lab.task import LabTask, Trainer
    from oncall_memory.evals.trials.protocol import Proposal
    from oncall_memory.text.decoding import decode

    notebook = Notebook(get_settings().home, project or data.stem)
    dataset = _dataset(data, target, positive, holdout).scored_by(metric, folds)
    if config.lower().endswith(".json"):
        config = decode(Path(config).read_bytes())
    _, changes = clamp_config(config, dataset.columns)  # a person's slip is an error, not a run
    with Trainer() as trainer:
        experiment = asyncio.run(LabTask(dataset, trainer).experiment(config))
    entry = notebook.add(dataset.fingerprint, *experiment, Proposal(action=config))
    if as_json:
        used = entry.config and entry.config.model_dump()
        print_json({**entry.scores.model_dump(), "config": used, "changes": changes})
    else:
        _show(entry)


@app.command("next")
def next_runs(
    data: DataOption,
    runs: Annotated[int, typer.Option(min=1, max=1000, help="How many to propose and train.")] = 1,
    project: ProjectOption = None,
    target: TargetOption = None,
    positive: PositiveOption = None,
    holdout: HoldoutOption = False,
    metric: MetricOption = "f1",
    folds: FoldsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let the agent recall the notebook, propose the next experiment and train it."""
    from oncall_memory.evals.lab.notebook import Notebook, run_experiments
    from oncall_memory.evals.lab.proposers import lab_settings
    from oncall_memory.evals.runs.progress import Paused
    from oncall_memory.llm.factory import make_gateway
    from oncall_memory.llm.rate_limit import RateLimit

    settings = lab_settings(get_settings())
    notebook = Notebook(settings.home, project or data.stem)
    dataset = _dataset(data, target, positive, holdout).scored_by(metric, folds)
    if make_gateway(settings) is None:  # which refuses a missing key before any service starts
        progress("No model is set, so an Optuna sampler proposes.")
    made: list[NotebookEntry] = []

    async def work(app: "App") -> None:
        memory = None
        gateway = make_gateway(settings, before_call=RateLimit(app.database, settings).wait)
        if await app.indexing.wait_for_hindsight():
            memory = app.hindsight.bank(notebook.bank_name(settings.bank))
        else:
            progress("Hindsight is not up, so the best and the latest runs are used.")
        async for entry in run_experiments(notebook, dataset, runs, memory, gateway):
            made.append(entry)
            if not as_json:
                _show(entry)

    try:
        with_app(work)
    except Paused as paused:
        raise UnavailableError(f"{paused} The runs so far are in the notebook.") from None
    if as_json:
        print_json([entry.model_dump(mode="json") for entry in made])


@app.command()
def show(project: str, as_json: JsonOption = False) -> None:
    """Print a project's notebook."""
    from oncall_memory.evals.lab.notebook import Notebook

    entries = Notebook(get_settings().home, project).entries()
    if not entries:
        raise InputError(f"The project {project} has no runs. Start with `oncall lab next`.")
    if as_json:
        print_json([entry.model_dump(mode="json") for entry in entries])
        return
    for entry in entries:
        _show(entry)
    latest = [entry for entry in entries if entry.data == entries[-1].data]
    best = max(latest, key=lambda entry: entry.scores.test or 0)
    say(f"\nBest on the latest data: {best.id}. Picking by the test score flatters it.")


def _dataset(path: Path, target: str | None, positive: str | None, holdout: bool) -> "Dataset":
    from oncall_memory.evals.lab.dataset import load_dataset

    dataset = load_dataset(path, target=target, positive=positive, holdout=holdout)
    progress(f"Predicting whether {dataset.target} is {dataset.positive}.")
    for remark in dataset.remarks:
        progress(remark)
    return dataset


def _show(entry: "NotebookEntry") -> None:
    lines = entry.note.splitlines()
    if entry.scores.holdout is not None:
        lines.append(f"Hold-out score {entry.scores.holdout:.4f}; the agent is not told.")
    if entry.reason:
        lines.append(f"Why: {' '.join(entry.reason.split())}")
    if entry.cites:
        lines.append(f"Led here by: {', '.join(entry.cites)}")
    say(f"{entry.id}  " + "\n         ".join(lines))
