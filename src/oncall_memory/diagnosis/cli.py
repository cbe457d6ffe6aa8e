"""`oncall diagnose` and `oncall compare`."""

from oncall_memory.diagnosis.models import Comparison, Diagnosis
from oncall_memory.diagnosis.render import show_comparison, show_diagnosis
from oncall_memory.surfaces.client import ask
from oncall_memory.surfaces.commands import DemoOption, FullOption, JsonOption
from oncall_memory.surfaces.record_input import (
    IncidentArgument,
    ServiceOption,
    TitleOption,
    read_report,
)
from oncall_memory.terminal.output import print_json


def diagnose(
    file: IncidentArgument = None,
    title: TitleOption = None,
    service: ServiceOption = None,
    demo: DemoOption = False,
    full: FullOption = False,
    as_json: JsonOption = False,
) -> None:
    """Give up to three causes, each with its check, its fix and the past incidents behind it."""
    seen = read_report(file, title, service)
    answer = ask("/incidents/analyze", seen.model_dump(mode="json"), demo=demo, seen=seen)
    diagnosis = Diagnosis(**answer)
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
    seen = read_report(file, title, service)
    answer = ask("/incidents/compare", seen.model_dump(mode="json"), demo=demo, seen=seen)
    comparison = Comparison(**answer)
    print_json(comparison) if as_json else show_comparison(comparison, full=full)
