"""Reads and writes an agent trial's folder, and lists the known trials for the web app."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from oncall_memory.errors import ConflictError, OncallError
from oncall_memory.evals.runs import runlog
from oncall_memory.evals.runs.folder import BaseFolder, describe_changes
from oncall_memory.evals.runs.runlog import MANIFEST, REPORT_JSON, RESULTS
from oncall_memory.evals.trials.explain import render_page
from oncall_memory.evals.trials.rows import CodeChange, RunRow, Track, TrialManifest, TrialReport
from oncall_memory.evals.trials.sources import edits, replacements
from oncall_memory.evals.trials.summary import summarize

_CHANGES_NAMED = 8


class _Pointer(runlog.VersionedModel):
    folder: Path


class TrialFolder(BaseFolder):
    """Reads and writes the files of one trial."""

    @contextmanager
    def open(
        self, wanted: TrialManifest, home: Path, *, allow_changes: bool = False
    ) -> Iterator[CodeChange | None]:
        """Lock the folder to start or resume a trial, and yield any code change since it began."""
        with self.locked():
            if not self.exists():
                runlog.write_json(self.path / MANIFEST, wanted)
            saved = self.manifest()
            if changes := describe_changes(saved.fixed, wanted.fixed):
                raise ConflictError(
                    f"{self.path} holds a different trial: {'; '.join(changes)}. "
                    "Repeat the first command to resume it, or give another folder."
                )
            if change := self._code_change(saved, wanted, allow_changes):
                changed = [*saved.code_changes, change]
                update = {"provenance": wanted.provenance, "code_changes": changed}
                runlog.write_json(self.path / MANIFEST, saved.model_copy(update=update))
            pointer = _Pointer(folder=self.path.resolve())
            runlog.write_json(home / "trials" / f"{saved.run_id}.json", pointer)
            yield change

    def _code_change(
        self, saved: TrialManifest, wanted: TrialManifest, allowed: bool
    ) -> CodeChange | None:
        """Return how the code changed since the trial began, or raise if that is not allowed.

        Only completed repetitions are kept, so that no comparison mixes two versions of the code.
        """
        if not (saved.provenance and wanted.provenance):
            return None
        replaced = replacements(saved.provenance, wanted.provenance)
        if not (what := replaced + edits(saved.provenance, wanted.provenance)):
            return None
        if (more := len(what) - _CHANGES_NAMED) > 1:
            what[_CHANGES_NAMED:] = [f"and {more} more"]
        rows = self.rows()
        mended = not replaced and any(row.failure for row in rows)
        nothing_worked = all(row.status == "crashed" for row in rows)
        if not (allowed or mended or nothing_worked):
            raise ConflictError(
                f"The code has changed since the trial in {self.path} began: {'; '.join(what)}. "
                "Undo that, or give another folder. --allow-changes keeps the trials that are "
                "whole and begins the others again."
            )
        whole = [] if nothing_worked else saved.design.whole(r for r in rows if not r.failure)
        lines = sum(1 for _ in runlog.read_lines(self.path / RESULTS, RunRow))
        return CodeChange(what=what, kept=whole, lines=lines)

    def manifest(self) -> TrialManifest:
        return runlog.read_json(self.path / MANIFEST, TrialManifest)

    def tracks(self) -> defaultdict[tuple[int, str], Track]:
        """Read the agent's runs by (trial number, condition), omitting superseded ones."""
        changes, tracks = self.manifest().code_changes, defaultdict[tuple[int, str], Track](Track)
        for line, row in enumerate(runlog.read_lines(self.path / RESULTS, RunRow)):
            if all(line >= change.lines or row.trial in change.kept for change in changes):
                tracks[row.trial, row.arm].add(row)
        return tracks

    def rows(self) -> list[RunRow]:
        """Read the agent's runs, omitting superseded ones, sorted by trial, session and run."""
        rows = (row for track in self.tracks().values() for row in track.values())
        return sorted(rows, key=lambda row: (row.trial, row.step, row.arm))

    def write_report(self) -> TrialReport:
        """Compute the report from the folder alone, and write report.json and report.html."""
        report = summarize(self.manifest(), self.rows())
        report = report.model_copy(update={"progress": self.progress()})
        self.save_report(report, render_page(report))
        return report


def known_reports(home: Path) -> list[TrialReport]:
    """List the reports of the agent trials known to the data folder `home`, newest first.

    One that is running, or was interrupted, is reported as far as it has got.
    """
    reports = {}
    for pointer in (home / "trials").glob("*.json"):
        with suppress(OncallError, OSError):  # its folder may have been moved
            folder = TrialFolder(runlog.read_json(pointer, _Pointer).folder)
            files = (folder.path / name for name in (MANIFEST, RESULTS, REPORT_JSON))
            report = _current(folder, *(f.stat().st_mtime_ns if f.exists() else 0 for f in files))
            reports[report.run_id] = report.model_copy(update={"progress": folder.progress()})
    return sorted(reports.values(), key=lambda report: report.created_at, reverse=True)


@lru_cache(maxsize=256)
def _current(folder: TrialFolder, manifest_at: int, results_at: int, report_at: int) -> TrialReport:
    """Read a trial's saved report, or recompute it if the files' modification times are newer."""
    saved = report_at > max(manifest_at, results_at) and folder.saved_report(TrialReport)
    return saved or summarize(folder.manifest(), folder.rows())
