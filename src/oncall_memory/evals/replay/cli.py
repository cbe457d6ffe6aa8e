"""The `oncall eval` commands. The module is loaded only when one of them is asked for."""

import asyncio
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import BaseModel

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evals.first_reports import FirstReport, read_reports
from oncall_memory.evals.pages import evaluate_pages, read_pages, score_lines
from oncall_memory.evals.replay import leaks
from oncall_memory.evals.replay.arms import parse_arms
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.graders import GRADERS, HUMAN, GraderName
from oncall_memory.evals.replay.grading import service as grading
from oncall_memory.evals.replay.grading.blind import not_blind
from oncall_memory.evals.replay.grading.human import export_sheet, import_sheet
from oncall_memory.evals.replay.interviews import (
    Saved,
    confirm_repeats,
    label_incidents,
    saving_with,
)
from oncall_memory.evals.replay.plan import make_plan
from oncall_memory.evals.replay.prepare import AllCasesLeakError, Design, RunLimits
from oncall_memory.evals.replay.report import pooling, summary
from oncall_memory.evals.replay.run import Replay, open_replay
from oncall_memory.evals.replay.schedule import LEDGER, ReplaySource, parse_split
from oncall_memory.evals.replay.terminal import audit_lines, plan_lines, report_lines
from oncall_memory.evals.runs.commands import PAUSED, checked, exit_if_paused, resumable
from oncall_memory.evals.runs.progress import Paused, Progress
from oncall_memory.evals.runs.runlog import REPLIES, REQUESTS, write_bytes
from oncall_memory.llm.factory import make_judge
from oncall_memory.records.decisions import NewDecision
from oncall_memory.records.intake import masked
from oncall_memory.records.models import Incident, validate
from oncall_memory.surfaces.commands import (
    AuthorOption,
    DemoOption,
    JsonOption,
    actor,
    get_settings,
    with_app,
)
from oncall_memory.terminal.meter import meter
from oncall_memory.terminal.output import print_json, progress, say
from oncall_memory.text.wording import counted

if TYPE_CHECKING:
    from oncall_memory.app import App

LEAKS_FOUND = 3  # an exit code
_NOTICES_SHOWN = 10  # of each kind

FileArgument = Annotated[
    Path | None, typer.Argument(help="A file or folder of incidents. Default: the ledger.")
]
FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]
SplitOption = Annotated[str, typer.Option(help="time, group, novel or first:N.")]
ArmsOption = Annotated[str | None, typer.Option(help="Such as memory,none,placebo; or all.")]
RepeatsOption = Annotated[int, typer.Option(help="How often each question is asked.")]
LimitOption = Annotated[int | None, typer.Option(help="Ask a seeded sample of N cases.")]
MarginOption = Annotated[float, typer.Option(help="Least effect that matters: 0.1 is 10 points.")]
SeedOption = Annotated[int, typer.Option(help="Fixes every random choice.")]

app = typer.Typer(rich_markup_mode=None)


