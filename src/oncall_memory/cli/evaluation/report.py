"""`oncall eval report`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import JsonOption, print_json, say
from oncall_memory.errors import InputError
from oncall_memory.evaluation.replay.graders import GraderName

if TYPE_CHECKING:
    from oncall_memory.evaluation.rendering import Agreement
    from oncall_memory.evaluation.replay import ReplayReport


FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]

# How each of a report's next steps is taken in a terminal.
_COMMANDS = {
    "resume": "Repeat the `oncall eval run` command.",
    "retry": "Repeat the `oncall eval run` command with --retry-failed.",
    "judge": "oncall eval grade {folder} --grader {grader}",
    "grade": "oncall eval sheet {folder} --out sheet.csv",
    "confirm": "oncall eval confirm {folder}",
    "label": "oncall eval label, then: oncall eval run --out NEW_DIR",
    "model": "Set ONCALL_MODEL and ONCALL_JUDGE_MODEL, then: oncall eval run --out NEW_DIR",
}


def report(
    folder: FolderArgument,
    grader: Annotated[
        GraderName | None, typer.Option(help="Default: the one kept, or fixed before the run.")
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="The verdict follows this --grader from now on.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Recompute report.json and report.html from a run's folder. Needs no service or model."""
    from oncall_memory.evaluation.replay import RunFolder, follow_grader, write_report

    if keep and not grader:
        raise InputError("--keep goes with --grader.", field="keep")
    run = RunFolder(folder)
    written = follow_grader(run, grader) if keep and grader else write_report(run, grader)
    show(written, folder, as_json=as_json)


def show(report: "ReplayReport", folder: Path, *, as_json: bool) -> None:
    from oncall_memory.evaluation.runs import REPORT_HTML

    if as_json:
        print_json(report.stored())
    else:
        say("\n".join([*_describe(report, folder), f"\nReport: {folder / REPORT_HTML}"]))


def _describe(report: "ReplayReport", folder: Path) -> Iterator[str]:
    labelled = report.standing != "unlabelled"
    yield f"{report.headline}. {report.reason}" if labelled else f"{report.headline}."
    yield from (f"- {sentence}" for sentence in report.summary)
    if not labelled:
        yield report.reason
    yield from (f"Warning: {warning}" for warning in report.warnings)
    if report.standing == "verdict":
        yield ""
        yield from _scores(report)
    if report.next_steps:
        yield "\nNext:"
    for step in report.next_steps:
        yield f"- {step.text}"
        if command := _COMMANDS.get(step.kind):
            yield "    " + command.format(folder=shlex.quote(str(folder)), grader=report.grader)


def _scores(report: "ReplayReport") -> Iterator[str]:
    from oncall_memory.evaluation.rendering import HEADLINES, counted, percent, percent_span

    for name, arm in report.arms.items():
        unknown = {"failed": arm.failed, "unfinished": arm.unfinished, "ungraded": arm.ungraded}
        misses = "".join(f", {count:,} {kind}" for kind, count in unknown.items() if count)
        rate = f"{percent(arm.rate):>4} ({percent_span(arm.interval)})"
        yield f"{name:<14}{arm!s:>16}  {rate}{misses}"
    yield from (f"{name:<14}not run. {why}" for name, why in report.not_run.items())
    if report.leaks and not report.lookup_test:
        yield f"Left out for leaks: {counted(len({leak.case for leak in report.leaks}), 'case')}."
    for reason, count in report.unusable.items():
        yield f"Not in the verdict: {counted(count, 'record')} ({reason})."
    for one in report.verdicts if len(report.verdicts) > 1 else ():
        waiting = f", {one.ungraded:,} ungraded" if one.ungraded else ""
        counts = f"{one.memory} against {one.against}{waiting}"
        yield f"By {one.grader}: {HEADLINES[one.verdict]} ({counts})."
    yield from map(_agreement, report.agreement)


def _agreement(pair: "Agreement") -> str:
    kappa = "" if pair.kappa is None else f" (kappa {pair.kappa:.2f})"
    return (
        f"The {pair.first} and {pair.second} graders agree on {pair.agreed:,} of {pair.total:,} "
        f"answers{kappa}."
    )
