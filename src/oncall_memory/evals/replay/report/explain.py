"""Puts a replay's verdict, findings, next steps and limits into plain sentences.

The sentences name no command or page. Each way of showing them adds its own, by the step's kind.
"""

from collections.abc import Iterable, Iterator

from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.folder import LoadedRun
from oncall_memory.evals.replay.graders import GRADERS, Grader
from oncall_memory.evals.replay.grading.blind import not_blind
from oncall_memory.evals.replay.labels import not_a_cause
from oncall_memory.evals.replay.report.shapes import (
    ArmReport,
    GraderVerdict,
    NextStep,
    ReplayReport,
)
from oncall_memory.evals.replay.rows import PROVIDER_FAULTS, CaseRow
from oncall_memory.evals.runs.rendering import HEADLINES, describe_effect, points, span
from oncall_memory.evals.runs.shapes import Count, Effect
from oncall_memory.evals.runs.statistics import detectable_effect
from oncall_memory.insights.models import Occurrence
from oncall_memory.insights.wording import duration
from oncall_memory.records.names import service_key
from oncall_memory.text.wording import counted

_YEARS_WORTH_WAITING = 2
_WAITING = {
    "ungraded": "answers wait to be graded",
    "unfinished": "the replay is unfinished",
    "unanswered": "the model did not answer",
}


def with_words(report: ReplayReport, run: LoadedRun, first: GraderVerdict | None) -> ReplayReport:
    """Return a replay's report with its headline, summary, warnings and next steps written.

    `first` is the conclusion that the original grades gave, if any were later changed.
    """
    warnings = list(_warnings(report, run, first))
    words = {
        "headline": _headline(report),
        "finding": _finding(report),
        "summary": list(_summary(report, run)),
        "next_steps": list(_next_steps(report)),
        "warnings": warnings,
        "limits": [*warnings, *_limits(report, run)],
    }
    return report.model_copy(update=words)


def nothing_to_grade(run: LoadedRun, grader: Grader) -> str:
    """Explain to the reader why this grader can grade none of a replay's incidents."""
    if not run.counted():
        return "Every incident was left out: its own wording, or its memory, tells its cause."
    if any(map(grader.gradable, run.cases.values())):
        return (
            "There is no verdict on whether memory helps. The incidents that could test it were "
            "left out, because their own wording, or a copy in memory, already tells the cause."
        )
    if grader.ranking_only:
        return (
            "There is no verdict yet on whether memory helps. That takes repeats that people have "
            "confirmed, since the co-pilot cannot be its own judge."
        )
    return f"No case can be graded: each has {grader.ungradable}."


def _warnings(report: ReplayReport, run: LoadedRun, first: GraderVerdict | None) -> Iterator[str]:
    """Yield the caveats to show beside a replay's conclusion, such as changed grades."""
    grader = GRADERS[report.grader]
    if report.recorded:
        yield (
            "This replay is a recording that came with the demo. A large model gave the answers "
            "and the grades, on a fictional history, so it says nothing of yours."
        )
    if report.lookup_test:
        yield (
            "Leaks were allowed, so this shows whether a stored answer is found again, not "
            "whether memory helps on an incident that it has not seen."
        )
    if report.drafted:
        yield (
            f"In {counted(report.drafted, 'case')} the symptoms were model-written from the "
            "write-up, and audited for leaks. A live incident is likely to be harder."
        )
    if any(case.retrospective and not case.drafted_by for case in run.cases.values()):
        yield (
            "The co-pilot was asked with titles and descriptions that were written after the cause "
            "was known. A live incident is likely to be harder."
        )
    if report.grader != report.planned_grader:
        yield (
            f"The grader fixed beforehand was {report.planned_grader}, not {report.grader}. "
            "Choosing among graders after seeing their results overstates the evidence."
        )
    complete = [one for one in report.verdicts if not one.ungraded]
    if len({one.verdict for one in complete}) > 1:
        each = ", ".join(f"“{HEADLINES[one.verdict]}” by {one.grader}" for one in complete)
        yield f"The verdict changes with the grader: {each}. This report follows {report.grader}."
    if report.revised:
        text = f"Grading again changed {counted(report.revised, 'judgement')}."
        if first and first.verdict != report.verdict:
            text += f" It flipped the verdict, which was “{HEADLINES[first.verdict]}”."
        yield f"{text} The latest count here."
    if report.effect and not grader.rule and (why := not_blind(run.manifest)):
        yield why
    if report.effect and grader.ranking_only and run.survey and run.survey.relabelled:
        yield (
            "Repeats were confirmed after the run. Those that the matching proposed are likely to "
            "be the easier ones to find."
        )
    for arm, lead in report.secondary.items() if report.verdict == "helps" else ():
        if lead.verdict != "helps" and (rival := ARMS[arm].rival):
            yield f"{rival} might have done as well: memory did not clearly beat the {arm} arm."
    if report.answered.count < report.answered.total and report.standing != "unfinished":
        yield f"The run is unfinished: {report.answered} answers are saved."


