"""The commands that take an incident from its opening to its postmortem."""

from typing import Annotated, Any

import typer

from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.surfaces import client
from oncall_memory.surfaces.client import Api, call, incident_path, with_api
from oncall_memory.surfaces.commands import (
    AuthorOption,
    DemoOption,
    FullOption,
    JsonOption,
)
from oncall_memory.surfaces.record_input import (
    CategoryOption,
    CauseOption,
    FixOption,
    IdArgument,
    IncidentArgument,
    OutcomeOption,
    RevisionOption,
    ServiceOption,
    TitleOption,
    day,
    read_record,
    read_report,
    read_text,
    remember,
)
from oncall_memory.terminal.output import print_json, progress, say


def _remedies(help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="ACTION", help=f"{help} Repeatable.")
    return option


def open_incident(
    file: IncidentArgument = None,
    title: TitleOption = None,
    service: ServiceOption = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Open an incident, and print its id. It is not memory until it is closed."""
    seen = read_report(file, title, service).model_dump(mode="json")
    id = call("POST", "/incidents", seen, demo=demo, author=author)["id"]
    _answer(id, id, as_json)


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
    author: AuthorOption = None,
    expected_revision: RevisionOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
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
    id = _post(id, "updates", sent, demo, author, expected_revision)["incident"]["id"]
    _answer(id, f"Added to {id}.", as_json)


def diagnose(
    id: IdArgument,
    full: FullOption = False,
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Diagnose an open incident with all that is known of it, and say what changed."""
    from oncall_memory.diagnosis.models import Diagnosis
    from oncall_memory.diagnosis.render import show_diagnosis
    from oncall_memory.terminal.screen import Screen

    diagnosis = client.ask(f"{incident_path(id)}/diagnose", demo=demo, author=author)
    if as_json:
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
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Rule out a cause, so that the next diagnosis moves on."""
    if undo == (cause is not None):
        raise InputError("Give the number of a cause, or else --undo.")

    async def reconsider_last(api: Api) -> Any:
        path = incident_path(id)
        if not (ruled_out := (await api.call("GET", f"{path}/timeline"))["ruled_out"]):
            raise NotFoundError("No cause is ruled out.")
        return await api.call("DELETE", f"{path}/ruled-out/{ruled_out[-1]['key']}", author=author)

    if undo:
        marked = with_api(reconsider_last, demo=demo)
    else:
        marked = _post(id, "ruled-out", {"cause": cause}, demo, author)
    if as_json:
        print_json(marked)
    else:
        say(f"{'Possible again' if undo else 'Ruled out'}: {marked['cause']}")


def ask(
    id: IdArgument,
    question: Annotated[str, typer.Argument(help='Such as "What fixed it last time?"')],
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Answer a question from past incidents, with quotations."""
    answer = client.ask(f"{incident_path(id)}/ask", {"question": question}, demo=demo)
    _print_answer(answer, as_json, of_incident=True)


def ask_history(
    question: Annotated[str, typer.Argument(help='Such as "Which action items are not done?"')],
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Answer a question about the whole history, with quotations."""
    answer = client.ask("/ask", {"question": question}, demo=demo)
    _print_answer(answer, as_json, of_incident=False)


def _print_answer(answer: dict[str, Any], as_json: bool, *, of_incident: bool) -> None:
    from oncall_memory.terminal.screen import Screen

    if as_json:
        print_json(answer)
        return
    screen = Screen()
    only_passages = answer["answered_by"] == "passages" and answer["sources"]
    screen.text("The closest passages:" if only_passages else answer["answer"], "bold")
    for source in answer["sources"]:
        screen.line()
        screen.field("Quotation", f"“{source['quote']}”")
        place = f"{source['incident_id']} ({day(source['occurred_at'])}): {source['title']}"
        other = (
            None if source["like_this"] or not of_incident else "Not a precedent of this incident"
        )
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
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Print the handover, as Markdown: what is known, what was tried, and what to try next."""
    if search or (alerts and not as_json):
        _list_alerts(id, search, demo, as_json)
    elif as_json:
        print_json(call("GET", f"{incident_path(id)}/timeline", demo=demo))
    else:
        _print_document(id, "handover", demo)


def _list_alerts(id: str, words: str, demo: bool, as_json: bool) -> None:
    from oncall_memory.records.models import MAX_ITEMS

    page = call("GET", f"{incident_path(id)}/alerts", demo=demo, q=words, limit=MAX_ITEMS)
    if as_json:
        print_json(page)
        return
    for alert in page["alerts"]:
        say(f"{alert['key']}  {'firing ' if alert['firing'] else 'stopped'}  {alert['text']}")
    advice = " Find others with --search." if len(page["alerts"]) < page["total"] else ""
    progress(f"{len(page['alerts']):,} of {page['total']:,} shown.{advice}")


def merge(
    id: IdArgument,
    into: Annotated[str, typer.Option(help="The open incident that goes on.")],
    author: AuthorOption = None,
    expected_revision: RevisionOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Hand all that an incident holds to another, and retire it."""
    kept = _post(id, "merge", {"into": into}, demo, author, expected_revision)["id"]
    _answer(kept, f"Merged {id} into {kept}.", as_json)


def split(
    id: IdArgument,
    alerts: Annotated[
        list[str], typer.Argument(help="Keys, as `oncall incident show ID --alerts` lists them.")
    ],
    author: AuthorOption = None,
    expected_revision: RevisionOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Move some of an incident's alerts to a new incident, and print its id."""
    new = _post(id, "split", {"alerts": alerts}, demo, author, expected_revision)["id"]
    _answer(new, new, as_json)


def close(
    id: IdArgument,
    root_cause: CauseOption = None,
    fix: FixOption = None,
    outcome: OutcomeOption = None,
    category: CategoryOption = None,
    author: AuthorOption = None,
    expected_revision: RevisionOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be remembered; store nothing.")
    ] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Resolve an open incident. Its remedies and notes are remembered with it."""
    if outcome and not fix:
        raise InputError("outcome: give it with the --fix that it describes.")
    record = read_record(None, root_cause=root_cause, fix=fix, outcome=outcome, category=category)
    remember(
        record | {"id": id},
        author=author,
        expected_revision=expected_revision,
        only_if_open=True,
        dry_run=dry_run,
        demo=demo,
        as_json=as_json,
    )


def postmortem(id: IdArgument, demo: DemoOption = False) -> None:
    """Print a draft of the postmortem. Edit it, and `oncall import` attaches it to the incident."""
    _print_document(id, "postmortem", demo)


def _post(
    id: str, action: str, body: object, demo: bool, author: str | None, revision: int | None = None
) -> Any:
    path = f"{incident_path(id)}/{action}"
    return call("POST", path, body, demo=demo, author=author, expected_revision=revision)


def _answer(id: str, sentence: str, as_json: bool) -> None:
    if as_json:
        print_json({"id": id})
    else:
        say(sentence)


def _print_document(id: str, kind: str, demo: bool) -> None:
    for line in call("GET", f"{incident_path(id)}/{kind}", demo=demo).splitlines():
        say(line)


app = typer.Typer(help="Work an open incident.", no_args_is_help=True)
app.command("open")(open_incident)
for _command in (update, diagnose, rule_out, ask, show, merge, split, close, postmortem):
    app.command()(_command)
