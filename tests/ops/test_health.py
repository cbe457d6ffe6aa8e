"""The health report of a database that answers, but can take no write."""

import psycopg
import pytest

# Postgres's own error, from the statement that would have to write a temporary file.
FULL = """
CREATE FUNCTION generate_series(int, int) RETURNS SETOF int LANGUAGE plpgsql
    AS $$ BEGIN RAISE disk_full; END $$;
ALTER DATABASE "{database}" SET search_path = public, pg_catalog
"""
READ_ONLY = 'ALTER DATABASE "{database}" SET default_transaction_read_only = on'


@pytest.mark.parametrize(("fault", "said"), [(FULL, "disk is full"), (READ_ONLY, "read-only")])
async def test_a_ledger_that_takes_no_write_is_not_up(ledger_api, fault, said):
    app = ledger_api.oncall
    assert (await ledger_api.read("/api/health"))["ledger"]["state"] == "up"
    assert await ledger_api.read("/api/ready") == {"ready": True}  # though Hindsight is down
    with psycopg.connect(app.endpoints.database_url, autocommit=True) as connection:
        connection.execute(fault.format(database=connection.info.dbname))
    await app.database.aclose()  # new connections take the database's new settings
    ledger = (await ledger_api.read("/api/health"))["ledger"]
    assert ledger["state"] == "down" and said in ledger["message"]
    assert (await ledger_api.get("/api/ready")).status_code == 503


async def test_the_probe_really_writes_to_the_disk(ledger_api):
    app = ledger_api.oncall
    with psycopg.connect(app.endpoints.database_url, autocommit=True) as connection:
        connection.execute(f'ALTER DATABASE "{connection.info.dbname}" SET temp_file_limit = 0')
    await app.database.aclose()
    assert (await ledger_api.read("/api/health"))["ledger"]["state"] == "down"
