"""The ledger's tables. A change here needs a migration.

A subpackage declares its own in its `tables.py`, on the same `metadata`.
"""

from importlib import import_module
from pathlib import Path

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, TSVECTOR

metadata = MetaData()
Time = DateTime(timezone=True)
# As a table's `info`: it is true only of the place where it was written, so backups leave it out.
TRANSIENT = {"transient": True}


def whole_schema() -> MetaData:
    """`metadata`, with the tables of every subpackage."""
    for path in sorted(Path(__file__).parent.glob("*/tables.py")):
        import_module(f"{__package__}.{path.parent.name}.tables")
    return metadata


def incident_reference(*, primary_key: bool = False) -> Column[str]:
    """A reference that goes when its incident is deleted."""
    target = ForeignKey("incidents.id", ondelete="CASCADE")
    return Column(
        "incident_id", Text, target, nullable=False, primary_key=primary_key, index=not primary_key
    )


# One row. Every write locks it and raises `change`, so changes commit in the order of their
# numbers and a reader that has seen one has seen all before it.
state = Table(
    "ledger_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("change", BigInteger, nullable=False),
    Column("last_deletion", BigInteger, nullable=False),
    Column("bank", Text),  # the memory bank that the outbox has been filling
)

incidents = Table(
    "incidents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("record", JSON, nullable=False),  # all but the logs
    Column("logs", Text, nullable=False),
    Column("log_digest", Text, nullable=False),
    Column("corrected", ARRAY(Text), nullable=False),
    Column("revision", Integer, nullable=False),
    Column("change", BigInteger, nullable=False, index=True),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time, nullable=False),
    # Derived from the record, for listing.
    Column("status", Text, nullable=False),
    Column("service", Text, index=True),
    Column("category", Text),
    Column("listed_at", Time, nullable=False, index=True),
    Column("duplicate_of", Text, index=True),
    Column("words", Text, nullable=False),
    Column("search", TSVECTOR),
    Column("summary", JSON(none_as_null=True)),  # of a record that is too long to list whole
    Column("derived", Integer),  # the revision that these were derived from
    Index("ix_incidents_search", "search", postgresql_using="gin"),
    Index("ix_incidents_stale", "id", postgresql_where=text("derived IS DISTINCT FROM revision")),
)

revisions = Table(
    "revisions",
    metadata,
    incident_reference(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("at", Time, nullable=False),
    Column("kind", Text, nullable=False),
    Column("author", Text),
    Column("changes", JSON, nullable=False),
    Column("summary", JSON(none_as_null=True)),  # of changes that are too long to show whole
)

# Only a cache: what the word indexes hold of an incident, as of its `change`.
extracts = Table(
    "extracts",
    metadata,
    incident_reference(primary_key=True),
    Column("change", BigInteger, nullable=False),
    Column("recipe", Text, nullable=False),
    Column("body", Text, nullable=False),
    info=TRANSIENT,
)

# Incidents that memory does not hold up to date, written in the transaction of the change.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("change", BigInteger, nullable=False),
    Column("urgent", Boolean, nullable=False),
    Column("due_at", Time, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("unanswered", Boolean, nullable=False),
    Column("delivered", Boolean, nullable=False),
    info=TRANSIENT,
)

requests = Table(
    "idempotent_requests",
    metadata,
    Column("key_hash", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    incident_reference(),
    Column("remembered", Text, nullable=False),
    Column("created_at", Time, nullable=False, server_default=func.now()),
)

feedback = Table(
    "marks",
    metadata,
    Column("subject", Text, primary_key=True),
    incident_reference(primary_key=True),
    Column("seen", Text, nullable=False),
    Column("relevant", Boolean, nullable=False),
    Column("author", Text),
    Column("at", Time, nullable=False),
    Column("change", BigInteger, nullable=False, index=True),
)

diagnoses = Table(
    "diagnoses",
    metadata,
    Column("id", Text, primary_key=True),
    Column("created_at", Time, nullable=False, index=True),
    Column("subject", Text, nullable=False, index=True),
    Column("quotes", ARRAY(Text), nullable=False),
    Column("resolved_as", Text, index=True),  # the incident that the diagnosed report became
    Column("incident_id", Text, index=True),  # the open incident that it was made for
    Column("body", Text, nullable=False),
    Index("ix_diagnoses_quotes", "quotes", postgresql_using="gin"),
)

# Of the last minute only.
model_calls = Table(
    "model_calls",
    metadata,
    Column("model", Text, nullable=False),
    Column("at", Time, nullable=False),
    Column("tokens", Integer, nullable=False),
    info=TRANSIENT,
)
