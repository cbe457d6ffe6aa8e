"""A trial's folder on disk, and the list of them that a home keeps for the web app."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oncall_memory.errors import ConflictError, OncallError
from oncall_memory.evaluation.runs import (
    MANIFEST,
    REPORT_HTML,
    REPORT_JSON,
    RESULTS,
    VersionedModel,
    lock_folder,
    read_json,
    read_lines,
    write_bytes,
    write_json,
)
from oncall_memory.evaluation.trials.report import TrialReport
from oncall_memory.evaluation.trials.rows import RunRow, TrialManifest


class _Pointer(VersionedModel):
    folder: Path


@contextmanager
def open_folder(path: Path, wanted: TrialManifest, home: Path) -> Iterator[None]:
    """Hold the folder, for a new trial or for the same one again."""
    with lock_folder(path):
        if not (path / MANIFEST).exists():
            write_json(path / MANIFEST, wanted)
        saved = read_manifest(path)
        before, now = _fixed(saved), _fixed(wanted)
        if changes := [
            f"{name} was {before.get(name)} and is now {now.get(name)}"
            for name in before | now
            if before.get(name) != now.get(name)
        ]:
            raise ConflictError(
                f"{path} holds a different trial: {'; '.join(changes)}. "
                "Repeat the first command to resume it, or give another folder."
            )
        write_json(home / "trials" / f"{saved.run_id}.json", _Pointer(folder=path.resolve()))
        yield


def read_manifest(path: Path) -> TrialManifest:
    return read_json(path / MANIFEST, TrialManifest)


def read_rows(path: Path) -> list[RunRow]:
    return list(read_lines(path / RESULTS, RunRow))


def write_report(path: Path) -> TrialReport:
    from oncall_memory.evaluation.trials.explain import render_page
    from oncall_memory.evaluation.trials.summary import summarize

    report = summarize(read_manifest(path), read_rows(path))
    write_json(path / REPORT_JSON, report)
    write_bytes(path / REPORT_HTML, render_page(report).encode())
    return report


def read_report(path: Path) -> TrialReport:
    return read_json(path / REPORT_JSON, TrialReport)


def known_reports(home: Path) -> list[TrialReport]:
    """Of the trials run with this home whose folders are still there, the newest first."""
    reports = {}
    for pointer in (home / "trials").glob("*.json"):
        with suppress(OncallError, OSError):
            report = read_report(read_json(pointer, _Pointer).folder)
            reports[report.run_id] = report
    return sorted(reports.values(), key=lambda report: report.created_at, reverse=True)


def _fixed(manifest: TrialManifest) -> dict[str, object]:
    named = {"task": manifest.task, "proposer": manifest.proposer}
    return {**named, **dict(manifest.design), **manifest.settings}
