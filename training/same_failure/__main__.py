"""python -m training.same_failure [--data FOLDER]: fit the weights and write them to the package.

It first prints what weights fitted without each organisation make of that one.
"""

import argparse
import asyncio
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from oncall_memory.matching.failures import probability
from oncall_memory.matching.failures.probability import CERTAIN, LIKELY, lead_bars, probabilities
from training.same_failure.examples import CACHE, INVENTED, PUBLIC, Example, all_examples
from training.same_failure.fitting import fit_both

_GROUPS = {"postmortems": PUBLIC, "invented": tuple(INVENTED), "Hadoop, earlier": ("hadoop",)}


def row(judged: Sequence[tuple[Example, np.ndarray]]) -> list[str]:
    present = [(example, chances) for example, chances in judged if example.present]
    absent = [chances.max() for example, chances in judged if not example.present]
    sure = [e.labels[chances.argmax()] for e, chances in judged if chances.max() >= CERTAIN]

    def found(within: int, bar: Callable[[Example, np.ndarray], object] = lambda e, c: 0) -> str:
        best = ((e, c, np.argsort(-c)[:within]) for e, c in present)
        return str(sum((e.labels & (c >= bar(e, c)))[rows].any() for e, c, rows in best))

    return [
        *(
            str(len(present)),
            found(1),
            found(5),
            found(3, lambda e, c: lead_bars(e.table, c)),
            found(3, lambda e, c: LIKELY),
        ),
        f"{sum(best >= LIKELY for best in absent)} of {len(absent)}",
        f"{sum(sure)} of {len(sure)}",
    ]


def report(examples: Sequence[Example]) -> None:
    names = [name for group in _GROUPS.values() for name in group]
    without = {name: fit_both([e for e in examples if e.organisation != name]) for name in names}
    header = ["Model", "Left out", "History", "Reports", "First", "Top 5", "Lead or better"]
    header += ["Cited", "Cited when absent", "Right when certain"]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for kind in ("meaning", "words"):
        for group, members in _GROUPS.items():
            for whole, size in ((True, "whole"), (False, "1 or 5")):
                judged = [
                    (e, probabilities(e.table, without[e.organisation][kind]))
                    for e in examples
                    if e.organisation in members and e.whole == whole
                ]
                if judged:
                    print(f"| {' | '.join([kind, group, size, *row(judged)])} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="training.same_failure", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, default=CACHE, help="For embeddings.")
    options = parser.parse_args()
    examples = asyncio.run(all_examples(options.data, options.cache))
    report(examples)
    weights = json.dumps(fit_both(examples), indent=2)
    Path(probability.__file__).with_name("weights.json").write_text(f"{weights}\n")


if __name__ == "__main__":
    main()
