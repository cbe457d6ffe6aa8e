"""`oncall eval confirm`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.errors import InputError
from oncall_memory.evals.replay.cli.run import show
from oncall_memory.surfaces.commands import AuthorOption, DemoOption, with_app
from oncall_memory.terminal.output import say

if TYPE_CHECKING:
    from oncall_memory.app import App
    from oncall_memory.evals.replay.folder import RunFolder
    from oncall_memory.evals.replay.survey import Survey
    from oncall_memory.records.models import Incident


def confirm(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A run whose report is to follow the answers."),
    ] = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
) -> None:
    """Confirm or reject the proposed repeats, in one pass. Each answer is saved at once.

    Answers go to the ledger or, for a replay of a file, to the run's folder alone.
    """
    from oncall_memory.evals.replay.folder import RunFolder
    from oncall_memory.evals.replay.report.summary import write_report
    from oncall_memory.evals.replay.schedule import LEDGER

    run = RunFolder(folder) if folder else None
    if run and run.manifest().source != LEDGER:
        asyncio.run(_in_folder(run))
    else:
        with_app(lambda app: _in_ledger(app, run, author), demo=demo, hindsight=False)
    if run:
        say()
        show(write_report(run), run.path, as_json=False)


def _survey(run: "RunFolder") -> "Survey":
    if (survey := run.survey()) is None:
        raise InputError(f"{run.path} proposes no repeats yet. Resume the run, or make a new one.")
    return survey


async def _in_ledger(app: "App", run: "RunFolder | None", author: str | None) -> None:
    from oncall_memory.evals.replay.cli.label import confirm_repeats, saving_to_ledger

    save = saving_to_ledger(app, author)
    incidents = await app.ledger.all()
    if run is None:
        await confirm_repeats((await app.recurring.find()).pairings, incidents, save)
        return
    if {one.id for one in _survey(run).records}.isdisjoint(one.id for one in incidents):
        raise InputError(f"{run.path} replayed another ledger. For the sample's, add --demo.")
    await asyncio.to_thread(run.follow_labels, incidents)
    await confirm_repeats(_survey(run).recurrence.pairings, incidents, save)
    await asyncio.to_thread(run.follow_labels, await app.ledger.all())


async def _in_folder(run: "RunFolder") -> None:
    from oncall_memory.evals.replay.cli.label import confirm_repeats, saving_with

    survey = _survey(run)

    async def write(incident: "Incident") -> "Incident":
        await asyncio.to_thread(run.follow_labels, [incident])
        return incident

    await confirm_repeats(survey.recurrence.pairings, survey.records, saving_with(write))
