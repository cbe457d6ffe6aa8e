"""The table of stored embeddings."""

from sqlalchemy import Column, LargeBinary, Table, Text

from oncall_memory.db.schema import TRANSIENT, incident_reference, metadata

passage_vectors = Table(
    "passage_vectors",
    metadata,
    incident_reference(primary_key=True),
    Column("digest", Text, nullable=False),  # of the texts that were embedded
    Column("vectors", LargeBinary, nullable=False),
    info=TRANSIENT,
)
