"""The commands that run and look after an installation."""

from oncall_memory.cli.operating.server import serve
from oncall_memory.cli.operating.services import hindsight, mcp, worker
from oncall_memory.cli.operating.tokens import app as token_app
from oncall_memory.cli.operating.upkeep import backup, doctor, reindex, restore_backup

__all__ = [
    "backup",
    "doctor",
    "hindsight",
    "mcp",
    "reindex",
    "restore_backup",
    "serve",
    "token_app",
    "worker",
]
