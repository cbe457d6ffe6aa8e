"""The regression check: presets run through compare, against a saved baseline."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.regression.baseline import Baseline, CheckResult, read_baseline
    from oncall_memory.evaluation.regression.check import run_check
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Baseline", "CheckResult", "read_baseline", "run_check"]
