"""Add timelines, and group alerts by what is wrong instead of by their sender's group."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

Time = sa.DateTime(timezone=True)


def upgrade() -> None:
    incident = sa.ForeignKey("incidents.id", ondelete="CASCADE")
    op.create_table(
        "timeline",
        sa.Column("incident_id", sa.Text, incident, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("at", Time, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("logs", sa.Text),
        sa.Column("about", sa.Text),
    )
    op.execute(
        """INSERT INTO timeline (incident_id, key, number, at, kind, text)
        SELECT episode, md5(episode), 1, min(starts_at), 'alert', min(text)
        FROM alerts GROUP BY episode"""
    )
    op.execute(
        """INSERT INTO timeline (incident_id, key, number, at, kind, text, about)
        SELECT e.id, md5(d.id), 2, d.created_at, 'diagnosis', '', d.id
        FROM episodes e JOIN diagnoses d ON d.id = e.diagnosis_id"""
    )

    op.drop_column("episodes", "group_key")
    op.add_column("episodes", sa.Column("storm", sa.Text, index=True))
    for name, kind, value in (
        ("firings", sa.Integer, "1"),
        ("announced_firings", sa.Integer, "1"),
        ("truncated", sa.Boolean, "false"),
    ):
        op.add_column("episodes", sa.Column(name, kind, nullable=False, server_default=value))
        op.alter_column("episodes", name, server_default=None)

    op.create_index("ix_alerts_starts_at", "alerts", ["starts_at"])
    op.add_column("alerts", sa.Column("ends_at", Time))
    op.add_column("alerts", sa.Column("group_key", sa.Text, index=True))
    op.add_column("alerts", sa.Column("fault", sa.Text, index=True))
    op.add_column("alerts", sa.Column("rule", sa.Text))
    op.add_column("alerts", sa.Column("origin", sa.Text))
    op.add_column("alerts", sa.Column("seen", sa.JSON))
    op.create_table(
        "received_alerts",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("at", Time, nullable=False),
    )
    op.execute("INSERT INTO received_alerts SELECT key, starts_at FROM alerts")
