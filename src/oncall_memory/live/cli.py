"""The commands that take an incident from its opening to its postmortem."""

from typing import Annotated, Any

import typer

from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.surfaces import client
from oncall_memory.surfaces.client import Api, incident_path, with_api
from oncall_memory.surfaces.commands import DemoOption, FullOption
from oncall_memory.surfaces.options import (
    EditOptions,
    Options,
    ResolutionFields,
    ResolveOptions,
    WriteOptions,
    with_options,
)
from oncall_memory.surfaces.record_input import (
    IdArgument,
    IncidentArgument,
    ServiceOption,
    TitleOption,
    day,
    read_record,
    read_report,
    read_text,
    remember,
)
from oncall_memory.terminal.output import print_json, progress, say


def _remedies(help: str) -> Any:
    return typer.Option(metavar="ACTION", help=f"{help} Repeatable.")


def open_incident(
    file: IncidentArgument = None,
    title: TitleOption = None,
    service: ServiceOption = None,
    *,
    options: WriteOptions,
) -> None:
    """Open an incident, and print its id. It is remembered once it is closed."""
    seen = read_report(file, title, service).model_dump(mode="json")
    opened = options.call("POST", "/incidents", seen)
    options.print(opened, opened["id"])


def update(
    id: IdArgument,
    text: Annotated[str, typer.Argument(help="A note: what you saw or suspect.")] = "",
    logs: Annotated[
        str | None, typer.Option(metavar="FILE|-", help="Logs, to add to the earlier ones.")
    ] = None,
    tried: Annotated[list[str] | None, _remedies("A remedy with no outcome yet.")] = None,
    failed: Annotated[list[str] | None, _remedies("One that did not help.")] = None,
    made_worse: Annotated[list[str] | None, _remedies("One that made it worse.")] = None,
    worked: Annotated[list[str] | None, _remedies("One that worked.")] = None,
    *,
    options: EditOptions,
) -> None:
    """Add a note, logs or what was tried to an incident's timeline."""
    outcomes = {"UNVERIFIED": tried, "FAILED": failed, "MADE_WORSE": made_worse, "WORKED": worked}
    remedies = [
        {"action": action, "outcome": outcome}
        for outcome, actions in outcomes.items()
        for action in actions or ()
    ]
    name = "standard input" if logs == "-" else logs or ""
    pasted = read_text(logs, name) if logs else ""
    if logs and not pasted.strip():
        raise InputError(f"{name} is empty.")
    if not (text.strip() or pasted or remedies):
        raise InputError("Give a note, --logs, or a remedy such as --failed ACTION.")
    sent = {"text": text, "logs": pasted, "remedies": remedies}
    id = options.call("POST", f"{incident_path(id)}/updates", sent)["incident"]["id"]
    options.print({"id": id}, f"Added to {id}.")


def diagnose(id: IdArgument, full: FullOption = False, *, options: WriteOptions) -> None:
    """Diagnose an open incident with all that is known of it, and say what changed."""
    from oncall_memory.diagnosis.models import Diagnosis
    from oncall_memory.diagnosis.render import show_diagnosis
    from oncall_memory.terminal.screen import Screen

    path = f"{incident_path(id)}/diagnose"
    diagnosis = client.ask(path, demo=options.demo, author=options.author)
    if options.as_json:
        print_json(diagnosis)
        return
    if diagnosis["since_last"]:
        screen = Screen()
        screen.field("Since last", *diagnosis["since_last"], style="cyan")
        screen.line()
    show_diagnosis(Diagnosis(**diagnosis), full=full)


def rule_out(
    id: IdArgument,
    cause: Annotated[int | None, typer.Argument(help="Its number in the latest diagnosis.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last one instead.")] = False,
    *,
    options: WriteOptions,
) -> None:
    """Rule out a cause, so that the next diagnosis moves on."""
    if undo == (cause is not None):
        raise InputError("Give the number of a cause, or else --undo.")
    path = incident_path(id)

    async def reconsider_last(api: Api) -> Any:
        if not (ruled_out := (await api.call("GET", f"{path}/timeline"))["ruled_out"]):
            raise NotFoundError("No cause is ruled out.")
        last = f"{path}/ruled-out/{ruled_out[-1]['key']}"
        return await api.call("DELETE", last, author=options.author)

    if undo:
        marked = with_api(reconsider_last, demo=options.demo)
    else:
        marked = options.call("POST", f"{path}/ruled-out", {"cause": cause})
    options.print(marked, f"{'Possible again' if undo else 'Ruled out'}: {marked['cause']}")


