"""Trials: does an agent that comes back to a project do better for remembering?"""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.trials.command import CommandAgent
    from oncall_memory.evaluation.trials.explain import finding, score_text
    from oncall_memory.evaluation.trials.folder import (
        known_reports,
        open_folder,
        read_report,
        write_report,
    )
    from oncall_memory.evaluation.trials.protocol import Agent, Proposal, Result, Task, Trial, Turn
    from oncall_memory.evaluation.trials.report import TrialReport
    from oncall_memory.evaluation.trials.rows import TrialDesign, TrialManifest
    from oncall_memory.evaluation.trials.runner import TrialRunner, default_query, seed_for
    from oncall_memory.evaluation.trials.sources import (
        MemorySource,
        load_memories,
        load_trial,
        name_of,
        record_provenance,
    )
    from oncall_memory.evaluation.trials.turns import LoggedProposal
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Agent",
    "CommandAgent",
    "LoggedProposal",
    "MemorySource",
    "Proposal",
    "Result",
    "Task",
    "Trial",
    "TrialDesign",
    "TrialManifest",
    "TrialReport",
    "TrialRunner",
    "Turn",
    "default_query",
    "finding",
    "known_reports",
    "load_memories",
    "load_trial",
    "name_of",
    "open_folder",
    "read_report",
    "record_provenance",
    "score_text",
    "seed_for",
    "write_report",
]
