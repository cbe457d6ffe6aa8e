"""Computes a replay's report from its saved rows, and writes report.json and report.html."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

from oncall_memory.evals.replay.arms import ARMS, ArmName
from oncall_memory.evals.replay.folder import LoadedRun, RunFolder
from oncall_memory.evals.replay.graders import GRADERS, Grader, GraderName
from oncall_memory.evals.replay.grading.service import (
    by_any_cause,
    grade_by_rule,
    graded_answers,
    pairs,
    require_gradable,
    score,
)
from oncall_memory.evals.replay.report import explain, measures
from oncall_memory.evals.replay.report.page import render_page
from oncall_memory.evals.replay.report.shapes import GraderVerdict, ReplayReport, Standing
from oncall_memory.evals.replay.rows import ReplayFacts
from oncall_memory.evals.runs.runlog import REPORT_JSON, read_json
from oncall_memory.evals.runs.shapes import Count, Effect
from oncall_memory.evals.runs.statistics import compare, compare_family
from oncall_memory.insights.models import Recurrence


def write_report(folder: RunFolder, name: GraderName | None = None) -> ReplayReport:
    """Apply any rule-based grading, then write a replay's report.json and report.html.

    `name` overrides the replay's grader. This blocks, so call it off the event loop.
    """
    state, run = folder.state(), folder.load()
    planned = GRADERS[run.manifest.grader]
    grader = GRADERS[name or folder.chosen_grader() or _default_grader(run)]
    if name and grader is not planned:
        require_gradable(run, grader)
    if grade_by_rule(folder, run, planned) + grade_by_rule(folder, run, grader):
        state, run = folder.state(), folder.load()
    report = summarize(run, grader).model_copy(update={"folder_state": state})
    save_report(folder.path, report)
    return report


def save_report(path: Path, report: ReplayReport) -> None:
    RunFolder(path).save_report(report, render_page(report))


def follow_grader(folder: RunFolder, name: GraderName) -> ReplayReport:
    """Make the named grader the one that a replay's report uses, and rewrite the report."""
    if name != folder.manifest().grader:
        require_gradable(folder.load(), GRADERS[name])
    folder.choose_grader(name)
    return write_report(folder)


def read_report(folder: RunFolder) -> ReplayReport:
    return read_json(folder.path / REPORT_JSON, ReplayReport)


def _default_grader(run: LoadedRun) -> GraderName:
    """Return a replay's planned grading method or, if it can grade nothing, another one used."""
    names = (run.manifest.grader, *sorted(run.first_judgements))
    able = (name for name in names if any(map(GRADERS[name].gradable, run.counted())))
    return next(able, run.manifest.grader)


class _GradedRun:
    """A replay's graded diagnoses, with methods that compare accuracy with and without memory."""

    def __init__(self, run: LoadedRun, grader: Grader) -> None:
        self.arms = graded_answers(run, grader)
        self.baseline = grader.baseline(run.manifest.model, prior="prior" in run.manifest.arms)
        self._run = run
        self._grader = grader

    def obstacle(self) -> str | None:
        """Say why memory cannot be compared with its baseline, if it cannot."""
        run, grader = self._run, self._grader
        for arm in ("memory", self.baseline):
            if arm not in self.arms:
                why = run.manifest.not_run.get(arm, "")
                return f"The arm {arm} was not run, so there is nothing to compare. {why}".strip()
        if not self.arms["memory"]:
            return explain.nothing_to_grade(run, grader)
        if not self._can_answer(self.baseline):
            return f"The baseline {self.baseline} never answered, so beating it shows nothing."
        return None

    def outage(self) -> str | None:
        """Return an error message if every call failed, either with memory or in the baseline."""
        for arm in ("memory", self.baseline):
            errors = [one.result.recommendation.error for one in self.arms[arm] if one.result]
            if all(errors) and errors and errors[-1]:
                return f"Every call of the {arm} arm failed: {errors[-1].message}"
        return None

    def effect(self, *, any_cause: bool = False) -> Effect:
        """Test if memory improves accuracy. With `any_cause`, alternative causes count too."""
        ours, theirs = self.arms["memory"], self.arms[self.baseline]
        if any_cause:
            ours, theirs = list(map(by_any_cause, ours)), list(map(by_any_cause, theirs))
        return compare(pairs(ours, theirs), self._run.manifest.margin)

    def secondary(self) -> dict[ArmName, Effect]:
        """Compare accuracy with memory against each extra strategy, such as keyword search."""
        memory = self.arms.get("memory")
        family = {
            arm: pairs(memory, answers)
            for arm, answers in self.arms.items()
            if memory and arm not in ("memory", self.baseline, "none_again")
            if self._can_answer(arm)
        }
        return compare_family(family, self._run.manifest.margin)

    def verdict(self) -> GraderVerdict | None:
        if self.obstacle():
            return None
        memory, other = self.arms["memory"], self.arms[self.baseline]
        return GraderVerdict(
            grader=self._grader.name,
            verdict=self.effect().verdict,
            memory=score(memory),
            baseline=self.baseline,
            against=score(other),
            ungraded=sum(answer.correctness == "ungraded" for answer in memory + other),
        )

    def _can_answer(self, arm: ArmName) -> bool:
        if self._grader.ranking_only:
            return bool(ARMS[arm].searches)
        return ARMS[arm].asks_model or any(a.correctness != "abstained" for a in self.arms[arm])


