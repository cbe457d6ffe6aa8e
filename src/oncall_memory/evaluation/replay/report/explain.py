"""A replay's verdict, and what it cannot show, in plain sentences."""

from collections.abc import Iterable, Iterator, Mapping

from oncall_memory.evaluation.rendering import (
    HEADLINES,
    Effect,
    counted,
    margin_text,
    p_value,
    points,
    span,
)
from oncall_memory.evaluation.replay.arms import ARMS, ArmName
from oncall_memory.evaluation.replay.folder import Run
from oncall_memory.evaluation.replay.graders import GRADERS, Grader, not_blind
from oncall_memory.evaluation.replay.labels import not_a_cause
from oncall_memory.evaluation.replay.report.shapes import (
    ArmReport,
    GraderVerdict,
    ReplayReport,
)
from oncall_memory.evaluation.replay.rows import CaseRow
from oncall_memory.evaluation.stats import detectable_effect
from oncall_memory.incidents import service_key

_YEARS_WORTH_WAITING = 2


def warnings(report: ReplayReport, run: Run, at_first: GraderVerdict | None) -> Iterator[str]:
    """What must be read together with the verdict. `at_first` is that of the first grades."""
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
        if at_first and at_first.verdict != report.verdict:
            text += f" It flipped the verdict, which was “{HEADLINES[at_first.verdict]}”."
        yield f"{text} The latest count here."
    if report.effect and not GRADERS[report.grader].rule and (why := not_blind(run.manifest)):
        yield why
    if (
        report.effect
        and GRADERS[report.grader].ranking_only
        and run.survey
        and run.survey.relabelled
    ):
        yield (
            "Repeats were confirmed after the run. Those that the matching proposed are likely to "
            "be the easier ones to find."
        )
    if report.answered.count < report.answered.total and report.standing != "unfinished":
        yield f"The run is unfinished: {report.answered} answers are saved."


def outlook(needed: int | None, gradable: int, cases: Iterable[CaseRow]) -> str:
    """What it would take to settle an inconclusive verdict, unless that is out of reach."""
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


def reason(
    effect: Effect,
    arms: Mapping[ArmName, ArmReport],
    baseline: ArmName,
    grader: Grader,
    margin: float,
) -> str:
    memory, other = arms["memory"], arms[baseline]
    what = "first precedents were the same problem" if grader.ranking_only else "answers were right"
    sentences = [
        f"With memory, {memory} {what}, against {other} {ARMS[baseline].against}.",
        f"Over {counted(effect.events, 'event')} that is a difference of "
        f"{points(effect.difference)} points (95% interval {span(effect.interval)}, "
        f"{p_value(effect.p)}).",
    ]
    if effect.verdict == "no_meaningful_effect":
        sentences.append(f"The whole interval lies within the margin of {margin_text(margin)}.")
    elif effect.doubt == "missing_answers":
        sentences.append(
            f"The answers with no known score ({_unknown(memory, other)}) count as misses, and "
            "could change the verdict."
        )
    elif effect.doubt:
        sentences.append(
            f"That neither shows an effect nor rules out one of {margin_text(margin)}."
        )
    if effect.doubt != "missing_answers" and (unknown := _unknown(memory, other)):
        sentences.append(f"The answers with no known score ({unknown}) cannot change the verdict.")
    if memory.abstained:
        sentences.append(
            f"Memory had no answer {counted(memory.abstained, 'time')}, which counts as a miss."
        )
    return " ".join(sentences)


def _unknown(*arms: ArmReport) -> str:
    kinds = {
        "failed": sum(arm.failed for arm in arms),
        "unfinished": sum(arm.unfinished for arm in arms),
        "ungraded": sum(arm.ungraded for arm in arms),
    }
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)


def limits(
    run: Run, grader: Grader, effect: Effect | None, secondary: Mapping[ArmName, Effect]
) -> Iterator[str]:
    manifest = run.manifest
    if effect and effect.verdict == "helps":
        for arm, lead in secondary.items():
            if lead.verdict != "helps" and (doubt := ARMS[arm].unbeaten):
                yield f"Memory did not clearly beat the {arm} arm, so {doubt}."
    if effect and effect.events and effect.verdict == "inconclusive":
        smallest = detectable_effect(effect.events)
        size = f"below about {smallest * 100:.0f} points" if smallest else "of any size"
        yield f"With {counted(effect.events, 'event')}, a true effect {size} can easily be missed."
    if effect and effect.verdict in ("helps", "hurts"):
        yield "The interval, not the difference alone, says how large the effect may be."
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
    if grader.needs_judge and manifest.model in judges(run, grader):
        yield "The judge is the model that answered, and may favour its own way of putting things."
    if grader.needs_judge and len(judges(run, grader)) > 1:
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


def _about_arms(run: Run, grader: Grader) -> Iterator[str]:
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


def judges(run: Run, grader: Grader) -> list[str]:
    return sorted({row.by for row in run.judgements.get(grader.name, {}).values() if row.by})
