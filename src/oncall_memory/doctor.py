"""Tests the database, Hindsight and the model for `oncall doctor`, and suggests fixes."""

from collections.abc import AsyncIterator
from typing import Literal

from pydantic import BaseModel

from oncall_memory.app import App, open_app
from oncall_memory.connectors.models import Connector
from oncall_memory.demo.model_check import try_model
from oncall_memory.embedded.lease import Progress
from oncall_memory.errors import InputError, OncallError, UnavailableError
from oncall_memory.llm.factory import make_gateway
from oncall_memory.llm.protocol import FailureKind, Prompt
from oncall_memory.records.models import FrozenModel
from oncall_memory.settings import Settings

_MODEL_ADVICE: dict[FailureKind, str] = {
    "auth": "Set a valid key.",
    "rate_limit": "Wait a minute, and set ONCALL_MODEL_TOKENS_PER_MINUTE to your plan's limit.",
    "daily_quota": "Wait for the quota to refill. Diagnoses fall back on precedents meanwhile.",
    "timeout": "Raise ONCALL_MODEL_TIMEOUT, or use a faster model.",
    "unavailable": "Start the model's server, or correct ONCALL_MODEL_BASE_URL.",
}


Part = Literal[
    "database",
    "connector",
    "hindsight",
    "index",
    "model",
    "schema",
    "precedent",
    "look-alike",
    "cost",
]
State = Literal["ok", "warning", "failed"]


class Check(FrozenModel):
    """The result of one `oncall doctor` check, such as of the database, with advice."""

    part: Part
    state: State
    finding: str
    advice: str = ""


class _Probe(BaseModel):
    ok: bool


async def examine(settings: Settings, progress: Progress) -> AsyncIterator[Check]:
    """Check the database, connectors, Hindsight, its index and the model, one after another."""
    try:
        async with open_app(settings, progress) as app:
            async for check in _check_storage(app):
                yield check
    except OncallError as error:
        advice = (
            "Start Postgres, or correct ONCALL_DATABASE_URL."
            if settings.database_url
            else f"See the logs in {settings.home / 'logs'}, and check that its disk has room."
        )
        yield Check(part="database", state="failed", finding=str(error), advice=advice)
    yield await _check_model(settings)


async def examine_model(settings: Settings, progress: Progress) -> AsyncIterator[Check]:
    """Test the language model on four sample incidents, and yield pass or fail checks."""
    gateway = make_gateway(settings)
    if gateway is None:
        raise InputError("No model is set. Set ONCALL_MODEL or GROQ_API_KEY, and try again.")
    result = await try_model(gateway, progress)

    def tally(part: Part, did: str, cases: list[str], wrong: list[str], advice: str) -> Check:
        bad = [name for name in cases if name in wrong or name in result.failures]
        finding = f"It {did} in {len(cases) - len(bad)} of {len(cases)}"
        if not bad:
            return Check(part=part, state="ok", finding=f"{finding}.")
        finding = f"{finding}; not in: {', '.join(bad)}."
        state: State = "failed" if part == "schema" else "warning"
        return Check(part=part, state=state, finding=finding, advice=advice)

    without = [name for name in result.asked if name not in result.with_precedent]
    yield tally(
        "schema",
        "gave a readable answer",
        result.asked,
        [],
        next(iter(result.failures.values()), ""),
    )
    yield tally(
        "precedent",
        "cited the right past incident",
        result.with_precedent,
        result.missed,
        "Memory will help less with this model. Try a larger one.",
    )
    yield tally(
        "look-alike",
        "took no other failure for the same",
        without,
        result.misled,
        "Check its answers against the precedents, or try a larger model.",
    )
    if result.cost:
        finding = " ".join([f"A diagnosis took {result.cost}, on average.", *result.notes])
        yield Check(part="cost", state="ok", finding=finding)


async def _check_storage(app: App) -> AsyncIterator[Check]:
    await app.database.check_room()
    await app.database.check_writable()
    try:
        await app.alerts.queue.prepare()
    except UnavailableError as error:
        advice = "Until then, alerts are refused."
        yield Check(part="database", state="failed", finding=str(error), advice=advice)
        return
    counts = await app.listing.counts()
    finding = f"It takes writes, and holds {counts.resolved:,} resolved and {counts.open:,} open."
    advice = "" if counts.resolved else "There is nothing to remember yet: run `oncall import`."
    yield Check(
        part="database", state="warning" if advice else "ok", finding=finding, advice=advice
    )
    for connector in await app.connectors.all():
        yield _check_connector(connector)

    if not await app.indexing.wait_for_hindsight():
        advice = (
            "Start it, or correct ONCALL_HINDSIGHT_URL and ONCALL_HINDSIGHT_KEY."
            if app.settings.hindsight_url
            else f"See the logs in {app.settings.home / 'logs'}."
        )
        fault = app.hindsight.fault or "It does not answer."
        finding = f"{fault} Precedents are found by keyword only."
        yield Check(part="hindsight", state="failed", finding=finding, advice=advice)
        return
    yield Check(part="hindsight", state="ok", finding=f"It answers. The bank is {app.memory.name}.")
    yield await _check_index(app)


def _check_connector(connector: Connector) -> Check:
    name, since = connector.config.name, connector.succeeded_at
    error = connector.last_run and connector.last_run.error
    last = f"was last synced at {since:%F %H:%M} UTC" if since else "has never been synced"
    finding = f"{name} {'is stale: it ' * connector.stale}{last}."
    if not (connector.stale or error):
        return Check(part="connector", state="ok", finding=finding)
    advice = error or "Keep `oncall serve` or `oncall worker` running."
    state: State = "failed" if connector.stale and error else "warning"
    return Check(part="connector", state=state, finding=finding, advice=advice)


async def _check_index(app: App) -> Check:
    lag, (expected, _) = await app.outbox.lag(), await app.outbox.expected()
    held = await app.memory.count()
    if lag.stuck or held < expected:
        lost = max(0, expected - held)
        finding = f"Hindsight has lost {lost:,} records and keeps refusing {lag.stuck:,}."
        return Check(part="index", state="failed", finding=finding, advice="Run `oncall reindex`.")
    if lag.pending:
        finding = f"{lag.pending:,} changes wait for Hindsight, and are found by keyword only."
        advice = "A running `oncall serve` or `oncall worker` catches up by itself."
        return Check(part="index", state="warning", finding=finding, advice=advice)
    return Check(part="index", state="ok", finding=f"Up to date, with {expected:,} incidents.")


async def _check_model(settings: Settings) -> Check:
    try:
        gateway = make_gateway(settings)
    except OncallError as error:
        return Check(
            part="model", state="failed", finding=str(error), advice="Correct the setting."
        )
    if gateway is None:
        finding = "None is set, so answers are built from precedents alone."
        advice = "Set ONCALL_MODEL or GROQ_API_KEY to use one."
        return Check(part="model", state="warning", finding=finding, advice=advice)
    prompt = Prompt(instructions="Reply with one JSON object.", text='Reply with {"ok": true}.')
    reply = await gateway.ask(prompt, _Probe)
    if failure := reply.failure:
        advice = _MODEL_ADVICE.get(failure.kind, "Check ONCALL_MODEL, or try another model.")
        return Check(part="model", state="failed", finding=failure.message, advice=advice)
    finding = f"{gateway.name} answered in {reply.seconds:.1f} s."
    return Check(part="model", state="ok", finding=finding)
