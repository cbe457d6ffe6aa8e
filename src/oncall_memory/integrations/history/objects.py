"""JSON objects as records."""

from oncall_memory.errors import InputError
from oncall_memory.integrations.history.collecting import Collector
from oncall_memory.integrations.history.jsonfile import json_values

_MOMENTS = ("occurred_at", "resolved_at")


def read_json(text: str, file: Collector) -> None:
    values = json_values(text, file)
    file.read_as("JSON")
    file.dates.learn(v.get(name) for _, v in values if isinstance(v, dict) for name in _MOMENTS)
    for line, value in values:
        with file.row(line):
            if not isinstance(value, dict):
                raise InputError("A record must be a JSON object.")
            revisions = value.pop("revisions", None)
            moments = {name: file.dates.parse(value.get(name)) for name in _MOMENTS}
            file.add(line, value | moments, revisions)
