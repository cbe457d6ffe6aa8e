"""A replay's folder on disk."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from oncall_memory.errors import InputError
from oncall_memory.evals.first_reports import FirstReport
from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.graders import GRADERS, GraderName
from oncall_memory.evals.replay.rows import (
    AnswerKey,
    CaseRow,
    DraftRow,
    JudgementRow,
    LeakRow,
    Manifest,
    ResultRow,
)
from oncall_memory.evals.replay.schedule import Source
from oncall_memory.evals.replay.survey import Survey
from oncall_memory.evals.runs.runlog import (
    JUDGEMENTS,
    MANIFEST,
    RESULTS,
    VersionedModel,
    append_lines,
    read_json,
    read_lines,
    write_json,
    write_lines,
)
from oncall_memory.records.models import Incident

CASES = "cases.jsonl"
DRAFTS = "drafts.jsonl"
SURVEY = "survey.json"
CHOICE = "grader.json"
HISTORY = "ledger.jsonl"


class _Choice(VersionedModel):
    grader: GraderName


class _HistoryRow(VersionedModel):
    incident: Incident
    report: FirstReport | None = None


@dataclass(frozen=True, kw_only=True)
class LoadedRun:
    """What a folder holds now, with only the line that stands for each answer and grader."""

    manifest: Manifest  # without the cases whose drafted report leaks
    cases: dict[str, CaseRow]  # as they were asked, with today's links
    results: dict[AnswerKey, ResultRow]
    drafts: dict[str, DraftRow]
    survey: Survey | None  # None until the run has read its history
    judgements: dict[GraderName, dict[AnswerKey, JudgementRow]] = field(default_factory=dict)
    first_judgements: dict[GraderName, dict[AnswerKey, JudgementRow]] = field(default_factory=dict)

    def counted(self) -> list[CaseRow]:
        """The cases that may enter a verdict."""
        leaking = set() if self.manifest.lookup_test else {x.case for x in self.manifest.leaks}
        return [case for case in self.cases.values() if case.case not in leaking]

    def take(self, row: JudgementRow) -> None:
        """The later judgement counts, but a judge's failed call never replaces a grade."""
        standing = self.judgements.setdefault(row.grader, {})
        earlier = standing.get(row.key)
        if not (row.error and earlier and earlier.judgement != "failed"):
            standing[row.key] = row
        if row.judgement != "failed":
            self.first_judgements.setdefault(row.grader, {}).setdefault(row.key, row)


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
        manifest = read_json(self.path / MANIFEST, Manifest)
        unknown = {*manifest.arms, *manifest.not_run} - ARMS.keys() | {
            manifest.grader
        } - GRADERS.keys()
        if unknown:
            raise InputError(
                f"{self.path / MANIFEST} names an unknown arm or grader, {min(unknown)!r}."
            )
        return manifest

    def keep_history(self, source: Source) -> None:
        """Copy the history for resuming. A run may take days, and the team's history goes on."""
        rows = (_HistoryRow(incident=i, report=source.reports.get(i.id)) for i in source.incidents)
        write_lines(self.path / HISTORY, rows)

    def kept_history(self, name: str) -> Source | None:
        """The copy of the history, if this is a run of the source with that name and has one."""
        if not (
            self.exists() and (self.path / HISTORY).exists() and self.manifest().source == name
        ):
            return None
        rows = list(read_lines(self.path / HISTORY, _HistoryRow))
        reports = {row.incident.id: row.report for row in rows if row.report}
        return Source(name, [row.incident for row in rows], reports=reports)

    def add_draft(self, row: DraftRow) -> None:
        append_lines(self.path / DRAFTS, row)

    def add_results(self, *rows: ResultRow) -> None:
        append_lines(self.path / RESULTS, *rows)

    def add_judgements(self, *rows: JudgementRow) -> None:
        append_lines(self.path / JUDGEMENTS, *rows)

    def survey(self) -> Survey | None:
        return read_json(self.path / SURVEY, Survey) if (self.path / SURVEY).exists() else None

    def save_survey(self, survey: Survey) -> None:
        write_json(self.path / SURVEY, survey)

    def follow_labels(self, incidents: Iterable[Incident]) -> None:
        """Take over the links and rejections that these records have now."""
        if (survey := self.survey()) and (newer := survey.following(incidents)) is not survey:
            self.save_survey(newer)

    def chosen_grader(self) -> GraderName | None:
        """The grader that a person asked the verdict to follow."""
        path = self.path / CHOICE
        return read_json(path, _Choice).grader if path.exists() else None

    def choose_grader(self, name: GraderName) -> None:
        write_json(self.path / CHOICE, _Choice(grader=name))

    def state(self) -> list[int]:
        """The sizes of the files that a report is made from, by which it is known to be stale."""
        paths = (self.path / name for name in (RESULTS, JUDGEMENTS, DRAFTS, SURVEY, CHOICE))
        return [path.stat().st_size if path.exists() else 0 for path in paths]

    def load(self) -> LoadedRun:
        manifest, survey = self.manifest(), self.survey()
        saved = {row.case: row for row in read_lines(self.path / CASES, CaseRow)}
        if lost := [case for case in manifest.cases if case not in saved]:
            raise InputError(f"{self.path / CASES} lacks the planned case {lost[0]!r}.")
        drafts = {row.case: row for row in read_lines(self.path / DRAFTS, DraftRow)}
        manifest = _with_audited(manifest, drafts.values())
        cases = [saved[case] for case in manifest.cases]
        run = LoadedRun(
            manifest=manifest,
            cases={
                case.case: case.drafted(drafts.get(case.case))
                for case in (survey.relinked(cases) if survey else cases)
            },
            results={row.key: row for row in read_lines(self.path / RESULTS, ResultRow)},
            drafts=drafts,
            survey=survey,
        )
        for row in read_lines(self.path / JUDGEMENTS, JudgementRow):
            run.take(row)
        return run


def _with_audited(manifest: Manifest, drafts: Iterable[DraftRow]) -> Manifest:
    leaks = {
        draft.case: LeakRow(
            case=draft.case,
            kind="giveaway",
            detail=f"In the model's draft: {draft.giveaway}" if draft.seen else draft.giveaway,
        )
        for draft in drafts
        if draft.giveaway
    }
    cases = [case for case in manifest.cases if manifest.lookup_test or case not in leaks]
    return manifest.model_copy(update={"cases": cases, "leaks": [*manifest.leaks, *leaks.values()]})
