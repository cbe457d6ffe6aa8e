"""The table that tracks which postmortems have been analysed and reviewed."""

from sqlalchemy import BigInteger, Boolean, Column, Table, Text

from oncall_memory.db.schema import incident_reference, metadata

write_ups = Table(
    "write_ups",
    metadata,
    incident_reference(primary_key=True),
    Column("change", BigInteger, nullable=False),  # of the incident, when this row was last true
    Column("digest", Text, nullable=False),  # of the text that was read
    Column("asked_model", Boolean, nullable=False),
    Column("to_review", Boolean, nullable=False),
)
