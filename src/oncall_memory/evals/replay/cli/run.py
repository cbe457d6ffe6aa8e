"""`oncall eval run` and `oncall eval report`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.errors import InputError
from oncall_memory.evals.replay.cli.before_run import LEAKS_FOUND
from oncall_memory.evals.replay.cli.before_run import describe as describe_audit
from oncall_memory.evals.replay.cli.history import (
    FileArgument,
    SeedOption,
    SplitOption,
    load_source,
)
from oncall_memory.evals.replay.graders import GRADERS, GraderName
from oncall_memory.evals.runs.commands import (
    PAUSED,
    checked,
    exit_if_paused,
    resumable,
)
from oncall_memory.surfaces.commands import DemoOption, JsonOption, get_settings, with_app
from oncall_memory.terminal.meter import meter
from oncall_memory.terminal.output import print_json, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.evals.replay.report.shapes import ReplayReport
    from oncall_memory.evals.replay.run import Replay
    from oncall_memory.evals.runs.progress import Progress
    from oncall_memory.evals.runs.shapes import Agreement


FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]

# How each of a report's next steps is taken in a terminal.
_COMMANDS = {
    "resume": "Repeat the `oncall eval run` command.",
    "retry": "Repeat the `oncall eval run` command with --retry-failed.",
    "judge": "oncall eval grade {folder} --grader {grader}",
    "grade": "oncall eval sheet {folder} --out sheet.csv",
    "confirm": "oncall eval confirm {folder}",
    "label": "oncall eval label, then: oncall eval run --out NEW_DIR",
    "model": "Set ONCALL_MODEL and ONCALL_JUDGE_MODEL, then: oncall eval run --out NEW_DIR",
}


def report(
    folder: FolderArgument,
    grader: Annotated[
        GraderName | None, typer.Option(help="Default: the one kept, or fixed before the run.")
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="The verdict follows this --grader from now on.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Recompute report.json and report.html from a run's folder. Needs no service or model."""
    from oncall_memory.evals.replay.folder import RunFolder
    from oncall_memory.evals.replay.report.summary import follow_grader, write_report

    if keep and not grader:
        raise InputError("--keep goes with --grader.", field="keep")
    run = RunFolder(folder)
    written = follow_grader(run, grader) if keep and grader else write_report(run, grader)
    show(written, folder, as_json=as_json)


def pool(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The folders of runs.")],
    out: Annotated[Path, typer.Option(help="A folder for the report.json and report.html.")],
    as_json: JsonOption = False,
) -> None:
    """Give one verdict over several replays, such as those of different teams' histories."""
    from oncall_memory.evals.replay.folder import RunFolder
    from oncall_memory.evals.replay.report import pooling
    from oncall_memory.evals.replay.report.summary import save_report, summarize

    if RunFolder(out).exists():
        raise InputError(f"{out} is a run's folder. Give another for the report.", field="out")
    together = pooling.pool([RunFolder(folder) for folder in folders])
    pooled = summarize(together, GRADERS[together.manifest.grader])
    save_report(out, pooled)
    show(pooled, out, as_json=as_json)


def show(report: "ReplayReport", folder: Path, *, as_json: bool) -> None:
    from oncall_memory.evals.runs.runlog import REPORT_HTML

    if as_json:
        print_json(report)
    else:
        say("\n".join([*_describe(report, folder), f"\nReport: {folder / REPORT_HTML}"]))


def _describe(report: "ReplayReport", folder: Path) -> Iterator[str]:
    labelled = report.standing != "unlabelled"
    yield f"{report.headline}. {report.finding}".strip()
    if labelled:
        yield report.reason
    yield from (f"- {sentence}" for sentence in report.summary)
    if not labelled:
        yield report.reason
    yield from (f"Warning: {warning}" for warning in report.warnings)
    if report.standing == "verdict":
        yield ""
        yield from _scores(report)
    if report.next_steps:
        yield "\nNext:"
    for step in report.next_steps:
        yield f"- {step.text}"
        if command := _COMMANDS.get(step.kind):
            yield "    " + command.format(folder=shlex.quote(str(folder)), grader=report.grader)


def _scores(report: "ReplayReport") -> Iterator[str]:
    from oncall_memory.evals.runs.rendering import HEADLINES, percent, percent_span
    from oncall_memory.text.wording import counted

    for name, arm in report.arms.items():
        unknown = {"failed": arm.failed, "unfinished": arm.unfinished, "ungraded": arm.ungraded}
        misses = "".join(f", {count:,} {kind}" for kind, count in unknown.items() if count)
        rate = f"{percent(arm.rate):>4} ({percent_span(arm.interval)})"
        any_cause = f"; by any of its causes, {arm.any_cause}" if arm.any_cause else ""
        yield f"{name:<14}{arm!s:>16}  {rate}{misses}{any_cause}"
    yield from (f"{name:<14}not run. {why}" for name, why in report.not_run.items())
    if report.leaks and not report.lookup_test:
        yield f"Left out for leaks: {counted(len({leak.case for leak in report.leaks}), 'case')}."
    for reason, count in report.unusable.items():
        yield f"Not in the verdict: {counted(count, 'record')} ({reason})."
    for one in report.verdicts if len(report.verdicts) > 1 else ():
        waiting = f", {one.ungraded:,} ungraded" if one.ungraded else ""
        counts = f"{one.memory} against {one.against}{waiting}"
        yield f"By {one.grader}: {HEADLINES[one.verdict]} ({counts})."
    yield from map(_agreement, report.agreement)


