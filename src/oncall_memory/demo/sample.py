"""The history of a fictional shop, and incidents to try against it. A model wrote both."""

from importlib.resources import files

from oncall_memory.diagnosis.presets import Preset
from oncall_memory.records.models import Incident


def sample_history() -> list[Incident]:
    """Load the demo's past incidents."""
    return [Incident.model_validate_json(line) for line in _lines("history.jsonl")]


def sample_presets() -> list[Preset]:
    """Load the demo's example incident reports, which a user can pick to diagnose."""
    return [Preset.model_validate_json(line) for line in _lines("presets.jsonl")]


def _lines(name: str) -> list[bytes]:
    return files(__package__).joinpath(name).read_bytes().splitlines()
