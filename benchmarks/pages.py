"""`oncall eval pages` on four organisations, each with weights that were fitted without it."""

import asyncio
import shelve
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from unittest.mock import patch

import httpx

from benchmarks.common import stock_recall, table
from oncall_memory.evals.pages import (
    LabelledReport,
    ReportAnswer,
    Share,
    ask_pages,
    match_to_history,
    read_pages,
    score_pages,
)
from oncall_memory.matching.embedding import embed
from oncall_memory.matching.failures import probability
from oncall_memory.matching.profile import profile_of
from oncall_memory.retrieval.candidates import began_after, memory_query
from oncall_memory.retrieval.document import to_document
from oncall_memory.retrieval.hindsight import TEMPORAL_WINDOW, HindsightServer
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.vectors import PassageVectors
from testkit.team import KEY, open_team
from training.same_failure.examples import (
    CACHE,
    PUBLIC,
    Example,
    Shelf,
    all_examples,
    other_fields,
    read_records,
)
from training.same_failure.fitting import fit_both

EVERY_STRATEGY = {"semantic", "keyword", "entity", "temporal", "recency"}
VARIANTS = {
    "semantic, recency: the default": {"semantic", "recency"},
    "with keyword": {"semantic", "recency", "keyword"},
    "with entity": {"semantic", "recency", "entity"},
    "with temporal": {"semantic", "recency", "temporal"},
    "every strategy": EVERY_STRATEGY,
    "semantic alone": {"semantic"},
    "Hindsight down": {"recency"},
}
SHOWN = 3


def fitted_without(name: str, examples: Sequence[Example]):
    weights = fit_both([example for example in examples if example.organisation != name])
    return patch.object(probability, "fitted_weights", lambda: weights)


async def foreign_leads(history: IncidentIndex) -> Share:
    """How many reports from other fields get a lead or a citation. Fitting never saw these."""
    pages = [LabelledReport(**dict(seen), relevant=[]) for seen in other_fields()[1::2]]
    return Share.among([one.leads + one.citations async for one in ask_pages(pages, history)])


async def baselines(
    page: LabelledReport, history: IncidentIndex, stock: httpx.Client
) -> dict[str, list]:
    """The first few of each plain ranker."""
    profile = profile_of(page)
    query, when = memory_query(page, profile).text, page.occurred_at.isoformat()
    month = {"start": (page.occurred_at - TEMPORAL_WINDOW).isoformat(), "end": when}
    orders = {
        "BM25": [id for id, _ in history.records.search(profile.terms, SHOWN)],
        "Embeddings alone": history.vectors.nearest(await embed([profile.text])),
        "Hindsight's own order": stock_recall(
            stock, query, query_timestamp=when, temporal_window=month
        ),
    }
    return {name: list(filter(history.get, order))[:SHOWN] for name, order in orders.items()}


async def first_reports(
    data: Path, server: HindsightServer, stock: httpx.Client, vectors: PassageVectors
) -> None:
    """Wikimedia's consecutive incidents. The ledger and Hindsight hold only what came before."""
    records = read_records(data / "wikimedia" / "reports")
    pages, notes = match_to_history(read_pages(data / "wikimedia" / "pages.jsonl"), records)
    assert not notes, notes
    history, whole = (
        IncidentIndex(None, vectors=vectors),
        server.bank("stock", strategies=EVERY_STRATEGY),
    )
    shown, answers, seconds = defaultdict(list), defaultdict(list), defaultdict(list)
    for page in pages:
        if history:
            await whole.configure()
        history.remove(page.file)  # an earlier report of its day has let it in
        await whole.forget([page.file])
        new = [
            one
            for one in records
            if not (history.get(one.id) or one.id == page.file or began_after(one, page))
        ]
        await whole.retain([to_document(record) for record in new])
        for record in new:
            history.add(record)
        await history.embed_all()
        for name, ids in (await baselines(page, history, stock)).items():
            shown[name].append(ids)
        for name, strategies in VARIANTS.items():
            memory = server.bank("stock", strategies=strategies)
            await memory.configure()  # the variants share one bank
            history.memory = memory if "semantic" in strategies else None
            history.recency, started = "recency" in strategies, time.perf_counter()
            (asked,) = [one async for one in ask_pages([page], history)]
            seconds[name].append(time.perf_counter() - started)
            assert (asked.recalled_by == "hindsight") == bool(history.memory)
            answers[name].append(asked)
            shown[name].append([*asked.citations, *asked.leads])

    def row(name: str) -> list[object]:
        pairs = list(zip(pages, map(set, shown[name]), strict=True))
        same = Share.among(ids & {*p.relevant} for p, ids in pairs if p.relevant)
        wanted = [({*p.relevant, *p.related}, ids) for p, ids in pairs]
        useful = Share.among(ids & either for either, ids in wanted if either)
        if name not in answers:
            return [name, same, useful, "", "", "", ""]
        scores, milliseconds = score_pages(answers[name]), f"{median(seconds[name]) * 1000:.0f}"
        return [
            name,
            same,
            useful,
            scores.cited,
            scores.cited_neither,
            scores.in_prompt,
            milliseconds,
        ]

    header = ["Among three", "Same failure", "That, or related", "Same, cited", "Cites neither"]
    table([*header, "Same, in the prompt", "Median ms"], map(row, shown))
    print(f"Reports from other fields that get a lead: {await foreign_leads(history)}\n")


async def written_reports(
    data: Path, name: str, server: HindsightServer, vectors: PassageVectors
) -> tuple[list[ReportAnswer], Share]:
    """The answers to one organisation's reports, which were written from its write-ups."""
    history = IncidentIndex(server.bank(name), vectors=vectors)
    for record in read_records(data / "postmortems" / name):
        history.add(record)
    await history.memory.retain([to_document(record) for record in history])
    pages, notes = match_to_history(
        read_pages(data / "labels" / "pages.jsonl", name), list(history)
    )
    assert not notes, notes
    answers = [asked async for asked in ask_pages(pages, history)]
    assert all(asked.recalled_by == "hindsight" for asked in answers)
    return answers, await foreign_leads(history)


def report(found: Mapping[str, tuple[list[ReportAnswer], Share]]) -> None:
    columns = {name: score_pages(asked) for name, (asked, _) in found.items()}
    columns["All"] = together = score_pages([one for asked, _ in found.values() for one in asked])
    measures = [dict(scores.measures()) for scores in columns.values()]
    rows = [[title, *(m[title] for m in measures)] for title in measures[0]]
    rows.append(["Other fields, with a lead", *(share for _, share in found.values()), ""])
    table(["Measure", *columns], rows)
    table(
        ["Probability", "Mean", "Precedents that were right"],
        [[f"{b.low:.1f} to {b.high:.1f}", b.mean, b.right] for b in together.reliability],
    )


async def measure(data: Path, server: HindsightServer, stock: httpx.Client) -> None:
    examples, found = await all_examples(data, CACHE), {}
    with shelve.open(CACHE / "vectors") as shelf:
        with fitted_without("wikimedia", examples):
            await first_reports(data, server, stock, PassageVectors(Shelf(shelf)))
        for name in PUBLIC:
            with fitted_without(name, examples):
                found[name] = await written_reports(
                    data, name, server, PassageVectors(Shelf(shelf))
                )
    report(found)


def main(folder: Path, history: Path) -> None:
    with open_team(folder, ["hindsight"]) as ours, ours.client("hindsight") as stock:
        server = HindsightServer(ours.url("hindsight"), KEY, timeout=120)
        asyncio.run(measure(history.parents[1], server, stock))
