"""Puts a trial's verdict and limits into plain sentences, and renders its `report.html`."""

from collections.abc import Mapping, Sequence

from oncall_memory.evals.runs.plots import line_plot
from oncall_memory.evals.runs.rendering import FILTERS, HEADLINES, describe_effect, p_value
from oncall_memory.evals.runs.shapes import Effect
from oncall_memory.evals.runs.statistics import FEWEST_EVENTS
from oncall_memory.evals.trials.arms import BASELINE, TrialArmName
from oncall_memory.evals.trials.rows import (
    MEASURES,
    RunRow,
    TrialArmReport,
    TrialDesign,
    TrialManifest,
    TrialReport,
)
from oncall_memory.reports.rendering import render
from oncall_memory.text.wording import clip, counted

Arms = Mapping[TrialArmName, TrialArmReport]


def obstacle(design: TrialDesign, rows: Sequence[RunRow]) -> str | None:
    """Say why an agent trial allows no conclusion, as when most runs crashed, or return None."""
    if len(rows) < design.planned:
        return f"Only {len(rows):,} of the {design.planned:,} planned runs were made."
    crashes = [row for row in rows if row.status == "crashed" and not row.failure]
    if 2 * len(crashes) > len(rows):
        return f"Most runs crashed, so the scores say little. {clip(crashes[0].note, 300)}"
    if design.measure == "holdout" and all(row.holdout is None for row in rows):
        return "The task gave no hold-out scores."
    return None


def reason(design: TrialDesign, arms: Arms, effect: Effect, obstacle: str | None) -> str:
    """Describe in sentences how an agent did with memory and without, with the statistics."""
    memory = design.memories[0]
    ours, theirs = arms[memory], arms[BASELINE]
    counts = (
        f"After the first session, {ours.bad_runs} runs were bad with {memory}, "
        f"against {theirs.bad_runs} without."
    )
    if obstacle:
        return f"{counts} {obstacle}"
    if effect.doubt == "missing_answers":
        return (
            f"The agent or its memory failed in {ours.failures} runs with {memory} and "
            f"{theirs.failures} without. That could change the verdict, so none is given."
        )
    if effect.events < FEWEST_EVENTS:
        return (
            f"{counts} Runs of one trial are not independent, and "
            f"{counted(effect.events, 'trial')} an arm cannot show an effect: "
            f"it takes at least {FEWEST_EVENTS}."
        )
    text = (
        f"{counts} On the {MEASURES[design.measure]}, {memory} was ahead in {effect.better} of "
        f"{effect.events} trials and behind in {effect.worse}: "
        f"{describe_effect(effect, design.margin)}"
    )
    if effect.verdict == "inconclusive":
        text += (
            f" If the pattern holds, about {effect.events_needed} trials an arm would settle it."
        )
    return text


def warnings(manifest: TrialManifest, arms: Arms, unfit: Mapping[TrialArmName, str]) -> list[str]:
    """List the warnings for an agent trial's report, such as failed runs or changed code.

    `unfit` maps each condition whose memory was not really tested to the reason.
    """
    said = []
    for name, arm in arms.items():
        if failure := arm.first_failure:
            said.append(
                f"{name}: {arm.failures} runs failed, and count as misses. The first was a failure "
                f"of the {failure.source}: {failure.message}"
            )
        if name in unfit:
            said.append(unfit[name])
        elif (given := arm.given_notes) and given.count < given.total - arm.failed:
            said.append(f"{name} recalled something for only {given} runs after the first session.")
    said += [
        f"{counted(len(change.kept), 'trial')} had ended before the code changed, and still "
        f"count: {'; '.join(change.what)}."
        for change in manifest.code_changes
        if change.kept
    ]
    return said


def terms(manifest: TrialManifest) -> dict[str, str]:
    """Map each column heading in an agent trial's report to its definition."""
    return {
        "Best": "The mean of each trial's best run.",
        "Hold-out": "What those best runs scored on data that no agent hears of.",
        "Bad runs": "Runs with any status but ok, crashes and failures too.",
        "Repeated mistakes": "Bad runs whose approach had already gone badly in that trial.",
        "Trapped": "Runs that fell into a trap that the task planted, if it has one."
        + (f" Here: {manifest.trap}." if manifest.trap else ""),
        "Headroom": "How far the mean lies below the best run of any arm in the same trial. Near "
        "0, there was little left for memory to gain.",
        "Failed": "Runs in which the agent or its memory broke down, so that nothing was tried.",
        "Given notes": "Runs after the first session for which memory recalled anything.",
    }


def limits(manifest: TrialManifest, arms: Arms, control: Effect) -> list[str]:
    """List the limitations of an agent trial's results, as sentences for its report."""
    said = []
    if manifest.proposer == "optuna":
        said.append(
            "No model was set, so a seeded Optuna sampler proposed. This measures warm-starting "
            "an optimiser, not a language model. The sampler cannot read the placebo's notes, so "
            "that arm is a second run without memory."
        )
    if any(arm.holdout is not None for arm in arms.values()):
        remedy = "The hold-out score, which it never saw, does not have that bias."
    else:
        remedy = "This trial has no hold-out to correct for that."
    said.append(
        f"The agent picks by the {manifest.score_name} that it is shown, which flatters its best "
        f"score, the more so the more runs it knows of. {remedy}"
    )
    if manifest.provenance is None:
        said.append("The release that began this trial did not record the agent's code.")
    if control.verdict in ("helps", "hurts"):
        said.append(
            "The arms already differed in the first session, before any had memory. That is "
            "chance, or an agent that keeps something between calls."
        )
    said.append(
        "The interval takes its spread from the trials that were seen. A large gain or loss that "
        "comes only now and then may be missing from it."
    )
    return [*said, "It is one agent on one task. Another may gain more from memory, or less."]


def render_page(report: TrialReport) -> str:
    design = report.design
    steps = [f"{s + 1}.{r + 1}" for s in range(design.sessions) for r in range(design.runs)]
    series = {name: arm.curve for name, arm in report.arms.items()}
    return render(
        __package__,
        "trial.html",
        FILTERS,
        report=report,
        headline=HEADLINES[report.verdict],
        measure=MEASURES[design.measure],
        curves=line_plot(f"Mean {report.score_name} by session and run", steps, series),
        score=score_text,
        finding=finding,
    )


def finding(effect: Effect) -> str:
    """Format a comparison's conclusion for a table cell, as in "better, p = 0.002"."""
    if effect.doubt == "missing_answers":
        return "no verdict"
    better = {"helps": "better", "hurts": "worse", "no_meaningful_effect": "no real difference"}
    return f"{better.get(effect.verdict, effect.verdict)}, {p_value(effect.p_adjusted)}"


def score_text(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"
