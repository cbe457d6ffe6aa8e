"""The limits per minute, which processes share through Postgres."""

import asyncio
from datetime import timedelta

import pytest
from sqlalchemy import text

from oncall_memory.db.database import Database
from oncall_memory.llm.factory import make_gateway
from oncall_memory.llm.rate_limit import RateLimit
from oncall_memory.settings import Settings
from testkit.model_server import Completion
from tests.llm.questions import GOOD, GROQ, PROMPT, Finding

LONG = timedelta(hours=100)  # nothing refills by itself during a test


@pytest.fixture
async def database(database_url):
    database = Database(database_url)
    await database.migrate()
    yield database
    await database.aclose()


async def has_room(limit, tokens):
    waiting = asyncio.create_task(limit.wait(tokens))
    done, _ = await asyncio.wait([waiting], timeout=3)
    waiting.cancel()
    await asyncio.wait([waiting])
    return bool(done)


async def test_what_a_call_did_not_use_is_given_back(database, model_server):
    settings = model_server.settings(GROQ, model_tokens_per_minute=4000)
    gateway = make_gateway(settings, before_call=RateLimit(database, settings, LONG).wait)
    model_server.respond(Completion(GOOD, input_tokens=40, output_tokens=60))
    async with asyncio.timeout(120):  # each call reserves over 2,000
        for _ in range(5):
            assert (await gateway.ask(PROMPT, Finding)).value
    assert not await has_room(RateLimit(database, settings, LONG), 3600)


async def test_tokens_refill_gradually(database):
    limit = RateLimit(database, Settings(model_tokens_per_minute=8000), LONG)
    await limit.wait(8000)
    async with database.transaction() as connection:
        await connection.execute(text("UPDATE model_calls SET at = at - interval '25 hours'"))
    assert not await has_room(limit, 2100)
    await asyncio.wait_for(limit.wait(1900), 120)
