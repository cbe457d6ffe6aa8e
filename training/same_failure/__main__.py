"""python -m training.same_failure [--data FOLDER]: fit the weights and write them to the package.

It first prints what weights fitted without each organisation make of that one. Run it after any
change to `matching/failures/` or to how candidates are chosen.
"""

import argparse
import asyncio
import json
from collections.abc import Sequence
from pathlib import Path

from oncall_memory.matching.failures import probability
from oncall_memory.matching.failures.probability import CERTAIN, Model, judge
from training.same_failure.examples import CACHE, INVENTED, PUBLIC, Example, all_examples
from training.same_failure.fitting import fit_both

_GROUPS = {
    "Wikimedia": ("wikimedia",),
    "postmortems": PUBLIC,
    "invented": tuple(INVENTED),
    "Hadoop, earlier": ("hadoop",),
}


def outcomes(example: Example, model: Model) -> dict[str, bool]:
    """How an answer of three causes would fare, on each measure that applies to this example."""
    verdicts = judge(example.table, model)
    standing = [(v.answer == "yes", v.answer != "no", v.nearness) for v in verdicts]
    order = sorted(range(len(verdicts)), key=standing.__getitem__, reverse=True)
    shown = [row for row in order[:3] if verdicts[row].answer != "no"]
    cited = [row for row in shown if verdicts[row].answer == "yes"]
    if example.asked.foreign:
        return {"Other field, shown": bool(shown)}
    found = {"Cites neither": not example.useful[cited].all()}
    if example.present:
        found["First"] = example.same[order[0]]
        found["Shown"] = example.same[shown].any()
        found["Cited"] = example.same[cited].any()
    else:
        found["Cited when absent"] = bool(cited)
    if example.useful.any():
        found["Useful shown"] = example.useful[shown].any()
    if verdicts[order[0]].probability >= CERTAIN:
        found["Right when certain"] = example.same[order[0]]
    return found


def report(examples: Sequence[Example]) -> None:
    names = [name for group in _GROUPS.values() for name in group]
    without = {name: fit_both([e for e in examples if e.organisation != name]) for name in names}
    measures = ["First", "Shown", "Useful shown", "Cited", "Cites neither", "Cited when absent"]
    measures += ["Right when certain", "Other field, shown"]
    header = ["Model", "Left out", "History", *measures]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for kind in ("meaning", "words"):
        for group, members in _GROUPS.items():
            for whole, size in ((True, "whole"), (False, "a sample")):
                rows = [
                    outcomes(example, without[example.organisation][kind])
                    for example in examples
                    if example.organisation in members and example.whole == whole
                ]
                columns = ([row[name] for row in rows if name in row] for name in measures)
                shares = [f"{sum(column)} of {len(column)}" for column in columns]
                print(f"| {' | '.join([kind, group, size, *shares])} |")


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
