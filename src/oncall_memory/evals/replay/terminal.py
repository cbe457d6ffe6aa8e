"""Formats a replay's plan, data-leak check and report for a terminal."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from oncall_memory.evals.replay.leaks import Audit
from oncall_memory.evals.replay.plan import GraderPlan, Plan
from oncall_memory.evals.replay.report.shapes import ReplayReport
from oncall_memory.evals.runs.rendering import HEADLINES, margin_text, percent, percent_span
from oncall_memory.evals.runs.runlog import REPORT_HTML
from oncall_memory.text.wording import counted

_LEAK_ADVICE = {
    "twin": "Twins: give the records of one event the same `group`, and use --split group.",
    "future": "Future memories: use --split time.",
    "giveaway": "Giveaways: rewrite what was seen with `oncall eval label`.",
}
# How each of a report's next steps is taken.
_COMMANDS = {
    "resume": "Repeat the `oncall eval run` command.",
    "retry": "Repeat the `oncall eval run` command with --retry-failed.",
    "judge": "oncall eval grade {folder} --grader {grader}",
    "grade": "oncall eval sheet {folder} --out sheet.csv",
    "confirm": "oncall eval confirm {folder}",
    "label": "oncall eval label, then: oncall eval run --out NEW_DIR",
    "model": "Set ONCALL_MODEL and ONCALL_JUDGE_MODEL, then: oncall eval run --out NEW_DIR",
}


def plan_lines(plan: Plan) -> Iterator[str]:
    """Format a replay's plan for a terminal: its cases, usable graders and estimated cost."""
    yield (
        f"{plan.source}: {counted(plan.records, 'record')}, {counted(plan.cases, 'case')} under "
        f"the {plan.split} split. Model: {plan.model}."
    )
    if plan.leaks:
        yield (
            f"Leaks: {counted(plan.cases - plan.clean, 'case')}, which `oncall eval audit` lists. "
            "They count towards no verdict, unless a model's draft of the symptoms mends them."
        )
    if plan.retrospective:
        yield (
            f"The symptoms of {counted(plan.retrospective, 'case')} were written afterwards, which "
            "marks a verdict as retrospective. `oncall eval label` confirms them."
        )
    yield from plan.notes
    for one in plan.graders:
        default = ", the default" if one.grader == plan.grader else ""
        yield f"\n{one.grader}: " + (f"usable{default}" if one.usable else "not usable")
        yield from (f"  {line}" for line in (*_reach_and_cost(one), *one.missing))
    yield "\n`oncall eval run` reports what recurs with or without a usable grader."
    yield "`oncall eval label` asks for categories, symptoms and repeats."
    sizes = ", ".join(f"{one.events:,} for {one.effect * 100:.0f} points" for one in plan.needed)
    yield f"\nIndependent incidents needed to find an effect four times in five: {sizes}."
    yield f"To show that it lies within {margin_text(plan.margin)}: {plan.needed_for_margin:,}."


def _reach_and_cost(plan: GraderPlan) -> Iterator[str]:
    if not (plan.usable and (cost := plan.cost)):
        return
    reach = "too few to find an effect reliably"
    if plan.detectable:
        reach = f"enough for an effect of about {plan.detectable * 100:.0f} points or more"
    yield f"{counted(plan.cases, 'case')} in {counted(plan.events, 'event')}: {reach}."
    yield f"Arms: {', '.join(plan.arms)}. The verdict compares memory with {plan.baseline}."
    judged = f" and up to {cost.judge_calls:,} of the judge" if cost.judge_calls else ""
    calls = (
        f", {cost.calls:,} calls of the model{judged}; about "
        f"{round(cost.tokens, -3) or cost.tokens:,} tokens, {cost.most_tokens:,} with full budgets"
    )
    yield f"Cost: {cost.retains:,} retains{calls if cost.most_tokens else ' and no model call'}."


def audit_lines(found: Audit) -> Iterator[str]:
    """Format for a terminal the test incidents whose cause is given away, with advice."""
    yield from (f"{leak.kind:<8}  {leak.case}  {leak.detail}" for leak in found.leaks)
    if kinds := Counter(leak.kind for leak in found.leaks):
        counts = ", ".join(f"{kind} {count:,}" for kind, count in kinds.items())
        yield (
            f"\n{found.cases - found.clean:,} of {found.cases:,} cases leak under the "
            f"{found.split} split ({counts}). {found.clean:,} would count towards a verdict."
        )
    else:
        yield f"No leak found in {found.cases:,} cases under the {found.split} split."
    yield from found.notes
    yield from (_LEAK_ADVICE[kind] for kind in kinds)


def report_lines(report: ReplayReport, folder: Path) -> Iterator[str]:
    """Format a replay's report for a terminal: its findings, scores and next commands."""
    summary = [f"- {sentence}" for sentence in report.summary]
    yield f"{report.headline}. {report.finding}".strip()
    yield from (
        [*summary, report.reason] if report.standing == "unlabelled" else [report.reason, *summary]
    )
    yield from (f"Warning: {warning}" for warning in report.warnings)
    if report.standing == "verdict":
        yield ""
        yield from _scores(report)
    if report.next_steps:
        yield "\nNext:"
    for step in report.next_steps:
        yield f"- {step.text}"
        if command := _COMMANDS.get(step.kind):
            yield "    " + command.format(folder=shlex.quote(str(folder)), grader=report.grader)
    yield f"\nReport: {folder / REPORT_HTML}"


def _scores(report: ReplayReport) -> Iterator[str]:
    for name, arm in report.arms.items():
        unknown = {"failed": arm.failed, "unfinished": arm.unfinished, "ungraded": arm.ungraded}
        misses = "".join(f", {count:,} {kind}" for kind, count in unknown.items() if count)
        rate = f"{percent(arm.rate):>4} ({percent_span(arm.interval)})"
        any_cause = f"; by any of its causes, {arm.any_cause}" if arm.any_cause else ""
        yield f"{name:<14}{arm!s:>16}  {rate}{misses}{any_cause}"
    yield from (f"{name:<14}not run. {why}" for name, why in report.not_run.items())
    if report.leaks and not report.lookup_test:
        yield f"Left out for leaks: {counted(len({leak.case for leak in report.leaks}), 'case')}."
    for reason, count in report.unusable.items():
        yield f"Not in the verdict: {counted(count, 'record')} ({reason})."
    for one in report.verdicts if len(report.verdicts) > 1 else ():
        waiting = f", {one.ungraded:,} ungraded" if one.ungraded else ""
        counts = f"{one.memory} against {one.against}{waiting}"
        yield f"By {one.grader}: {HEADLINES[one.verdict]} ({counts})."
    for pair in report.agreement:
        kappa = "" if pair.kappa is None else f" (kappa {pair.kappa:.2f})"
        agreed = f"{pair.agreed:,} of {pair.total:,} answers{kappa}"
        yield f"The {pair.first} and {pair.second} graders agree on {agreed}."
