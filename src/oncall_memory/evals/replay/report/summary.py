"""From the rows of a run to its report.json and report.html."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from oncall_memory.evals.replay.arms import ARMS, ArmName
from oncall_memory.evals.replay.folder import LoadedRun, RunFolder
from oncall_memory.evals.replay.graders import GRADERS, Grader, GraderName
from oncall_memory.evals.replay.grading.service import (
    Graded,
    by_any_cause,
    grade_by_rule,
    graded_answers,
    pairs,
    require_gradable,
    score,
)
from oncall_memory.evals.replay.report import explain, measures
from oncall_memory.evals.replay.report.explain import headline, next_steps, summary
from oncall_memory.evals.replay.report.measures import days, repeats
from oncall_memory.evals.replay.report.page import render_page
from oncall_memory.evals.replay.report.shapes import (
    QUOTED,
    AnswerView,
    CaseView,
    Change,
    GraderVerdict,
    ReplayReport,
    Standing,
)
from oncall_memory.evals.runs.runlog import (
    REPORT_HTML,
    REPORT_JSON,
    read_json,
    write_bytes,
    write_json,
)
from oncall_memory.evals.runs.shapes import Count, Effect
from oncall_memory.evals.runs.statistics import Pair, compare, compare_family
from oncall_memory.insights.models import Recurrence
from oncall_memory.text.wording import clip

Arms = Mapping[ArmName, list[Graded]]


def write_report(folder: RunFolder, name: GraderName | None = None) -> ReplayReport:
    """Write report.json and report.html, after any grading that takes no judge. It blocks."""
    state, run = folder.state(), folder.load()
    grader = GRADERS[name or folder.chosen_grader() or _default_grader(run)]
    if name and name != run.manifest.grader:
        require_gradable(run, grader)
    if grade_by_rule(folder, run, GRADERS[run.manifest.grader]) + grade_by_rule(
        folder, run, grader
    ):
        state, run = folder.state(), folder.load()
    report = summarize(run, grader).model_copy(update={"folder_state": state})
    save_report(folder.path, report)
    return report


def save_report(path: Path, report: ReplayReport) -> None:
    write_json(path / REPORT_JSON, report)
    write_bytes(path / REPORT_HTML, render_page(report).encode())


def follow_grader(folder: RunFolder, name: GraderName) -> ReplayReport:
    """Make the verdict follow this grader from now on."""
    if name != folder.manifest().grader:
        require_gradable(folder.load(), GRADERS[name])
    folder.choose_grader(name)
    return write_report(folder)


def read_report(folder: RunFolder) -> ReplayReport:
    return read_json(folder.path / REPORT_JSON, ReplayReport)


def _default_grader(run: LoadedRun) -> GraderName:
    """The one fixed beforehand or, if it has nothing to grade, one that has graded since."""
    names = (run.manifest.grader, *sorted(run.first_judgements))
    able = (name for name in names if any(map(GRADERS[name].gradable, run.counted())))
    return next(able, run.manifest.grader)


def summarize(run: LoadedRun, grader: Grader) -> ReplayReport:
    """The report by this grader. The run need not be finished."""
    manifest = run.manifest
    baseline = _baseline(run, grader)
    arms = graded_answers(run, grader)
    reports = {arm: measures.arm_report(run, arm, answers, grader) for arm, answers in arms.items()}
    cases = list(_case_views(run, arms, baseline))
    answered = Count.of(key in run.results for key in manifest.planned())
    effect, any_cause_effect, needed = None, None, None
    standing: Standing = "unlabelled" if not cases and run.survey else "verdict"
    reason = _no_comparison(run, arms, baseline, grader)
    if reason is None and (failure := _never_answered(arms, baseline)):
        standing, reason = "unanswered", failure
    if reason is None:
        effect = compare(pairs(arms["memory"], arms[baseline]), manifest.margin)
        if measures.scores_any_cause(run, grader):
            ours, theirs = (list(map(by_any_cause, arms[arm])) for arm in ("memory", baseline))
            any_cause_effect = compare(pairs(ours, theirs), manifest.margin)
        # Answers that are still to come would change the pattern that this figure extends.
        ungraded = reports["memory"].ungraded + reports[baseline].ungraded
        whole = answered.count == answered.total and effect.doubt != "missing_answers"
        if effect.events_needed and whole and not ungraded:
            needed = math.ceil(effect.events_needed * len(cases) / effect.events)
        reason = explain.reason(effect, reports, baseline, manifest.margin)
        reason += explain.outlook(needed, len(cases), run.cases.values())
        if ungraded and effect.verdict == "inconclusive":
            standing, total = "ungraded", 2 * reports["memory"].total
            reason = f"{ungraded:,} of the {total:,} answers that the verdict needs have no grade."
    if answered.count < answered.total and not (effect and effect.verdict != "inconclusive"):
        standing, reason = "unfinished", f"{answered} answers are saved."
    secondary = _secondary(arms, baseline, grader, manifest.margin)
    # What the model says has no bearing on which precedent comes first.
    diagnoses = {} if grader.ranking_only else arms
    recurrence = run.survey.recurrence if run.survey else Recurrence()
    first, last = (rows.get(grader.name, {}) for rows in (run.first_judgements, run.judgements))
    revised = sum(last[key].judgement not in (first[key].judgement, "failed") for key in first)
    report = ReplayReport(
        verdict=effect.verdict if effect else "inconclusive",
        standing=standing,
        reason=reason,
        baseline=baseline,
        grader=grader.name,
        planned_grader=manifest.grader,
        revised=revised,
        margin=manifest.margin,
        lookup_test=manifest.lookup_test,
        retrospective=manifest.retrospective,
        recorded=manifest.recorded,
        run_id=manifest.run_id,
        created_at=manifest.created_at,
        source=manifest.source,
        split=manifest.split,
        model=manifest.model,
        judges=explain.judges(run, grader),
        seed=manifest.seed,
        repeats=manifest.repeats,
        answered=answered,
        effect=effect,
        any_cause_effect=any_cause_effect,
        incidents_needed=needed,
        arms=reports,
        verdicts=[
            verdict
            for one in GRADERS.values()
            if one is grader or one.name in run.first_judgements
            if (verdict := _verdict_by(run, one))
        ],
        incidents=manifest.incidents,
        resolved=sum(one.status == "resolved" for one in run.survey.records) if run.survey else 0,
        drafted=sum(case.drafted_by is not None for case in run.cases.values()),
        helped=sum(case.change == "helped" for case in cases),
        harmed=sum(case.change == "harmed" for case in cases),
        not_run=manifest.not_run,
        unusable=_unusable(run, grader),
        leaks=manifest.leaks,
        secondary=secondary,
        noise_floor=(
            measures.noise_floor(arms["none_again"], arms["none"], manifest.margin)
            if {"none", "none_again"} <= diagnoses.keys()
            else None
        ),
        poisoning=(
            measures.poisoning(arms["poisoned"], arms.get(baseline, []))
            if "poisoned" in diagnoses
            else None
        ),
        growth=measures.growth(run, {a: arms[a] for a in ("memory", baseline) if a in arms}),
        agreement=measures.agreements(run),
        judge_cost=measures.judge_cost(run),
        limits=list(explain.limits(run, grader, effect, secondary)),
        cases=cases,
        timeline=list(days(run)),
        repeated=list(repeats(run)),
        recurring=recurrence.failures,
        services=recurrence.services,
    )
    at_first = (
        _verdict_by(replace(run, judgements=run.first_judgements), grader) if revised else None
    )
    warnings = list(explain.warnings(report, run, at_first))
    first_screen = {
        "headline": headline(report),
        "finding": explain.finding(report),
        "summary": list(summary(report, run)),
        "next_steps": list(next_steps(report)),
        "warnings": warnings,
        "limits": warnings + report.limits,
    }
    return report.model_copy(update=first_screen)


def _baseline(run: LoadedRun, grader: Grader) -> ArmName:
    return grader.baseline(run.manifest.model, prior="prior" in run.manifest.arms)


def _verdict_by(run: LoadedRun, grader: Grader) -> GraderVerdict | None:
    arms, baseline = graded_answers(run, grader), _baseline(run, grader)
    if _no_comparison(run, arms, baseline, grader):
        return None
    memory, other = arms["memory"], arms[baseline]
    return GraderVerdict(
        grader=grader.name,
        verdict=compare(pairs(memory, other), run.manifest.margin).verdict,
        memory=score(memory),
        baseline=baseline,
        against=score(other),
        ungraded=sum(answer.correctness == "ungraded" for answer in memory + other),
    )


def _no_comparison(run: LoadedRun, arms: Arms, baseline: ArmName, grader: Grader) -> str | None:
    for arm, role in (("memory", "arm"), (baseline, "baseline")):
        if arm not in arms:
            why = f" {run.manifest.not_run[arm]}" if arm in run.manifest.not_run else ""
            return f"The {role} {arm} was not run, so there is nothing to compare.{why}"
    if not run.counted():
        return "Every incident was left out: its own wording, or its memory, tells its cause."
    if not arms["memory"] and any(map(grader.gradable, run.cases.values())):
        return (
            "There is no verdict on whether memory helps. The incidents that could test it were "
            "left out, because their own wording, or a copy in memory, already tells the cause."
        )
    if not arms["memory"] and grader.ranking_only:
        return (
            "There is no verdict yet on whether memory helps. That takes repeats that people have "
            "confirmed, since the co-pilot cannot be its own judge."
        )
    if not arms["memory"]:
        return f"No case can be graded: each has {grader.ungradable}."
    if not _can_answer(baseline, arms[baseline], grader):
        return f"The baseline {baseline} had no answer to any case, so beating it shows nothing."
    return None


def _never_answered(arms: Arms, baseline: ArmName) -> str | None:
    """Why, if one of the verdict's arms has failures and not one answer."""
    for arm in ("memory", baseline):
        results = [answer.result for answer in arms[arm] if answer.result]
        errors = [error for result in results if (error := result.recommendation.error)]
        if errors and len(errors) == len(results):
            return f"Every call of the {arm} arm failed: {errors[-1].message}"
    return None