@app.command()
def plan(
    file: FileArgument = None,
    split: SplitOption = "time",
    arms: ArmsOption = None,
    repeats: RepeatsOption = 1,
    limit: LimitOption = None,
    margin: MarginOption = 0.1,
    seed: SeedOption = 0,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say what a replay could show with each grader, and its cost."""
    chosen = {"split": split, "repeats": repeats, "limit": limit, "margin": margin, "seed": seed}
    design = validate(Design, chosen | {"arms": parse_arms(arms) if arms else None})
    made = make_plan(_load_history(file, demo), design, get_settings())
    _show(made, plan_lines(made), as_json)


@app.command()
def label(
    file: FileArgument = None,
    out: Annotated[Path | None, typer.Option(help="With a FILE: the .jsonl copy to label.")] = None,
    incident: Annotated[str | None, typer.Option(help="Ask again about this one id.")] = None,
    author: AuthorOption = None,
) -> None:
    """Confirm symptoms, set cause categories and link recurrences. Each answer is saved at once."""

    async def in_ledger(app: "App") -> None:
        history = await _read_ledger(app)
        await label_incidents(history.incidents, partial(_decide, app, author), incident)

    if file and out:
        _label_copy(file, out, incident)
    elif file or out:
        raise InputError("FILE and --out go together: the labelled records go to a new file.")
    else:
        with_app(in_ledger, hindsight=False)


def _label_copy(file: Path, out: Path, only: str | None) -> None:
    """Ask the user to label the incidents in `file`, saving them to the copy `out`.

    An existing copy is continued. `only` limits the questions to one incident's id.
    """
    if out.suffix != ".jsonl" or (out.exists() and out.samefile(file)):
        raise InputError("--out must name a .jsonl file, and not the FILE that is read.")
    records = {incident.id: incident for incident in _read_file(file).incidents}
    if out.exists():
        if (labelled := _read_file(out)).refused:
            raise InputError(f"Mend {out} first: saving would drop the lines that cannot be read.")
        if any(incident.id not in records for incident in labelled.incidents):
            raise InputError(f"{out} holds records that {file} does not. Choose another --out.")
        say(f"Going on with {out}.")
        records |= {incident.id: incident for incident in labelled.incidents}

    def write(incident: Incident) -> Incident:
        records[incident.id] = masked(incident)
        lines = (one.model_dump_json(exclude_defaults=True) + "\n" for one in records.values())
        write_bytes(out, "".join(lines).encode())
        return records[incident.id]

    write(next(iter(records.values())))  # so that the copy exists, though nothing is answered
    asyncio.run(label_incidents(list(records.values()), saving_with(write), only))
    say(f"The records are in {out}.")


@app.command()
def audit(
    file: FileArgument = None,
    split: SplitOption = "time",
    seed: SeedOption = 0,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the cases that memory could answer by lookup. Exits with 3 if there are any."""
    split = parse_split(split)  # before the history, which may take long to load
    found = leaks.audit(_load_history(file, demo).schedule(split, seed))
    _show(found, audit_lines(found), as_json)
    raise typer.Exit(LEAKS_FOUND if found.leaks else 0)


@app.command()
def run(
    out: Annotated[Path, typer.Option(help="A new folder, or that of a run to resume.")],
    file: FileArgument = None,
    split: SplitOption = "time",
    grader: Annotated[GraderName | None, typer.Option(help="Default: the first usable.")] = None,
    arms: ArmsOption = None,
    repeats: RepeatsOption = 1,
    limit: LimitOption = None,
    one_per_event: Annotated[
        bool, typer.Option("--one-per-event", help="Ask one record of each event.")
    ] = False,
    seed: SeedOption = 0,
    margin: MarginOption = 0.1,
    allow_leaks: Annotated[
        bool, typer.Option("--allow-leaks", help="Ask leaking cases too, as a lookup test.")
    ] = False,
    draft: Annotated[bool, typer.Option(help="Have the model draft reports of symptoms.")] = True,
    reports: Annotated[
        Path | None, typer.Option(help="JSON lines of first reports to ask.")
    ] = None,
    batch: Annotated[
        bool, typer.Option("--batch", help="Write DIR/requests.jsonl, and read DIR/replies.jsonl.")
    ] = False,
    max_tokens: Annotated[int | None, typer.Option(help="Pause before spending more.")] = None,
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
    """Replay a history: report its repeats and whether memory helps.

    Exits with 3 if every case leaks, and with 4 if the run has paused or waits for a batch.
    """
    given = locals() | {"split": parse_split(split), "arms": parse_arms(arms) if arms else None}
    design, limits = checked(Design, given), checked(RunLimits, given)
    settings, asked = get_settings(demo=demo), read_reports(reports, FirstReport) if reports else []
    kept = RunFolder(out).kept_history(file.resolve().name) if file and not demo else None
    source = kept or _load_history(file, demo)
    try:
        with resumable(), open_replay(out, source, design, settings, limits, asked) as replay:
            _announce(replay)
            end = with_app(partial(_replay, replay), demo=demo, hindsight=bool(replay.unasked))
    except AllCasesLeakError as error:
        _show(error.audit, audit_lines(error.audit), as_json)
        progress(f"Error: {error} (--allow-leaks)")
        raise typer.Exit(LEAKS_FOUND) from None
    if as_json or end.state == "finished":
        _show(written := summary.read_report(replay.folder), report_lines(written, out), as_json)
    if end.calls:
        progress(f"Model calls: {end.calls:,}. Tokens: {end.tokens:,}.")
    if end.requests:
        progress(
            f"{end.message} Send {out / REQUESTS} to the model, add what comes back to "
            f"{out / REPLIES}, and run the same command again."
        )
        raise typer.Exit(PAUSED)
    exit_if_paused(end)


def _announce(replay: Replay) -> None:
    manifest, now = replay.manifest, replay.progress()
    if (leaking := len({leak.case for leak in manifest.leaks})) and not manifest.lookup_test:
        progress(f"Cases that leak, and count towards no verdict: {leaking:,}. See the report.")
    for arm, reason in manifest.not_run.items():
        progress(f"Not run: {arm}. {reason}")
    progress(
        f"Cases to ask: {len(manifest.cases):,}. Arms: {', '.join(manifest.arms)}. "
        f"Grader: {manifest.grader}. Model: {manifest.model}."
    )
    if now.answered:
        progress(f"Resuming: {now.answered:,} of {now.planned:,} answers are saved already.")


async def _replay(replay: Replay, app: "App") -> Progress:
    if replay.unasked:
        await app.indexing.wait_for_hindsight()  # if it is not up, the run pauses and says so
    with meter("Reports drafted, incidents remembered and answers given") as advance:

        def watch(now: Progress) -> None:
            done = now.drafted + now.retained + now.answered
            advance(done, now.to_draft + now.to_retain + now.planned)

        return await replay.run(
            app.hindsight, app.endpoints.database_url, watch, app.rate_limit.wait
        )


@app.command()
def confirm(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A run whose report is to follow.")
    ] = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
) -> None:
    """Confirm or reject the proposed repeats, in one pass. Each answer is saved at once.

    Answers go to the ledger or, for a replay of a file, to the run's folder alone.
    """

    async def in_ledger(app: "App") -> None:
        pairings = (await app.recurring.find()).pairings
        await confirm_repeats(pairings, await app.ledger.all(), partial(_decide, app, author))

    if folder is None:
        return with_app(in_ledger, demo=demo, hindsight=False)
    run = RunFolder(folder)
    of_ledger, survey = run.manifest().source == LEDGER, run.survey()
    if survey is None:
        raise InputError(f"{folder} proposes no repeats yet. Resume the run, or make a new one.")

    async def in_ledger_and_folder(app: "App") -> None:
        incidents = await app.ledger.all()
        if {one.id for one in survey.records}.isdisjoint(one.id for one in incidents):
            raise InputError(f"{folder} replayed another ledger. For the sample's, add --demo.")
        pairings = survey.following(incidents).recurrence.pairings
        await confirm_repeats(pairings, incidents, partial(_decide, app, author))
        run.follow_labels(await app.ledger.all())

    def in_folder(incident: Incident) -> Incident:
        run.follow_labels([incident])
        return incident

    if of_ledger:
        with_app(in_ledger_and_folder, demo=demo, hindsight=False)
    else:
        pairings = survey.recurrence.pairings
        asyncio.run(confirm_repeats(pairings, survey.records, saving_with(in_folder)))
    return say("\n".join(["", *report_lines(summary.write_report(run), folder)]))


@app.command()
def report(
    folder: FolderArgument,
    grader: Annotated[GraderName | None, typer.Option(help="Default: the run's own.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Follow this --grader from now on.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Recompute report.json and report.html from a run's folder. Needs no service or model."""
    if keep and not grader:
        raise InputError("--keep goes with --grader.")
    run = RunFolder(folder)
    made = (
        summary.follow_grader(run, grader) if keep and grader else summary.write_report(run, grader)
    )
    _show(made, report_lines(made, folder), as_json)


@app.command()
def pool(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The folders of runs.")],
    out: Annotated[Path, typer.Option(help="A folder for the report.json and report.html.")],
    as_json: JsonOption = False,
) -> None:
    """Give one verdict over several replays. They may be of different teams' histories."""
    if RunFolder(out).exists():
        raise InputError(f"{out} is a run's folder. Give another for the report.")
    together = pooling.pool([RunFolder(folder) for folder in folders])
    pooled = summary.summarize(together, GRADERS[together.manifest.grader])
    summary.save_report(out, pooled)
    _show(pooled, report_lines(pooled, out), as_json)


@app.command()
def grade(
    folder: FolderArgument,
    grader: Annotated[GraderName | None, typer.Option(help="Default: the run's own.")] = None,
    sheet: Annotated[Path | None, typer.Option(help="A person's grades: CSV or .xlsx.")] = None,
    by: Annotated[str | None, typer.Option(help="Who filled in the sheet.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Also judge graded answers.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Grade a run's saved answers, and show how far the graders agree. Nothing is asked again."""
    run, settings = RunFolder(folder), get_settings()
    name = grader or (HUMAN.name if sheet else run.manifest().grader)
    if bool(sheet) != (name == HUMAN.name):
        raise InputError(
            "The human grader and --sheet go together. "
            "Make a sheet with `oncall eval sheet DIR --out FILE.csv`."
        )
    if sheet:
        progress(f"Read {counted(import_sheet(run, sheet.read_bytes(), by), 'judgement')}.")
    judged = GRADERS[name].needs_judge

    async def work(app: "App | None") -> grading.Grading:
        judge = (
            make_judge(settings, before_call=app.rate_limit.wait if app else None)
            if judged
            else None
        )
        with meter("Judging") as advance:
            return await grading.grade(run, name, judge, again=again, progress=advance)

    # A limit per minute is shared through the ledger, which grading does not otherwise need.
    limited = judged and (settings.model_requests_per_minute or settings.model_tokens_per_minute)
    try:
        done = with_app(work, hindsight=False) if limited else asyncio.run(work(None))
    except Paused as pause:
        raise UnavailableError(f"{pause} The grades are saved; go on without --again.") from None
    if done.failed:
        progress(f"The judge failed on {counted(done.failed, 'answer')}. Earlier grades stand.")
    if done.ungraded:
        advice = "a new sheet lists them" if sheet else "the same command tries them again"
        progress(f"No grade yet for {counted(done.ungraded, 'answer')}; {advice}.")
    if (written := summary.write_report(run)).grader != name:
        progress(
            f"The verdict stays with the {written.grader} grader. To make it follow this one, use "
            f"`oncall eval report DIR --grader {name} --keep`."
        )
    _show(written, report_lines(written, folder), as_json)


@app.command()
def sheet(
    folder: FolderArgument,
    out: Annotated[Path, typer.Option(help="The CSV file to write. It must not exist yet.")],
    everything: Annotated[bool, typer.Option("--all", help="Also list graded answers.")] = False,
) -> None:
    """Write a blind, shuffled sheet for a person to grade. `eval grade --sheet` reads it back."""
    if out.suffix.lower() != ".csv":
        raise InputError("--out must name a .csv file.")
    if out.exists():
        raise InputError(f"{out} exists, and may hold grades. Choose another name.")
    data, items = export_sheet(RunFolder(folder), everything=everything)
    if not items:
        say("No saved answer is waiting for a grade. To list those that have one, use --all.")
        return
    out.write_bytes(data)
    if why := not_blind(RunFolder(folder).manifest()):
        say(why)
    say(
        f"Wrote {counted(items, 'answer')} to {out}. Grade each correct, partial or wrong, then run"
    )
    say(f"  oncall eval grade {folder} --sheet {out}")


@app.command()
def pages(
    file: Annotated[Path, typer.Argument(help="JSON lines: reports, with their `relevant` ids.")],
    corpus: Annotated[str | None, typer.Option(help="Only the reports with this `corpus`.")] = None,
    with_model: Annotated[
        bool, typer.Option("--with-model", help="Ask the model too: up to two calls a report.")
    ] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Score how well reports find their incidents in your history. Nothing is saved."""
    given = read_pages(file, corpus)

    async def score(app: "App") -> None:
        if with_model and app.gateway is None:
            raise InputError("--with-model needs a model. Set ONCALL_MODEL.")
        await app.indexing.catch_up()
        history, gateway = await app.diagnoses.history(), app.gateway if with_model else None
        with meter("Reports diagnosed") as advance:
            scores = await evaluate_pages(given, history, gateway, advance)
        _show(scores, score_lines(scores), as_json)

    with_app(score, demo=demo)


def _show(result: BaseModel, lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        say("\n".join(lines))


async def _decide(app: "App", author: str | None, new: NewDecision) -> Saved:
    """Save a person's edit of an incident, and return the incident and an undo function."""
    id = await app.decisions.make(lambda: new, actor=actor(author))

    async def undo() -> Incident:
        return (await app.decisions.undo(str(id), actor=actor(author)))[0]

    return await app.ledger.get(new.edits[0].seen.id), undo


def _load_history(file: Path | None, demo: bool) -> ReplaySource:
    """Load the incidents to replay from `file` or, with none given, from the ledger."""
    if file and demo:
        raise InputError("Give a FILE or --demo, not both.")
    return _read_file(file) if file else with_app(_read_ledger, demo=demo, hindsight=False)


async def _read_ledger(app: "App") -> ReplaySource:
    await app.findings.catch_up()
    if not (incidents := await app.ledger.all()):
        raise InputError("The ledger is empty. Run `oncall import PATH` first, or give a FILE.")
    return ReplaySource(LEDGER, incidents, changes=await app.changes.latest(None, None))


def _read_file(file: Path) -> ReplaySource:
    """Read a file's incidents for a replay, masking secrets and printing warnings to stderr."""
    from oncall_memory.imports.models import ReadOptions
    from oncall_memory.imports.reader import read_paths

    reading = read_paths([file], ReadOptions())
    if not reading.incidents:
        reasons = [*map(str, reading.problems), *map(str, reading.skipped)][:_NOTICES_SHOWN]
        raise InputError("\n".join([f"No incident could be read from {file}.", *reasons]))
    for heading, notices in (("Not read", reading.problems), ("Warning", reading.warnings)):
        for notice in notices[:_NOTICES_SHOWN]:
            progress(f"{heading}: {notice}")
        if more := notices[_NOTICES_SHOWN:]:
            progress(f"… and {len(more):,} more; see `oncall import --dry-run`.")
    incidents = [masked(incident) for incident in reading.incidents]
    return ReplaySource(file.resolve().name, incidents, tuple(map(str, reading.problems)))