def _agreement(pair: "Agreement") -> str:
    kappa = "" if pair.kappa is None else f" (kappa {pair.kappa:.2f})"
    return (
        f"The {pair.first} and {pair.second} graders agree on {pair.agreed:,} of {pair.total:,} "
        f"answers{kappa}."
    )


def run(
    out: Annotated[Path, typer.Option(help="A new folder, or that of a run to resume.")],
    file: FileArgument = None,
    split: SplitOption = "time",
    grader: Annotated[
        str | None,
        typer.Option(help=f"One of {', '.join(GRADERS)}. Default: the first usable one."),
    ] = None,
    arms: Annotated[
        str | None, typer.Option(help="Such as memory,none,placebo; or all.", metavar="A,B")
    ] = None,
    repeats: Annotated[int, typer.Option(help="How often each question is asked.")] = 1,
    limit: Annotated[int | None, typer.Option(help="Ask a seeded sample of N cases.")] = None,
    one_per_event: Annotated[
        bool, typer.Option("--one-per-event", help="Ask one record of each event.")
    ] = False,
    seed: SeedOption = 0,
    margin: Annotated[
        float, typer.Option(help="The smallest effect that matters; 0.1 is 10 points.")
    ] = 0.1,
    allow_leaks: Annotated[
        bool, typer.Option("--allow-leaks", help="Ask leaking cases too, as a lookup test.")
    ] = False,
    draft: Annotated[
        bool, typer.Option(help="Have the model draft symptom-only reports from write-ups.")
    ] = True,
    reports: Annotated[
        Path | None,
        typer.Option(help="JSON lines: first reports to ask in place of drafts.", metavar="FILE"),
    ] = None,
    batch: Annotated[
        bool,
        typer.Option(
            "--batch", help="Call no model: write DIR/requests.jsonl, and read DIR/replies.jsonl."
        ),
    ] = False,
    max_tokens: Annotated[
        int | None, typer.Option(help="Pause before spending more tokens than this.")
    ] = None,
    max_calls: Annotated[int | None, typer.Option(help="Pause after N model calls.")] = None,
    concurrency: Annotated[
        int | None, typer.Option(help="Model calls at once. Default: 1 for Ollama, else 4.")
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Ask again where the model was down or slow.")
    ] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Replay a history, and report what recurs, what it cost and whether memory helps.

    Exits with 3 if every case leaks, and with 4 if the run has paused or waits for a batch.
    """
    given = dict(locals())

    from oncall_memory.evals.first_reports import FirstReport, read_reports
    from oncall_memory.evals.replay.arms import parse_arms
    from oncall_memory.evals.replay.folder import RunFolder
    from oncall_memory.evals.replay.prepare import AllLeak, Design, RunLimits
    from oncall_memory.evals.replay.run import open_replay
    from oncall_memory.evals.replay.schedule import parse_split

    given |= {"split": parse_split(split), "arms": None if arms is None else parse_arms(arms)}
    design, limits = checked(Design, given), checked(RunLimits, given)
    settings, asked = get_settings(demo=demo), read_reports(reports, FirstReport) if reports else []
    kept = RunFolder(out).kept_history(file.resolve().name) if file and not demo else None
    source = kept or load_source(file, demo=demo)
    try:
        with resumable(), open_replay(out, source, design, settings, limits, asked) as replay:
            _announce(replay)
            end = with_app(lambda app: _run(app, replay), demo=demo, hindsight=bool(replay.unasked))
    except AllLeak as error:
        if as_json:
            print_json(error.audit)
        else:
            say("\n".join(describe_audit(error.audit)))
        progress(f"Error: {error} (--allow-leaks)")
        raise typer.Exit(LEAKS_FOUND) from None
    _conclude(replay, end, as_json)


def _announce(replay: "Replay") -> None:
    manifest, now = replay.manifest, replay.progress()
    if (leaking := len({leak.case for leak in manifest.leaks})) and not manifest.lookup_test:
        progress(
            f"Cases that leak, and count towards no verdict: {leaking:,}. The report lists them."
        )
    for arm, reason in manifest.not_run.items():
        progress(f"Not run: {arm}. {reason}")
    progress(
        f"Cases to ask: {len(manifest.cases):,}. Arms: {', '.join(manifest.arms)}. "
        f"Grader: {manifest.grader}. Model: {manifest.model}."
    )
    if now.answered:
        progress(f"Resuming: {now.answered:,} of {now.planned:,} answers are saved already.")


async def _run(app: "App", replay: "Replay") -> "Progress":
    if replay.unasked:
        await app.indexing.wait_for_hindsight()  # if it is not up, the run pauses and says so
    with meter("Reports drafted, incidents remembered and answers given") as advance:

        def watch(now: "Progress") -> None:
            done = now.drafted + now.retained + now.answered
            advance(done, now.to_draft + now.to_retain + now.planned)

        return await replay.run(
            app.hindsight, app.endpoints.database_url, watch, app.rate_limit.wait
        )


def _conclude(replay: "Replay", end: "Progress", as_json: bool) -> None:
    from oncall_memory.evals.replay.report.summary import read_report

    report = read_report(replay.folder)
    if as_json or end.state == "finished":
        show(report, replay.folder.path, as_json=as_json)
    if end.calls:
        progress(f"Model calls: {end.calls:,}. Tokens: {end.tokens:,}.")
    if end.requests:
        from oncall_memory.evals.runs.runlog import REPLIES, REQUESTS

        folder = replay.folder.path
        progress(
            f"{end.message} Send {folder / REQUESTS} to the model, add what comes back to "
            f"{folder / REPLIES}, and run the same command again."
        )
        raise typer.Exit(PAUSED)
    exit_if_paused(end)
