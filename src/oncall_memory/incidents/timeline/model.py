"""An event of a timeline, and what a person adds to one."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from oncall_memory.incidents.model import (
    MAX_ITEM,
    MAX_ITEMS,
    FrozenModel,
    Logs,
    Outcome,
    Remedy,
    Text,
)

EventKind = Literal[
    "opened",
    "alert",
    "alert_stopped",
    "note",
    "remedy",
    "diagnosis",
    "change",
    "merged",
    "split",
    "corrected",
    "resolved",
    "retired",
    "restored",
]


class Event(FrozenModel):
    """One entry of a timeline."""

    at: datetime
    kind: EventKind
    author: str | None = None
    text: str = ""
    logs: str | None = Field(default=None, description="How pasted logs begin. The record has all.")
    outcome: Outcome | None = Field(default=None, description="Of a remedy.")
    about: str | None = Field(
        default=None, description="A diagnosis's id, another incident's id, or a change's address."
    )


def _as_text(value: object) -> object:
    is_lines = isinstance(value, list) and all(isinstance(line, str) for line in value)
    return "\n".join(value) if isinstance(value, list) and is_lines else value or ""


class Update(FrozenModel):
    """What a person has seen or tried since."""

    text: Annotated[Text, StringConstraints(max_length=MAX_ITEM), BeforeValidator(_as_text)] = ""
    logs: Annotated[Logs, BeforeValidator(_as_text)] = Field(
        default="", description="Added to the incident's earlier logs."
    )
    remedies: list[Remedy] = Field(default=[], max_length=MAX_ITEMS)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.logs or self.remedies):
            raise ValueError("an update needs text, logs or remedies")
        return self
