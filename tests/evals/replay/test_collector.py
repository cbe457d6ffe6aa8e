"""The bank works ahead of the answers, and must never show a case its own future."""

import asyncio

import pytest

from oncall_memory.evals.replay.prepare import Design, RunLimits
from oncall_memory.evals.replay.run import open_replay
from oncall_memory.evals.replay.schedule import ReplaySource
from oncall_memory.records.models import Incident
from oncall_memory.settings import Settings
from testkit.histories import history
from tests.support.banks import intercept


@pytest.fixture
def run(hindsight, database_url, tmp_path):
    async def replay(settings):
        source = ReplaySource("test", [Incident.model_validate(record) for record in history(6)])
        design = Design(grader="label", arms=["memory", "no_trap_boost"])
        with open_replay(tmp_path / "run", source, design, settings, RunLimits()) as opened:
            return await opened.run(hindsight, database_url)

    return replay


async def test_each_case_is_recalled_once_and_from_its_past_alone(run, monkeypatch):
    recalled = []

    async def watched(bank, recall, query):
        hits = await recall(query)
        recalled.append((query.as_of.month - 1, {hit.id for hit in hits}))
        return hits

    intercept(monkeypatch, "recall", watched)
    assert (await run(Settings())).state == "finished"
    assert [case for case, _ in recalled] == list(range(6))
    for case, ids in recalled:
        assert ids <= {f"INC-{number}" for number in range(case)}
        assert case < 3 or f"INC-{case - 3}" in ids


async def test_the_bank_stands_still_for_a_reflection(run, monkeypatch, model_server):
    sizes = []

    async def slow(bank, reflect, question):
        await asyncio.sleep(0.5)
        sizes.append(await bank.count())
        return "A reflection."

    intercept(monkeypatch, "reflect", slow)
    assert (await run(model_server.settings(reflect=True))).state == "finished"
    assert sizes[-3:] == [3, 4, 5]  # the repeats; an earlier case reflects only if it has a lead


async def test_a_bank_that_lists_documents_and_recalls_none_pauses_the_run(run, monkeypatch):
    async def blank(bank, recall, query):
        return []

    intercept(monkeypatch, "recall", blank)
    progress = await run(Settings())
    assert (progress.state, progress.answered) == ("paused", 3)  # the case with an empty memory
    assert "recalls none of it" in progress.message


async def test_a_bank_that_lost_a_document_pauses_the_run(run, monkeypatch):
    async def lossy(bank, retain, documents):
        await retain([document for document in documents if document.id != "INC-2"])

    intercept(monkeypatch, "retain", lossy)
    progress = await run(Settings())
    assert (progress.state, progress.answered) == ("paused", 9)
