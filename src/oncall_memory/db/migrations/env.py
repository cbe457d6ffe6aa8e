"""Alembic's entry point. It runs in the transaction that `database.migrate` holds."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    # Hindsight may share the database, and it uses Alembic's default table.
    version_table="ledger_version",
)
context.run_migrations()
