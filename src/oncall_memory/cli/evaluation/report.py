"""`oncall eval report`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import JsonOption, print_json, say
from oncall_memory.evaluation.replay.graders import GraderName

if TYPE_CHECKING:
    from oncall_memory.evaluation.rendering import Agreement
    from oncall_memory.evaluation.replay import ReplayReport


FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run.")]


def report(
    folder: FolderArgument,
    grader: Annotated[
        GraderName | None, typer.Option(help="Default: the grader that was fixed before the run.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Recompute report.json and report.html from a run's folder. Needs no service or model."""
    from oncall_memory.evaluation.replay import RunFolder, write_report

    written = write_report(RunFolder(folder), grader)
    show(written, folder, as_json=as_json)


def show(report: "ReplayReport", folder: Path, *, as_json: bool) -> None:
    from oncall_memory.evaluation.runs import REPORT_HTML

    if as_json:
        print_json(report)
    else:
        say("\n".join([*describe(report), f"\nReport: {folder / REPORT_HTML}"]))


def describe(report: "ReplayReport") -> Iterator[str]:
    from oncall_memory.evaluation.rendering import counted, percent, percent_span
    from oncall_memory.evaluation.replay import headline, warnings

    yield f"{headline(report)}. {report.reason}"
    yield from (f"Warning: {warning}" for warning in warnings(report))
    yield ""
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
    yield from map(_agreement, report.agreement)


def _agreement(pair: "Agreement") -> str:
    kappa = "" if pair.kappa is None else f" (kappa {pair.kappa:.2f})"
    return (
        f"The {pair.first} and {pair.second} graders agree on {pair.agreed:,} of {pair.total:,} "
        f"answers{kappa}."
    )
