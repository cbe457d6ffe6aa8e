"""Add Slack's threads, and the requests that come from them."""

import sqlalchemy as sa
from alembic import op

from oncall_memory.db.schema import incident_reference

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "slack_threads",
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("thread", sa.Text, primary_key=True),
        incident_reference(),
        sa.Column("report", sa.Text),
    )
    op.create_table(
        "slack_requests",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("job", sa.Text, nullable=False, index=True),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("body", sa.Text),
    )
    # Alerts that were announced before can be worked in their threads too.
    op.execute(
        "INSERT INTO slack_threads (channel, thread, incident_id) "
        "SELECT '', thread, id FROM episodes WHERE thread IS NOT NULL ON CONFLICT DO NOTHING"
    )
