"""Presets: named incidents to try against a history."""

from pydantic import Field

from oncall_memory.incidents.model import Seen, Shape, Title


class Preset(Shape):
    name: Title = Field(description="Identifies the preset in a baseline.")
    label: str = ""
    purpose: str = Field(default="", description="What trying it should show.")
    incident: Seen