def outlook(needed: int | None, gradable: int, cases: Iterable[CaseRow]) -> str:
    """Write a sentence on how many incidents, or years, it would take to tell if memory helps.

    `needed` is the number of gradable incidents required, and `gradable` the number so far.
    """
    if not needed:
        return ""
    # The span of all the cases: a few repeats may have come within a week, in years of history.
    dates = [case.seen.occurred_at for case in cases if case.seen.occurred_at]
    years = (max(dates) - min(dates)).days / 365 * (needed - gradable) / gradable if dates else 0
    if years > _YEARS_WORTH_WAITING:
        return (
            f" Waiting will not settle it: at this history's rate, the {needed:,} gradable "
            f"incidents needed would take about {years:,.0f} more years. Decide by reading the "
            "cases."
        )
    return f" If the pattern holds, about {needed:,} gradable incidents in all would settle it."


def _finding(report: ReplayReport) -> str:
    """State in one sentence how often the co-pilot was right with memory and without."""
    if report.standing != "verdict" or report.effect is None:
        return ""
    memory, other = report.arms["memory"], report.arms[report.baseline]
    what = "named the right cause first"
    if GRADERS[report.grader].ranking_only:
        what = "showed the right past incident first"
    elif GRADERS[report.grader].needs_labels:
        what = "named the right kind of cause"
    unit = "incidents" if report.repeats == 1 else "answers"
    return (
        f"With memory, the co-pilot {what} in {memory} {unit}, against {other.correct:,} "
        f"{ARMS[report.baseline].against}."
    )


def reason(effect: Effect, memory: ArmReport, baseline: ArmReport, margin: float) -> str:
    """Describe in sentences the measured difference that memory made, and any missing scores."""
    events = counted(effect.events, "event")
    sentences = [f"Over {events}, memory made {describe_effect(effect, margin)}"]
    kinds = ("failed", "unfinished", "ungraded")
    counts = {kind: getattr(memory, kind) + getattr(baseline, kind) for kind in kinds}
    if unknown := ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count):
        matter = "count as misses, and could" if effect.doubt == "missing_answers" else "cannot"
        sentences.append(f"Answers with no known score ({unknown}) {matter} change the verdict.")
    if memory.abstained:
        sentences.append(f"Memory had no answer {counted(memory.abstained, 'time')}, each a miss.")
    return " ".join(sentences)


def _limits(report: ReplayReport, run: LoadedRun) -> Iterator[str]:
    """Yield a sentence for each limitation of a replay's results, such as a small sample."""
    manifest, grader, effect = run.manifest, GRADERS[report.grader], report.effect
    if effect and effect.events and effect.verdict == "inconclusive":
        smallest = detectable_effect(effect.events)
        size = f"below about {smallest * 100:.0f} points" if smallest else "of any size"
        yield f"With {counted(effect.events, 'event')}, a true effect {size} can easily be missed."
    if manifest.split != "time":
        yield (
            f"The {manifest.split} split does not follow the calendar, so it does not show what "
            "memory would have held on the day."
        )
    yield from _about_arms(run, grader)
    if effect:
        yield grader.limit
    if run.survey:
        yield (
            "Repeats are proposed by comparing wording, which misses some and can pair incidents "
            "that only look alike. A quoted cause is picked from the write-up by a classifier."
        )
    if grader.needs_judge and manifest.model in report.judges:
        yield "The judge is the model that answered, and may favour its own way of putting things."
    if grader.needs_judge and len(report.judges) > 1:
        yield "The judgements come from more than one model. Grade again to finish with one."
    if grader.needs_labels:
        services = {service_key(case.seen.service) for case in run.cases.values()} - {None}
        doubts = (not_a_cause(label, services) for label in manifest.labels)
        yield from (doubt for doubt in doubts if doubt and doubt not in manifest.notes)
    yield from manifest.notes
    yield (
        "It scores saved answers on this history, taking events as independent. It does not show "
        "that incidents end sooner, or what another model or team would get."
    )