def ask(
    id: IdArgument,
    question: Annotated[str, typer.Argument(help='Such as "What fixed it last time?"')],
    *,
    options: Options,
) -> None:
    """Answer a question from past incidents, with quotations."""
    _ask(incident_path(id), question, options)


@with_options
def ask_history(
    question: Annotated[str, typer.Argument(help='Such as "Which action items are not done?"')],
    *,
    options: Options,
) -> None:
    """Answer a question about the whole history, with quotations."""
    _ask("", question, options)


def _ask(incident: str, question: str, options: Options) -> None:
    """Send a question about past incidents to the API, and print the answer.

    `incident` is the API path of the incident that the question is about, or "" for none.
    """
    from oncall_memory.terminal.screen import Screen

    answer = client.ask(f"{incident}/ask", {"question": question}, demo=options.demo)
    if options.as_json:
        print_json(answer)
        return
    screen = Screen()
    only_passages = answer["answered_by"] == "passages" and answer["sources"]
    screen.text("The closest passages:" if only_passages else answer["answer"], "bold")
    for source in answer["sources"]:
        screen.line()
        screen.field("Quotation", f"“{source['quote']}”")
        place = f"{source['incident_id']} ({day(source['occurred_at'])}): {source['title']}"
        other = "Not a precedent of this incident" if incident and not source["like_this"] else None
        screen.field("From", place, source["where"], other, source["source_url"], style="dim")
    failure = answer["error"] and answer["error"]["message"]
    screen.field("Note", failure, *answer["notes"], style="yellow")


def show(
    id: IdArgument,
    alerts: Annotated[
        bool, typer.Option("--alerts", help="List its alerts instead, with their keys.")
    ] = False,
    search: Annotated[
        str, typer.Option(metavar="WORDS", help="List only the alerts that have these words.")
    ] = "",
    *,
    options: Options,
) -> None:
    """Print the handover, as Markdown: what is known, what was tried, and what to try next."""
    if search or (alerts and not options.as_json):
        _list_alerts(id, search, options)
    elif options.as_json:
        print_json(options.call("GET", f"{incident_path(id)}/timeline"))
    else:
        say(options.call("GET", f"{incident_path(id)}/handover").rstrip("\n"))


def _list_alerts(id: str, words: str, options: Options) -> None:
    from oncall_memory.records.models import MAX_ITEMS

    page = options.call("GET", f"{incident_path(id)}/alerts", q=words, limit=MAX_ITEMS)
    if options.as_json:
        print_json(page)
        return
    for alert in page["alerts"]:
        say(f"{alert['key']}  {'firing ' if alert['firing'] else 'stopped'}  {alert['text']}")
    advice = " Find others with --search." if len(page["alerts"]) < page["total"] else ""
    progress(f"{len(page['alerts']):,} of {page['total']:,} shown.{advice}")


def merge(
    id: IdArgument,
    into: Annotated[str, typer.Option(help="The open incident that goes on.")],
    *,
    options: EditOptions,
) -> None:
    """Move all that an incident holds to another, and retire it."""
    kept = options.call("POST", f"{incident_path(id)}/merge", {"into": into})
    options.print(kept, f"Merged {id} into {kept['id']}.")


def split(
    id: IdArgument,
    alerts: Annotated[
        list[str], typer.Argument(help="Keys, as `oncall incident show ID --alerts` lists them.")
    ],
    *,
    options: EditOptions,
) -> None:
    """Move some of an incident's alerts to a new incident, and print its id."""
    new = options.call("POST", f"{incident_path(id)}/split", {"alerts": alerts})
    options.print(new, new["id"])


def close(id: IdArgument, *, fields: ResolutionFields, options: ResolveOptions) -> None:
    """Resolve an open incident. Its remedies and notes are remembered with it."""
    if fields.outcome and not fields.fix:
        raise InputError("outcome: give it with the --fix that it describes.")
    remember(read_record(None, id=id, **vars(fields)), only_if_open=True, **vars(options))


def postmortem(id: IdArgument, demo: DemoOption = False) -> None:
    """Print a draft of the postmortem. Edit it, and `oncall import` attaches it to the incident."""
    say(client.call("GET", f"{incident_path(id)}/postmortem", demo=demo).rstrip("\n"))


app = typer.Typer(help="Work an open incident.", no_args_is_help=True)
app.command("open")(with_options(open_incident))
for _command in (update, diagnose, rule_out, ask, show, merge, split, close, postmortem):
    app.command()(with_options(_command))
