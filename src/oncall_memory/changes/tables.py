"""The table of changes. A change here needs a migration."""

from sqlalchemy import Column, Index, Table, Text

from oncall_memory.db.schema import Time, metadata

changes = Table(
    "changes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("service", Text, nullable=False),
    Column("service_key", Text, nullable=False),  # before aliases, which are a setting
    Column("summary", Text, nullable=False),
    Column("at", Time, nullable=False, index=True),
    Column("url", Text),
    Column("author", Text),
    Column("stage", Text),
    Index("ix_changes_service_key_at", "service_key", "at"),
)
