"""Cases that would flatter memory: twins, memories from the future and giveaways."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay.leaks.checks import (
        Audit,
        Leak,
        audit,
        giveaway,
        known_from,
    )
    from oncall_memory.evaluation.replay.leaks.similarity import AREAS, BOILERPLATE, Likeness
    from oncall_memory.evaluation.replay.leaks.twins import Twins
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "AREAS",
    "BOILERPLATE",
    "Audit",
    "Leak",
    "Likeness",
    "Twins",
    "audit",
    "giveaway",
    "known_from",
]
