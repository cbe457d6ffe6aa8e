"""`oncall diagnose` and `oncall compare`."""

from typing import TYPE_CHECKING

from oncall_memory.errors import InputError
from oncall_memory.surfaces.commands import DemoOption, FullOption, JsonOption, ask_when_ready
from oncall_memory.surfaces.record_input import (
    IncidentArgument,
    ServiceOption,
    TitleOption,
    read_record,
)
from oncall_memory.terminal.output import print_json

if TYPE_CHECKING:
    from oncall_memory.records.models import Observation


def diagnose(
    file: IncidentArgument = None,
    title: TitleOption = None,
    service: ServiceOption = None,
    demo: DemoOption = False,
    full: FullOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give up to three causes, each with its check, its fix and the past incidents behind it."""
    from oncall_memory.diagnosis.render import show_diagnosis

    seen = _seen(file, title, service)
    diagnosis = ask_when_ready(lambda app: app.diagnoses.analyze(seen), demo, seen)
    print_json(diagnosis) if as_json else show_diagnosis(diagnosis, full=full)


def compare(
    file: IncidentArgument = None,
    title: TitleOption = None,
    service: ServiceOption = None,
    demo: DemoOption = False,
    full: FullOption = False,
    as_json: JsonOption = False,
) -> None:
    """Diagnose one incident twice, with memory and without."""
    from oncall_memory.diagnosis.render import show_comparison

    seen = _seen(file, title, service)
    comparison = ask_when_ready(lambda app: app.diagnoses.compare(seen), demo, seen)
    print_json(comparison) if as_json else show_comparison(comparison, full=full)


def _seen(file: str | None, title: str | None, service: str | None) -> "Observation":
    from oncall_memory.records.models import Observation, validate

    if file is None and title is None:
        raise InputError("Give the incident as a FILE, as - for standard input, or with --title.")
    return validate(Observation, read_record(file, title=title, service=service))
