"""The commands `oncall insights`, `recurring` and `action`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from oncall_memory.diagnosis.answer.citing import day
from oncall_memory.insights.models import Insights, RecurringFailure, RecurringPage
from oncall_memory.insights.wording import duration, lasting, render_page, standing, track_record
from oncall_memory.surfaces import client
from oncall_memory.surfaces.commands import destination
from oncall_memory.surfaces.options import Options, WriteOptions, with_options
from oncall_memory.terminal.output import print_json, progress
from oncall_memory.terminal.screen import Screen
from oncall_memory.text.wording import clip, counted

_LINE = 200  # characters of a quoted text
_SHOWN = 3  # incidents and action items of a priority
_ROWS = 8

ServiceOption = Annotated[str | None, typer.Option(help="Only this service's.")]
DayOption = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A day in UTC, which is included.")
]

action_app = typer.Typer(help="List, tick, assign and add action items.", no_args_is_help=True)


@with_options
def insights(
    since: DayOption = None,
    until: DayOption = None,
    service: ServiceOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write the whole report here.")
    ] = None,
    *,
    options: Options,
) -> None:
    """Say what is most worth fixing, what it cost, and what was promised and not done."""
    period = {"since": since and since.date(), "until": until and until.date()}
    found = options.call("GET", "/insights", service=service, wait=True, **period)
    report = Insights.model_validate(found)
    if out:
        with destination(out) as file:
            file.write(render_page(report).encode())
    if options.as_json:
        print_json(found)
    else:
        _print_report(report)
    progress(f"Wrote {out}." if out else "--out FILE.html writes the whole report, with its plots.")


def _print_report(report: Insights) -> None:
    screen = Screen()
    screen.text(report.headline, "bold")
    screen.text(" ".join(report.summary))
    if report.priorities:
        screen.heading("Most worth fixing")
    for rank, one in enumerate(report.priorities, start=1):
        screen.text(f"{clip(one.label, _LINE)}: {one.summary}", "bold", lead=(f"{rank}. ", "bold"))
        screen.text(one.note, lead=("   ", ""))
        longest = sorted(one.incidents, key=lambda past: -(past.hours or 0))[:_SHOWN]
        named = (f"{past.id} ({duration(past.hours)}) {past.cause}" for past in longest)
        left = (f"- {clip(item.text, 120)} ({standing(item)})" for item in one.undone[:_SHOWN])
        screen.field("Last cause", one.cause, indent=3)
        screen.field("Longest", *named, indent=3)
        screen.field("Promised", one.promised or "None is recorded.", *left, indent=3)
        screen.field("Came back", one.came_back, indent=3)
    if report.admissions:
        screen.heading("Write-ups that look back on earlier action items")
    for admission in report.admissions[:_SHOWN]:
        screen.text(f"{admission.incident.id}: “{admission.quote}”")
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
@with_options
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
    *,
    options: Options,
) -> None:
    """List action items across incidents, oldest first."""
    query: dict[str, Any] = {"owner": owner, "service": service, "incident_id": incident}
    query |= {"status": status or ["open", "unknown"], "older_than": older_than, "limit": limit}
    page = options.call("GET", "/action-items", **query)
    options.print(page, *map(_item_line, page["items"]))
    progress(f"{len(page['items']):,} of {page['total']:,} shown.")


def _item_line(item: dict[str, Any]) -> str:
    since = (item["mentions"][0]["occurred_at"] or "undated")[:10]
    about = filter(None, [item["owner"], *(one["incident_id"] for one in item["mentions"])])
    text = f"{clip(item['text'], _LINE)} ({clip(', '.join(about), _LINE)})"
    return f"{item['key']}  {since:<10}  {item['status']:<7}  {text}"


@action_app.command("set")
@with_options
def set_item(
    key: Annotated[str, typer.Argument(help="As `oncall action list` shows it.")],
    status: Annotated[str | None, typer.Option(help="done, dropped, open or unknown.")] = None,
    owner: Annotated[str | None, typer.Option(help="An empty one unassigns it.")] = None,
    *,
    options: WriteOptions,
) -> None:
    """Tick, drop, reopen or assign an action item, in every incident that lists it."""
    sent = {"status": status} | ({} if owner is None else {"owner": owner})
    _print_saved(options.call("PATCH", f"/action-items/{client.segment(key)}", sent), options)


@action_app.command("add")
@with_options
def add_item(
    incident: Annotated[str, typer.Argument(metavar="ID", help="The incident that left it.")],
    text: Annotated[str, typer.Argument(help="What is to be done.")],
    owner: Annotated[str | None, typer.Option(help="Who will do it.")] = None,
    *,
    options: WriteOptions,
) -> None:
    """Add an open action item to an incident."""
    sent = {"incident_id": incident, "text": text, "owner": owner}
    _print_saved(options.call("POST", "/action-items", sent), options)


def _print_saved(saved: dict[str, str | None], options: Options) -> None:
    undo = f"Saved. `oncall undo {saved['decision']}` takes it back."
    options.print(saved, undo if saved["decision"] else "It is so already.")


@with_options
def recurring(
    service: ServiceOption = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most failures to list.")] = 20,
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="First take this incident out of its failure. Repeatable."),
    ] = None,
    *,
    options: WriteOptions,
) -> None:
    """List the failures that came back, what they cost, and what worked and failed."""

    async def find(api: client.Api) -> RecurringPage:
        if split:
            await api.call("POST", "/recurring/split", {"ids": split}, author=options.author)
        found = await api.call("GET", "/recurring", service=service, limit=limit)
        return RecurringPage.model_validate(found)

    found = client.with_api(find, demo=options.demo)
    options.print(found, *_recurring_lines(found))


def _recurring_lines(found: RecurringPage) -> Iterator[str]:
    if not found.items:
        yield "No failure was found to have come twice.\n"
    for failure in found.items:
        yield from _failure_lines(failure)
    if found.total > len(found.items):
        yield f"… and {found.total - len(found.items):,} more; raise --limit to see them.\n"
    if found.services:
        titles = ", or by the name in the title" * any(one.from_titles for one in found.services)
        yield f"By service{titles}, whatever the cause:"
    for one in found.services:
        yield f"  {one.service}: {lasting(counted(one.count, 'outage'), one.hours)}"
    if any(failure.possible for failure in found.items):
        yield "\n`oncall eval confirm` asks about the possible ones. --split ID takes one out."


def _failure_lines(failure: RecurringFailure) -> Iterator[str]:
    where = f" [{failure.service}]" if failure.service else ""
    if failure.count == 1:
        hours = (failure.hours or 0) + (failure.possible_hours or 0)
        often = lasting(f"possibly {1 + failure.possible_count:,} times", hours)
    else:
        often = lasting(f"{failure.count:,} times", failure.hours)
        often += f", and possibly {failure.possible_count:,} more" if failure.possible else ""
    yield f"{clip(failure.title, _LINE)}{where}: {often}"
    if cause := next((one.cause for one in failure.incidents if one.cause), None):
        yield f"  Cause: {clip(cause, _LINE)}"
    for one in (*failure.incidents, *failure.possible):
        mark = " (possible)" if one in failure.possible else " (confirmed)" * one.confirmed
        yield f"  {day(one.occurred_at):<10}  {one.id}  {clip(one.title, _LINE)}{mark}"
    for remedy in failure.remedies:
        yield f"  {track_record(remedy).capitalize()}: {clip(remedy.action, _LINE)}"
    for quoted in failure.quoted_remedies:
        what = "the fix" if quoted.kind == "fix" else "failed"
        yield f"  Possibly {what} in {quoted.incident_id}: “{clip(quoted.quote, _LINE)}”"
    yield ""
