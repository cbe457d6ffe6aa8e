"""`oncall trial`, for any agent, and `oncall lab`, for the built-in one."""

from oncall_memory.cli.trials.lab import app as lab_app
from oncall_memory.cli.trials.trial import app as trial_app

__all__ = ["lab_app", "trial_app"]