def summarize(run: LoadedRun, grader: Grader) -> ReplayReport:
    """Compute a replay's report from this grader's grades. The replay may be unfinished."""
    manifest, graded = run.manifest, _GradedRun(run, grader)
    arms, baseline = graded.arms, graded.baseline
    reports = {arm: measures.arm_report(run, arm, answers, grader) for arm, answers in arms.items()}
    cases = list(measures.case_views(run, arms, baseline))
    answered = Count.of(key in run.results for key in manifest.planned())
    unfinished = answered.count < answered.total

    effect, needed = None, None
    standing: Standing = "unlabelled" if not cases and run.survey else "verdict"
    reason = graded.obstacle()
    if reason is None and (reason := graded.outage()):
        standing = "unanswered"
    if reason is None:
        effect, compared = graded.effect(), (reports["memory"], reports[baseline])
        ungraded = sum(arm.ungraded for arm in compared)
        # Answers that are still to come would change the pattern that this figure extends.
        if effect.events_needed and not (
            unfinished or ungraded or effect.doubt == "missing_answers"
        ):
            needed = math.ceil(effect.events_needed * len(cases) / effect.events)
        reason = explain.reason(effect, *compared, manifest.margin)
        reason += explain.outlook(needed, len(cases), run.cases.values())
        if ungraded and effect.verdict == "inconclusive":
            standing, total = "ungraded", 2 * reports["memory"].total
            reason = f"{ungraded:,} of the {total:,} answers that the verdict needs have no grade."
    verdict = effect.verdict if effect else "inconclusive"
    if unfinished and verdict == "inconclusive":
        standing, reason = "unfinished", f"{answered} answers are saved."

    # What the model says has no bearing on which precedent comes first.
    diagnoses = {} if grader.ranking_only else arms
    recurrence = run.survey.recurrence if run.survey else Recurrence()
    first, last = (rows.get(grader.name, {}) for rows in (run.first_judgements, run.judgements))
    used = [one for one in GRADERS.values() if one is grader or one.name in run.first_judgements]
    ungradable = Counter(grader.ungradable for case in run.counted() if not grader.gradable(case))
    any_cause = effect and measures.scores_any_cause(run, grader)
    report = ReplayReport(
        **manifest.model_dump(include=set(ReplayFacts.model_fields)),
        verdict=verdict,
        standing=standing,
        reason=reason,
        baseline=baseline,
        grader=grader.name,
        planned_grader=manifest.grader,
        revised=sum(last[key].judgement not in (first[key].judgement, "failed") for key in first),
        judges=sorted({row.by for row in last.values() if row.by}),
        answered=answered,
        effect=effect,
        any_cause_effect=graded.effect(any_cause=True) if any_cause else None,
        incidents_needed=needed,
        arms=reports,
        verdicts=list(filter(None, (_GradedRun(run, one).verdict() for one in used))),
        resolved=sum(one.status == "resolved" for one in run.survey.records) if run.survey else 0,
        drafted=sum(case.drafted_by is not None for case in run.cases.values()),
        helped=sum(case.change == "helped" for case in cases),
        harmed=sum(case.change == "harmed" for case in cases),
        unusable=Counter(manifest.unusable) + ungradable,
        leaks=manifest.leaks,
        secondary=graded.secondary(),
        noise_floor=measures.noise_floor(diagnoses, manifest.margin),
        poisoning=measures.poisoning(diagnoses, baseline),
        growth=measures.growth(run, {a: arms[a] for a in ("memory", baseline) if a in arms}),
        agreement=measures.agreements(run),
        judge_cost=measures.judge_cost(run),
        cases=cases,
        timeline=list(measures.timeline(run)),
        repeated=list(measures.repeats(run)),
        recurring=recurrence.failures,
        services=recurrence.services,
    )
    as_first_graded = _GradedRun(replace(run, judgements=run.first_judgements), grader)
    return explain.with_words(report, run, as_first_graded.verdict() if report.revised else None)
