"""The answer that a model is asked for, before any check."""

from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, create_model, field_validator


class Claim(BaseModel):
    likely_root_cause: str
    recommended_fix: str
    runbook: list[str]
    citations: list[str]
    confidence: Literal["high", "medium", "low"]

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
