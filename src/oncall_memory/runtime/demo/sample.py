"""The history of a fictional shop, and incidents to try against it. A model wrote both."""

from importlib.resources import files

from oncall_memory.evaluation.presets import Preset
from oncall_memory.incidents.model import Incident

__all__ = ["Preset", "presets", "sample_history"]


def sample_history() -> list[Incident]:
    return [Incident.model_validate_json(line) for line in _lines("history.jsonl")]


def presets() -> list[Preset]:
    return [Preset.model_validate_json(line) for line in _lines("presets.jsonl")]


def _lines(name: str) -> list[bytes]:
    return files(__package__).joinpath(name).read_bytes().splitlines()
