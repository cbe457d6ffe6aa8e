"""Repair the records that release 0.1 imported, and complete the diagnoses that it saved."""

import json

import sqlalchemy as sa
from alembic import op

from oncall_memory.db.release_0_1 import Json, repair

revision = "0014"
down_revision = "0013"

_UNVOUCHED = """
    SELECT record,
        (SELECT json_agg(r ORDER BY number) FROM revisions r WHERE incident_id = id) AS revisions,
        (SELECT json_agg(s) FROM sources s WHERE incident_id = id) AS sources
    FROM incidents
    WHERE NOT EXISTS (SELECT FROM sources WHERE incident_id = id AND said->'remedies' IS NOT NULL)
"""
_SAVE_REVISION = (
    "UPDATE ledger_state SET change = change + 1",
    """UPDATE incidents SET record = CAST(:record AS json), revision = :number, updated_at = now(),
        change = (SELECT change FROM ledger_state) WHERE id = :id""",
    """INSERT INTO revisions (incident_id, number, at, kind, changes)
        VALUES (:id, :number, now(), 'imported', CAST(:changes AS json))""",
    """INSERT INTO outbox (id, change, urgent, due_at, failures, unanswered, delivered)
        SELECT :id, change, false, now(), 0, false, false FROM ledger_state
        ON CONFLICT (id) DO UPDATE SET change = excluded.change, delivered = false""",
)
_SAVE_SOURCE = """
    INSERT INTO sources (incident_id, file_key, file, key, stated, said, at)
    VALUES (:key, :file_key, :file, :key, false, '{}', now())
"""


def upgrade() -> None:
    connection = op.get_bind()
    for row in connection.execute(sa.text(_UNVOUCHED)).all():
        stored = {**row.record, "revisions": row.revisions or [], "sources": row.sources or []}
        _save(connection, row.record, stored, repair(stored))

    ungraded = "SELECT id, body FROM diagnoses WHERE strpos(body, 'same_failure') = 0"
    for id, body in connection.execute(sa.text(ungraded)).all():
        completed = json.dumps(json.loads(body, object_hook=_with_same_failure))
        saving = sa.text("UPDATE diagnoses SET body = :body WHERE id = :id")
        connection.execute(saving, {"id": id, "body": completed})


def _save(connection: sa.Connection, record: Json, stored: Json, repaired: Json) -> None:
    if repaired["revisions"] != stored["revisions"]:
        latest = repaired["revisions"][-1]
        values = {
            "id": record["id"],
            "record": json.dumps({**record, "remedies": repaired["remedies"]}),
            "number": latest["number"],
            "changes": json.dumps(latest["changes"]),
        }
        for statement in _SAVE_REVISION:
            connection.execute(sa.text(statement), values)
    if repaired["sources"] != stored["sources"]:
        connection.execute(sa.text(_SAVE_SOURCE), repaired["sources"][0])


def _with_same_failure(part: Json) -> Json:
    """Add the `same_failure` and `same_service` fields to a search result that 0.1 saved."""
    if "grade" not in part or "score" not in part:
        return part
    same_failure = "no" if part["grade"] == "low" else "yes"
    return {**part, "same_failure": same_failure, "same_service": part["grade"] == "direct_match"}
