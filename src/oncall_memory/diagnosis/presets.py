"""Reads presets: named sample incident reports, for trying out diagnoses."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from oncall_memory.errors import InputError
from oncall_memory.records.models import FrozenModel, Observation, Title, validate
from oncall_memory.text.decoding import decode

_BLANKS = re.compile(r"[\s\ufeff]*")


class Preset(FrozenModel):
    """A named sample incident report, for trying out diagnoses."""

    name: Title = Field(description="Identifies the preset in a baseline.")
    label: str = ""
    purpose: str = Field(default="", description="What trying it should show.")
    incident: Observation


def read_presets(path: Path) -> list[Preset]:
    """Read named sample reports from a JSON or JSON Lines file, and mask their secrets."""
    presets: dict[str, Preset] = {}
    try:
        for number, record in enumerate(_records(decode(path.read_bytes())), start=1):
            preset = _preset(record, number)
            if presets.setdefault(preset.name, preset) is not preset:
                raise InputError(f"two presets are named {preset.name!r}.")
    except InputError as error:
        raise InputError(f"{path}: {error}", field="presets") from None
    if not presets:
        raise InputError(f"{path} holds no preset.", field="presets")
    return list(presets.values())


def _records(text: str) -> Iterator[object]:
    decoder, end = json.JSONDecoder(strict=False), 0
    while (blanks := _BLANKS.match(text, end)) and blanks.end() < len(text):
        try:
            value, end = decoder.raw_decode(text, blanks.end())
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise InputError("it is nested too deeply, or holds too long a number.") from None
        yield from value if isinstance(value, list) else [value]


def _preset(record: object, number: int) -> Preset:
    try:
        if isinstance(record, dict) and "incident" not in record:
            seen = validate(Observation, record).masked()
            return validate(Preset, {"name": record.get("name") or seen.title, "incident": seen})
        preset = validate(Preset, record)
    except InputError as error:
        raise InputError(f"preset {number}, {error}") from None
    return preset.model_copy(update={"incident": preset.incident.masked()})
