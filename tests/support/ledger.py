"""Looking at the ledger from below."""

import json

import psycopg

from oncall_memory.db.schema import whole_schema

RESOLVE = "/api/incidents/resolve"


def sql(api, statement, *values):
    """It blocks the server's loop, so a lock that the server holds must fail it, not hang it."""
    url = api.oncall.endpoints.database_url
    with psycopg.connect(url, options="-c lock_timeout=20s") as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


async def everything(api):
    """The rows of every table, by its name."""
    names = list(whole_schema().tables)
    each = ", ".join(f"(SELECT coalesce(json_agg(t), '[]') FROM {name} t)" for name in names)
    async with api.oncall.database.reading() as connection:
        found = await connection.exec_driver_sql(f"SELECT {each}")
        return dict(zip(names, found.one(), strict=True))


async def all_text(api):
    return json.dumps(await everything(api))


async def record_of(api, id):
    return (await api.read(f"/api/incidents/{id}"))["incident"]
