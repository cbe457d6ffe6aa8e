"""What a replay adds to the retains and recalls that it cannot do without."""

import asyncio
import time
from pathlib import Path

from benchmarks.common import read_history, table
from oncall_memory.evals.replay.prepare import Design, RunLimits
from oncall_memory.evals.replay.run import open_replay
from oncall_memory.evals.replay.schedule import ReplaySource
from oncall_memory.matching.profile import profile_of
from oncall_memory.records.models import Incident
from oncall_memory.retrieval.document import query_text, to_document
from oncall_memory.retrieval.hindsight import HindsightServer
from oncall_memory.retrieval.memory import Query
from oncall_memory.settings import Settings
from testkit.model_server import ModelServer
from testkit.team import KEY, open_team

SIZES = (20, 100, 1_000)  # the first only loads the libraries


async def bare(server: HindsightServer, records: list[Incident]) -> float:
    work = [(Query(text=query_text(r, profile_of(r))), to_document(r)) for r in records]
    bank, started = server.bank("bare"), time.perf_counter()
    for query, document in work:
        await bank.recall(query)
        await bank.retain([document])
    await server.delete_bank("bare")
    return time.perf_counter() - started


async def replayed(
    server: HindsightServer, url: str, records: list[Incident], settings: Settings, out: Path
) -> float:
    """From the audit to the written report, with the arms `memory` and its baseline."""
    started, design = time.perf_counter(), Design(grader="label", arms=["memory"], allow_leaks=True)
    with open_replay(
        out, ReplaySource("benchmark", records), design, settings, RunLimits()
    ) as replay:
        assert (await replay.run(server, url)).state == "finished"
    return time.perf_counter() - started


def main(folder: Path, history: Path) -> None:
    records = [
        record.model_copy(update={"category": f"kind_{number % 5}"})
        for number, record in enumerate(read_history(history))
    ]

    async def measure(hindsight: str, url: str, model: ModelServer) -> None:
        server, rows = HindsightServer(hindsight, KEY, timeout=120), []
        for size in SIZES:
            floor, row = await bare(server, records[:size]), [f"{size:,}"]
            row.append(f"{floor:.1f}")
            for name, settings in enumerate((Settings(home=folder), model.settings(home=folder))):
                taken = await replayed(
                    server, url, records[:size], settings, folder / f"{size}-{name}"
                )
                row.append(f"{taken:.1f} ({taken / floor - 1:+.0%})")
            rows.append(row)
        table(
            ["Cases", "Bare, s", "Replay, no model", "Replay, a model that answers at once"],
            rows[1:],
        )

    with open_team(folder, ["hindsight"]) as team, ModelServer() as model:
        asyncio.run(measure(team.url("hindsight"), team.env["ONCALL_DATABASE_URL"], model))
