"""The commands under `oncall trial`."""

import asyncio
import sys
import uuid
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oncall_memory.errors import InputError
from oncall_memory.evals.runs import commands
from oncall_memory.settings import Settings
from oncall_memory.surfaces.commands import JsonOption, get_settings, with_app
from oncall_memory.terminal.meter import meter
from oncall_memory.terminal.output import print_json, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.evals.lab.task import Trainer
    from oncall_memory.evals.runs.budget import SpendingMeter
    from oncall_memory.evals.runs.progress import Progress
    from oncall_memory.evals.trials.protocol import Trial
    from oncall_memory.evals.trials.rows import TrialManifest, TrialReport
    from oncall_memory.evals.trials.sources import MemorySource


app = typer.Typer(help="Test whether an agent does better for remembering.", no_args_is_help=True)


@app.command()
def run(
    task: Annotated[str, typer.Option(help="telco, quirk, csv, or module:name for your own.")],
    out: Annotated[Path, typer.Option(help="A new folder, or that of a trial to resume.")],
    agent_command: Annotated[
        str | None,
        typer.Option(help="In place of the task's agent: reads and prints JSON.", metavar="CMD"),
    ] = None,
    memory: Annotated[
        list[str] | None,
        typer.Option(
            help="hindsight, keyword, or NAME=module:factory. Repeat it to compare memories; the "
            "verdict is about the first."
        ),
    ] = None,
    concurrency: Annotated[
        int, typer.Option(min=1, max=256, help="Runs at once. The results do not depend on it.")
    ] = 1,
    data: Annotated[Path | None, typer.Option(help="The CSV file, for telco or csv.")] = None,
    trials: Annotated[int, typer.Option(help="Trials an arm. A verdict takes 6 or more.")] = 10,
    sessions: Annotated[int, typer.Option(help="Sessions a trial, each with no context.")] = 3,
    runs: Annotated[int, typer.Option(help="Runs in each session.")] = 10,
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
    target: commands.TargetOption = None,
    positive: commands.PositiveOption = None,
    holdout: commands.HoldoutOption = False,
    metric: commands.MetricOption = "f1",
    folds: commands.FoldsOption = None,
    timeout: Annotated[float, typer.Option(min=0.001, help="Seconds for each step.")] = 900,
    max_tokens: Annotated[int | None, typer.Option(help="Pause before spending more.")] = None,
    max_calls: Annotated[int | None, typer.Option(help="Pause after N model calls.")] = None,
    allow_changes: Annotated[
        bool, typer.Option("--allow-changes", help="Resume though code or packages have changed.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run an agent with and without memory. Exits with 4 if it pauses; run it again to resume."""
    given = dict(locals())
    from oncall_memory.evals.lab.proposers import lab_settings
    from oncall_memory.evals.lab.task import Trainer
    from oncall_memory.evals.runs.banks import Banks
    from oncall_memory.evals.runs.budget import Cap, SpendingMeter
    from oncall_memory.evals.trials.folder import TrialFolder
    from oncall_memory.evals.trials.runner import TrialRunner
    from oncall_memory.llm.rate_limit import RateLimit

    settings, cap = lab_settings(get_settings()), commands.checked(Cap, given)
    spending = SpendingMeter(cap, completion_tokens=settings.completion_tokens)
    limited = settings.model_requests_per_minute or settings.model_tokens_per_minute

    async def work(app: "App | None") -> "Progress":
        banks = None
        if app:
            spending.rate_limit = RateLimit(app.database, settings).wait
        if app and runner.needs_hindsight:
            await app.indexing.wait_for_hindsight()  # if it is not up, the trial pauses and says so
            banks = Banks(app.hindsight, app.settings)
        with meter("Runs") as show:
            # The lab's gateway waits for the limit itself, call by call.
            admit = spending.wait if manifest.proposer == "own" else None
            return await runner.run(banks, lambda now: show(now.answered, now.planned), admit)

    # What an agent prints must not end up in the report's JSON.
    with (
        Trainer(timeout, concurrency) as trainer,
        redirect_stdout(sys.stderr),
        commands.resumable(),
    ):
        trial, memories, manifest = _assemble(given, settings, trainer, spending)
        if manifest.proposer == "own" and cap != Cap():
            progress("--max-tokens and --max-calls cap only the lab's model, not an own agent.")
        if manifest.proposer == "own" and limited:
            progress("Each turn of the agent counts against the model's limits per minute.")
        folder = TrialFolder(out)
        with folder.open(manifest, settings.home, allow_changes=allow_changes) as change:
            if change:
                progress(
                    f"The code has changed: {'; '.join(change.what)}. Whole trials are kept "
                    f"({len(change.kept)} of {trials}), and the others begin again."
                )
            runner = TrialRunner(folder, trial, memories, timeout, concurrency)
            progress(f"Runs: {manifest.design.planned:,}. Proposer: {manifest.proposer}.")
            if runner.needs_hindsight or limited:
                end = with_app(work, hindsight=runner.needs_hindsight)
            else:
                end = asyncio.run(work(None))
            report = folder.write_report()
    if as_json or end.state == "finished" or any(arm.first_failure for arm in report.arms.values()):
        _show(report, out, as_json)
    commands.exit_if_paused(end)
    if end.answered < end.planned:
        progress("Mend what failed, then run the same command to retry those runs.")
        if report.effect.doubt == "missing_answers":
            raise typer.Exit(commands.PAUSED)


@app.command()
def report(folder: Path, as_json: JsonOption = False) -> None:
    """Show a trial's verdict, and write report.json and report.html again from its folder."""
    from oncall_memory.evals.trials.folder import TrialFolder

    _show(TrialFolder(folder).write_report(), folder, as_json)


def _assemble(
    given: dict[str, Any], settings: Settings, trainer: "Trainer", spending: "SpendingMeter"
) -> tuple["Trial", dict[str, "MemorySource"], "TrialManifest"]:
    """Build an agent trial, its memories and its manifest from the command's options, `given`."""
    from oncall_memory.evals.lab.builtin import TASKS, TableSource, lab_trial
    from oncall_memory.evals.trials import sources
    from oncall_memory.evals.trials.command import CommandAgent
    from oncall_memory.evals.trials.rows import TrialDesign, TrialManifest
    from oncall_memory.llm.factory import make_gateway

    task = given["task"]
    command = None if given["agent_command"] is None else CommandAgent(given["agent_command"])
    about: dict[str, Any] = {"proposer": "own"}
    if task in TASKS:
        gateway = None if command else make_gateway(settings, before_call=spending.wait)
        table = TableSource(
            path=given["data"],
            holdout=given["holdout"] or given["measure"] == "holdout",
            **{name: given[name] for name in ("target", "positive", "metric", "folds")},
        )
        lab = lab_trial(task, table, settings.home, trainer, gateway and spending.around(gateway))
        about = {
            "proposer": "own" if command else gateway.name if gateway else "optuna",
            "score_name": lab.score_name,
            "trap": lab.trap,
            "settings": {"data": lab.fingerprint},
        }
    ours = set(sys.modules)
    trial = lab.trial if task in TASKS else sources.load_trial(task)
    if command:
        trial = replace(trial, agent=command)
    if not callable(trial.agent):
        raise InputError(f"--task: {task} has no agent. Give it one, or use --agent-command.")
    memories = sources.load_memories(given["memory"] or (), trial)
    own = about["proposer"] == "own"
    agent = str(command or (sources.qualified_name(trial.agent) if own else about["proposer"]))
    theirs = sorted(set(sys.modules) - ours)
    named = (name.strip().replace("-", "_") for name in given["arms"].split(","))
    others = [name for name in named if name and name.partition(":")[0] != "memory"]
    arms = list(dict.fromkeys([*memories, "none", *others]))
    script = command.script if command else None
    manifest = TrialManifest(
        run_id=uuid.uuid4().hex[:12],
        task=task,
        design=commands.checked(TrialDesign, given | {"arms": arms}),
        provenance=sources.record_provenance(agent, memories, theirs, script),
        **about,
    )
    return trial, memories, manifest


def _show(report: "TrialReport", folder: Path, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        say("\n".join([*_describe(report), f"\nReport: {folder / 'report.html'}"]))


def _describe(report: "TrialReport") -> Iterator[str]:
    from oncall_memory.evals.runs.rendering import HEADLINES, points, span
    from oncall_memory.evals.trials.explain import finding, score_text

    yield f"{HEADLINES[report.verdict]}. {report.reason}"
    yield from report.warnings
    arms = [["", "mean", "best", "hold-out", "bad runs", "failed", "tokens", "seconds"]]
    arms[0].append(report.trap or "trapped")
    for name, arm in report.arms.items():
        tokens = arm.cost.input_tokens + arm.cost.output_tokens
        arms.append(
            [
                name,
                *map(score_text, (arm.mean_score, arm.best_score, arm.holdout)),
                str(arm.bad_runs),
                str(arm.failures) if arm.failures.count else "–",
                f"{tokens:,}" if tokens else "–",
                f"{arm.cost.seconds:,.1f}",
                ", ".join(str(s.trapped) for s in arm.sessions if s.trapped.total) or "–",
            ]
        )
    yield from _table(arms)
    pairs = [["", "points", "95% interval", "with Holm's correction"]]
    for one in report.comparisons:
        effect = one.effect
        row = [points(effect.difference), span(effect.interval), finding(effect)]
        pairs.append([f"{one.arm} against {one.against}", *row])
    if report.effect.events:  # differences come from whole trials alone
        if report.comparisons:
            yield from _table(pairs)
        yield f"\nGap in the first session, by chance: {points(report.control.difference)} points."
    yield "\n- ".join(["\nWhat this trial cannot show:", *report.limits])


def _table(rows: list[list[str]]) -> Iterator[str]:
    """Lay out rows as aligned text, without the columns that hold nothing."""
    names, *columns = (column for column in zip(*rows, strict=True) if set(column[1:]) != {"–"})
    yield ""
    for at, name in enumerate(names):
        cells = (column[at].rjust(max(map(len, column)) + 3) for column in columns)
        yield name.ljust(max(map(len, names))) + "".join(cells)
