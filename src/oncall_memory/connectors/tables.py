"""The connectors' tables. A change here needs a migration."""

from secrets import token_hex

from sqlalchemy import JSON, Column, ForeignKey, Index, Table, Text, func
from sqlalchemy.dialects.postgresql import ARRAY

from oncall_memory.db.schema import Time, metadata

connectors = Table(
    "connectors",
    metadata,
    Column("id", Text, primary_key=True, default=lambda: token_hex(16)),  # a name may be reused
    Column("name", Text, nullable=False, unique=True),
    Column("config", JSON, nullable=False),
    Column("author", Text),
    Column("added_at", Time, nullable=False, default=func.now()),
    Column("due_at", Time, nullable=False, default=func.now()),
    Column("succeeded_at", Time),
    Column("last_run", JSON(none_as_null=True)),
    Column("boilerplate", JSON, nullable=False, default=list),  # lines that its documents share
    Column("issue_statuses", JSON, nullable=False, default=dict),  # the longest unchecked first
)

# The version of each file, page or issue that was last read.
items = Table(
    "connector_items",
    metadata,
    Column("connector_id", Text, ForeignKey("connectors.id", ondelete="CASCADE"), primary_key=True),
    Column("key", Text, primary_key=True),
    Column("version", Text, nullable=False),
    Column("not_read", ARRAY(Text), nullable=False),
)

# Links a record to the item that it came of. A link holds only digests, and outlives its connector
# and its record: one that refers to no record is what keeps a deleted record from coming back.
synced = Table(
    "synced_records",
    metadata,
    Column("connector_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("item_key", Text, nullable=False),
    Column("file_key", Text, nullable=False),  # as the importer knows it; a rename keeps it
    Column("fingerprints", ARRAY(Text), nullable=False),
    Column("incident_id", Text, ForeignKey("incidents.id", ondelete="SET NULL"), index=True),
    Column("runbook_id", Text, ForeignKey("runbooks.id", ondelete="SET NULL")),
    Column("action", Text, nullable=False),
    Column("at", Time, nullable=False),
    Index("ix_synced_records_fingerprints", "fingerprints", postgresql_using="gin"),
)
