"""Keep track of which write-ups were read for findings, and of their reviews."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    incident = sa.ForeignKey("incidents.id", ondelete="CASCADE")
    op.create_table(
        "write_ups",
        sa.Column("incident_id", sa.Text, incident, primary_key=True),
        sa.Column("change", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("asked_model", sa.Boolean, nullable=False),
        sa.Column("to_review", sa.Boolean, nullable=False),
        sa.Column("rejected", ARRAY(sa.Text), nullable=False),
        sa.Column("reviewed_at", sa.DateTime(timezone=True)),
        sa.Column("undo", sa.JSON),
    )
