"""Keep reviews, labels and relevance marks as decisions, and search open incidents' notes."""

import json

import sqlalchemy as sa
from alembic import op

from oncall_memory.db.release_0_2 import with_decisions

revision = "0016"
down_revision = "0015"

_DECIDED = """
    SELECT record,
        (SELECT json_agg(r ORDER BY number) FROM revisions r WHERE incident_id = id) AS revisions,
        (SELECT json_agg(m) FROM marks m WHERE incident_id = id) AS feedback,
        (SELECT json_agg(json_build_object(
            'at', reviewed_at, 'rejected', rejected, 'findings', undo->'values'->'findings'
        )) FROM write_ups WHERE incident_id = id AND reviewed_at IS NOT NULL) AS review
    FROM incidents
    WHERE CAST(record->'extra' AS text) ~ 'symptoms_confirmed|first_occurrence|not_the_same_as'
        OR id IN (SELECT incident_id FROM marks)
        OR id IN (SELECT incident_id FROM write_ups WHERE reviewed_at IS NOT NULL)
"""
_SAVE_RECORD = "UPDATE incidents SET record = CAST(:record AS json), derived = NULL WHERE id = :id"


def upgrade() -> None:
    incident = sa.ForeignKey("incidents.id", ondelete="CASCADE")
    decisions = op.create_table(
        "decisions",
        sa.Column("incident_id", sa.Text, incident, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True, index=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("changes", sa.JSON, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("undone_at", sa.DateTime(timezone=True)),
        sa.Column("undone_by", sa.Text),
    )
    connection = op.get_bind()
    for row in connection.execute(sa.text(_DECIDED)).all():
        beside = {"revisions": row.revisions, "feedback": row.feedback, "review": row.review}
        now, id = with_decisions(row.record | beside), row.record["id"]
        record = row.record | {"extra": now["extra"], "rulings": now["rulings"]}
        connection.execute(sa.text(_SAVE_RECORD), {"id": id, "record": json.dumps(record)})
        for decision in now["decisions"]:
            connection.execute(decisions.insert().values(incident_id=id, **decision))
    for column in ("rejected", "reviewed_at", "undo"):
        op.drop_column("write_ups", column)
    op.execute("UPDATE incidents SET derived = NULL WHERE status = 'open'")
