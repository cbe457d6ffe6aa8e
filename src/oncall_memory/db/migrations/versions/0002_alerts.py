"""Add alerts, each incident's alert state, and a log of model calls for rate limiting."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Time = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "episodes",
        sa.Column(
            "id", sa.Text, sa.ForeignKey("incidents.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("group_key", sa.Text, nullable=False, index=True),
        sa.Column("firing", sa.Boolean, nullable=False),
        sa.Column("doubt", sa.Text),
        sa.Column("due_at", Time, index=True),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("asked_model_at", Time, index=True),
        sa.Column("diagnosis_id", sa.Text),
        sa.Column("announced", sa.Boolean, nullable=False),
        sa.Column("thread", sa.Text),
        sa.Column("reminded", sa.Boolean, nullable=False),
    )
    op.create_table(
        "alerts",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column(
            "episode",
            sa.Text,
            sa.ForeignKey("episodes.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("firing", sa.Boolean, nullable=False),
        sa.Column("starts_at", Time, nullable=False),
        sa.Column("changed_at", Time),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        "model_calls",
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("at", Time, nullable=False),
        sa.Column("tokens", sa.Integer, nullable=False),
    )
