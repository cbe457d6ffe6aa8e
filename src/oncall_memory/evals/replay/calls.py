"""A replay's model calls. Each is a DBOS workflow, run here or, if there are any, by workers.

Importing this module loads DBOS.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from dbos import DBOS, SetWorkflowID
from pydantic import TypeAdapter

from oncall_memory.db.database import Database
from oncall_memory.diagnosis.answer.claim import claim_schema
from oncall_memory.evals.replay.rows import AnswerKey, Manifest
from oncall_memory.evals.runs.budget import ProxyGateway, ask_or_pause
from oncall_memory.jobs.engine import open_jobs
from oncall_memory.jobs.workers import WorkerPool, watching, working
from oncall_memory.llm.protocol import Answer, Gateway, Prompt, Reply
from oncall_memory.settings import Settings

_ABANDONED_AFTER = timedelta(days=30)
_PREFIX = "run/"
_POLL = 0.2  # seconds between looks at a queued workflow
_ACTIVE = ["ENQUEUED", "PENDING"]
_UNFINISHED = [*_ACTIVE, "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_REPLY = TypeAdapter(Reply[Any])

# Arguments are stored in the database, so a workflow is given the name of its gateway.
_gateways: dict[str, Gateway] = {}


@DBOS.workflow(name="replay_call")
async def _call(gateway_name: str, prompt: dict[str, str], labels: list[str]) -> Any:
    """Ask the model for one diagnosis, as a DBOS workflow whose result survives a restart."""
    schema = claim_schema(tuple(labels))
    return _REPLY.dump_python(await ask_or_pause(_gateways[gateway_name], Prompt(**prompt), schema))


class DurableCalls:
    """Checkpoints a replay's model calls, so that resuming repeats none that has finished."""

    def __init__(
        self, manifest: Manifest, gateway: Gateway, workers: WorkerPool, at_once: int
    ) -> None:
        self.prefix = f"{_PREFIX}{manifest.run_id}/"  # of its workflows' ids
        self._labels = manifest.labels
        self._gateway = gateway
        self._workers = workers
        self._at_once = at_once
        self._local_slots = asyncio.Semaphore(at_once)

    @property
    def at_once(self) -> int:
        """How many model calls to keep in flight. With workers, it is twice their capacity."""
        return 2 * self._workers.slots or self._at_once

    def gateway_for(self, key: AnswerKey, budget_share: float) -> Gateway:
        """Return a model client for one diagnosis, which reuses a checkpointed reply."""
        ask = partial(self._ask, key if budget_share == 1 else (*key, budget_share))
        return ProxyGateway(self._gateway.name, self._gateway.prompt_budget, ask)

    async def discard(self, *, only_unfinished: bool = False) -> None:
        """Delete this replay's checkpointed model calls, so that they would be made again."""
        status = _UNFINISHED if only_unfinished else None
        await _delete_workflows(workflow_id_prefix=self.prefix, status=status)

    async def _ask(
        self, key: tuple[object, ...], prompt: Prompt, schema: type[Answer]
    ) -> Reply[Answer]:
        # With the prompt in the id, a reply is never paired with another prompt than its own.
        digest = hashlib.sha256(repr((*key, prompt.instructions, prompt.text)).encode())
        id, request = self.prefix + digest.hexdigest(), (prompt.model_dump(), self._labels)
        if (saved := await self._ask_workers(id, *request)) is None:
            async with self._local_slots:
                with SetWorkflowID(id):
                    saved = await _call(self.prefix, *request)
        reply = _REPLY.validate_python(saved)
        return replace(reply, value=reply.value and schema.model_validate(reply.value))

    async def _ask_workers(self, id: str, prompt: dict[str, str], labels: list[str]) -> Any:
        """Have a worker process make a model call, and return its reply. None if no worker."""
        if not self._workers.slots:
            return None
        queue = self._workers.queue
        with SetWorkflowID(id):
            handle = await DBOS.enqueue_workflow_async(queue, _call, queue, prompt, labels)
        while (await handle.get_status()).status in _ACTIVE:
            if not self._workers.slots:
                await DBOS.delete_workflow_async(id)
                return None
            await asyncio.sleep(_POLL)
        return await handle.get_result()


@asynccontextmanager
async def open_calls(
    database_url: str, settings: Settings, manifest: Manifest, gateway: Gateway, at_once: int
) -> AsyncIterator[DurableCalls]:
    """Start DBOS, and yield a `DurableCalls` that checkpoints one replay's model calls.

    The replay's folder must be locked.
    """
    async with (
        open_jobs(database_url),
        aclosing(Database(database_url)) as database,
        watching(database, _queue_for(settings)) as workers,
    ):
        calls = DurableCalls(manifest, gateway, workers, at_once)
        await calls.discard(only_unfinished=True)  # whoever began them is gone
        long_ago = datetime.now(UTC) - _ABANDONED_AFTER
        await _delete_workflows(workflow_id_prefix=_PREFIX, end_time=long_ago.isoformat())
        _gateways[calls.prefix] = gateway
        try:
            yield calls
        finally:
            _gateways.pop(calls.prefix, None)
            await calls.discard(only_unfinished=True)  # so that the workers stop


@asynccontextmanager
async def serve_calls(
    database_url: str, settings: Settings, gateway: Gateway, *, at_once: int
) -> AsyncIterator[None]:
    """Act as a worker inside the block, making model calls for replays that use this model."""
    queue = _queue_for(settings)
    _gateways[queue] = gateway
    async with (
        open_jobs(database_url, queues=[queue]),
        aclosing(Database(database_url)) as database,
        working(database, queue, at_once),
    ):
        yield


def _queue_for(settings: Settings) -> str:
    """Return a job queue's name, shared only by processes with the same model settings."""
    alike = (settings.model, settings.completion_tokens, settings.reasoning_effort)
    return f"model-{hashlib.sha256(repr(alike).encode()).hexdigest()[:16]}"


async def _delete_workflows(**filters: Any) -> None:
    while found := await DBOS.list_workflows_async(
        load_input=False, load_output=False, limit=5_000, **filters
    ):
        await DBOS.delete_workflows_async([workflow.workflow_id for workflow in found])
