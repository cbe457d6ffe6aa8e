"""Each of Hindsight's strategies reaches the answer, and all but `entity` repeatably."""

from datetime import UTC, datetime, timedelta

import pytest

from oncall_memory.diagnosis.pipeline import Arm, find_precedents
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval import hindsight as client
from oncall_memory.retrieval.document import to_document
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.memory import Document
from testkit.histories import history
from testkit.services import fresh_bank_name

NOW = datetime(2026, 6, 1, tzinfo=UTC)
SEEN = Observation(title="Invoices are not being sent to quokka customers", occurred_at=NOW)
OLD = NOW - timedelta(days=900)
# The ledger cannot tell the twins apart, and the later id wins a tie. Hindsight is told more of A.
TWIN = {"title": "Invoices were stuck in the outbox", "occurred_at": OLD}
NEAREST = "Billing fails to email the invoice to clients"
KNOWN_TO_HINDSIGHT = {
    "semantic": {"text": SEEN.title},
    "keyword": {
        "text": "Zoo news: lions, zebras and a quokka sent greetings from the beach at sunset"
    },
    "entity": {"text": "A printer caught fire", "entities": ("mailer",)},
    "temporal": {"text": "Mail was late for customers", "timestamp": NOW - timedelta(days=2)},
}


@pytest.mark.parametrize("strategy", KNOWN_TO_HINDSIGHT)
async def test_each_strategy_can_change_which_precedent_comes_first(
    hindsight, bank_name, monkeypatch, strategy
):
    # With more, the semantic search would find everything.
    monkeypatch.setattr(client, "_BUDGETS", {"low": 2, "mid": 2})
    twins = [Incident(id=id, **TWIN) for id in "AB"]
    others = [
        Document(id=f"N{n}", text=f"{NEAREST} {n}", timestamp=OLD, entities=("mailer",))
        for n in range(2)
    ]
    told = Document(**{"id": "A", "timestamp": OLD} | KNOWN_TO_HINDSIGHT[strategy])
    await hindsight.bank(bank_name, strategies=KNOWN_TO_HINDSIGHT).retain([*others, told])

    async def first(strategies):
        ledger = IncidentIndex(hindsight.bank(bank_name, strategies=strategies))
        for twin in twins:
            ledger.add(twin)
        return (await find_precedents(SEEN, ledger)).precedents[0].id

    assert await first({"semantic"} - {strategy}) == "B"
    assert await first({"semantic", strategy}) == "A"


async def test_the_same_history_gives_the_same_precedents(hindsight, endpoints):
    """Hindsight gives passages random ids, by which it breaks ties of entities and of dates."""
    records = [
        Incident(**record | {"title": f"{record['title']} on host {number}", "resolved_at": None})
        for number, record in enumerate(history(60))
    ]
    for number, record in enumerate(records[:30]):  # a busy day
        records[number] = record.model_copy(update={"occurred_at": NOW - timedelta(days=3)})
    reports = [one.seen().model_copy(update={"occurred_at": NOW}) for one in records[-3:]]
    answers = []
    for order in (records, records[::-1]):
        with fresh_bank_name(endpoints) as name:
            ledger = IncidentIndex(hindsight.bank(name, strategies={"semantic", "temporal"}))
            await ledger.memory.retain([to_document(record) for record in order])
            for record in order:
                ledger.add(record)
            await ledger.embed_all()
            answers.append([(await Arm().search(seen, ledger))[1] for seen in reports])
    assert answers[0][0].recalled_by == "hindsight"
    assert answers[0] == answers[1]
