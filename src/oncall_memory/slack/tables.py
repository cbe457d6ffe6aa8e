"""The tables of Slack. A change here needs a migration."""

from sqlalchemy import BigInteger, Column, Identity, Table, Text

from oncall_memory.db.schema import TRANSIENT, Time, incident_reference, metadata

threads = Table(
    "slack_threads",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("thread", Text, primary_key=True),
    incident_reference(),
    Column("report", Text),
)

requests = Table(
    "slack_requests",
    metadata,
    Column("id", Text, primary_key=True),
    Column("number", BigInteger, Identity(), nullable=False),
    Column("job", Text, nullable=False, index=True),
    Column("at", Time, nullable=False, index=True),
    Column("body", Text),  # null once it is answered; the id stays, to keep repeats out
    info=TRANSIENT,
)
