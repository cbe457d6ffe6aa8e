"""`oncall eval plan`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from oncall_memory.cli.common import DemoOption, JsonOption, get_settings, print_json, say
from oncall_memory.cli.evaluation.source import FileArgument, SeedOption, SplitOption, load_source

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay import Estimate, GraderPlan, Plan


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
    from oncall_memory.evaluation.replay import Design, make_plan, parse_arms
    from oncall_memory.incidents import validate

    chosen = {"split": split, "repeats": repeats, "limit": limit, "margin": margin, "seed": seed}
    design = validate(Design, chosen | {"arms": None if arms is None else parse_arms(arms)})
    made = make_plan(load_source(file, demo=demo), design, get_settings())
    if as_json:
        print_json(made)
    else:
        say("\n".join(_describe(made)))


def _describe(plan: "Plan") -> Iterator[str]:
    from oncall_memory.evaluation.rendering import counted, margin_text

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
    from oncall_memory.evaluation.rendering import counted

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


def _cost(cost: "Estimate") -> str:
    retains = f"{cost.retains:,} retains"
    if not cost.most_tokens:
        return f"{retains} and no model call"
    judged = f" and up to {cost.judge_calls:,} of the judge" if cost.judge_calls else ""
    return (
        f"{retains}, {cost.calls:,} calls of the model{judged}; about "
        f"{round(cost.tokens, -3) or cost.tokens:,} tokens, {cost.most_tokens:,} with full budgets"
    )
