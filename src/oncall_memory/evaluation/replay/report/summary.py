"""From the rows of a run to its report.json and report.html."""

import math
from collections.abc import Iterator, Mapping

from oncall_memory.evaluation.rendering import Count, Effect, clip
from oncall_memory.evaluation.replay.arms import ARMS, ArmName
from oncall_memory.evaluation.replay.folder import Run, RunFolder
from oncall_memory.evaluation.replay.graders import (
    GRADERS,
    Graded,
    Grader,
    GraderName,
    grade_by_rule,
    graded_answers,
    pairs,
    require_gradable,
)
from oncall_memory.evaluation.replay.report import explain, measures
from oncall_memory.evaluation.replay.report.page import render_page
from oncall_memory.evaluation.replay.report.shapes import AnswerView, CaseView, Change, ReplayReport
from oncall_memory.evaluation.replay.rows import Judgement, JudgementRow, Key
from oncall_memory.evaluation.runs import (
    JUDGEMENTS,
    REPORT_HTML,
    REPORT_JSON,
    read_json,
    read_lines,
    write_bytes,
    write_json,
)
from oncall_memory.evaluation.stats import Pair, compare, compare_family


def write_report(folder: RunFolder, name: GraderName | None = None) -> ReplayReport:
    """Write report.json and report.html, after any grading that takes no judge."""
    run = folder.load()
    grader = GRADERS[name or run.manifest.grader]
    if grader.name != run.manifest.grader:
        require_gradable(run, grader)
    grade_by_rule(folder, run, grader)
    report = summarize(run, grader, revised=_revised(folder, grader))
    write_json(folder.path / REPORT_JSON, report)
    write_bytes(folder.path / REPORT_HTML, render_page(report).encode())
    return report


def read_report(folder: RunFolder) -> ReplayReport:
    return read_json(folder.path / REPORT_JSON, ReplayReport)


def _revised(folder: RunFolder, grader: Grader) -> int:
    """Grading until the result pleases must show, so count the judgements that changed."""
    first: dict[Key, Judgement] = {}
    last: dict[Key, Judgement] = {}
    for row in read_lines(folder.path / JUDGEMENTS, JudgementRow):
        if row.grader == grader.name and row.judgement != "failed":
            first.setdefault(row.key, row.judgement)
            last[row.key] = row.judgement
    return sum(first[key] != last[key] for key in first)


Arms = Mapping[ArmName, list[Graded]]

_SHOWN = 400  # characters of a text in the report; the folder keeps all of it


def summarize(run: Run, grader: Grader, *, revised: int = 0) -> ReplayReport:
    """The report by this grader. The run need not be finished."""
    manifest = run.manifest
    baseline = grader.baseline(manifest.model)
    arms = graded_answers(run, grader)
    reports = {arm: measures.arm_report(run, arm, answers) for arm, answers in arms.items()}
    cases = list(_case_views(run, arms, baseline))
    effect, needed = None, None
    reason = _no_comparison(run, arms, baseline, grader)
    if reason is None:
        effect = compare(pairs(arms["memory"], arms[baseline]), manifest.margin)
        # Answers that are still to come would change the pattern that this figure extends.
        waiting = any(reports[a].unfinished or reports[a].ungraded for a in ("memory", baseline))
        if effect.events_needed and not waiting:
            needed = math.ceil(effect.events_needed * len(cases) / effect.events)
        reason = explain.reason(effect, reports, baseline, grader, manifest.margin, needed)
    retrospective = manifest.retrospective or any(run.cases[c.case].retrospective for c in cases)
    secondary = _secondary(arms, baseline, grader, manifest.margin)
    # What the model says has no bearing on which precedent comes first.
    diagnoses = {} if grader.ranking_only else arms
    report = ReplayReport(
        verdict=effect.verdict if effect else "inconclusive",
        reason=reason,
        baseline=baseline,
        grader=grader.name,
        planned_grader=manifest.grader,
        revised=revised,
        margin=manifest.margin,
        lookup_test=manifest.lookup_test,
        retrospective=retrospective,
        run_id=manifest.run_id,
        created_at=manifest.created_at,
        source=manifest.source,
        split=manifest.split,
        model=manifest.model,
        judges=explain.judges(run, grader),
        seed=manifest.seed,
        repeats=manifest.repeats,
        answered=Count.of(key in run.results for key in manifest.planned()),
        effect=effect,
        incidents_needed=needed,
        arms=reports,
        incidents=manifest.incidents,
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
    )
    return report.model_copy(update={"limits": explain.warnings(report) + report.limits})


def _no_comparison(run: Run, arms: Arms, baseline: ArmName, grader: Grader) -> str | None:
    for arm, role in (("memory", "arm"), (baseline, "baseline")):
        if arm not in arms:
            why = f" {run.manifest.not_run[arm]}" if arm in run.manifest.not_run else ""
            return f"The {role} {arm} was not run, so there is nothing to compare.{why}"
    if not run.counted():
        return "No case is left once those that leak are set aside."
    if not arms["memory"]:
        return f"No case can be graded: each has {grader.ungradable}."
    if not _can_answer(baseline, arms[baseline], grader):
        return f"The baseline {baseline} had no answer to any case, so beating it shows nothing."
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


def _unusable(run: Run, grader: Grader) -> dict[str, int]:
    unusable = dict(run.manifest.unusable)
    if ungradable := sum(not grader.gradable(case) for case in run.counted()):
        unusable[grader.ungradable] = unusable.get(grader.ungradable, 0) + ungradable
    return unusable


def _case_views(run: Run, arms: Arms, baseline: ArmName) -> Iterator[CaseView]:
    sizes = measures.memory_sizes(run)
    grouped = {arm: measures.by_case(answers) for arm, answers in arms.items()}
    for name in next(iter(grouped.values()), {}):
        case = run.cases[name]
        answers = {arm: cases[name] for arm, cases in grouped.items()}
        yield CaseView(
            case=name,
            event=case.event,
            title=clip(case.seen.title, _SHOWN),
            service=case.seen.service,
            occurred_at=case.seen.occurred_at,
            root_cause=case.root_cause and clip(case.root_cause, _SHOWN),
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
        cause=clip(said.likely_root_cause, _SHOWN),
        category=said.category,
        confidence=said.confidence,
        precedent=next(iter(result.precedents), None),
        grade=next(iter(result.grades), None),
        note=clip(note, _SHOWN),
    )
