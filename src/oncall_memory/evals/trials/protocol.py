"""The public interfaces that an agent, task or memory implements to be tested in a trial."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from oncall_memory.retrieval.memory import Document, Memory


@dataclass(frozen=True, kw_only=True)
class Turn:
    """An agent's input for one attempt: the task's instructions, and notes on earlier attempts."""

    brief: str
    history: Sequence[Document]  # the notes still in its context, oldest first
    recalled: Sequence[Document]  # what memory gave, closest first
    seed: int  # for any chance in the proposal; differs by trial, arm, session and run


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """What an agent wants to try next. Only `action` is needed."""

    action: str  # what to try, in any form that the task understands
    reason: str = ""
    cites: Sequence[str] = ()  # the ids of the notes that led to it
    note: str = ""  # kept with the task's note on this run, in the context and in memory
    query: str = ""  # what to ask memory from the next run until the session ends
    prompt: str = ""  # what was sent to a model, for the log
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class Result:
    """The outcome of an agent's attempt at a task. The agent sees only score, status and note."""

    score: float  # from 0 to 1, higher is better
    note: str  # what was tried and what came of it
    status: str = "ok"  # any other word makes it a bad run
    approach: str | None = None  # bad runs that share it are one failure; default: the action
    trapped: bool | None = None  # whether it fell into the task's planted trap
    holdout: float | None = None  # its score on data that no agent hears of


class Task(Protocol):
    """The problem that an agent works on in a trial: instructions, and a way to score a try."""

    @property
    def brief(self) -> str:
        """The task's instructions, as the agent reads them."""

    async def attempt(self, action: str) -> Result:
        """Carry out and score one action of the agent. An exception is recorded as a crash.

        Attempts must not affect each other: the conditions with and without memory share the task,
        and with `--concurrency` they call it at once.
        """


# A plain function runs in a thread. An exception is a failure of the agent, and can be retried.
Agent = Callable[[Turn], Awaitable[Proposal] | Proposal]


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A task, an agent and a memory, for `oncall trial run --task module:name` to test."""

    task: Callable[[int], Task]  # given a seed, which the arms of one trial share
    # It must keep nothing between calls, or every arm has a memory. None needs --agent-command.
    agent: Agent | None = None
    memory: Callable[[], Memory] | None = None  # makes an empty one; default: a Hindsight bank
