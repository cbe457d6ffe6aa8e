"""Add connectors, the versions that they have read, and the records that came of those."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    time = sa.DateTime(timezone=True)
    op.create_table(
        "connectors",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("config", sa.JSON, nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("added_at", time, nullable=False),
        sa.Column("due_at", time, nullable=False),
        sa.Column("succeeded_at", time),
        sa.Column("last_run", sa.JSON),
        sa.Column("boilerplate", sa.JSON, nullable=False),
        sa.Column("issue_statuses", sa.JSON, nullable=False),
    )
    connector = sa.ForeignKey("connectors.id", ondelete="CASCADE")
    op.create_table(
        "connector_items",
        sa.Column("connector_id", sa.Text, connector, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("not_read", ARRAY(sa.Text), nullable=False),
    )
    incident = sa.ForeignKey("incidents.id", ondelete="SET NULL")
    op.create_table(
        "synced_records",
        sa.Column("connector_id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("item_key", sa.Text, nullable=False),
        sa.Column("file_key", sa.Text, nullable=False),
        sa.Column("fingerprints", ARRAY(sa.Text), nullable=False),
        sa.Column("incident_id", sa.Text, incident, index=True),
        sa.Column("runbook_id", sa.Text, sa.ForeignKey("runbooks.id", ondelete="SET NULL")),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("at", time, nullable=False),
        sa.Index("ix_synced_records_fingerprints", "fingerprints", postgresql_using="gin"),
    )
