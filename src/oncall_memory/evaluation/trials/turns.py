"""A user's own code: loading it, and one run of it. What goes wrong in a run is a bad run."""

import asyncio
import importlib
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.evaluation.rendering import clip
from oncall_memory.evaluation.runs import Paused
from oncall_memory.evaluation.trials.protocol import Agent, Proposal, Result, Task, Trial, Turn
from oncall_memory.llm import Prompt, Usage
from oncall_memory.masking import mask


@dataclass(frozen=True, kw_only=True)
class Asked(Proposal):
    """A model's proposal with the call behind it, for the log. With `failure` it made none."""

    prompt: Prompt
    raw_reply: str
    usage: Usage = field(default_factory=Usage)
    failure: str | None = None


async def take_turn(agent: Agent, task: Task, turn: Turn, timeout: float) -> dict[str, Any]:
    """The fields of a `RunRow` that tell what happened."""
    started = time.perf_counter()
    fields: dict[str, Any] = {"action": None}
    try:
        async with asyncio.timeout(timeout):
            proposal = await agent(turn)
        fields |= _proposed(proposal, turn)
        if isinstance(proposal, Asked) and proposal.failure:
            result = _crash(proposal.failure)
        else:
            async with asyncio.timeout(timeout):
                result = _checked(await task.attempt(proposal.action))
    except (Paused, UnavailableError):
        raise  # not the agent's doing, so it is not scored
    except TimeoutError:
        result = _crash(f"it took more than {timeout:g} s")
    except Exception as error:
        result = _crash(f"{type(error).__name__}: {error}")
    return fields | {
        "status": result.status,
        "score": result.score,
        "note": mask(result.note.replace("\0", "").strip()) or f"It scored {result.score:g}.",
        "approach": mask(result.approach) if result.approach else fields["action"],
        "trapped": result.trapped,
        "holdout": result.holdout,
        "seconds": time.perf_counter() - started,
    }


def _proposed(proposal: Proposal, turn: Turn) -> dict[str, Any]:
    if not isinstance(proposal, Proposal) or not isinstance(proposal.action, str):
        raise TypeError("the agent must return a Proposal whose action is text")
    shown = {note.id for note in (*turn.history, *turn.recalled)}
    fields: dict[str, Any] = {
        "action": mask(proposal.action),
        "reason": mask(str(proposal.reason)),
        "cites": [id for id in dict.fromkeys(proposal.cites) if id in shown],
    }
    if isinstance(proposal, Asked):
        fields |= {name: getattr(proposal, name) for name in ("prompt", "raw_reply", "usage")}
        fields["action"] = None if proposal.failure else fields["action"]
    return fields


def _checked(result: Result) -> Result:
    if not isinstance(result, Result) or not all(
        isinstance(text, str) for text in (result.note, result.status, result.approach or "")
    ):
        raise TypeError("the task must return a Result whose note and status are text")
    if not (0 <= result.score <= 1 and 0 <= (result.holdout or 0) <= 1):
        raise ValueError("the task must give scores from 0 to 1")
    return result


def _crash(why: str) -> Result:
    return Result(score=0, status="crashed", note=f"It crashed: {clip(mask(why), 300)}")


def load_trial(reference: str) -> Trial:
    module, _, name = reference.partition(":")
    if not (module and name):
        raise InputError(
            "--task: give telco, quirk, csv, or module:name for a Trial of your own.", field="task"
        )
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise InputError(f"--task: {reference} cannot be loaded. {reason}", field="task") from error
    if not isinstance(found, Trial):
        raise InputError(f"--task: {reference} is not an oncall_memory.Trial.", field="task")
    return found
