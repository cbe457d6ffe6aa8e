"""The table of timelines. A change here needs a migration."""

from sqlalchemy import Column, Integer, Table, Text

from oncall_memory.incidents.tables import Time, incident_reference, metadata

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
