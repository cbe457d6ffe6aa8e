"""What a write-up says was tried, and how it went."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.matching.findings.rules import (
        Finding,
        WriteUp,
        find_in_write_up,
        is_plan,
        remedies_in,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Finding", "WriteUp", "find_in_write_up", "is_plan", "remedies_in"]
