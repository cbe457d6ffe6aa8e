"""Deploys and other changes to services. They are facts beside a diagnosis, never memory."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.incidents.changes.model import WINDOW, NewChange, RecentChange
    from oncall_memory.incidents.changes.store import Changes
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["WINDOW", "Changes", "NewChange", "RecentChange"]
