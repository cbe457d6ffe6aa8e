"""Postgres and Hindsight, run for the user inside ONCALL_HOME.

Every command that needs them holds a lease (`lease.open_services`). The first one starts a
supervisor process, which keeps both alive and stops them when the last lease has gone.
"""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.runtime.embedded.folder import Folder
    from oncall_memory.runtime.embedded.hindsight import MODULE, environment
    from oncall_memory.runtime.embedded.lease import Endpoints, Progress, open_services
    from oncall_memory.runtime.embedded.reflect import reflect_settings
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "MODULE",
    "Endpoints",
    "Folder",
    "Progress",
    "environment",
    "open_services",
    "reflect_settings",
]
