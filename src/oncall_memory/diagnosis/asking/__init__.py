"""Questions about the history, answered with quotations that code has checked."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.diagnosis.asking.answering import HistoryAnswer, Question, ask
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = ["HistoryAnswer", "Question", "ask"]
