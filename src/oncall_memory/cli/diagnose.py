"""`oncall diagnose` and `oncall compare`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from oncall_memory.cli.common import DemoOption, JsonOption, Result, print_json, progress, with_app
from oncall_memory.cli.given import IncidentArgument, ServiceOption, TitleOption, read_record
from oncall_memory.errors import InputError

if TYPE_CHECKING:
    from oncall_memory.incidents import Observation
    from oncall_memory.runtime import App

# A longer queue is not worth waiting for during an incident: keywords find those records.
_SHORT_QUEUE = 50


def diagnose(
    file: IncidentArgument = None,
    title: TitleOption = None,
    service: ServiceOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give the likely cause, the fix, what not to try, and the past incidents that say so."""
    from oncall_memory.cli.render import show_diagnosis

    seen = _seen(file, title, service)
    diagnosis = ask_when_ready(lambda app: app.diagnoses.analyze(seen), demo, seen)
    (print_json if as_json else show_diagnosis)(diagnosis)


def compare(
    file: IncidentArgument = None,
    title: TitleOption = None,
    service: ServiceOption = None,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Diagnose one incident twice, with memory and without."""
    from oncall_memory.cli.render import show_comparison

    seen = _seen(file, title, service)
    comparison = ask_when_ready(lambda app: app.diagnoses.compare(seen), demo, seen)
    (print_json if as_json else show_comparison)(comparison)


def _seen(file: str | None, title: str | None, service: str | None) -> "Observation":
    from oncall_memory.incidents import Observation, validate

    if file is None and title is None:
        raise InputError("Give the incident as a FILE, as - for standard input, or with --title.")
    return validate(Observation, read_record(file, title=title, service=service))


def ask_when_ready(
    question: Callable[["App"], Awaitable[Result]], demo: bool, seen: "Observation | None" = None
) -> Result:
    async def work(app: "App") -> Result:
        if 0 < (await app.outbox.lag()).pending <= _SHORT_QUEUE:
            await app.indexing.catch_up()
        else:
            await app.indexing.wait_for_hindsight()
        await app.findings.catch_up(seen)
        if app.gateway:
            progress(f"Asking {app.gateway.name}")
        return await question(app)

    return with_app(work, demo=demo)
