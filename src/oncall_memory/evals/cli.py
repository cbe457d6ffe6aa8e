"""`oncall eval`, with its `pages`, and `oncall check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.replay.cli.before_run import audit, plan
from oncall_memory.evals.replay.cli.confirm import confirm
from oncall_memory.evals.replay.cli.grade import grade, sheet
from oncall_memory.evals.replay.cli.label import label
from oncall_memory.evals.replay.cli.run import pool, report, run
from oncall_memory.surfaces.commands import DemoOption, JsonOption, with_app
from oncall_memory.terminal.output import print_json, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.diagnosis.presets import Preset
    from oncall_memory.evals.pages import PageScores
    from oncall_memory.evals.regression import Baseline, CheckResult


_PROGRESS_EVERY = 25  # diagnoses

REGRESSED = 3


def pages(
    file: Annotated[
        Path,
        typer.Argument(help="JSON lines: a report each, with the ids of its `relevant` incidents."),
    ],
    corpus: Annotated[str | None, typer.Option(help="Only the reports with this `corpus`.")] = None,
    with_model: Annotated[
        bool, typer.Option("--with-model", help="Ask the model too: up to two calls a report.")
    ] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score how well reports find their incidents in your history. Nothing is saved."""
    from oncall_memory.evals.pages import (
        ask_pages,
        describe_scores,
        match_to_history,
        read_pages,
        score_pages,
    )

    given = read_pages(file, corpus)

    async def score(app: "App") -> "PageScores":
        gateway = app.gateway if with_model else None
        if with_model and gateway is None:
            raise InputError("--with-model needs a model. Set ONCALL_MODEL.")
        if not (history := list(await app.diagnoses.history())):
            raise InputError("The ledger has no resolved incident. Run `oncall import PATH` first.")
        matched, notes = match_to_history(given, history)
        await app.indexing.catch_up()
        total, answers = sum(2 if page.relevant and not page.file else 1 for page in matched), []
        async for asked in ask_pages(matched, await app.diagnoses.history(), gateway):
            answers.append(asked)
            if len(answers) % _PROGRESS_EVERY == 0:
                progress(f"Diagnosed {len(answers):,} of {total:,}")
        return score_pages(answers, notes)

    scores = with_app(score, demo=demo)
    if as_json:
        print_json(scores)
    else:
        say("\n".join(describe_scores(scores)))


def check(
    presets: Annotated[
        Path | None,
        typer.Argument(help="Incidents to try, as JSON Lines. Default: those in the baseline."),
    ] = None,
    baseline: Annotated[Path, typer.Option(help="The saved baseline.")] = Path(
        "oncall-baseline.json"
    ),
    save: Annotated[
        bool, typer.Option("--save", help="Accept the present answers as the baseline.")
    ] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run presets through compare and diff against a baseline. Exits with 3 on a regression."""
    from oncall_memory.evals.regression import Baseline, read_baseline, run_check
    from oncall_memory.evals.runs.runlog import write_json

    saved = read_baseline(baseline)  # also with --save, so that no other file is overwritten
    if saved is None and not save:
        raise InputError(
            f"There is no baseline at {baseline}. Save one with `oncall check PRESETS --save`, "
            "or try `oncall check --demo --save`."
        )
    if saved and demo and not saved.demo:
        raise InputError(f"{baseline} is of the team's history. Give --demo another --baseline.")
    sample = demo or bool(saved and saved.demo and not presets)
    if saved and saved.demo and not sample and not save:
        raise InputError(f"{baseline} is of the sample history. Add --demo, or --save a new one.")
    if sample:
        progress("Checking the fictional sample history, not the team's.")
    chosen = _presets(presets, saved, sample)

    async def run(app: "App") -> "CheckResult":
        model = app.settings.model
        if model == "none":
            progress("No model is set, so there is no answer without memory to check.")
        if saved and saved.model != model:
            progress(f"The model is {model}; the baseline was taken with {saved.model}.")
        lag = await app.indexing.catch_up()
        if lag.pending > lag.stuck or (await app.health.report()).memory.state != "up":
            raise UnavailableError("Hindsight does not hold the history, so nothing was checked.")
        history = await app.diagnoses.history()
        result, snapshots = await run_check(
            chosen, app.diagnoses.compare, history, None if save else saved
        )
        if save and result.passed:
            write_json(baseline, Baseline(model=model, demo=sample, snapshots=snapshots))
        return result

    result = with_app(run, demo=sample)
    if as_json:
        print_json(result)
    else:
        _show(result, baseline, save)
    if not result.passed:
        raise typer.Exit(REGRESSED)


def _presets(file: Path | None, saved: "Baseline | None", sample: bool) -> list["Preset"]:
    from oncall_memory.demo.sample import sample_presets
    from oncall_memory.diagnosis.presets import read_presets

    if file:
        return read_presets(file)
    if saved:
        return [snapshot.preset for snapshot in saved.snapshots]
    if sample:
        return sample_presets()
    raise InputError("Give a file of presets, or --demo for the sample's.")


def _show(result: "CheckResult", baseline: Path, save: bool) -> None:
    from oncall_memory.text.wording import counted

    for finding in result.regressions:
        say(f"FAILED   {finding.preset}: {finding.message} ({finding.kind})")
    for change in result.changes:
        say(f"note     {change}")
    presets = counted(len(result.presets), "preset")
    if result.passed:
        say(f"Saved {presets} to {baseline}." if save else f"No regression in {presets}.")
    else:
        outcome = "No baseline was saved." if save else "To accept a change, use --save."
        say(f"{counted(len(result.regressions), 'failure')} in {presets}. {outcome}")


app = typer.Typer(help="Measure whether memory helps on your own history.", no_args_is_help=True)
for _command in (plan, label, audit, run, confirm, report, pool, grade, sheet, pages):
    app.command()(_command)
