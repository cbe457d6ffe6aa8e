"""A replay's verdict, and what it cannot show, in plain sentences."""

from collections.abc import Iterator, Mapping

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
from oncall_memory.evaluation.replay.graders import Grader
from oncall_memory.evaluation.replay.labels import not_a_cause
from oncall_memory.evaluation.replay.report.shapes import ArmReport, ReplayOverview
from oncall_memory.evaluation.stats import detectable_effect
from oncall_memory.incidents import service_key


def headline(report: ReplayOverview) -> str:
    """The verdict, never without what qualifies it."""
    caveats = {"lookup test": report.lookup_test, "retrospective": report.retrospective}
    qualifiers = ", ".join(name for name, applies in caveats.items() if applies)
    return HEADLINES[report.verdict] + (f" ({qualifiers})" if qualifiers else "")


def warnings(report: ReplayOverview) -> list[str]:
    """What must be read together with the verdict."""
    found = []
    if report.lookup_test:
        found.append(
            "Leaks were allowed, so this shows whether a stored answer is found again, not "
            "whether memory helps on an incident that it has not seen."
        )
    if report.retrospective:
        found.append(
            "What was seen was written after the cause was known, and nobody confirmed it as "
            "symptoms only. A live incident is likely to be harder."
        )
    if report.grader != report.planned_grader:
        found.append(
            f"The grader fixed beforehand was {report.planned_grader}, not {report.grader}. "
            "Choosing among graders after seeing their results overstates the evidence."
        )
    if report.revised:
        found.append(
            f"Grading again changed {counted(report.revised, 'judgement')}. The latest count here."
        )
    if report.answered.count < report.answered.total:
        found.append(f"The run is unfinished: {report.answered} answers are saved.")
    return found


def reason(
    effect: Effect,
    arms: Mapping[ArmName, ArmReport],
    baseline: ArmName,
    grader: Grader,
    margin: float,
    incidents_needed: int | None,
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
    if incidents_needed:
        sentences.append(
            f"If the pattern holds, about {incidents_needed:,} gradable incidents in all "
            "would settle it."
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
    yield grader.limit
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
    if manifest.model == "none":
        yield "No model ran, so this does not show whether a model answers better with memory."
    elif not grader.ranking_only:
        if "placebo" not in manifest.arms:
            yield "Without a placebo arm, relevant memory cannot be told from a longer prompt."
        if manifest.repeats == 1 and "none_again" not in manifest.arms:
            yield "Each question was asked once, so the model's own variation was not measured."


def judges(run: Run, grader: Grader) -> list[str]:
    return sorted({row.by for row in run.judgements.get(grader.name, {}).values() if row.by})
