"""Add a cache of the embeddings of each incident's passages."""

import sqlalchemy as sa
from alembic import op

from oncall_memory.db.schema import incident_reference

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "passage_vectors",
        incident_reference(primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("vectors", sa.LargeBinary, nullable=False),
    )
