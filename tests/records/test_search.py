import json

from oncall_memory.records.rows import derive_missing
from tests.support.ledger import sql

RECORDS = [  # the newest first
    {"id": "room", "title": "The server room is hot", "description": "See INC-1 and INC-12"},
    {"id": "pods", "title": "Pods restart", "logs": "Reason: OOMKilled", "service": "checkout-api"},
    {"id": "oom", "title": "OOM in the indexer", "service": "checkout"},
    {"id": "INC-12", "title": "Wi-Fi in the café is down", "service": "checkouts"},
    {"id": "INC-1", "title": "Checksum error after hsync", "root_cause": "The disk is full"},
    {"id": "apart", "title": "A full backup", "symptoms": ["slow disk", "is full of retries"]},
    {"id": "ja", "title": "Redisの接続がタイムアウト", "ticket": "deadbeef42 at 10.0.0.15"},
    {
        "id": "long",
        "title": "Long",
        "narrative": " ".join(f"w{n}x" for n in range(30_000)) + " zebra",
    },
]
FOUND = {
    "hsync, checksum": ["INC-1"],
    "hsync,checksum": ["INC-1"],
    '"disk is full"': ["INC-1"],
    "“disk is full” hsync": ["INC-1"],
    '"full disk"': [],
    "why is the disk full?": ["apart", "INC-1"],
    "cafe": ["INC-12"],
    "CAFE\u0301": ["INC-12"],
    "OOM": ["oom", "pods"],
    "INC-1": ["INC-1", "room"],
    "inc-12": ["INC-12", "room"],
    "retry": ["apart"],
    "index": ["oom"],
    "wi-fi": ["INC-12"],
    "接続": ["ja"],
    "redis": ["ja"],
    "10.0.0.15": ["ja"],
    "beef42": ["ja"],
    "zebra": ["long"],
    "zebra hsync": [],
    "o'brien & | ! ( \\ :*": [],
    '"': [],
}


async def test_ordinary_queries_find_the_right_records_in_order(ledger_api):
    api = ledger_api
    dated = [r | {"occurred_at": f"2025-01-{28 - n}"} for n, r in enumerate(RECORDS)]
    await api.post("/api/import", files={"files": ("a.jsonl", "\n".join(map(json.dumps, dated)))})

    async def find(**filters):
        return (await api.read("/api/incidents", **filters))["items"]

    async def ids(**filters):
        return [item["id"] for item in await find(**filters)]

    assert {q: await ids(q=q) for q in FOUND} == FOUND
    assert await ids(q="OOM", order="newest") == ["oom", "pods"]  # an exact id, whatever the order
    assert await ids(q="disk full", order="oldest") == ["apart", "INC-1"]
    assert await ids(service="checkout") == ["pods", "oom"]
    assert await ids(service="Checkout API") == ["pods"]

    for q, field, words in [
        ("killed", "logs", ["Killed"]),
        ("cafe", "title", ["café"]),
        ('"disk is full"', "root_cause", ["disk is full"]),
        ("retry", "symptoms", ["retries"]),
        ("beef42", "extra", ["beef42"]),
    ]:
        (match,) = (await find(q=q))[0]["matches"]
        assert (match["field"], match["words"]) == (field, words)
        assert words[0] in match["excerpt"]

    # As an earlier release leaves its rows.
    sql(api, "UPDATE incidents SET search = NULL, derived = NULL, words = ''")
    await api.oncall.database.migrate(derive_missing)
    assert await ids(q='"disk is full"') == ["INC-1"]
