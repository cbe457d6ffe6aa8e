"""Looking at the ledger from below."""

import psycopg

from oncall_memory.incidents.tables import whole_schema

RESOLVE = "/api/incidents/resolve"


def sql(api, statement, *values):
    """It blocks the server's loop, so a lock that the server holds must fail it, not hang it."""
    url = api.oncall.endpoints.database_url
    with psycopg.connect(url, options="-c lock_timeout=20s") as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


def all_text(api):
    """Every row of every table."""
    rows = " UNION ALL ".join(f"SELECT t::text FROM {name} t" for name in whole_schema().tables)
    return "\n".join(text for (text,) in sql(api, rows))


async def record_of(api, id):
    return (await api.read(f"/api/incidents/{id}"))["incident"]
