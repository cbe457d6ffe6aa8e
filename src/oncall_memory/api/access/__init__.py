"""Who is calling, and which routes they may use."""

from oncall_memory.api.access.callers import check_role, identify, needs_no_caller
from oncall_memory.api.access.routes import router
from oncall_memory.api.access.sign_in import add_sign_in

__all__ = ["add_sign_in", "check_role", "identify", "needs_no_caller", "router"]
