"""The shapes in which records are sent and shown."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, create_model

from oncall_memory.incidents import (
    MAX_ITEMS,
    Episode,
    FrozenModel,
    Incident,
    OptionalName,
    Outcome,
    Remedy,
    Revision,
)


class IncidentDetail(FrozenModel):
    incident: Incident
    revisions: list[Revision] = Field(description="Oldest first.")
    corrected: list[str] = Field(description="Fields that a person changed; imports leave them.")
    created_at: datetime
    updated_at: datetime
    retained: str | None = Field(description="The text that memory keeps; null unless resolved.")
    indexed: bool = Field(description="Hindsight is up to date with this record.")
    episode: Episode | None = Field(description="The alerts behind it, if it came from any.")


class AddedRemedies(FrozenModel):
    remedies: list[Remedy] = Field(min_length=1, max_length=MAX_ITEMS)


class Deletion(FrozenModel):
    id: str
    indexed: bool = Field(description="Hindsight has dropped it too. If not, it will when it can.")


def _unchecked(annotation: Any) -> tuple[Any, None]:
    return Annotated[annotation, SkipValidation], None


_FIELDS: dict[str, Any] = {
    **{name: _unchecked(field.annotation) for name, field in Incident.model_fields.items()},
    "fix": _unchecked(str | None),
    "outcome": _unchecked(Outcome | None),
}
# Only described here. The ledger validates it, as it does for every other caller.
_AnyFields: Any = create_model("_AnyFields", __base__=BaseModel, **_FIELDS)


class RecordFields(_AnyFields):
    """Any fields of a record. `fix` with `outcome` adds one remedy; `remedies` replaces all."""

    model_config = ConfigDict(extra="allow")

    author: OptionalName = None

    def sent(self) -> dict[str, Any]:
        return {n: value for n, value in self if n in self.model_fields_set and n != "author"}