def _about_arms(run: LoadedRun, grader: Grader) -> Iterator[str]:
    manifest = run.manifest
    degraded = sum(
        key.arm == "memory" and result.recalled_by == "keyword"
        for key, result in run.results.items()
    )
    if degraded:
        yield f"Memory recalled by keyword, without Hindsight, in {counted(degraded, 'answer')}."
    if shrunk := {key.case for key, result in run.results.items() if result.budget_share < 1}:
        yield f"In {counted(len(shrunk), 'case')} a prompt was too long, and every arm's was cut."
    if manifest.model == "none":
        yield "No model ran, so this does not show whether a model answers better with memory."
    elif not grader.ranking_only:
        if "placebo" not in manifest.arms:
            yield "Without a placebo arm, relevant memory cannot be told from a longer prompt."
        if manifest.repeats == 1 and "none_again" not in manifest.arms:
            yield "Each question was asked once, so the model's own variation was not measured."


def _headline(report: ReplayReport) -> str:
    """Write a replay report's headline: whether memory helps, or else the findings so far."""
    resolved = counted(report.resolved, "incident")
    if report.standing == "unlabelled":
        verb = "repeats" if len(report.repeated) == 1 else "repeat"
        if not all(repeat.confirmed for repeat in report.repeated):
            verb = "may repeat"
        if report.repeated:
            return f"{len(report.repeated):,} of {resolved} {verb} an earlier one"
        return f"No repeat was found among {resolved}"
    if report.standing != "verdict":
        return f"No verdict yet: {_WAITING[report.standing]}"
    caveats = {
        "recorded": report.recorded,
        "lookup test": report.lookup_test,
        "retrospective": report.retrospective,
    }
    qualifiers = ", ".join(name for name, applies in caveats.items() if applies)
    return HEADLINES[report.verdict] + (f" ({qualifiers})" if qualifiers else "")


def _summary(report: ReplayReport, run: LoadedRun) -> Iterator[str]:
    """Yield the summary sentences of a replay's report, on accuracy or on recurring incidents."""
    if report.standing == "verdict" and not GRADERS[report.grader].ranking_only:
        yield from _about_the_answers(report)
        if report.model != "none":
            return
    if run.survey:
        yield from _what_recurs(report)
    if report.timeline and report.model == "none":
        yield _coverage(report)
    for confirmed, kind in ((True, "confirmed"), (False, "proposed")):
        asked = [r for r in report.repeated if r.asked and r.confirmed == confirmed]
        if asked:
            shown = Count.of(repeat.shown for repeat in asked)
            yield f"The co-pilot would have shown the earlier incident for {shown} {kind} repeats."


def _what_recurs(report: ReplayReport) -> Iterator[str]:
    if confirmed := [one.incident_record for one in report.repeated if one.confirmed]:
        yield f"People have confirmed {counted(len(confirmed), 'repeat')}{_cost(confirmed)}."
    if proposed := [one.incident_record for one in report.repeated if not one.confirmed]:
        yield f"Still unconfirmed: {counted(len(proposed), 'proposed repeat')}{_cost(proposed)}."
    if not report.repeated:
        yield "Repeats are found by their wording, so one that is told in other words is missed."


def _cost(repeats: list[Occurrence]) -> str:
    """Write the end of a sentence that gives the total duration of these recurring incidents."""
    hours = [repeat.hours for repeat in repeats if repeat.hours]
    if not hours:
        return ""
    which = ", which" if len(hours) == len(repeats) else f". The {len(hours):,} with a duration"
    text = f"{which} lasted {duration(sum(hours))}"
    if len(hours) > 2 and max(hours) > sum(hours) / 2:
        text += f" ({duration(max(hours))} of that in one)"
    return text


