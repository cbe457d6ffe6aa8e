"""Runs one attempt: the agent proposes an action, and the task scores it.

An error in the task counts as a bad attempt, and the agent is told. An error in the agent or its
memory is recorded separately, since the task was never tried.
"""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from oncall_memory.errors import UnavailableError
from oncall_memory.evals.runs.progress import Paused
from oncall_memory.evals.trials.protocol import Agent, Proposal, Result, Task, Turn
from oncall_memory.evals.trials.rows import RunFailure
from oncall_memory.llm.protocol import Failure, Prompt, Usage
from oncall_memory.masking.secrets import mask
from oncall_memory.text.wording import clip

Fields = dict[str, Any]  # of a `RunRow`

_MODELS_OWN_FAULTS = ("unparsable", "empty")  # bad attempts; any other fault is an outage


@dataclass(frozen=True, kw_only=True)
class LoggedProposal(Proposal):
    """An agent's proposed action, with extras to log: the raw reply, stderr and any model error."""

    instructions: str = ""
    raw_reply: str | None = None
    stderr: str = ""
    fault: Failure | None = None  # of the model, which then proposed nothing


class UserCodeError(Exception):
    """Raised when the agent, task or memory under test fails, times out or replies wrongly."""

    def __init__(self, message: str, stderr: str = "") -> None:
        super().__init__(message)
        self.stderr = stderr


async def call(function: Callable[..., Any], *arguments: object, timeout: float) -> Any:
    """Call a user's sync or async function with a timeout, raising `UserCodeError` on failure."""
    try:
        async with asyncio.timeout(timeout) as deadline:
            if any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
                return await function(*arguments)
            value = await _in_thread(function, *arguments)
            return await value if inspect.isawaitable(value) else value
    except (Paused, UnavailableError, UserCodeError):
        raise  # the first two are about our own services, and pause the trial
    except (Exception, SystemExit) as error:
        if deadline.expired():
            stderr = getattr(error.__cause__, "stderr", "")
            raise UserCodeError(f"it took more than {timeout:g} s", stderr) from None
        raise UserCodeError(f"{type(error).__name__}: {error}") from error


async def _in_thread(function: Callable[..., Any], *arguments: object) -> Any:
    """Call in a new thread, since asyncio's pool is small and waits at exit for hung calls."""
    ended: Future[tuple[Any, BaseException | None]] = Future()
    ended.set_running_or_notify_cancel()

    def run() -> None:
        try:
            ended.set_result((function(*arguments), None))
        except BaseException as error:
            ended.set_result((None, error))

    threading.Thread(target=run, daemon=True).start()
    value, error = await asyncio.wrap_future(ended)
    if error:
        raise error
    return value


async def take_turn(agent: Agent, task: Task, turn: Turn, timeout: float) -> Fields:
    """Have the agent propose an action and the task score it. Returns `RunRow` fields."""
    try:
        proposal = await call(agent, turn, timeout=timeout)
        fields = _proposed(proposal, turn)
    except UserCodeError as error:
        return failed("agent", error)
    if isinstance(proposal, LoggedProposal) and (fault := proposal.fault):
        if fault.kind not in _MODELS_OWN_FAULTS:
            return fields | failed("agent", UserCodeError(f"{fault.kind}: {fault.message}"))
        fields["action"], result = None, _crash(f"no usable proposal ({fault.kind})")
    else:
        try:
            result = _checked(await call(task.attempt, proposal.action, timeout=timeout))
        except UserCodeError as error:
            result = _crash(str(error))
    note = _text(result.note) or f"It scored {result.score:g}."
    return fields | {
        "status": result.status,
        "score": result.score,
        "note": f"{note}\n{_text(proposal.note)}".strip(),
        "approach": mask(result.approach) if result.approach else fields["action"],
        "trapped": result.trapped,
        "holdout": result.holdout,
        "failure": None,
    }


def failed(source: str, error: UserCodeError) -> Fields:
    """Return the `RunRow` fields for a run in which `source`, "agent" or "memory", failed."""
    message = clip(mask(str(error)), 300)
    return {
        "action": None,
        "status": "crashed",
        "score": 0.0,
        "note": f"It crashed: {message}",
        "stderr": mask(error.stderr),
        "failure": RunFailure.model_validate({"source": source, "message": message}),
    }


def _proposed(proposal: object, turn: Turn) -> Fields:
    if not isinstance(proposal, Proposal):
        raise UserCodeError(f"the agent must return a Proposal, not {type(proposal).__name__}")
    for name in ("action", "note", "query", "prompt"):
        if not isinstance(getattr(proposal, name), str):
            raise UserCodeError(f"a Proposal's {name} must be text")
    shown = {note.id for note in (*turn.history, *turn.recalled)}
    try:
        cites = [id for id in dict.fromkeys(proposal.cites or ()) if id in shown]
        usage = Usage(
            input_tokens=proposal.input_tokens or 0, output_tokens=proposal.output_tokens or 0
        )
    except (TypeError, ValueError):
        raise UserCodeError(
            "a Proposal's cites must be ids, and its tokens whole numbers"
        ) from None
    logged = proposal if isinstance(proposal, LoggedProposal) else LoggedProposal(action="")
    prompt = Prompt(instructions=logged.instructions, text=mask(proposal.prompt))
    return {
        "action": mask(proposal.action),
        "reason": mask(str(proposal.reason)),
        "cites": cites,
        "query": _text(proposal.query),
        "prompt": prompt if prompt.text else None,
        "usage": usage,
        "raw_reply": logged.raw_reply,
        "stderr": mask(logged.stderr),
    }


def _checked(result: Result) -> Result:
    if not isinstance(result, Result) or not all(
        isinstance(text, str) for text in (result.note, result.status, result.approach or "")
    ):
        raise UserCodeError("the task must return a Result whose note and status are text")
    try:
        if 0 <= result.score <= 1 and 0 <= (result.holdout or 0) <= 1:
            return result
    except TypeError:
        pass
    raise UserCodeError("the task must give scores from 0 to 1")


def _crash(why: str) -> Result:
    return Result(score=0, status="crashed", note=f"It crashed: {clip(mask(why), 300)}")


def _text(text: str) -> str:
    """Mask secrets, and take out what Postgres or UTF-8 cannot hold."""
    return mask(text.replace("\0", "").encode("utf-8", "replace").decode().strip())
