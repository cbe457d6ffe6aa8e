"""Stored extracts make a start quicker, and must never change an answer."""

import json

import pytest
from sqlalchemy import select

from oncall_memory.matching.failures.extract import Extract
from oncall_memory.records.tables import extracts
from oncall_memory.retrieval import index_sync
from testkit.histories import history
from tests.support.api import POOL, POOL_RESOLVED, open_api

SEEN = POOL | {"occurred_at": "2026-01-01"}


@pytest.fixture
async def first_answer(service_settings, monkeypatch):
    """By keyword, from a ledger large enough to store its extracts."""
    monkeypatch.setenv("ONCALL_HINDSIGHT_KEY", "refused")
    monkeypatch.setattr(index_sync, "_STORED_AT_ONCE", 25)  # two batches and a rest
    async with open_api() as api:
        upload = "\n".join(map(json.dumps, [*history(59), POOL_RESOLVED | {"id": "INC-59"}]))
        (await api.post("/api/import", files={"files": ("a.jsonl", upload)})).raise_for_status()
        await (await api.oncall.diagnoses.history()).embed_all()  # as a server soon has
        return await api.precedents(SEEN)


@pytest.fixture
def worked_out(first_answer, monkeypatch):
    """The ids whose extracts are made afresh from here on."""
    ids, make = [], Extract.of
    monkeypatch.setattr(Extract, "of", lambda one: ids.append(one.id) or make(one))
    return ids


async def test_a_second_start_reuses_them_and_answers_the_same(first_answer, worked_out):
    async with open_api() as api:
        assert await api.precedents(SEEN) == first_answer
    assert first_answer[0]["id"] == "INC-59"
    assert worked_out == []


async def test_a_correction_outdates_one_and_a_deletion_removes_it(worked_out):
    async with open_api() as api:
        changed = await api.patch("/api/incidents/INC-2", json={"title": "Zebras block the door"})
        changed.raise_for_status()
        (await api.delete("/api/incidents/INC-3")).raise_for_status()
    async with open_api() as api:
        assert (await api.precedents({"title": "Zebras at the door"}))[0]["id"] == "INC-2"
        async with api.oncall.database.reading() as connection:
            held = set(await connection.scalars(select(extracts.c.incident_id)))
    assert set(worked_out) == {"INC-2"}
    assert held == {f"INC-{number}" for number in range(60)} - {"INC-3"}


async def test_other_code_makes_its_own(worked_out, monkeypatch):
    monkeypatch.setattr("oncall_memory.retrieval.index_sync.extractor_version", lambda: "another")
    async with open_api() as api:
        await api.precedents(SEEN)
    assert len(worked_out) == 60
