"""Move the scheduling of alert diagnoses to the background job queue."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("episodes", sa.Column("pending", sa.Boolean, index=True))
    op.execute("UPDATE episodes SET pending = due_at IS NOT NULL")
    op.alter_column("episodes", "pending", nullable=False)
    op.drop_column("episodes", "due_at")
    op.drop_column("episodes", "failures")
