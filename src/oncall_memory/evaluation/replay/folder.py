"""A replay's folder on disk."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from oncall_memory.errors import InputError
from oncall_memory.evaluation.replay.graders import GraderName
from oncall_memory.evaluation.replay.rows import CaseRow, JudgementRow, Key, Manifest, ResultRow
from oncall_memory.evaluation.runs import (
    JUDGEMENTS,
    MANIFEST,
    RESULTS,
    append,
    read_json,
    read_lines,
    write_json,
    write_lines,
)

CASES = "cases.jsonl"


@dataclass(frozen=True, kw_only=True)
class Run:
    """What a folder holds now, with only the latest line for each answer and grader."""

    manifest: Manifest
    cases: dict[str, CaseRow]
    results: dict[Key, ResultRow]
    judgements: dict[GraderName, dict[Key, JudgementRow]]

    def counted(self) -> list[CaseRow]:
        """The cases that may enter a verdict."""
        leaking = set() if self.manifest.lookup_test else {x.case for x in self.manifest.leaks}
        return [case for case in self.cases.values() if case.case not in leaking]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def exists(self) -> bool:
        return (self.path / MANIFEST).is_file()

    def create(self, manifest: Manifest, cases: Iterable[CaseRow]) -> None:
        """The manifest is written last, so a folder that has one has its cases."""
        write_lines(self.path / CASES, cases)
        write_json(self.path / MANIFEST, manifest)

    def manifest(self) -> Manifest:
        return read_json(self.path / MANIFEST, Manifest)

    def add_results(self, *rows: ResultRow) -> None:
        append(self.path / RESULTS, *rows)

    def add_judgements(self, *rows: JudgementRow) -> None:
        append(self.path / JUDGEMENTS, *rows)

    def results(self) -> dict[Key, ResultRow]:
        return {row.key: row for row in read_lines(self.path / RESULTS, ResultRow)}

    def judgements(self) -> dict[GraderName, dict[Key, JudgementRow]]:
        latest: dict[GraderName, dict[Key, JudgementRow]] = {}
        for row in read_lines(self.path / JUDGEMENTS, JudgementRow):
            latest.setdefault(row.grader, {})[row.key] = row
        return latest

    def load(self) -> Run:
        manifest = self.manifest()
        saved = {row.case: row for row in read_lines(self.path / CASES, CaseRow)}
        if lost := [case for case in manifest.cases if case not in saved]:
            raise InputError(f"{self.path / CASES} lacks the planned case {lost[0]!r}.")
        return Run(
            manifest=manifest,
            cases={case: saved[case] for case in manifest.cases},
            results=self.results(),
            judgements=self.judgements(),
        )