def _coverage(report: ReplayReport) -> str:
    """Say how often a replay with no model gave an answer, only possible matches, or nothing."""
    days = report.timeline
    answered = [day for day in days if day.status == "ok"]
    leads = sum(day.status != "ok" and bool(day.leads) for day in days)
    text = (
        f"Asked about {counted(len(days), 'incident')} with no model, the co-pilot had an answer "
        f"for {len(answered):,}, only possible leads for {leads:,}, and nothing for "
        f"{len(days) - len(answered) - leads:,}."
    )
    # How often the repeats were shown says little without how often anything was.
    repeats = {repeat.incident for repeat in report.repeated}
    others = sum(day.case not in repeats for day in answered)
    if others and report.resolved and GRADERS[report.grader].ranking_only:
        text += (
            f" Of its answers, {others:,} may be false alarms: the incident is not a known or "
            "proposed repeat."
        )
    return text


def _about_the_answers(report: ReplayReport) -> Iterator[str]:
    memory, baseline = report.arms["memory"], report.arms.get(report.baseline)
    against = ARMS[report.baseline].against
    if baseline and baseline.any_cause and (effect := report.any_cause_effect):
        yield (
            f"Counting all three causes that it may offer, it had the right one in "
            f"{memory.any_cause}, against {baseline.any_cause.correct:,} {against}: "
            f"{points(effect.difference)} points ({span(effect.interval)})."
        )
    if report.model != "none" and 2 * memory.given.count < memory.given.total:
        yield f"Memory gave the model a past incident for only {memory.given} answers."
    kinds = {
        "recurring": "On causes seen before",
        "new": "On new causes",
        "proposed_recurring": "On proposed repeats",
        "proposed_new": "Where no repeat is proposed",
    }
    covered = sum(getattr(memory, kind).total for kind in kinds) // report.repeats
    if 0 < covered < len(report.cases):
        yield (
            f"Only {covered:,} of the {len(report.cases):,} incidents are labelled as repeats or "
            "as new, so the figures by kind of cause cover those alone."
        )
    for kind, lead in kinds.items():
        if baseline and (ours := getattr(memory, kind)).total:
            theirs = getattr(baseline, kind).count
            yield f"{lead}, memory was right in {ours}, against {theirs:,} {against}."
    for name, arm in report.arms.items():
        if (rival := ARMS[name].rival) and arm is not baseline and arm.correct >= memory.correct:
            yield f"{rival} did no worse than memory: {arm}, against {memory.correct:,}."
    if levels := [f"{level}, {count}" for level, count in memory.by_confidence.items()]:
        yield f"Right answers with memory, by the confidence it stated: {'; '.join(levels)}."
    if memory.cautioned_right.count or memory.cautioned_wrong.count:
        yield (
            f"A caution stood on {memory.cautioned_wrong} wrong answers, and on "
            f"{memory.cautioned_right} right ones."
        )


def _next_steps(report: ReplayReport) -> Iterator[NextStep]:
    if report.answered.count < report.answered.total:
        yield NextStep(kind="resume", text="Resume the replay.")
        return
    arms = report.arms.values()
    if lost := sum(arm.failures.get(kind, 0) for arm in arms for kind in PROVIDER_FAULTS):
        text = f"Retry the {counted(lost, 'call')} that the model did not answer."
        yield NextStep(kind="retry", text=text)
    if waiting := sum(arm.ungraded for arm in arms):
        if GRADERS[report.grader].needs_judge:
            text = f"Have the judge try again on the {counted(waiting, 'answer')} without a grade."
            yield NextStep(kind="judge", text=text)
        else:
            yield NextStep(kind="grade", text="Grade the answers, to get a verdict.")
    if proposed := sum(not repeat.confirmed for repeat in report.repeated):
        text = f"Confirm or reject the {counted(proposed, 'proposed repeat')}. The report follows."
        yield NextStep(kind="confirm", text=text)
    elif report.standing == "unlabelled":
        text = "Link any repeats that you know of, or label the causes, to get a verdict."
        yield NextStep(kind="label", text=text)
    if failure := next((one for one in report.recurring if one.count > 1), None):
        text = f"Check that “{failure.title}” has a lasting fix: it came {failure.count:,} times."
        yield NextStep(kind="fix", text=text)
    if report.model == "none" and report.verdict == "inconclusive":
        text = "To learn whether memory improves a diagnosis, replay with a model and a judge."
        yield NextStep(kind="model", text=text)
