"""Who may use a server: roles, personal tokens and sign-in sessions."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.incidents.access.credentials import (
        TOKEN_PREFIX,
        Credentials,
        NewToken,
        PersonalToken,
    )
    from oncall_memory.incidents.access.roles import LOCAL_USER, Caller, highest
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "LOCAL_USER",
    "TOKEN_PREFIX",
    "Caller",
    "Credentials",
    "NewToken",
    "PersonalToken",
    "highest",
]
