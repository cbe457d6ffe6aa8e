"""The tables of sources and of possible duplicates. A change here needs a migration."""

from sqlalchemy import JSON, Boolean, Column, ForeignKey, Integer, Table, Text

from oncall_memory.db.schema import Time, incident_reference, metadata

# The fields are those of `sources.RecordSource`.
sources = Table(
    "sources",
    metadata,
    incident_reference(primary_key=True),
    Column("file_key", Text, primary_key=True, index=True),
    Column("file", Text, nullable=False),
    Column("sheet", Text),
    Column("line", Integer),
    Column("key", Text, nullable=False, index=True),
    Column("stated", Boolean, nullable=False),
    Column("said", JSON, nullable=False),
    Column("boilerplate", JSON, nullable=False, server_default="[]"),
    Column("at", Time, nullable=False),
)

# A record that an import created, and the earlier one that it may be a copy of.
possible_duplicates = Table(
    "possible_duplicates",
    metadata,
    incident_reference(primary_key=True),
    Column(
        "earlier_id", ForeignKey("incidents.id", ondelete="CASCADE"), nullable=False, index=True
    ),
)
