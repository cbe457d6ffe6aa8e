"""Record the environment of a deploy or other change, unless it is production."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("changes", sa.Column("stage", sa.Text))
