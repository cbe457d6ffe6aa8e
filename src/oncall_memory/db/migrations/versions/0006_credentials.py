"""Add personal tokens and sign-in sessions."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    # A restore runs the migrations again, and leaves this table as it is.
    op.create_table(
        "credentials",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_by", sa.Text),
        sa.Column("expires_at", sa.DateTime(timezone=True)),
        if_not_exists=True,
    )
    op.create_index(
        "ix_credentials_token_name",
        "credentials",
        ["name"],
        unique=True,
        postgresql_where=sa.text("kind = 'token'"),
        if_not_exists=True,
    )
