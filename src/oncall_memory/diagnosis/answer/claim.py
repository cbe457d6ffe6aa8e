"""The schema of the diagnosis that a model is asked for, the same with and without memory.

These classes have no docstrings, which would become part of the schema that the model is sent.
"""

from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    create_model,
    field_validator,
)


def _any_case(word: object) -> object:
    return word.strip().lower() if isinstance(word, str) else word


class ClaimedReading(BaseModel):
    id: Annotated[str, BeforeValidator(str)]
    agrees: str = ""
    conflicts: str = ""
    verdict: Annotated[Literal["same", "possibly", "different"], BeforeValidator(_any_case)]


class ClaimedLead(BaseModel):
    cause: str
    check: str = ""
    fix: str = ""
    citations: list[str] = []


def _spelled_out(**properties: dict[str, Any]) -> WithJsonSchema:
    """Write an object's schema in place, since llama.cpp does not follow a nested $ref."""
    return WithJsonSchema({"type": "object", "properties": properties, "required": [*properties]})


_TEXT = {"type": "string"}
_QUOTATION = _TEXT | {"maxLength": 120}  # or a small model spends its whole reply on quotations
_VERDICT = _TEXT | {"enum": ["same", "possibly", "different"]}
_READING = _spelled_out(id=_TEXT, agrees=_QUOTATION, conflicts=_QUOTATION, verdict=_VERDICT)
_LEAD = _spelled_out(
    cause=_TEXT, check=_TEXT, fix=_TEXT, citations={"type": "array", "items": _TEXT}
)


class Claim(BaseModel):
    # First, so that the model reads before it answers.
    readings: list[Annotated[ClaimedReading, _READING]] = []
    likely_root_cause: str
    check: str = ""
    recommended_fix: str
    runbook: list[str] = []
    citations: list[str]
    confidence: Annotated[Literal["high", "medium", "low"], BeforeValidator(_any_case)]
    leads: list[Annotated[ClaimedLead, _LEAD]] = []

    @field_validator("readings", "leads", mode="before")
    @classmethod
    def _readable(cls, items: object, field: ValidationInfo) -> list[BaseModel]:
        """Drop malformed items from a list in the model's reply, instead of rejecting it all."""
        shape = ClaimedReading if field.field_name == "readings" else ClaimedLead
        kept: list[BaseModel] = []
        for item in items if isinstance(items, list) else []:
            with suppress(ValidationError, AttributeError):
                kept.append(shape.model_validate({k: v for k, v in item.items() if v is not None}))
        return kept

    @field_validator("check", mode="before")
    @classmethod
    def _blank_if_null(cls, check: object) -> object:
        return "" if check is None else check

    @field_validator("likely_root_cause")
    @classmethod
    def _not_blank(cls, cause: str) -> str:
        if not cause.strip():
            raise ValueError("likely_root_cause is blank")
        return cause


@lru_cache(maxsize=16)
def claim_schema(labels: tuple[str, ...]) -> type[Claim]:
    """Return the schema for the model's diagnosis, with a `category` from `labels` if any."""
    if not labels:
        return Claim
    one_of: Any = Literal[labels]
    return create_model("Claim", __base__=Claim, category=(one_of, ...))
