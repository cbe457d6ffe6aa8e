"""The table of recent model calls, by which processes share a rate limit."""

from sqlalchemy import Column, Integer, Table, Text

from oncall_memory.db.schema import TRANSIENT, Time, metadata

# Of the last minute only, or of the last day for reading in the background.
model_calls = Table(
    "model_calls",
    metadata,
    Column("model", Text, nullable=False),
    Column("at", Time, nullable=False),
    Column("tokens", Integer, nullable=False),
    info=TRANSIENT,
)
