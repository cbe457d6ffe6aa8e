"""Trials: does an agent that comes back to a project do better for remembering?"""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.trials.explain import score_text
    from oncall_memory.evaluation.trials.folder import (
        known_reports,
        open_folder,
        read_report,
        write_report,
    )
    from oncall_memory.evaluation.trials.protocol import Agent, Proposal, Result, Task, Trial, Turn
    from oncall_memory.evaluation.trials.report import TrialReport
    from oncall_memory.evaluation.trials.rows import TrialDesign, TrialManifest
    from oncall_memory.evaluation.trials.runner import Runner, question, seed_for
    from oncall_memory.evaluation.trials.turns import Asked, load_trial
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Agent",
    "Asked",
    "Proposal",
    "Result",
    "Runner",
    "Task",
    "Trial",
    "TrialDesign",
    "TrialManifest",
    "TrialReport",
    "Turn",
    "known_reports",
    "load_trial",
    "open_folder",
    "question",
    "read_report",
    "score_text",
    "seed_for",
    "write_report",
]
