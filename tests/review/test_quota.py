"""What an import sends to the model, and how much of the model's quota that may take."""

import pytest
from sqlalchemy import text

from oncall_memory.app import open_app
from oncall_memory.imports.reader import read_files
from oncall_memory.jobs.consumers import Job, RetryLater
from oncall_memory.records.revisions import Actor
from oncall_memory.review.store import FOR_THE_MODEL
from oncall_memory.settings import Settings
from testkit.model_server import Completion

WRITE_UP = "# Queue {0} stalls\n\n## Summary\nQueue {0} stood still. Its disk had filled up.\n"
FILES = [(f"2026-03-0{n}-queue.md", WRITE_UP.format(n).encode()) for n in range(1, 8)]
NO_PICKS = '{"cause": [], "fix": [], "failed": []}'


async def import_and_read(app):
    await app.transfer.take(read_files(FILES).incidents, actor=Actor())
    await app.findings.catch_up()
    await app.findings.consumer.handle(Job("model", 0))


async def test_a_key_in_the_environment_sends_nothing(ledger_settings, model_server, monkeypatch):
    monkeypatch.delenv("ONCALL_MODEL", raising=False)
    monkeypatch.setenv("GROQ_API_KEY", "scripted-key")
    monkeypatch.setenv("GROQ_BASE_URL", model_server.origin)
    async with open_app(Settings(), hindsight=False) as app:
        await import_and_read(app)
        assert app.gateway and await app.findings.store.page(FOR_THE_MODEL, 1)
    assert model_server.requests == []


async def test_reading_stops_at_a_fifth_of_groqs_day_and_goes_on_the_next(
    ledger_settings, model_server
):
    fast = {"model_requests_per_minute": 10**6, "model_tokens_per_minute": 10**9}
    settings = model_server.settings("groq:openai/gpt-oss-120b", **fast)
    model_server.respond(Completion(NO_PICKS, input_tokens=9_000, output_tokens=1_000))
    async with open_app(settings, hindsight=False) as app:
        with pytest.raises(RetryLater):
            await import_and_read(app)
        with pytest.raises(RetryLater):  # also after a restart
            await app.findings.consumer.handle(Job("model", 0))
        assert len(model_server.requests) == 4

        async with app.database.transaction() as connection:
            await connection.execute(text("UPDATE model_calls SET at = at - interval '25 hours'"))
        await app.findings.consumer.handle(Job("model", 0))
        assert len(model_server.requests) == len(FILES)


async def test_the_preview_says_what_will_be_sent(ledger_api, model_server):
    async def notice(settings):
        ledger_api.oncall.settings = settings
        files = [("files", file) for file in FILES]
        preview = await ledger_api.post("/api/import?dry_run=true", files=files)
        return preview.json()["model_notice"]

    groq = "groq:openai/gpt-oss-120b"
    assert await notice(Settings(model="none")) is None
    assert "sends nothing" in await notice(model_server.settings(groq, model_findings=False))
    sent = await notice(model_server.settings(groq))
    assert f"sent to {groq}" in sent and "up to 7," in sent and "40,000 tokens a day" in sent
