"""Have the stored write-ups looked at again, for their impact, trigger and action items."""

from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    # Their digests stay, so their findings do, and no model is asked a second time.
    op.execute("UPDATE write_ups SET change = -1")
