"""Create the ledger."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

from oncall_memory.db.schema import Time, incident_reference

revision = "0001"
down_revision = None


def upgrade() -> None:
    state = op.create_table(
        "ledger_state",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("change", sa.BigInteger, nullable=False),
        sa.Column("last_deletion", sa.BigInteger, nullable=False),
        sa.Column("bank", sa.Text),
    )
    op.bulk_insert(state, [{"id": 1, "change": 0, "last_deletion": 0}])
    op.create_table(
        "incidents",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("record", sa.JSON, nullable=False),
        sa.Column("logs", sa.Text, nullable=False),
        sa.Column("log_digest", sa.Text, nullable=False),
        sa.Column("corrected", ARRAY(sa.Text), nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("change", sa.BigInteger, nullable=False, index=True),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("service", sa.Text, index=True),
        sa.Column("category", sa.Text),
        sa.Column("listed_at", Time, nullable=False, index=True),
        sa.Column("words", sa.Text, nullable=False),
    )
    op.create_table(
        "revisions",
        incident_reference(primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("at", Time, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("changes", sa.JSON, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("change", sa.BigInteger, nullable=False),
        sa.Column("urgent", sa.Boolean, nullable=False),
        sa.Column("due_at", Time, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("unanswered", sa.Boolean, nullable=False),
        sa.Column("delivered", sa.Boolean, nullable=False),
    )
    op.create_table(
        "idempotent_requests",
        sa.Column("key_hash", sa.Text, primary_key=True),
        sa.Column("fingerprint", sa.Text, nullable=False),
        incident_reference(),
        sa.Column("remembered", sa.Text, nullable=False),
    )
    op.create_table(
        "marks",
        sa.Column("subject", sa.Text, primary_key=True),
        incident_reference(primary_key=True),
        sa.Column("seen", sa.Text, nullable=False),
        sa.Column("relevant", sa.Boolean, nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("at", Time, nullable=False),
        sa.Column("change", sa.BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "diagnoses",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("subject", sa.Text, nullable=False, index=True),
        sa.Column("quotes", ARRAY(sa.Text), nullable=False),
        sa.Column("resolved_as", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_index("ix_diagnoses_quotes", "diagnoses", ["quotes"], postgresql_using="gin")
