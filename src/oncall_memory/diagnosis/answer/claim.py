"""The answer that a model is asked for, before any check. Every arm has the same schema."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ValidationError, WithJsonSchema, create_model, field_validator

from oncall_memory.retrieval.models import Precedent


class ClaimedReading(BaseModel):
    id: str
    agrees: str = ""
    conflicts: str = ""
    verdict: Literal["same", "possibly", "different"]


# Spelled out in place, since llama.cpp does not follow a nested $ref. The bounds keep a small
# model from spending its reply on quotations.
_READING_SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "maxLength": 300},
        "agrees": {"type": "string", "maxLength": 120},
        "conflicts": {"type": "string", "maxLength": 120},
        "verdict": {"type": "string", "enum": ["same", "possibly", "different"]},
    },
    "required": list(ClaimedReading.model_fields),
}


class Claim(BaseModel):
    # First, so that the model reads before it answers.
    readings: list[Annotated[ClaimedReading, WithJsonSchema(_READING_SCHEMA)]] = []
    likely_root_cause: str
    recommended_fix: str
    runbook: list[str]
    citations: list[str]
    confidence: Literal["high", "medium", "low"]

    @field_validator("readings", mode="before")
    @classmethod
    def _readable(cls, readings: object) -> list[ClaimedReading]:
        """A reading that does not fit is left out: the answer can stand without it."""
        kept = []
        for reading in readings if isinstance(readings, list) else []:
            with suppress(ValidationError, AttributeError):
                given = {name: str(value) for name, value in reading.items() if value is not None}
                given["verdict"] = given.get("verdict", "").strip().lower()
                kept.append(ClaimedReading.model_validate(given))
        return kept

    @field_validator("likely_root_cause")
    @classmethod
    def _not_blank(cls, cause: str) -> str:
        if not cause.strip():
            raise ValueError("likely_root_cause is blank")
        return cause

    @field_validator("confidence", mode="before")
    @classmethod
    def _any_case(cls, confidence: object) -> object:
        return confidence.strip().lower() if isinstance(confidence, str) else confidence


@lru_cache(maxsize=16)
def claim_schema(labels: tuple[str, ...]) -> type[Claim]:
    """With labels, the claim also holds a `category` that is one of them."""
    if not labels:
        return Claim
    one_of: Any = Literal[labels]
    return create_model("Claim", __base__=Claim, category=(one_of, ...))


def named_in(name: str, shown: Sequence[Precedent]) -> list[Precedent]:
    """The precedents that a model means. It decorates ids: "[INC-7]", "id: inc-7 (2025-01-02)"."""
    exact = [precedent for precedent in shown if precedent.id == name.strip()]
    return exact or [precedent for precedent in shown if whole(precedent.id).search(name)]


def whole(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.IGNORECASE)
