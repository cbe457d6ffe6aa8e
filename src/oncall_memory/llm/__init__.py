"""The one gateway to language models."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.llm.factory import make_gateway, make_judge, model_target
    from oncall_memory.llm.gateway import BeforeCall, Settle
    from oncall_memory.llm.protocol import (
        TEMPERATURE,
        Answer,
        Failure,
        FailureKind,
        Gateway,
        Prompt,
        Reply,
        Usage,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "TEMPERATURE",
    "Answer",
    "BeforeCall",
    "Failure",
    "FailureKind",
    "Gateway",
    "Prompt",
    "Reply",
    "Settle",
    "Usage",
    "make_gateway",
    "make_judge",
    "model_target",
]
