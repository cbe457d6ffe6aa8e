"""The team's runbooks. They are memory, and they are not incidents."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.incidents.runbooks.model import Runbook, RunbookEntry, RunbooksStored
    from oncall_memory.incidents.runbooks.store import Runbooks
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["Runbook", "RunbookEntry", "Runbooks", "RunbooksStored"]
