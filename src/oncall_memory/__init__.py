"""OnCall Memory. Its only public Python API is these names, for evaluating your own agent."""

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
