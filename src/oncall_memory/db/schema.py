"""What every table shares. A feature declares its own in its `tables.py`, on this `metadata`."""

from importlib import import_module
from pathlib import Path

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()
Time = DateTime(timezone=True)
# As a table's `info`: it is true only of the place where it was written, so backups leave it out.
TRANSIENT = {"transient": True}


def whole_schema() -> MetaData:
    """Import every package's tables, and return the complete SQLAlchemy metadata."""
    for path in sorted(Path(__file__).parents[1].glob("*/tables.py")):
        import_module(f"oncall_memory.{path.parent.name}.tables")
    return metadata


def incident_reference(*, primary_key: bool = False) -> Column[str]:
    """Return an `incident_id` column whose rows are deleted with their incident.

    Migrations use it too, so what it creates must not change.
    """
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
