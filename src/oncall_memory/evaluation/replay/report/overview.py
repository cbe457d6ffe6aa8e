"""A report's first screen: what was found and what to do next, for a reader in a hurry.

The sentences name no command or page. Each way of showing them adds its own, by the step's kind.
"""

from collections.abc import Iterator

from oncall_memory.evaluation.recurring import duration, frequency, outage_count
from oncall_memory.evaluation.rendering import HEADLINES, Count, counted
from oncall_memory.evaluation.replay.arms import ARMS
from oncall_memory.evaluation.replay.folder import Run
from oncall_memory.evaluation.replay.graders import GRADERS
from oncall_memory.evaluation.replay.outage import PROVIDER_FAULTS
from oncall_memory.evaluation.replay.report.shapes import NextStep, Repeat, ReplayReport

_NAMED = 3  # failures and services


def headline(report: ReplayReport) -> str:
    """The verdict, never without what qualifies it; or, while there is none, what there is."""
    if report.standing == "unlabelled":
        verb = "repeats" if len(report.repeated) == 1 else "repeat"
        if not all(repeat.confirmed for repeat in report.repeated):
            verb = "may repeat"
        if report.repeated:
            return f"{len(report.repeated):,} of {_resolved(report)} {verb} an earlier one"
        return f"No repeat was found among {_resolved(report)}"
    if report.standing != "verdict":
        return f"No verdict yet: {_WAITING[report.standing]}"
    caveats = {"lookup test": report.lookup_test, "retrospective": report.retrospective}
    qualifiers = ", ".join(name for name, applies in caveats.items() if applies)
    return HEADLINES[report.verdict] + (f" ({qualifiers})" if qualifiers else "")


_WAITING = {"ungraded": "answers wait to be graded", "unfinished": "the replay is unfinished"}


def _resolved(report: ReplayReport) -> str:
    return counted(report.resolved, "incident")


def summary(report: ReplayReport, run: Run) -> Iterator[str]:
    if report.standing == "verdict" and not GRADERS[report.grader].ranking_only:
        yield from _about_the_answers(report)
    if run.survey:
        yield from _what_recurs(report)
    if report.timeline and report.model == "none":
        yield _on_the_day(report)
    for confirmed, kind in ((True, "confirmed"), (False, "proposed")):
        asked = [r for r in report.repeated if r.asked and r.confirmed == confirmed]
        if asked:
            shown = Count.of(repeat.shown for repeat in asked)
            yield f"The co-pilot would have shown the earlier incident for {shown} {kind} repeats."


def _what_recurs(report: ReplayReport) -> Iterator[str]:
    if confirmed := [repeat for repeat in report.repeated if repeat.confirmed]:
        yield f"People have confirmed {counted(len(confirmed), 'repeat')}{_cost(confirmed)}."
    if proposed := [repeat for repeat in report.repeated if not repeat.confirmed]:
        yield f"Still unconfirmed: {counted(len(proposed), 'proposed repeat')}{_cost(proposed)}."
    if not report.repeated:
        yield "Repeats are found by their wording, so one that is told in other words is missed."
    for failure in report.recurring[:_NAMED]:
        yield f"“{failure.title}”: {frequency(failure)}."
    if services := report.services[:_NAMED]:
        by = "the names in titles" if any(one.from_titles for one in services) else "service"
        yield f"Most outages of any cause, by {by}. " + "; ".join(map(outage_count, services)) + "."


def _cost(repeats: list[Repeat]) -> str:
    """The hours of the later incidents alone: what would have been spared had none recurred."""
    hours = [repeat.incident_record.hours for repeat in repeats if repeat.incident_record.hours]
    if not hours:
        return ""
    which = ", which" if len(hours) == len(repeats) else f". The {len(hours):,} with times"
    text = f"{which} took {duration(sum(hours))} to resolve"
    if len(hours) > 2 and max(hours) > sum(hours) / 2:
        text += f" ({duration(max(hours))} of that in one)"
    return text


def _on_the_day(report: ReplayReport) -> str:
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
    if report.model != "none" and memory.given.total:
        yield f"Memory gave the model a past incident for {memory.given} answers."
    kinds = {
        "recurring": "On causes seen before",
        "new": "On new causes",
        "proposed_recurring": "On proposed repeats",
        "proposed_new": "Where no repeat is proposed",
    }
    for kind, lead in kinds.items():
        if baseline and (ours := getattr(memory, kind)).total:
            theirs = f"{getattr(baseline, kind).count:,} {ARMS[report.baseline].against}"
            yield f"{lead}, memory was right in {ours}, against {theirs}."
    keyword = report.arms.get("keyword")
    if keyword and keyword is not baseline and keyword.correct >= memory.correct:
        yield (
            f"Plain keyword search did no worse than memory: {keyword.correct:,} right, "
            f"against {memory.correct:,}."
        )
    if levels := [f"{level}, {count}" for level, count in memory.by_confidence.items()]:
        yield f"Right answers with memory, by the confidence it stated: {'; '.join(levels)}."


def next_steps(report: ReplayReport) -> Iterator[NextStep]:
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
