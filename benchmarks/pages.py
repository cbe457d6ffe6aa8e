"""`oncall eval pages` on three organisations, each with weights that were fitted without it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

from benchmarks.common import table
from oncall_memory.evals.pages import Asked, ask_pages, match_to_history, read_pages, score_pages
from oncall_memory.imports.reader import read_paths
from oncall_memory.matching.failures import probability
from oncall_memory.retrieval.document import to_document
from oncall_memory.retrieval.hindsight import HindsightServer
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.memory import Memory
from testkit.team import KEY, open_team
from training.same_failure.examples import CACHE, PUBLIC, Example, KeptVectors, all_examples
from training.same_failure.fitting import fit_both

Answers = dict[str, list[Asked]]


async def ask(
    data: Path, name: str, memory: Memory, examples: Sequence[Example]
) -> tuple[list[Asked], list[Asked]]:
    """One organisation's answers: with Hindsight, and with it down."""
    history = IncidentIndex(memory, vectors=KeptVectors())
    for record in read_paths([data / "postmortems" / name]).incidents:
        history.add(record.masked())
    await memory.retain([to_document(record) for record in history])
    given = read_pages(data / "labels" / "pages.jsonl", name)
    pages, notes = match_to_history(given, list(history))
    assert not notes, notes
    weights = fit_both([example for example in examples if example.organisation != name])
    with patch.object(probability, "fitted_weights", lambda: weights):
        recalled = [asked async for asked in ask_pages(pages, history)]
        assert all(asked.recalled_by == "hindsight" for asked in recalled)
        history.memory = None
        return recalled, [asked async for asked in ask_pages(pages, history)]


def report(answers: Answers, down: Sequence[Asked]) -> None:
    columns = {name: score_pages(asked) for name, asked in answers.items()}
    columns["All"] = together = score_pages([one for asked in answers.values() for one in asked])
    columns["All, Hindsight down"] = score_pages(down)
    measures = [dict(scores.measures()) for scores in columns.values()]
    table(["Measure", *columns], [[title, *(m[title] for m in measures)] for title in measures[0]])
    table(
        ["Probability", "Mean", "Precedents that were right"],
        [[f"{b.low:.1f} to {b.high:.1f}", b.mean, b.right] for b in together.reliability],
    )


async def measure(data: Path, server: HindsightServer) -> None:
    examples = await all_examples(data, CACHE)
    found = {name: await ask(data, name, server.bank(name), examples) for name in PUBLIC}
    down = [asked for _, without in found.values() for asked in without]
    report({name: recalled for name, (recalled, _) in found.items()}, down)


def main(folder: Path, history: Path) -> None:
    with open_team(folder, ["hindsight"]) as ours:
        server = HindsightServer(ours.url("hindsight"), KEY, timeout=120)
        asyncio.run(measure(history.parents[1], server))
