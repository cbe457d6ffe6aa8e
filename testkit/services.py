"""Databases and banks of a test's own, on the Postgres and Hindsight that the session shares."""

import os
import shutil
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
from psycopg import sql

PROVIDER_PREFIXES = ("GROQ_", "OPENAI_", "ANTHROPIC_", "OLLAMA_", "HINDSIGHT_")


def is_configuration(variable):
    """Whether it could point a test at the developer's own data, or at a paid model."""
    ours = variable.startswith("ONCALL_") and not variable.startswith("ONCALL_TEST_")
    return ours or variable.startswith(PROVIDER_PREFIXES)


def clean_environment():
    return {name: value for name, value in os.environ.items() if not is_configuration(name)}


def missing(reason):
    """Skip on a developer's machine; fail in CI, where a skip would hide a gap."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require_program(name):
    return shutil.which(name) or missing(f"{name} is not on PATH")


def unique_name():
    return f"test_{uuid.uuid4().hex[:12]}"


@contextmanager
def fresh_database(endpoints, template=None):
    """Yield the URL of a database that is empty, or a copy of the one at the URL `template`.

    Any database whose name extends its name is dropped with it.
    """
    name, source = unique_name(), urlsplit(template).path[1:] if template else "template1"
    create = sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*map(sql.Identifier, (name, source)))
    with psycopg.connect(endpoints.database_url, autocommit=True) as admin:
        admin.execute(create)
    try:
        yield urlsplit(endpoints.database_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(endpoints.database_url, autocommit=True) as admin:
            query = "SELECT datname FROM pg_database WHERE starts_with(datname, %s)"
            for (found,) in admin.execute(query, [name]).fetchall():
                admin.execute(sql.SQL("DROP DATABASE {} (FORCE)").format(sql.Identifier(found)))


def hindsight_client(endpoints):
    key = endpoints.hindsight_key
    return httpx.Client(
        base_url=endpoints.hindsight_url,
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=120,
        trust_env=False,
        verify=endpoints.hindsight_url.startswith("https"),  # loading certificates is slow
    )


@contextmanager
def fresh_bank_name(endpoints):
    """Yield an unused bank name. Every bank whose name contains it is deleted afterwards."""
    name = unique_name()
    try:
        yield name
    finally:
        with hindsight_client(endpoints) as client:
            listing = client.get("/v1/default/banks", params={"q": name}).raise_for_status()
            for bank in listing.json()["banks"]:
                if name in bank["bank_id"]:
                    client.delete(f"/v1/default/banks/{bank['bank_id']}").raise_for_status()


@contextmanager
def fresh_variables(endpoints, template=None):
    """Yield the ONCALL_* variables of an empty ledger and an empty bank."""
    with fresh_database(endpoints, template) as database_url, fresh_bank_name(endpoints) as bank:
        yield {
            "ONCALL_DATABASE_URL": database_url,
            "ONCALL_HINDSIGHT_URL": endpoints.hindsight_url,
            "ONCALL_HINDSIGHT_KEY": endpoints.hindsight_key or "",
            "ONCALL_BANK": bank,
        }
