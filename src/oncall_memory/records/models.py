"""The incident record, and the report: the fields used to search for similar incidents."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from oncall_memory.db.release_0_2 import split_extra
from oncall_memory.errors import InputError
from oncall_memory.masking.secrets import mask

# Limits, in characters, well above real use.
MAX_NAME = 300
MAX_TITLE = 2_000
MAX_TEXT = 1_000_000
MAX_LOGS = 25_000_000
MAX_ITEM = 100_000
MAX_ITEMS = 1_000
MAX_IMPACT_MINUTES = 10 * 365 * 24 * 60

Model = TypeVar("Model", bound=BaseModel)
Outcome = Literal["WORKED", "FAILED", "MADE_WORSE", "UNVERIFIED"]
FindingKind = Literal["cause", "fix", "failed"]
Status = Literal["open", "resolved", "retired"]
ActionStatus = Literal["open", "done", "dropped", "unknown"]
Trigger = Literal[
    "release", "configuration", "upgrade", "capacity", "traffic", "provider", "expiry", "operator"
]

# Postgres stores neither NUL nor half a surrogate pair, and real logs hold both.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _storable_text(value: object) -> object:
    """Strip a text, and replace the characters that Postgres cannot store."""
    if not isinstance(value, str):
        return value
    # Most logs are ASCII, and a pattern over 25 MB of them would hold up the event loop.
    if value.isascii():
        return value.replace("\x00", "\ufffd").strip()
    return UNSTORABLE.sub("\ufffd", value).strip()


def _none_if_blank(value: object) -> object:
    return None if isinstance(value, str) and not value.strip() else value


def _empty_if_none(value: object) -> object:
    return "" if value is None else value


def _name_from_number(value: object) -> object:
    return str(value) if type(value) is int else _none_if_blank(value)


def _as_list(value: object) -> object:
    """Coerce input to a list: None is empty, a string is split into lines, blanks are dropped."""
    if value is None:
        return []
    if isinstance(value, str):
        value = value.splitlines()
    if isinstance(value, list):
        return [item for item in value if _none_if_blank(item) is not None]
    return value


def joined_lines(value: object) -> object:
    """Coerce input to text: a list of lines is joined, and None becomes an empty string."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    return _empty_if_none(value)


def _normal_outcome(value: object) -> object:
    if _none_if_blank(value) is None:
        return "UNVERIFIED"
    return re.sub(r"[\s-]+", "_", value.strip().upper()) if isinstance(value, str) else value


def _keyword(default: str | None) -> BeforeValidator:
    """Return a validator that lower-cases a string, and replaces a blank one with `default`."""

    def normal(value: object) -> object:
        if _none_if_blank(value) is None:
            return default
        return value.strip().lower() if isinstance(value, str) else value

    return BeforeValidator(normal)


def _in_utc(moment: datetime) -> datetime:
    if not 1971 <= moment.year <= 2999:
        raise ValueError("the year must be between 1971 and 2999")
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)


_clean = BeforeValidator(_storable_text)
_optional = BeforeValidator(_none_if_blank)

Title = Annotated[str, StringConstraints(min_length=1, max_length=MAX_TITLE), _clean]
Item = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ITEM), _clean]
Items = Annotated[list[Item], Field(max_length=MAX_ITEMS), BeforeValidator(_as_list)]
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT), _clean]
Logs = Annotated[str, StringConstraints(max_length=MAX_LOGS), _clean]
Name = Annotated[str, StringConstraints(max_length=MAX_NAME), _clean]
OptionalName = Annotated[Name | None, BeforeValidator(_name_from_number)]
OptionalText = Annotated[Text | None, _optional]
OptionalTime = Annotated[Annotated[datetime, AfterValidator(_in_utc)] | None, _optional]


class FrozenModel(BaseModel):
    """An immutable pydantic base class whose output schema marks every field as required."""

    model_config = ConfigDict(
        frozen=True, hide_input_in_errors=True, json_schema_serialization_defaults_required=True
    )


class Remedy(FrozenModel):
    """An action that was tried against an incident, and how it went."""

    action: Item
    outcome: Annotated[Outcome, BeforeValidator(_normal_outcome)] = "UNVERIFIED"
    note: OptionalText = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: object) -> object:
        # Under another name, a failure would pass for a fix that is merely unverified.
        if isinstance(data, Mapping) and "outcome" not in data and data.keys() - {"action", "note"}:
            raise ValueError("a remedy has the fields action, outcome and note")
        return {"action": data} if isinstance(data, str) else data

    @property
    def failed(self) -> bool:
        """Whether the remedy did not help or made things worse."""
        return self.outcome in ("FAILED", "MADE_WORSE")

    @property
    def with_note(self) -> str:
        """The remedy's action, followed by its note in parentheses if it has one."""
        return f"{self.action} ({self.note})" if self.note else self.action


