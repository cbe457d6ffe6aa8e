"""`oncall trial`."""

import asyncio
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import JsonOption, get_settings, print_json, progress, say, with_app
from oncall_memory.cli.lab import HoldoutOption, PositiveOption, TargetOption
from oncall_memory.cli.meter import meter
from oncall_memory.cli.runs import INTERRUPTED, RESUME, checked, exit_if_paused

if TYPE_CHECKING:
    from oncall_memory.evaluation.runs import Progress
    from oncall_memory.evaluation.trials import Runner, TrialReport
    from oncall_memory.runtime import App

app = typer.Typer(help="Test whether an agent does better for remembering.", no_args_is_help=True)


@app.command()
def run(
    task: Annotated[str, typer.Option(help="telco, quirk, csv, or module:name for your own.")],
    out: Annotated[Path, typer.Option(help="A new folder, or that of a trial to resume.")],
    data: Annotated[Path | None, typer.Option(help="The CSV file, for telco or csv.")] = None,
    trials: Annotated[int, typer.Option(help="In each arm. A verdict takes 6 or more.")] = 10,
    sessions: Annotated[int, typer.Option(help="Context is wiped between them.")] = 3,
    runs: Annotated[int, typer.Option(help="In each session.")] = 10,
    seed: Annotated[int, typer.Option(help="The same seed repeats a keyless trial.")] = 0,
    arms: Annotated[
        str, typer.Option(help="memory and none always run.", metavar="A,B")
    ] = "memory,none,placebo,full_history",
    measure: Annotated[
        str, typer.Option(help="For the verdict: mean_score, best_score, good_runs or holdout.")
    ] = "mean_score",
    margin: Annotated[
        float, typer.Option(help="The smallest effect that matters; 0.02 is 2 points.")
    ] = 0.02,
    recall: Annotated[int, typer.Option(help="Notes recalled before each run.")] = 10,
    target: TargetOption = None,
    positive: PositiveOption = None,
    holdout: HoldoutOption = False,
    timeout: Annotated[float, typer.Option(min=0.001, help="Seconds for each step.")] = 900,
    max_tokens: Annotated[int | None, typer.Option(help="Pause before spending more.")] = None,
    max_calls: Annotated[int | None, typer.Option(help="Pause after N model calls.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Run an agent with and without memory. Exits with 4 if the trial has paused."""
    given = dict(locals())
    from oncall_memory.evaluation.lab import (
        DEFAULT_TIMEOUT,
        TASKS,
        TableSource,
        Trainer,
        lab_settings,
        lab_trial,
    )
    from oncall_memory.evaluation.runs import Cap, SpendingMeter
    from oncall_memory.evaluation.trials import (
        Runner,
        TrialDesign,
        TrialManifest,
        load_trial,
        open_folder,
        read_report,
    )
    from oncall_memory.llm import make_gateway

    named = (name.strip().replace("-", "_") for name in arms.split(",") if name.strip())
    design = checked(TrialDesign, given | {"arms": [*dict.fromkeys(["memory", "none", *named])]})
    settings = lab_settings(get_settings())
    spending = SpendingMeter(checked(Cap, given), completion_tokens=settings.completion_tokens)
    manifest = TrialManifest(run_id=uuid.uuid4().hex[:12], task=task, proposer="own", design=design)

    with Trainer(min(timeout, DEFAULT_TIMEOUT)) as trainer:
        if task in TASKS:
            gateway = make_gateway(settings)
            table = TableSource(
                path=data, target=target, positive=positive, holdout=holdout or measure == "holdout"
            )
            lab = lab_trial(
                task, table, settings.home, trainer, gateway and spending.around(gateway)
            )
            about = {
                "proposer": gateway.name if gateway else "optuna",
                "score_name": "test F1",
                "trap": lab.trap,
                "settings": {"data": lab.fingerprint},
            }
            trial, manifest = lab.trial, manifest.model_copy(update=about)
        else:
            trial = load_trial(task)
        try:
            with open_folder(out, manifest, settings.home):
                runner = Runner(out, design, trial, timeout)
                progress(f"Runs: {design.planned:,}. Proposer: {manifest.proposer}.")
                if trial.memory or runner.progress().answered == design.planned:
                    end = asyncio.run(_run(None, runner))
                else:
                    end = with_app(lambda app: _run(app, runner))
        except KeyboardInterrupt:
            progress(f"Interrupted. {RESUME}")
            raise typer.Exit(INTERRUPTED) from None
    if as_json or end.state == "finished":
        _show(read_report(out), out, as_json)
    exit_if_paused(end)


@app.command()
def report(folder: Path, as_json: JsonOption = False) -> None:
    """Write a trial's reports again, from its folder alone."""
    from oncall_memory.evaluation.trials import write_report

    _show(write_report(folder), folder, as_json)


async def _run(app: "App | None", runner: "Runner") -> "Progress":
    from oncall_memory.evaluation.runs import Banks

    if app:
        await app.indexing.wait_for_hindsight()  # if it is not up, the trial pauses and says so
    with meter("Runs") as show:
        banks = Banks(app.hindsight, app.settings) if app else None
        return await runner.run(banks, lambda now: show(now.answered, now.planned))


def _show(report: "TrialReport", folder: Path, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        say("\n".join([*_describe(report), f"\nReport: {folder / 'report.html'}"]))


def _describe(report: "TrialReport") -> Iterator[str]:
    from oncall_memory.evaluation.rendering import HEADLINES, points
    from oncall_memory.evaluation.trials import score_text

    yield f"{HEADLINES[report.verdict]}. {report.reason}\n"
    yield f"{'':<14}{'mean':>7}{'best':>7}{'hold-out':>10}{'bad runs':>14}  {report.trap or ''}"
    for name, arm in report.arms.items():
        mean, best, held = map(score_text, (arm.mean_score, arm.best_score, arm.holdout))
        trapped = ", ".join(str(s.trapped) for s in arm.sessions if s.trapped.total)
        yield f"{name:<14}{mean:>7}{best:>7}{held:>10}{arm.bad_runs!s:>14}  {trapped}".rstrip()
    yield f"\nGap in the first session, by chance: {points(report.control.difference)} points."
    yield from report.limits
