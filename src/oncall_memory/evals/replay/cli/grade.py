"""`oncall eval grade` and `oncall eval sheet`."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.replay.cli.run import FolderArgument, show
from oncall_memory.evals.replay.graders import GRADERS, HUMAN, GraderName
from oncall_memory.surfaces.commands import JsonOption, get_settings
from oncall_memory.terminal.output import progress, say

if TYPE_CHECKING:
    from oncall_memory.evals.replay.folder import RunFolder
    from oncall_memory.evals.replay.grading.service import Grading


def grade(
    folder: FolderArgument,
    grader: Annotated[
        GraderName | None, typer.Option(help="Default: the run's own, or human with --sheet.")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(help="A filled-in sheet of `oncall eval sheet`: CSV or .xlsx.")
    ] = None,
    by: Annotated[str | None, typer.Option(help="Who filled in the sheet.")] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also judge the answers that have a grade.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Grade a run's saved answers, and show how far the graders agree. Nothing is asked again."""
    from oncall_memory.evals.replay.folder import RunFolder
    from oncall_memory.evals.replay.grading.human import import_sheet
    from oncall_memory.evals.replay.report.summary import write_report
    from oncall_memory.text.wording import counted

    run = RunFolder(folder)
    planned = run.manifest().grader
    name = grader or (HUMAN.name if sheet else planned)
    if sheet and name != HUMAN.name:
        raise InputError(f"A sheet holds a person's judgements, not the {name} grader's.")
    if sheet:
        progress(f"Read {counted(import_sheet(run, sheet.read_bytes(), by), 'judgement')}.")
    elif name == HUMAN.name:
        raise InputError(
            "A person grades on a sheet. Make one with `oncall eval sheet DIR --out FILE.csv`, "
            "then give it here as --sheet."
        )
    grading = asyncio.run(_grade(run, name, again))
    if grading.failed:
        progress(
            f"The judge gave no grade for {counted(grading.failed, 'answer')}. "
            "Any grades that they had still stand."
        )
    if grading.ungraded:
        advice = "a new sheet lists them" if sheet else "the same command tries them again"
        progress(f"No grade yet for {counted(grading.ungraded, 'answer')}; {advice}.")
    report = write_report(run)
    if name != report.grader:
        progress(
            f"The verdict stays with the {report.grader} grader. To make it follow this one, use "
            f"`oncall eval report DIR --grader {name} --keep`."
        )
    show(report, folder, as_json=as_json)


async def _grade(run: "RunFolder", name: GraderName, again: bool) -> "Grading":
    from oncall_memory.evals.replay.grading.service import grade
    from oncall_memory.evals.runs.progress import Paused
    from oncall_memory.llm.factory import make_judge
    from oncall_memory.terminal.meter import meter

    settings, judge, wait = get_settings(), None, None
    try:
        async with AsyncExitStack() as stack:
            if GRADERS[name].needs_judge:
                # The limit is shared through the ledger, which grading does not otherwise need.
                if settings.model_requests_per_minute or settings.model_tokens_per_minute:
                    from oncall_memory.app import open_app

                    opening = open_app(settings, progress, hindsight=False)
                    wait = (await stack.enter_async_context(opening)).rate_limit.wait
                judge = make_judge(settings, before_call=wait)
            with meter("Judging") as advance:
                return await grade(run, name, judge, again=again, progress=advance)
    except Paused as pause:
        raise UnavailableError(
            f"{pause} The grades so far are saved; grade later, without --again, to go on."
        ) from None


def sheet(
    folder: FolderArgument,
    out: Annotated[Path, typer.Option(help="The CSV file to write. It must not exist yet.")],
    everything: Annotated[
        bool, typer.Option("--all", help="Also list what a person has judged already.")
    ] = False,
) -> None:
    """Write a blind, shuffled sheet for a person to grade. `eval grade --sheet` reads it back."""
    from oncall_memory.evals.replay.folder import RunFolder
    from oncall_memory.evals.replay.grading.blind import not_blind
    from oncall_memory.evals.replay.grading.human import export_sheet
    from oncall_memory.text.wording import counted

    if out.suffix.lower() != ".csv":
        raise InputError("--out must name a .csv file.", field="out")
    data, items = export_sheet(RunFolder(folder), everything=everything)
    if not items:
        say("No saved answer is waiting for a grade. To list those that have one, use --all.")
        return
    try:
        with out.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise InputError(f"{out} exists, and may hold grades. Choose another name.") from None
    if why := not_blind(RunFolder(folder).manifest()):
        say(why)
    say(
        f"Wrote {counted(items, 'answer')} to {out}. Grade each correct, partial or wrong, then run"
    )
    say(f"  oncall eval grade {folder} --sheet {out}")
