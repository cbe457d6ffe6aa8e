"""The findings themselves are part of the record. This is the bookkeeping around them."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY

from oncall_memory.db.schema import Time, incident_reference, metadata

write_ups = Table(
    "write_ups",
    metadata,
    incident_reference(primary_key=True),
    Column("change", BigInteger, nullable=False),  # of the incident, when this row was last true
    Column("digest", Text, nullable=False),  # of the text that was read
    Column("asked_model", Boolean, nullable=False),
    Column("to_review", Boolean, nullable=False),
    Column("rejected", ARRAY(Text), nullable=False),  # digests, so that they are not offered again
    Column("reviewed_at", Time),
    Column("undo", JSON(none_as_null=True)),  # what the last review replaced
)
