"""A replay's folder on disk."""

from collections.abc import Iterable
from dataclasses import dataclass, field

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
from oncall_memory.evals.replay.schedule import ReplaySource
from oncall_memory.evals.replay.survey import Survey
from oncall_memory.evals.runs import runlog
from oncall_memory.evals.runs.folder import BaseFolder
from oncall_memory.evals.runs.runlog import JUDGEMENTS, MANIFEST, RESULTS, VersionedModel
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
    """A replay as read from its folder, with the latest result and grade of each answer."""

    manifest: Manifest  # without the cases whose drafted report leaks
    cases: dict[str, CaseRow]  # as they were asked, with today's links
    results: dict[AnswerKey, ResultRow]
    drafts: dict[str, DraftRow]
    survey: Survey | None  # None until the run has read its history
    judgements: dict[GraderName, dict[AnswerKey, JudgementRow]] = field(default_factory=dict)
    first_judgements: dict[GraderName, dict[AnswerKey, JudgementRow]] = field(default_factory=dict)

    def counted(self) -> list[CaseRow]:
        """List the incidents to score, by default omitting those whose cause was given away."""
        leaking = set() if self.manifest.lookup_test else {x.case for x in self.manifest.leaks}
        return [case for case in self.cases.values() if case.case not in leaking]

    def take(self, row: JudgementRow) -> None:
        """Record an answer's grade over any earlier one, unless the judge model's call failed."""
        standing = self.judgements.setdefault(row.grader, {})
        earlier = standing.get(row.key)
        if not (row.error and earlier and earlier.judgement != "failed"):
            standing[row.key] = row
        if row.judgement != "failed":
            self.first_judgements.setdefault(row.grader, {}).setdefault(row.key, row)


class RunFolder(BaseFolder):
    """Reads and appends to the files of one replay."""

    def create(self, manifest: Manifest, cases: Iterable[CaseRow]) -> None:
        """Write a new replay's test cases and then its manifest, which marks it as begun."""
        runlog.write_lines(self.path / CASES, cases)
        runlog.write_json(self.path / MANIFEST, manifest)

    def manifest(self) -> Manifest:
        manifest = runlog.read_json(self.path / MANIFEST, Manifest)
        arms = {*manifest.arms, *manifest.not_run} - ARMS.keys()
        if unknown := arms | ({manifest.grader} - GRADERS.keys()):
            raise InputError(f"{self.path} names an unknown arm or grader, {min(unknown)!r}.")
        return manifest

    def keep_history(self, source: ReplaySource) -> None:
        """Copy the incidents into the folder, so a resumed replay sees the same history."""
        rows = (_HistoryRow(incident=i, report=source.reports.get(i.id)) for i in source.incidents)
        runlog.write_lines(self.path / HISTORY, rows)

    def kept_history(self, name: str) -> ReplaySource | None:
        """Read the folder's copy of the incidents, if it came from the source called `name`."""
        path = self.path / HISTORY
        if not (self.exists() and path.exists() and self.manifest().source == name):
            return None
        rows = list(runlog.read_lines(path, _HistoryRow))
        reports = {row.incident.id: row.report for row in rows if row.report}
        return ReplaySource(name, [row.incident for row in rows], reports=reports)

    def add_draft(self, row: DraftRow) -> None:
        runlog.append_lines(self.path / DRAFTS, row)

    def add_results(self, *rows: ResultRow) -> None:
        runlog.append_lines(self.path / RESULTS, *rows)

    def add_judgements(self, *rows: JudgementRow) -> None:
        runlog.append_lines(self.path / JUDGEMENTS, *rows)

    def survey(self) -> Survey | None:
        return runlog.read_if_exists(self.path / SURVEY, Survey)

    def save_survey(self, survey: Survey) -> None:
        runlog.write_json(self.path / SURVEY, survey)

    def follow_labels(self, incidents: Iterable[Incident]) -> None:
        """Update `survey.json` with these incidents' confirmed and rejected recurrences."""
        if (survey := self.survey()) and (newer := survey.following(incidents)) is not survey:
            self.save_survey(newer)

    def chosen_grader(self) -> GraderName | None:
        """The grading method that a person chose for this replay's report, if any."""
        choice = runlog.read_if_exists(self.path / CHOICE, _Choice)
        return choice.grader if choice else None

    def choose_grader(self, name: GraderName) -> None:
        runlog.write_json(self.path / CHOICE, _Choice(grader=name))

    def state(self) -> list[int]:
        """Return the sizes of the report's input files, to detect when it is out of date."""
        paths = (self.path / name for name in (RESULTS, JUDGEMENTS, DRAFTS, SURVEY, CHOICE))
        return [path.stat().st_size if path.exists() else 0 for path in paths]

    def load(self) -> LoadedRun:
        manifest, survey = self.manifest(), self.survey()
        saved = {row.case: row for row in runlog.read_lines(self.path / CASES, CaseRow)}
        if lost := [case for case in manifest.cases if case not in saved]:
            raise InputError(f"{self.path / CASES} lacks the planned case {lost[0]!r}.")
        drafts = {row.case: row for row in runlog.read_lines(self.path / DRAFTS, DraftRow)}
        manifest = _with_audited(manifest, drafts.values())
        cases = [saved[case] for case in manifest.cases]
        run = LoadedRun(
            manifest=manifest,
            cases={
                case.case: case.drafted(drafts.get(case.case))
                for case in (survey.relinked(cases) if survey else cases)
            },
            results={row.key: row for row in runlog.read_lines(self.path / RESULTS, ResultRow)},
            drafts=drafts,
            survey=survey,
        )
        for row in runlog.read_lines(self.path / JUDGEMENTS, JudgementRow):
            run.take(row)
        return run


def _with_audited(manifest: Manifest, drafts: Iterable[DraftRow]) -> Manifest:
    """Copy a replay's manifest, flagging incidents whose model-written symptoms give the cause."""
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
