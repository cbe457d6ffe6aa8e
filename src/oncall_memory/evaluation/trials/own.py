"""Load a user's own trial, given as `module:name`. Only the command line may ask for this."""

import importlib
import sys
from pathlib import Path

from oncall_memory.errors import InputError
from oncall_memory.evaluation.trials.protocol import Trial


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
