"""The sample history that the demo serves."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.runtime.demo.model_check import try_model
    from oncall_memory.runtime.demo.sample import sample_history, sample_presets
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["sample_history", "sample_presets", "try_model"]
