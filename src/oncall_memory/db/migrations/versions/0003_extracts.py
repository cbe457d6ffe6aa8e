"""Add a cache of what the word indexes hold of each incident."""

import sqlalchemy as sa
from alembic import op

from oncall_memory.db.schema import incident_reference

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "extracts",
        incident_reference(primary_key=True),
        sa.Column("change", sa.BigInteger, nullable=False),
        sa.Column("recipe", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
