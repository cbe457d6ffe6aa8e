"""The tables of alerts. A change here needs a migration."""

from sqlalchemy import JSON, Boolean, Column, ForeignKey, Integer, Table, Text, func

from oncall_memory.db.schema import Time, metadata

# The alerts behind one incident, and how far they have been answered.
episodes = Table(
    "episodes",
    metadata,
    Column("id", ForeignKey("incidents.id", ondelete="CASCADE"), primary_key=True),
    Column("storm", Text, index=True),  # which storm it collects, if it is one
    Column("firing", Boolean, nullable=False, default=True),
    Column("firings", Integer, nullable=False, default=1),
    Column("truncated", Boolean, nullable=False, default=False),  # the sender last left alerts out
    Column("doubt", Text),  # why an alert that stopped may not have recovered
    Column("pending", Boolean, nullable=False, default=False, index=True),  # a job has work to do
    Column("asked_model_at", Time, index=True),
    Column("diagnosis_id", Text),
    Column("announced", Boolean, nullable=False, default=False),
    Column("announced_firings", Integer, nullable=False, default=1),
    Column("thread", Text),
    Column("reminded", Boolean, nullable=False, default=False),
)

# The hashes that group an alert are null in rows of 0.1, until that alert is sent again.
alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("episode", ForeignKey("episodes.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("firing", Boolean, nullable=False),
    Column("starts_at", Time, nullable=False, index=True),
    Column("ends_at", Time),
    Column("changed_at", Time),
    Column("text", Text, nullable=False),
    Column("group_key", Text, index=True),
    Column("fault", Text, index=True),
    Column("rule", Text),
    Column("origin", Text),
    Column("seen", JSON),  # what an incident of its own would say, should a person split it off
    # The incident that a merge took it from. It holds that one's text, and is deleted with it.
    Column("merged_from", ForeignKey("incidents.id", ondelete="CASCADE"), index=True),
)

# Hashes only. They outlive a deleted incident, so that its alerts' end does not bring it back.
received = Table(
    "received_alerts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("at", Time, nullable=False, default=func.now()),
)
