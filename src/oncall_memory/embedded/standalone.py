"""Hindsight as a service of its own, set up as the embedded one is, on the team's Postgres."""

import os
import re
import sys
from contextlib import suppress
from typing import NoReturn

import psycopg
from psycopg import errors, sql
from sqlalchemy import URL, make_url

from oncall_memory.embedded.folder import Folder
from oncall_memory.embedded.hindsight import MODULE, environment
from oncall_memory.embedded.reflect import reflect_settings
from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.settings import Settings

# asyncpg knows these of libpq's parameters, and sends any other to Postgres, which refuses it.
_ASYNCPG_PARAMETERS = re.compile(
    r"host|port|user|password|passfile|application_name|options|target_session_attrs"
    r"|krbsrvname|gsslib|ssl(mode|cert|key|rootcert|crl|password|_m(in|ax)_protocol_version)"
)


def become_hindsight(settings: Settings, host: str, port: int) -> NoReturn:
    """Replace this process with a Hindsight server, first creating its Postgres database."""
    if not (settings.database_url and settings.hindsight_key):
        raise InputError(
            "Set ONCALL_DATABASE_URL (Postgres with pgvector) and ONCALL_HINDSIGHT_KEY."
        )
    ledger = make_url(settings.database_url.get_secret_value()).set(drivername="postgresql")
    name = f"{ledger.database}_hindsight"
    try:
        url = ledger.render_as_string(hide_password=False)
        with (
            psycopg.connect(url, autocommit=True) as connection,
            suppress(errors.DuplicateDatabase),
        ):
            if not connection.execute(
                "SELECT FROM pg_database WHERE datname = %s", [name]
            ).rowcount:
                connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    except psycopg.Error as error:
        raise UnavailableError(f"The database {name} could not be made: {error}") from None

    folder = Folder(settings.home)
    folder.root.mkdir(parents=True, exist_ok=True)
    own = {
        **(reflect_settings(settings) or {}),
        "HOST": host,
        "PORT": str(port),
        "DATABASE_URL": for_asyncpg(ledger.set(database=name)),
        "TENANT_API_KEY": settings.hindsight_key.get_secret_value(),
    }
    variables = environment(folder, own)
    os.chdir(folder.root)
    os.execve(sys.executable, [sys.executable, "-u", "-m", MODULE], variables)


def for_asyncpg(url: URL) -> str:
    """Render a database URL without the query parameters that asyncpg does not support."""
    unknown = [name for name in url.query if not _ASYNCPG_PARAMETERS.fullmatch(name)]
    return url.difference_update_query(unknown).render_as_string(hide_password=False)
