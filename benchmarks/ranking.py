"""How often each ranker puts a report of the same problem first, with only the past in memory."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import httpx

from benchmarks.common import read_history, stock_hindsight, stock_recall, stock_retain, table
from oncall_memory.diagnosis.pipeline import find_precedents
from oncall_memory.evals.replay.schedule import Case, ReplaySource, Schedule
from oncall_memory.evals.runs.rendering import p_value, points, span
from oncall_memory.evals.runs.statistics import Pair, compare
from oncall_memory.matching.embedding import embed
from oncall_memory.matching.profile import profile_of
from oncall_memory.records.models import Incident
from oncall_memory.retrieval.document import to_document
from oncall_memory.retrieval.hindsight import HindsightServer
from oncall_memory.retrieval.history import IncidentIndex
from testkit.team import KEY, open_team

OURS, STOCK = "OnCall Memory", "Stock Hindsight"
BASELINES = (STOCK, "BM25", "Embeddings alone")


def stock_text(incident: Incident) -> str:
    return f"{incident.title}\n{incident.description}\n{incident.logs}"[:1500]


class Race:
    def __init__(self, server: HindsightServer, stock: httpx.Client) -> None:
        self.stock = stock
        self.history = IncidentIndex(server.bank("ours"))
        self.orders: dict[str, dict[str, list[str]]] = defaultdict(dict)
        self.grades: dict[str, list[str]] = {}

    async def run(self, schedule: Schedule) -> None:
        behind = []
        (fold,) = schedule.folds
        for retain, case in fold.steps():
            if retain:
                await self.history.memory.retain([to_document(incident) for incident in retain])
            for incident in retain:
                self.history.add(incident)
            behind += retain
            await self._ours(case)
            if case.same_problem:
                stock_retain(self.stock, behind, stock_text)
                behind = []
                await self._others(case)

    async def _ours(self, case: Case) -> None:
        await self.history.embed_all()
        recall = await find_precedents(case.incident.seen(), self.history)
        assert recall.recalled_by == "hindsight", recall.notes
        self.orders[OURS][case.id] = [precedent.id for precedent in recall.precedents]
        self.grades[case.id] = [precedent.grade for precedent in recall.precedents]

    async def _others(self, case: Case) -> None:
        seen, profile = case.incident.seen(), profile_of(case.incident)
        nearest = self.history.vectors.nearest(await embed([profile.text]))
        self.orders["Embeddings alone"][case.id] = list(islice(nearest, 5))
        self.orders["BM25"][case.id] = [
            id for id, _ in self.history.reports.search(profile.terms, 5)
        ]
        self.orders[STOCK][case.id] = stock_recall(
            self.stock, stock_text(case.incident), query_timestamp=seen.occurred_at.isoformat()
        )

    def found(self, name: str, case: Case, within: int = 1) -> bool:
        best = self.orders[name][case.id][:within]
        return any(id in case.same_problem for id in best)


def report(race: Race, cases: Sequence[Case]) -> None:
    linked = [case for case in cases if case.same_problem]
    later = [case for case in cases[len(cases) // 2 :] if case.same_problem]

    def count(name: str, among: Sequence[Case], within: int = 1) -> int:
        return sum(race.found(name, case, within) for case in among)

    def lead(name: str) -> str:
        pairs = [Pair(c.id, race.found(OURS, c), race.found(name, c)) for c in later]
        effect = compare(pairs, 0.1)
        return f"{points(effect.difference)} ({span(effect.interval)}), {p_value(effect.p)}"

    sizes = [f"First, later {len(later)}", f"First, all {len(linked)}", "Top 5, all"]
    table(
        ["Ranker", *sizes, "Our lead on the later half, in points"],
        [
            [
                n,
                count(n, later),
                count(n, linked),
                count(n, linked, 5),
                "" if n == OURS else lead(n),
            ]
            for n in (OURS, *BASELINES)
        ],
    )
    rows = []
    for name, part in (("All", cases), ("Later half", cases[len(cases) // 2 :])):
        hits = [
            race.found(OURS, c) and race.grades[c.id][0] == "direct_match"
            for c in part
            if c.same_problem
        ]
        alarms = ["direct_match" in race.grades[c.id] for c in part if not c.same_problem]
        share = f"{sum(alarms)} of {len(alarms):,} ({sum(alarms) / len(alarms):.1%})"
        rows.append([name, f"{sum(hits)} of {len(hits)}", share])
    table(["Reports", "First and `direct_match`", "Unlinked, with a `direct_match`"], rows)


def main(folder: Path, history: Path) -> None:
    schedule = ReplaySource(history.name, read_history(history)).schedule("time")
    with stock_hindsight(folder) as stock, open_team(folder, ["hindsight"]) as ours:
        race = Race(
            HindsightServer(ours.url("hindsight"), KEY, timeout=120), stock.client("hindsight")
        )
        asyncio.run(race.run(schedule))
    report(race, schedule.cases)
