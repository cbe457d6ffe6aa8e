"""Record the boilerplate lines that were skipped when each file was imported."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("sources", sa.Column("boilerplate", sa.JSON, nullable=False, server_default="[]"))
