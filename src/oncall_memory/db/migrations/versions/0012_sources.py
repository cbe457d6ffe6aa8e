"""Record which imported file gave each incident its values. Earlier imports have no source."""

import sqlalchemy as sa
from alembic import op

from oncall_memory.db.schema import incident_reference

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "sources",
        incident_reference(primary_key=True),
        sa.Column("file_key", sa.Text, primary_key=True, index=True),
        sa.Column("file", sa.Text, nullable=False),
        sa.Column("sheet", sa.Text),
        sa.Column("line", sa.Integer),
        sa.Column("key", sa.Text, nullable=False, index=True),
        sa.Column("stated", sa.Boolean, nullable=False),
        sa.Column("said", sa.JSON, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
    )
