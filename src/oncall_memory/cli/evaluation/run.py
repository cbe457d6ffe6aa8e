"""`oncall eval run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import (
    DemoOption,
    JsonOption,
    get_settings,
    print_json,
    progress,
    say,
    with_app,
)
from oncall_memory.cli.evaluation.audit import LEAKS_FOUND
from oncall_memory.cli.evaluation.audit import describe as describe_audit
from oncall_memory.cli.evaluation.report import show
from oncall_memory.cli.evaluation.source import FileArgument, SeedOption, SplitOption, load_source
from oncall_memory.cli.meter import meter
from oncall_memory.cli.runs import INTERRUPTED, RESUME, checked, exit_if_paused
from oncall_memory.evaluation.replay.graders import GRADERS

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay import Replay
    from oncall_memory.evaluation.runs import Progress
    from oncall_memory.runtime import App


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

    Exits with 3 if every case leaks, and with 4 if the run has paused.
    """
    given = dict(locals())

    from oncall_memory.evaluation.replay import (
        AllLeak,
        Design,
        RunLimits,
        open_replay,
        parse_arms,
        parse_split,
    )

    given |= {"split": parse_split(split), "arms": None if arms is None else parse_arms(arms)}
    design, limits = checked(Design, given), checked(RunLimits, given)
    settings, source = get_settings(demo=demo), load_source(file, demo=demo)
    try:
        with open_replay(out, source, design, settings, limits) as replay:
            _announce(replay)
            end = with_app(lambda app: _run(app, replay), demo=demo, hindsight=bool(replay.pending))
    except AllLeak as error:
        if as_json:
            print_json(error.audit)
        else:
            say("\n".join(describe_audit(error.audit)))
        progress(f"Error: {error} (--allow-leaks)")
        raise typer.Exit(LEAKS_FOUND) from None
    except KeyboardInterrupt:
        progress(f"Interrupted. {RESUME}")
        raise typer.Exit(INTERRUPTED) from None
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
        f"Cases: {len(manifest.cases):,}. Arms: {', '.join(manifest.arms)}. "
        f"Grader: {manifest.grader}. Model: {manifest.model}."
    )
    if now.answered:
        progress(f"Resuming: {now.answered:,} of {now.planned:,} answers are saved already.")


async def _run(app: "App", replay: "Replay") -> "Progress":
    if replay.pending:
        await app.indexing.wait_for_hindsight()  # if it is not up, the run pauses and says so
    with meter("Incidents remembered and answers given") as advance:

        def watch(now: "Progress") -> None:
            advance(now.retained + now.answered, now.to_retain + now.planned)

        return await replay.run(
            app.hindsight, app.endpoints.database_url, watch, app.rate_limit.wait
        )


def _conclude(replay: "Replay", end: "Progress", as_json: bool) -> None:
    from oncall_memory.evaluation.replay import read_report

    report = read_report(replay.folder)
    if as_json or end.state == "finished":
        show(report, replay.folder.path, as_json=as_json)
    if end.calls:
        progress(f"Model calls: {end.calls:,}. Tokens: {end.tokens:,}.")
    exit_if_paused(end)