class Finding(FrozenModel):
    """A sentence of a write-up that may state the cause, the fix, or a remedy that failed."""

    kind: FindingKind
    quote: Item = Field(description="A sentence or two of `narrative`, verbatim.")
    by: Literal["classifier", "model"] = "classifier"
    confirmed: bool = Field(default=False, description="A person agreed, in a review.")


class ActionItem(FrozenModel):
    """A follow-up task from an incident's postmortem."""

    text: Item
    status: Annotated[ActionStatus, _keyword("unknown")] = "unknown"
    owner: OptionalName = None
    url: OptionalText = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: object) -> object:
        return {"text": data} if isinstance(data, str) else data


class Ruling(FrozenModel):
    """A person's judgement about an incident, such as that it differs from another one."""

    kind: Literal["symptoms_confirmed", "first_occurrence", "not_the_same"]
    others: list[Name] = Field(default=[], description="The incidents that it is not the same as.")


class Observation(FrozenModel):
    """The report of an incident: what was seen, without its cause or fix.

    Only these fields are used to search for similar past incidents.
    """

    title: Title
    service: OptionalName = None
    description: Annotated[Text, BeforeValidator(_empty_if_none)] = ""
    symptoms: Items = []
    logs: Annotated[Logs, BeforeValidator(joined_lines)] = ""
    occurred_at: OptionalTime = None

    def seen(self) -> "Observation":
        """Return a copy with only the reported fields, without any cause, fix or write-up."""
        return Observation.model_construct(
            **{name: getattr(self, name) for name in Observation.model_fields}
        )

    def masked(self) -> Self:
        """Return a copy with the secrets in every field masked."""
        return self.model_copy(update={name: _masked(value) for name, value in self})


class Incident(Observation):
    """One incident record. Only `title` is required."""

    id: Name = Field(default="", description="Derived from the content when missing.")
    source_url: OptionalText = None
    status: Annotated[Status, _keyword("resolved")] = "resolved"
    resolved_at: OptionalTime = None
    root_cause: OptionalText = None
    contributing_factors: Items = []
    category: OptionalName = None
    narrative: OptionalText = None
    remedies: Annotated[list[Remedy], Field(max_length=MAX_ITEMS), BeforeValidator(_as_list)] = []
    group: OptionalName = None
    duplicate_of: OptionalName = None
    tags: Items = []
    retrospective: bool = Field(
        default=False,
        description="What was seen was written afterwards, and nobody confirmed it as symptoms.",
    )
    extra: dict[Name, Text] = Field(
        default={},
        max_length=MAX_ITEMS,
        description="Fields of other names. They are kept and exported, but not remembered.",
    )
    findings: list[Finding] = Field(
        default=[],
        max_length=MAX_ITEMS,
        description="Read from `narrative`; best first within a kind.",
    )
    impact_minutes: Annotated[
        Annotated[int, Field(ge=0, le=MAX_IMPACT_MINUTES)] | None, _optional
    ] = Field(default=None, description="How long users were affected, if that can be told.")
    trigger: Annotated[Trigger | None, _keyword(None)] = Field(
        default=None, description="The kind of event that set the incident off."
    )
    trigger_proposed_by: Annotated[Literal["classifier", "model"] | None, _optional] = Field(
        default=None, description="Set while nobody has confirmed `trigger`."
    )
    action_items: Annotated[
        list[ActionItem], Field(max_length=MAX_ITEMS), BeforeValidator(_as_list)
    ] = []
    rulings: list[Ruling] = Field(default=[], max_length=MAX_ITEMS)

    @model_validator(mode="before")
    @classmethod
    def _sort_fields(cls, data: object) -> object:
        """Normalise raw input: turn `fix` into a remedy, and move unknown fields to `extra`."""
        if not isinstance(data, Mapping):
            return data
        record: dict[str, Any] = dict(data)
        record["id"] = _name_from_number(record.get("id")) or ""
        if _none_if_blank(record.get("fix")) is not None:
            remedies = _as_list(record.get("remedies"))
            if isinstance(remedies, list):
                record["remedies"] = [*remedies, _pop_fix(record)]
        # A user's own column may have the name of one of our lists.
        own = {
            name: record.pop(name)
            for name, keys in (("findings", {"kind", "quote"}), ("rulings", {"kind"}))
            if not _all_have_keys(keys, record.get(name, []))
        }
        unknown = {
            str(name): _as_text(value)
            for name, value in (record | own).items()
            if (name in own or name not in cls.model_fields) and _none_if_blank(value) is not None
        }
        extra = record.get("extra") or {}
        if isinstance(extra, Mapping):
            # Labelled files, CSV exports and run folders of 0.2 have rulings in `extra`.
            record["extra"], rulings = split_extra({**extra, **unknown})
            known = record.get("rulings", [])
            record["rulings"] = [*known, *(ruling for ruling in rulings if ruling not in known)]
        return record

    @model_validator(mode="after")
    def _derive_id(self) -> Self:
        if not self.id:
            content = self.model_dump_json(include=IDENTITY)
            self.__dict__["id"] = "inc-" + hashlib.sha256(content.encode()).hexdigest()[:12]
        return self

    @property
    def known_at(self) -> datetime | None:
        """The time when the incident was resolved or, if that is unknown, when it started."""
        return self.resolved_at or self.occurred_at

    @property
    def confirmed_trigger(self) -> Trigger | None:
        """The kind of event that set the incident off, if a person gave or confirmed it."""
        return None if self.trigger_proposed_by else self.trigger

    def is_ruled(self, kind: str) -> bool:
        """Whether a person gave the incident the label `kind`, such as "first_occurrence"."""
        return any(ruling.kind == kind for ruling in self.rulings)

    def with_findings(self, findings: Iterable[Finding]) -> Self:
        """Return a copy with these cause and fix quotes, keeping only those in its write-up."""
        said = [finding for finding in findings if finding.quote in (self.narrative or "")]
        return self if said == self.findings else self.model_copy(update={"findings": said})


