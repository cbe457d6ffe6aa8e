"""`oncall insights`, `recurring` and `action`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oncall_memory.surfaces import client
from oncall_memory.surfaces.commands import AuthorOption, DemoOption, JsonOption, destination
from oncall_memory.terminal.output import print_json, progress, say
from oncall_memory.text.wording import clip

if TYPE_CHECKING:
    from oncall_memory.insights.figures import Insights
    from oncall_memory.insights.models import Occurrence, RecurringFailure, RecurringPage

_LINE = 200  # characters of a quoted text
_SHOWN = 3  # incidents and action items of a priority
_ROWS = 8

ServiceOption = Annotated[str | None, typer.Option(help="Only this service's.")]
DayOption = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A day in UTC, which is included.")
]

action_app = typer.Typer(help="List, tick, assign and add action items.", no_args_is_help=True)


def insights(
    since: DayOption = None,
    until: DayOption = None,
    service: ServiceOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write the whole report here.")
    ] = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say what is most worth fixing, what it cost, and what was promised and not done."""
    from oncall_memory.insights.figures import Insights

    period = {"since": since and since.date(), "until": until and until.date()}
    found = client.call("GET", "/insights", demo=demo, service=service, wait=True, **period)
    report = Insights.model_validate(found)
    if out:
        from oncall_memory.insights.page import render_page

        with destination(out) as file:
            file.write(render_page(report).encode())
    if as_json:
        print_json(found)
    else:
        _print_report(report)
    progress(f"Wrote {out}." if out else "--out FILE.html writes the whole report, with its plots.")


def _print_report(report: "Insights") -> None:
    from oncall_memory.insights.wording import duration
    from oncall_memory.records.action_items import STATUS_WORDS
    from oncall_memory.terminal.screen import Screen

    screen = Screen()
    screen.text(report.headline, "bold")
    screen.text(" ".join(report.summary))
    if report.priorities:
        screen.heading("Most worth fixing")
    for rank, one in enumerate(report.priorities, start=1):
        screen.text(f"{clip(one.label, _LINE)}: {one.summary}", "bold", lead=(f"{rank}. ", "bold"))
        longest = sorted(one.incidents, key=lambda past: -(past.hours or 0))[:_SHOWN]
        named = (f"{past.id} ({duration(past.hours)})" for past in longest)
        left = [
            f"{clip(item.text, 120)} ({STATUS_WORDS[item.status]})" for item in one.undone[:_SHOWN]
        ]
        screen.field("Last cause", clip(one.cause, _LINE), indent=3)
        screen.field("Longest", ", ".join(named), indent=3)
        screen.field("Promised", one.promised, *(f"- {item}" for item in left), indent=3)
        screen.field("Came back", one.came_back, indent=3)
    for heading, part, rows in (
        ("The latest quarters", report.by_quarter, report.by_quarter.rows[-_ROWS:]),
        ("By trigger", report.by_trigger, report.by_trigger.rows),
        ("By service", report.by_service, report.by_service.rows),
        ("Remedies that keep failing", report.failing_remedies, report.failing_remedies.rows),
    ):
        if report.total.count:
            screen.heading(heading)
            for row in rows:
                screen.text(f"{clip(row.label, _LINE)}: {row.summary}")
            screen.text(part.note, "dim")


