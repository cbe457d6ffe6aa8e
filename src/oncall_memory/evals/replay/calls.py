"""A replay's model calls. Each is a DBOS workflow, run here or, if there are any, by workers."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from dbos import DBOS

from oncall_memory.diagnosis.answer.claim import claim_schema
from oncall_memory.evals.replay.rows import AnswerKey, Manifest
from oncall_memory.evals.runs.budget import ask_or_pause
from oncall_memory.evals.runs.jobs import Checkpoints, join_pool, open_pool, queue_for
from oncall_memory.jobs.workers import WorkerPool
from oncall_memory.llm.protocol import Answer, Failure, Gateway, Prompt, Reply, Usage
from oncall_memory.settings import Settings

# Arguments are stored in the database, so a workflow is given the name of its gateway.
_gateways: dict[str, Gateway] = {}


@DBOS.workflow(name="replay_call")
async def _call(gateway_name: str, prompt: dict[str, str], labels: list[str]) -> dict[str, Any]:
    """One call and nothing else, so the workflow's own result is the only checkpoint it needs."""
    schema = claim_schema(tuple(labels))
    reply = await ask_or_pause(_gateways[gateway_name], Prompt(**prompt), schema)
    return {
        "value": reply.value and reply.value.model_dump(),
        "failure": reply.failure and reply.failure.model_dump(),
        "raw": reply.raw,
        "usage": reply.usage.model_dump(),
        "seconds": reply.seconds,
    }


@contextmanager
def _lending(name: str, gateway: Gateway) -> Iterator[None]:
    _gateways[name] = gateway
    try:
        yield
    finally:
        _gateways.pop(name, None)


class Calls:
    """The calls of a run, until it pauses or ends."""

    def __init__(
        self, manifest: Manifest, gateway: Gateway, crew: WorkerPool, at_once: int
    ) -> None:
        self.gateway = gateway
        self.checkpoints = Checkpoints(manifest.run_id)
        self.local_name = f"{manifest.run_id}-{id(self)}"
        self._labels = manifest.labels
        self._crew = crew
        self._at_once = at_once
        self._here = asyncio.Semaphore(at_once)

    @property
    def width(self) -> int:
        """How many to have under way. Workers get a backlog, so that none waits for us."""
        return 2 * self._crew.slots or self._at_once

    def gateway_for(self, key: AnswerKey, budget_share: float) -> Gateway:
        """A gateway that makes this answer's call only if it has not finished before."""
        return _Durable(self, key if budget_share == 1 else (*key, budget_share))

    async def make(self, key: tuple[object, ...], prompt: Prompt) -> dict[str, Any]:
        # With the prompt in the id, a reply is never paired with another prompt than its own.
        name = hashlib.sha256(repr((*key, prompt.instructions, prompt.text)).encode()).hexdigest()
        crew, request = self._crew, (prompt.model_dump(), self._labels)
        while True:
            if not crew.slots:
                async with self._here:
                    return await self.checkpoints.once(name, _call, self.local_name, *request)
            if reply := await self.checkpoints.queued(
                name, _call, crew.queue, *request, queue=crew.queue, staffed=lambda: crew.slots > 0
            ):
                return reply


@dataclass(frozen=True)
class _Durable:
    calls: Calls
    key: tuple[object, ...]

    @property
    def name(self) -> str:
        return self.calls.gateway.name

    @property
    def prompt_budget(self) -> int:
        return self.calls.gateway.prompt_budget

    async def ask(self, prompt: Prompt, schema: type[Answer]) -> Reply[Answer]:
        saved = await self.calls.make(self.key, prompt)
        return Reply(
            value=saved["value"] and schema.model_validate(saved["value"]),
            failure=saved["failure"] and Failure(**saved["failure"]),
            raw=saved["raw"],
            usage=Usage(**saved["usage"]),
            seconds=saved["seconds"],
        )


@asynccontextmanager
async def open_calls(
    database_url: str, settings: Settings, manifest: Manifest, gateway: Gateway, at_once: int
) -> AsyncIterator[Calls]:
    """Call it with the run's folder locked. On the way out, workers stop on what is unfinished."""
    async with open_pool(database_url, queue_for(settings)) as crew:
        calls = Calls(manifest, gateway, crew, at_once)
        await calls.checkpoints.recover()
        try:
            with _lending(calls.local_name, gateway):
                yield calls
        finally:
            await calls.checkpoints.recover()


@asynccontextmanager
async def serve_calls(
    database_url: str,
    settings: Settings,
    gateway: Gateway,
    *,
    at_once: int,
) -> AsyncIterator[None]:
    """Be a worker while this is open: make the calls of any replay that uses the same model."""
    queue = queue_for(settings)
    with _lending(queue, gateway):
        async with join_pool(database_url, queue, at_once):
            yield
