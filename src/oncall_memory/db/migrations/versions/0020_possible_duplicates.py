"""The pairs of records that an import could not tell apart."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    new, earlier = (sa.ForeignKey("incidents.id", ondelete="CASCADE") for _ in range(2))
    op.create_table(
        "possible_duplicates",
        sa.Column("incident_id", sa.Text, new, primary_key=True),
        sa.Column("earlier_id", sa.Text, earlier, nullable=False, index=True),
    )
