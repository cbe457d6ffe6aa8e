"""The ledger's tables. A change here needs a migration."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    Table,
    Text,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, TSVECTOR

from oncall_memory.db.schema import TRANSIENT, Time, incident_reference, metadata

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

# The latest relevance decision on each report and precedent, as ranking reads it.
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

# A decision has a row for each record that it concerns.
decisions = Table(
    "decisions",
    metadata,
    incident_reference(primary_key=True),
    Column("id", Text, primary_key=True, index=True),
    Column("kind", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("changes", JSON, nullable=False),  # what it did to this record's fields
    Column("details", JSON, nullable=False),
    Column("at", Time, nullable=False),
    Column("author", Text),
    Column("undone_at", Time),
    Column("undone_by", Text),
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

# Only what the record's revisions do not say already: remedies and resolutions are read from those.
events = Table(
    "timeline",
    metadata,
    incident_reference(primary_key=True),
    # A hash of the sender's own id for it, so that a retry adds nothing; otherwise random.
    Column("key", Text, primary_key=True),
    Column("number", Integer, nullable=False),  # orders events of the same moment
    Column("at", Time, nullable=False),
    Column("kind", Text, nullable=False),
    Column("author", Text),
    Column("text", Text, nullable=False),
    Column("logs", Text),  # the start of what was pasted; the record has all of it
    Column("about", Text),  # a saved diagnosis, or another incident
)