# Changing this set changes the ids of records that users import again.
IDENTITY = {
    "title",
    "service",
    "description",
    "symptoms",
    "logs",
    "occurred_at",
    "resolved_at",
    "source_url",
    "root_cause",
    "narrative",
    "remedies",
}


def _pop_fix(record: dict[str, Any]) -> dict[str, Any]:
    """Remove `fix` and `outcome` from a raw incident, and return them as one remedy."""
    fix, outcome = record.pop("fix"), _normal_outcome(record.pop("outcome", None))
    if not isinstance(fix, str) or len(fix) > MAX_ITEM:
        raise ValueError(f"fix must be text of at most {MAX_ITEM:,} characters")
    return {"action": fix, "outcome": outcome}


def _all_have_keys(keys: set[str], value: object) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, BaseModel) or (isinstance(item, Mapping) and keys <= item.keys())
        for item in value
    )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _masked(value: Any) -> Any:
    """Mask the secrets in every string of an incident field's value."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list):
        return [_masked(item) for item in value]
    if isinstance(value, dict):
        return {mask(name): _masked_under(name, text) for name, text in value.items()}
    if isinstance(value, Remedy | Finding | ActionItem | Ruling):
        return value.model_copy(update={name: _masked(part) for name, part in value})
    return value


def _masked_under(name: str, text: str) -> str:
    """Mask secrets in a field's text, using the field's name, such as `password`, as a hint."""
    prefix = f"{mask(name)}="
    masked = mask(f"{name}={text}")
    return masked.removeprefix(prefix) if masked.startswith(prefix) else mask(text)


def validate(shape: type[Model], data: object) -> Model:
    """Parse `data` as a model, or raise an `InputError` that names the field but not its value."""
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        raise describe(problem["loc"], problem) from None
    except RecursionError:
        raise InputError("body: it is nested too deeply", field="body") from None


def validate_fields(values: Mapping[str, Any]) -> Incident:
    """Validate some incident fields, and return a placeholder `Incident` that holds them."""
    return validate(Incident, {"id": "-", "title": "-", **values})


# In place of pydantic's own words, which speak of strings, inputs and validation.
_MESSAGES = {
    "extra_forbidden": "there is no such field",
    "missing": "it is required",
    "string_type": "it must be text",
    "string_too_long": "it is too long, and may have {max_length:,} characters",
    "too_long": "it has too many items, and may have {max_length:,}",
    "literal_error": "it must be {expected}",
    "greater_than": "it must be more than {gt}",
    "greater_than_equal": "it must be at least {ge}",
    "less_than": "it must be less than {lt}",
    "less_than_equal": "it must be at most {le}",
    **dict.fromkeys(("string_too_short", "too_short"), "it may not be empty"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "it must be a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "it must be a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "it must be true or false"),
    **dict.fromkeys(
        ("datetime_type", "datetime_parsing", "datetime_from_date_parsing"),
        "write it as a date and time, such as 2026-03-04T10:00Z",
    ),
}


def describe(location: Sequence[int | str], problem: Mapping[str, Any]) -> InputError:
    """Turn a pydantic validation error at field path `location` into a readable `InputError`."""
    if message := _MESSAGES.get(problem["type"]):
        reason = message.format_map(problem.get("ctx", {}))
    else:
        reason = str(problem["msg"]).removeprefix("Value error, ")
    parts = [str(part) for part in location]
    if "extra" in parts:  # what follows is a name that the user chose
        parts = parts[: parts.index("extra") + 1]
    name = mask(".".join(parts)[:1000])[:80].encode(errors="replace").decode()
    field = name or ("fix" if reason.startswith("fix ") else "body")
    return InputError(f"{field}: {reason}", field=field)
