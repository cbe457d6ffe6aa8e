"""`oncall eval pages`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import DemoOption, JsonOption, print_json, progress, say, with_app
from oncall_memory.errors import InputError

if TYPE_CHECKING:
    from oncall_memory.evaluation.pages import PageScores
    from oncall_memory.runtime import App

_PROGRESS_EVERY = 25  # diagnoses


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
    from oncall_memory.evaluation.pages import (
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
        total, answers = sum(2 if page.relevant else 1 for page in matched), []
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
