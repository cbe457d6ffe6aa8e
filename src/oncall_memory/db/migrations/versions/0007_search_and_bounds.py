"""Add a word index, summaries of long records and revisions, and columns for retention.

The ledger fills `search` and `summary` itself, after it has migrated.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import TSVECTOR

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("incidents", sa.Column("search", TSVECTOR))
    op.add_column("incidents", sa.Column("summary", sa.JSON))
    op.add_column("incidents", sa.Column("derived", sa.Integer))
    op.create_index("ix_incidents_search", "incidents", ["search"], postgresql_using="gin")
    stale = sa.text("derived IS DISTINCT FROM revision")
    op.create_index("ix_incidents_stale", "incidents", ["id"], postgresql_where=stale)
    op.add_column("incidents", sa.Column("duplicate_of", sa.Text, index=True))
    op.add_column("revisions", sa.Column("summary", sa.JSON))

    time = sa.DateTime(timezone=True)
    now = sa.Column("created_at", time, nullable=False, server_default=sa.func.now())
    op.add_column("idempotent_requests", now)

    op.add_column("diagnoses", sa.Column("incident_id", sa.Text, index=True))
    op.create_index("ix_diagnoses_resolved_as", "diagnoses", ["resolved_as"])
    op.create_index("ix_diagnoses_created_at", "diagnoses", ["created_at"])
    # Not through a cast of the whole body, which fails on a model's reply that holds \u0000.
    quoted = r'"resolved_as":null,"incident_id":("(?:[^"\\]|\\.)*")'
    found = "CAST(substring(body FROM :quoted) AS json) #>> '{}'"
    op.execute(sa.text(f"UPDATE diagnoses SET incident_id = {found}").bindparams(quoted=quoted))