def _can_answer(arm: ArmName, answers: list[Graded], grader: Grader) -> bool:
    if grader.ranking_only:
        return bool(ARMS[arm].searches)
    return ARMS[arm].asks_model or any(answer.correctness != "abstained" for answer in answers)


def _secondary(
    arms: Arms, baseline: ArmName, grader: Grader, margin: float
) -> dict[ArmName, Effect]:
    if not arms.get("memory"):
        return {}
    family: dict[ArmName, list[Pair]] = {
        arm: pairs(arms["memory"], answers)
        for arm, answers in arms.items()
        if arm not in ("memory", baseline, "none_again") and _can_answer(arm, answers, grader)
    }
    return compare_family(family, margin)


def _unusable(run: LoadedRun, grader: Grader) -> dict[str, int]:
    unusable = dict(run.manifest.unusable)
    if ungradable := sum(not grader.gradable(case) for case in run.counted()):
        unusable[grader.ungradable] = unusable.get(grader.ungradable, 0) + ungradable
    return unusable


def _case_views(run: LoadedRun, arms: Arms, baseline: ArmName) -> Iterator[CaseView]:
    sizes = measures.memory_sizes(run)
    grouped = {arm: measures.by_case(answers) for arm, answers in arms.items()}
    for name in next(iter(grouped.values()), {}):
        case = run.cases[name]
        answers = {arm: cases[name] for arm, cases in grouped.items()}
        yield CaseView(
            case=name,
            event=case.event,
            title=clip(case.seen.title, QUOTED),
            service=case.seen.service,
            occurred_at=case.seen.occurred_at,
            root_cause=clip(case.root_cause or case.quoted_cause, QUOTED) or None,
            category=case.category,
            same_problem=case.same_problem,
            recurring=case.recurring,
            memory_size=sizes.get(name),
            change=_change(answers.get("memory"), answers.get(baseline)),
            answers={arm: _answer_view(tries) for arm, tries in answers.items()},
        )


def _change(memory: list[Graded] | None, baseline: list[Graded] | None) -> Change:
    if not memory or not baseline or any(answer.score is None for answer in memory + baseline):
        return "not_compared"
    ours, theirs = (sum(answer.correct for answer in arm) for arm in (memory, baseline))
    if ours != theirs:
        return "helped" if ours > theirs else "harmed"
    if ours == len(memory):
        return "both_right"
    return "tied" if ours else "both_missed"


def _answer_view(tries: list[Graded]) -> AnswerView:
    graded = [answer.correctness for answer in tries]
    result, judgement = tries[0].result, tries[0].judgement
    if result is None:
        return AnswerView(marks=graded)
    said = result.recommendation
    note = said.error.message if said.error else judgement.reason if judgement else ""
    return AnswerView(
        marks=graded,
        cause=clip(said.likely_root_cause, QUOTED),
        category=said.category,
        confidence=said.confidence,
        precedent=next(iter(result.precedents), None),
        grade=next(iter(result.grades), None),
        note=clip(note, QUOTED),
    )
