"""OnCall Memory. These names, which put an agent on trial, are its only public Python."""

from oncall_memory.evals.trials.protocol import Agent, Proposal, Result, Task, Trial, Turn
from oncall_memory.retrieval.memory import Document, Hit, Memory, Query

__all__ = [
    "Agent",
    "Document",
    "Hit",
    "Memory",
    "Proposal",
    "Query",
    "Result",
    "Task",
    "Trial",
    "Turn",
]
