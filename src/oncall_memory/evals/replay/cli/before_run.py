"""`oncall eval plan` and `oncall eval audit`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.evals.replay.cli.history import (
    FileArgument,
    SeedOption,
    SplitOption,
    load_source,
)
from oncall_memory.surfaces.commands import DemoOption, JsonOption, get_settings
from oncall_memory.terminal.output import print_json, say

if TYPE_CHECKING:
    from oncall_memory.evals.replay.leaks import Audit
    from oncall_memory.evals.replay.plan import CostEstimate, GraderPlan, Plan


LEAKS_FOUND = 3

_ADVICE = {
    "twin": "Twins: give the records of one event the same `group`, and use --split group.",
    "future": "Future memories: use --split time.",
    "giveaway": "Giveaways: rewrite what was seen with `oncall eval label`.",
}


def plan(
    file: FileArgument = None,
    split: SplitOption = "time",
    arms: Annotated[str | None, typer.Option(help="As for `eval run`.")] = None,
    repeats: Annotated[int, typer.Option(help="As for `eval run`.")] = 1,
    limit: Annotated[int | None, typer.Option(help="As for `eval run`.")] = None,
    margin: Annotated[float, typer.Option(help="As for `eval run`; 0.1 is 10 points.")] = 0.1,
    seed: SeedOption = 0,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say which graders this history allows, what a run could show and what it would cost."""
    from oncall_memory.evals.replay.arms import parse_arms
    from oncall_memory.evals.replay.plan import make_plan
    from oncall_memory.evals.replay.prepare import Design
    from oncall_memory.records.models import validate

    chosen = {"split": split, "repeats": repeats, "limit": limit, "margin": margin, "seed": seed}
    design = validate(Design, chosen | {"arms": None if arms is None else parse_arms(arms)})
    made = make_plan(load_source(file, demo=demo), design, get_settings())
    if as_json:
        print_json(made)
    else:
        say("\n".join(_describe(made)))


def _describe(plan: "Plan") -> Iterator[str]:
    from oncall_memory.evals.runs.rendering import margin_text
    from oncall_memory.text.wording import counted

    yield (
        f"{plan.source}: {counted(plan.records, 'record')}, {counted(plan.cases, 'case')} under "
        f"the {plan.split} split. Model: {plan.model}."
    )
    if plan.leaks:
        leaking = counted(plan.cases - plan.clean, "case")
        yield (
            f"Leaks: {leaking}, which `oncall eval audit` lists. They count towards no verdict, "
            "unless a model's draft of the symptoms removes the leak."
        )
    if plan.retrospective:
        yield (
            f"The symptoms of {counted(plan.retrospective, 'case')} were written afterwards, which "
            "marks a verdict as retrospective. `oncall eval label` confirms them."
        )
    yield from plan.notes
    for grader in plan.graders:
        yield ""
        yield from _grader(grader, default=grader.grader == plan.grader)
    yield "\n`oncall eval run` reports what recurs with or without a usable grader."
    yield "`oncall eval label` asks for categories, symptoms and repeats."
    sizes = ", ".join(f"{one.events:,} for {one.effect * 100:.0f} points" for one in plan.needed)
    yield f"\nIndependent incidents needed to find an effect four times in five: {sizes}."
    yield f"To show that it lies within {margin_text(plan.margin)}: {plan.needed_for_margin:,}."


def _grader(plan: "GraderPlan", *, default: bool) -> Iterator[str]:
    from oncall_memory.text.wording import counted

    state = "not usable" if not plan.usable else "usable, the default" if default else "usable"
    yield f"{plan.grader}: {state}"
    if plan.usable and plan.cost:
        reach = "too few to find an effect reliably"
        if plan.detectable:
            reach = f"enough for an effect of about {plan.detectable * 100:.0f} points or more"
        yield f"  {counted(plan.cases, 'case')} in {counted(plan.events, 'event')}: {reach}."
        yield f"  Arms: {', '.join(plan.arms)}. The verdict compares memory with {plan.baseline}."
        yield f"  Cost: {_cost(plan.cost)}."
    yield from (f"  {sentence}" for sentence in plan.missing)


def _cost(cost: "CostEstimate") -> str:
    retains = f"{cost.retains:,} retains"
    if not cost.most_tokens:
        return f"{retains} and no model call"
    judged = f" and up to {cost.judge_calls:,} of the judge" if cost.judge_calls else ""
    return (
        f"{retains}, {cost.calls:,} calls of the model{judged}; about "
        f"{round(cost.tokens, -3) or cost.tokens:,} tokens, {cost.most_tokens:,} with full budgets"
    )


def audit(
    file: FileArgument = None,
    split: SplitOption = "time",
    seed: SeedOption = 0,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the cases that memory could answer by lookup. Exits with 3 if there are any."""
    from oncall_memory.evals.replay.leaks import audit as find_leaks
    from oncall_memory.evals.replay.schedule import parse_split

    split = parse_split(split)
    found = find_leaks(load_source(file, demo=demo).schedule(split, seed))
    if as_json:
        print_json(found)
    else:
        say("\n".join(describe(found)))
    if found.leaks:
        raise typer.Exit(LEAKS_FOUND)


def describe(found: "Audit") -> Iterator[str]:
    for leak in found.leaks:
        yield f"{leak.kind:<8}  {leak.case}  {leak.detail}"
    kinds = Counter(leak.kind for leak in found.leaks)
    if kinds:
        counts = ", ".join(f"{kind} {count:,}" for kind, count in kinds.items())
        yield (
            f"\n{found.cases - found.clean:,} of {found.cases:,} cases leak under the "
            f"{found.split} split ({counts}). {found.clean:,} would count towards a verdict."
        )
    else:
        yield f"No leak found in {found.cases:,} cases under the {found.split} split."
    yield from found.notes
    yield from (_ADVICE[kind] for kind in kinds)
