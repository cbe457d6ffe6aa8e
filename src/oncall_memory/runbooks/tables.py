"""The table of runbooks. A change here needs a migration."""

from sqlalchemy import Column, Table, Text

from oncall_memory.db.schema import Time, metadata

runbooks = Table(
    "runbooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("body", Text, nullable=False),  # JSON
    Column("stored_at", Time, nullable=False),
    Column("author", Text),
)
