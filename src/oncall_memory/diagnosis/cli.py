"""The commands `oncall diagnose` and `oncall compare`."""

from collections.abc import Callable
from typing import Annotated

import typer

from oncall_memory.diagnosis.models import Comparison, Diagnosis
from oncall_memory.diagnosis.render import show_comparison, show_diagnosis
from oncall_memory.errors import InputError
from oncall_memory.surfaces.client import ask
from oncall_memory.surfaces.commands import DemoOption, FullOption, JsonOption
from oncall_memory.surfaces.record_input import (
    IncidentArgument,
    ServiceOption,
    TitleOption,
    read_report,
)
from oncall_memory.terminal.output import print_json, progress, say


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
    recorded: Annotated[
        str | None,
        typer.Option(help="Ask nothing: show a large model's recorded answers.", metavar="PRESET"),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Diagnose one incident twice, with memory and without."""
    if recorded is None:
        seen = read_report(file, title, service)
        answer = ask("/incidents/compare", seen.model_dump(mode="json"), demo=demo, seen=seen)
        comparison = Comparison(**answer)
    elif file or title or service:
        raise InputError("--recorded shows a preset's answers, so it takes no incident.")
    else:
        comparison = _recorded(recorded, announce=progress if as_json else say)
    print_json(comparison) if as_json else show_comparison(comparison, full=full)


def _recorded(preset: str, announce: Callable[[str], None]) -> Comparison:
    from oncall_memory.demo.recordings import recorded_comparisons, recording_id
    from oncall_memory.demo.sample import sample_presets

    if (saved := recorded_comparisons().get(recording_id(preset))) is None:
        names = ", ".join(one.name for one in sample_presets())
        raise InputError(f"--recorded: give one of the demo's presets: {names}.")
    announce(f"Recorded, not live: a large model on the fictional “{saved.seen.title}”.\n")
    return saved
