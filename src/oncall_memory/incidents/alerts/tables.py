"""The tables of alerts. A change here needs a migration."""

from sqlalchemy import Boolean, Column, ForeignKey, Table, Text

from oncall_memory.incidents.tables import Time, metadata

# The alerts that fired together, as one incident, and how far they have been answered.
episodes = Table(
    "episodes",
    metadata,
    Column("id", ForeignKey("incidents.id", ondelete="CASCADE"), primary_key=True),
    Column("group_key", Text, nullable=False, index=True),
    Column("firing", Boolean, nullable=False),
    Column("doubt", Text),  # why an alert that stopped may not have recovered
    Column("pending", Boolean, nullable=False, index=True),  # there is something to do or say
    Column("asked_model_at", Time, index=True),
    Column("diagnosis_id", Text),
    Column("announced", Boolean, nullable=False),
    Column("thread", Text),
    Column("reminded", Boolean, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("episode", ForeignKey("episodes.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("firing", Boolean, nullable=False),
    Column("starts_at", Time, nullable=False),
    Column("changed_at", Time),
    Column("text", Text, nullable=False),
)