@action_app.command("list")
def list_items(
    status: Annotated[
        list[str] | None,
        typer.Option(help="open, unknown, done or dropped. Repeatable. By default, the first two."),
    ] = None,
    owner: Annotated[str | None, typer.Option(help="A part of the owner's name.")] = None,
    service: ServiceOption = None,
    incident: Annotated[str | None, typer.Option(metavar="ID", help="Only its items.")] = None,
    older_than: Annotated[int | None, typer.Option(metavar="DAYS", min=0)] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 50,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """List action items across incidents, oldest first."""
    query: dict[str, Any] = {"owner": owner, "service": service, "incident_id": incident}
    query |= {"status": status or ["open", "unknown"], "older_than": older_than, "limit": limit}
    page = client.call("GET", "/action-items", demo=demo, **query)
    if as_json:
        print_json(page)
        return
    for item in page["items"]:
        since = (item["mentions"][0]["occurred_at"] or "undated")[:10]
        about = filter(None, [item["owner"], *(one["incident_id"] for one in item["mentions"])])
        text = f"{clip(item['text'], _LINE)} ({clip(', '.join(about), _LINE)})"
        say(f"{item['key']}  {since:<10}  {item['status']:<7}  {text}")
    progress(f"{len(page['items']):,} of {page['total']:,} shown.")


@action_app.command("set")
def set_item(
    key: Annotated[str, typer.Argument(help="As `oncall action list` shows it.")],
    status: Annotated[str | None, typer.Option(help="done, dropped, open or unknown.")] = None,
    owner: Annotated[str | None, typer.Option(help="An empty one unassigns it.")] = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
) -> None:
    """Tick, drop, reopen or assign an item, in every incident that lists it."""
    sent = {"status": status} | ({} if owner is None else {"owner": owner})
    path = f"/action-items/{client.segment(key)}"
    _say_saved(client.call("PATCH", path, sent, demo=demo, author=author))


@action_app.command("add")
def add_item(
    incident: Annotated[str, typer.Argument(metavar="ID", help="The incident that left it.")],
    text: Annotated[str, typer.Argument(help="What is to be done.")],
    owner: Annotated[str | None, typer.Option(help="Who will do it.")] = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
) -> None:
    """Add an open item to an incident."""
    sent = {"incident_id": incident, "text": text, "owner": owner}
    _say_saved(client.call("POST", "/action-items", sent, demo=demo, author=author))


def _say_saved(saved: dict[str, str | None]) -> None:
    decision = saved["decision"]
    say(f"Saved. `oncall undo {decision}` takes it back." if decision else "It is so already.")


def recurring(
    service: ServiceOption = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most failures to list.")] = 20,
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="First take this incident out of its failure. Repeatable."),
    ] = None,
    author: AuthorOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the failures that came back, what they cost, and what worked and failed."""
    from oncall_memory.insights.models import RecurringPage

    async def find(api: client.Api) -> RecurringPage:
        if split:
            await api.call("POST", "/recurring/split", {"ids": split}, author=author)
        found = await api.call("GET", "/recurring", service=service, limit=limit)
        return RecurringPage.model_validate(found)

    found = client.with_api(find, demo=demo)
    if as_json:
        print_json(found)
    else:
        say("\n".join(_describe(found)))


def _describe(found: "RecurringPage") -> Iterator[str]:
    from oncall_memory.insights.wording import outage_count

    if not found.items:
        yield "No failure was found to have come twice.\n"
    for failure in found.items:
        yield from _failure(failure)
    if found.total > len(found.items):
        yield f"… and {found.total - len(found.items):,} more; raise --limit to see them.\n"
    if found.services:
        titles = ", or by the name in the title" * any(one.from_titles for one in found.services)
        yield f"By service{titles}, whatever the cause:"
        yield from (f"  {outage_count(one)}" for one in found.services)
    if any(failure.possible for failure in found.items):
        yield "\n`oncall eval confirm` asks about the possible ones. --split ID takes one out."


def _failure(failure: "RecurringFailure") -> Iterator[str]:
    from oncall_memory.insights.wording import frequency, track_record

    where = f" [{failure.service}]" if failure.service else ""
    yield f"{clip(failure.title, _LINE)}{where}: {frequency(failure)}"
    if cause := next((one.cause for one in failure.incidents if one.cause), None):
        yield f"  Cause: {clip(cause, _LINE)}"
    yield from (_member(one, "confirmed" if one.confirmed else "") for one in failure.incidents)
    yield from (_member(one, "possible") for one in failure.possible)
    for remedy in failure.remedies:
        yield f"  {track_record(remedy).capitalize()}: {clip(remedy.action, _LINE)}"
    for quoted in failure.quoted_remedies:
        what = "the fix" if quoted.kind == "fix" else "failed"
        yield f"  Possibly {what} in {quoted.incident_id}: “{clip(quoted.quote, _LINE)}”"
    yield ""


def _member(one: "Occurrence", standing: str) -> str:

    date = f"{one.occurred_at:%Y-%m-%d}" if one.occurred_at else "undated"
    return f"  {date:<10}  {one.id}  {clip(one.title, _LINE)}" + (standing and f" ({standing})")
