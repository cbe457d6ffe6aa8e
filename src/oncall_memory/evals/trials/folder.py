"""A trial's folder on disk, and the list of them that a home keeps for the web app."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from oncall_memory.errors import ConflictError, OncallError
from oncall_memory.evals.runs.progress import lock_folder, read_progress
from oncall_memory.evals.runs.runlog import (
    MANIFEST,
    REPORT_HTML,
    REPORT_JSON,
    RESULTS,
    VersionedModel,
    read_json,
    read_lines,
    read_saved_report,
    write_bytes,
    write_json,
)
from oncall_memory.evals.trials.rows import CodeChange, RunRow, Track, TrialManifest, TrialReport
from oncall_memory.evals.trials.sources import edits, replacements

Tracks = defaultdict[tuple[int, str], Track]  # by trial and arm

_CHANGES_NAMED = 8


class _Pointer(VersionedModel):
    folder: Path


@contextmanager
def open_folder(
    path: Path, wanted: TrialManifest, home: Path, *, allow_changes: bool = False
) -> Iterator[CodeChange | None]:
    """Lock the folder, for a new trial or the same one again. Yields how its code has changed."""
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
        if change := _code_change(path, saved, wanted, allow_changes):
            update = {
                "provenance": wanted.provenance,
                "code_changes": [*saved.code_changes, change],
            }
            write_json(path / MANIFEST, saved.model_copy(update=update))
        write_json(home / "trials" / f"{saved.run_id}.json", _Pointer(folder=path.resolve()))
        yield change


def _fixed(manifest: TrialManifest) -> dict[str, object]:
    named = {"task": manifest.task, "proposer": manifest.proposer}
    return {**named, **dict(manifest.design), **manifest.settings}


def _code_change(
    path: Path, saved: TrialManifest, wanted: TrialManifest, allowed: bool
) -> CodeChange | None:
    """Refuses a change unless it is allowed, or may be the mending of what failed.

    Only whole trials are kept, so that no pair of arms is ever compared across two versions.
    """
    if not (saved.provenance and wanted.provenance):
        return None
    replaced = replacements(saved.provenance, wanted.provenance)
    if not (what := replaced + edits(saved.provenance, wanted.provenance)):
        return None
    if (more := len(what) - _CHANGES_NAMED) > 1:
        what[_CHANGES_NAMED:] = [f"and {more} more"]
    design, tracks = saved.design, read_tracks(path)
    rows = [row for track in tracks.values() for row in track.values()]
    mended = not replaced and any(row.failure for row in rows)
    nothing_worked = all(row.status == "crashed" for row in rows)
    if not (allowed or mended or nothing_worked):
        raise ConflictError(
            f"The code has changed since the trial in {path} began: {'; '.join(what)}. Undo that, "
            "or give another folder. --allow-changes keeps the trials that are whole and begins "
            "the others again."
        )
    kept = [
        trial
        for trial in range(1, design.trials + 1)
        if not nothing_worked
        and all(
            tracks[trial, arm].attempted == design.sessions * design.runs for arm in design.arms
        )
    ]
    return CodeChange(
        what=what, kept=kept, lines=sum(1 for _ in read_lines(path / RESULTS, RunRow))
    )


def read_manifest(path: Path) -> TrialManifest:
    return read_json(path / MANIFEST, TrialManifest)


def read_tracks(path: Path) -> Tracks:
    """The runs that count. The file also keeps those that a retry or new code has replaced."""
    changes, tracks = read_manifest(path).code_changes, Tracks(Track)
    for line, row in enumerate(read_lines(path / RESULTS, RunRow)):
        if all(line >= change.lines or row.trial in change.kept for change in changes):
            tracks[row.trial, row.arm].add(row)
    return tracks


def read_rows(path: Path) -> list[RunRow]:
    rows = (row for track in read_tracks(path).values() for row in track.values())
    return sorted(rows, key=lambda row: (row.trial, row.step, row.arm))


def write_report(path: Path) -> TrialReport:
    from oncall_memory.evals.trials.explain import render_page

    report = _with_progress(_summarize(path), path)
    write_json(path / REPORT_JSON, report)
    write_bytes(path / REPORT_HTML, render_page(report).encode())
    return report


def read_report(path: Path) -> TrialReport:
    return read_json(path / REPORT_JSON, TrialReport)


def known_reports(home: Path) -> list[TrialReport]:
    """Of the trials run with this home whose folders are still there, the newest first.

    One that is running, or was interrupted, is reported as far as it has got.
    """
    reports = {}
    for pointer in (home / "trials").glob("*.json"):
        with suppress(OncallError, OSError):
            path = read_json(pointer, _Pointer).folder
            written = (_written(path / name) for name in (MANIFEST, RESULTS, REPORT_JSON))
            report = _with_progress(_current(path, *written), path)
            reports[report.run_id] = report
    return sorted(reports.values(), key=lambda report: report.created_at, reverse=True)


@lru_cache(maxsize=256)
def _current(path: Path, manifest_at: int, results_at: int, report_at: int) -> TrialReport:
    if report_at > max(manifest_at, results_at) and (saved := read_saved_report(path, TrialReport)):
        return saved
    return _summarize(path)


def _written(file: Path) -> int:
    return file.stat().st_mtime_ns if file.exists() else 0


def _summarize(path: Path) -> TrialReport:
    from oncall_memory.evals.trials.summary import summarize

    return summarize(read_manifest(path), read_rows(path))


def _with_progress(report: TrialReport, path: Path) -> TrialReport:
    return report.model_copy(update={"progress": read_progress(path)})
