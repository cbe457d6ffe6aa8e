"""Controlled tests of whether memory helps."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.presets import Preset, read_presets
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Preset", "read_presets"]
