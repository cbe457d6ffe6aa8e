"""Why a run stops before its end. What it has finished is kept, and it can be resumed."""

from typing import Literal

PauseReason = Literal["interrupted", "cap", "daily_quota", "model", "memory", "error"]


class Paused(Exception):
    """Raised where the run cannot go on. The answer in hand is not scored."""

    def __init__(self, reason: PauseReason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message
