"""`oncall eval audit`."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from oncall_memory.cli.common import DemoOption, JsonOption, print_json, say
from oncall_memory.cli.evaluation.source import FileArgument, SeedOption, SplitOption, load_source

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay import Audit

LEAKS_FOUND = 3

_ADVICE = {
    "twin": "Twins: give the records of one event the same `group`, and use --split group.",
    "future": "Future memories: use --split time.",
    "giveaway": "Giveaways: rewrite what was seen with `oncall eval label`.",
}


def audit(
    file: FileArgument = None,
    split: SplitOption = "time",
    seed: SeedOption = 0,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find the cases that memory could answer by lookup. Exits with 3 if there are any."""
    from oncall_memory.evaluation.replay import audit as find_leaks
    from oncall_memory.evaluation.replay import parse_split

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
