"""A record as a command's user gives it: in options, or as JSON or text in a file or a pipe."""

import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oncall_memory.errors import InputError
from oncall_memory.masking.secrets import mask
from oncall_memory.surfaces.client import call
from oncall_memory.terminal.output import print_json, progress, say

if TYPE_CHECKING:
    from oncall_memory.records.models import Observation


IncidentArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[FILE|-]",
        show_default=False,
        help="A JSON record, or text whose first line is the title; - reads standard input.",
    ),
]
IdArgument = Annotated[str, typer.Argument(help="An incident's id, as `oncall list` shows it.")]
TitleOption = Annotated[
    str | None, typer.Option(help="What is wrong, in a line. All of a text FILE is then logs.")
]
ServiceOption = Annotated[str | None, typer.Option(help="The service that is affected.")]

MAX_BYTES = 100_000_000
_TITLE_LENGTH = 300

CauseOption = Annotated[str | None, typer.Option("--root-cause", "--cause", help="Why it broke.")]
FixOption = Annotated[str | None, typer.Option(help="A remedy that was applied.")]
OutcomeOption = Annotated[
    str | None,
    typer.Option(help="Of --fix: WORKED, FAILED, MADE_WORSE or UNVERIFIED (the default)."),
]
CategoryOption = Annotated[str | None, typer.Option(help="A label for the kind of cause.")]
RevisionOption = Annotated[
    int | None,
    typer.Option(min=0, help="Refuse unless the record is still at this one, from `oncall show`."),
]

QUEUED = "Hindsight will get the change when it next runs; diagnoses have it already."


def read_record(file: str | None, *, json_only: bool = False, **options: object) -> dict[str, Any]:
    """Read unvalidated incident fields from a JSON or text file, overridden by `options`."""
    given = {name: value for name, value in options.items() if value is not None}
    if file is None:
        return given
    if " " in file and not os.path.lexists(file):
        raise InputError(f"There is no file “{file}”. To say what is wrong, use --title.")
    name = "standard input" if file == "-" else file
    text = read_text(file, name).strip()
    if not text:
        raise InputError(f"{name} is empty.")
    record = _as_json(text, name)
    if record is None:
        if json_only:
            raise InputError(f"{name} must hold one JSON object.")
        record = {"logs": text} if given.keys() & {"title", "id"} else _as_report(text)
    return record | given


def read_text(file: str, name: str) -> str:
    """Read a file, or standard input for `-`, as text. `name` is used in error messages."""
    from oncall_memory.text.decoding import decode

    if file == "-":
        if sys.stdin.isatty():
            progress("Describe the incident, with a title on the first line. End with Ctrl-D.")
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
    else:
        with Path(file).open("rb") as source:
            data = source.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is over {MAX_BYTES // 10**6} MB. Send the part around the fault.")
    try:
        return decode(data)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _as_json(text: str, name: str) -> dict[str, Any] | None:
    """Parse text as one JSON incident, or return None if it is prose or JSON logs.

    Malformed JSON raises `InputError`, which names the input as `name`.
    """
    declared = name.lower().endswith(".json")
    if not (declared or text.removeprefix("[").lstrip().startswith("{")):
        return None
    try:
        # Not strict: logs pasted into a string bring raw tabs and line ends.
        first, end = json.JSONDecoder(strict=False).raw_decode(text)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{name} is not valid JSON: {error.msg} at {place}.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} is nested too deeply, or holds too long a number.") from None

    records = first if isinstance(first, list) else [first]
    if not records or not isinstance(records[0], dict):
        raise InputError(f'{name} must hold a JSON object, such as {{"title": "Checkout fails"}}.')
    if len(records) == 1 and end == len(text):
        return records[0]
    if "title" not in records[0]:
        return None
    raise InputError(f"{name} holds more than one record. Give one, or use `oncall import`.")


def _as_report(text: str) -> dict[str, Any]:
    """Turn plain text into incident fields: the first line is the title, the rest are logs."""
    first, *rest = text.replace("\r\n", "\n").replace("\r", "\n").split("\n", 1)
    # Masked while whole: a secret can span lines, and half of one is no longer recognised.
    title = mask(text[: len(first) + 10_000]).splitlines()[0].lstrip("# ") or first
    if len(title) > _TITLE_LENGTH:
        return {"title": title[:_TITLE_LENGTH] + "…", "logs": text}
    whole = title != first.lstrip("# ")
    return {"title": title, "logs": text if whole else "".join(rest)}


def read_report(file: str | None, title: str | None, service: str | None) -> "Observation":
    """Read the incident to be diagnosed, from a file and the command's options."""
    from oncall_memory.records.models import Observation, validate

    if file is None and title is None:
        raise InputError("Give the incident as a FILE, as - for standard input, or with --title.")
    return validate(Observation, read_record(file, title=title, service=service))


def remember(
    record: dict[str, Any], *, dry_run: bool, demo: bool, as_json: bool, **query: object
) -> None:
    """Resolve an incident through the API, and print the text that is indexed for it."""
    kept = call("POST", "/incidents/resolve", record, demo=demo, dry_run=dry_run, **query)
    if as_json:
        print_json(kept)
        return
    say(f"{'Would remember' if dry_run else 'Remembered'} as {kept['id']}:")
    for line in kept["retained"].splitlines():
        say(f"  {line}")
    warn(kept["warnings"])
    if not (dry_run or kept["indexed"]):
        say(QUEUED)


def minute(moment: str) -> str:
    """Format an ISO time as YYYY-MM-DD HH:MM in UTC."""
    return f"{datetime.fromisoformat(moment).astimezone(UTC):%Y-%m-%d %H:%M}"


def day(moment: str | None) -> str:
    """Format an ISO time as its date in UTC, or as `undated`."""
    return minute(moment)[:10] if moment else "undated"


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        progress(f"Warning: {warning}")


def with_failures(record: dict[str, Any], failed: list[str]) -> dict[str, Any]:
    """Return an incident's fields with the `failed` actions added as failed remedies."""
    from oncall_memory.records.models import Incident, validate

    remedies = validate(Incident, {"title": "-", "remedies": record.get("remedies")}).remedies
    known = [remedy.action for remedy in remedies if remedy.failed]
    added = [{"action": action, "outcome": "FAILED"} for action in failed if action not in known]
    return record | {"remedies": [*(remedy.model_dump() for remedy in remedies), *added]}
