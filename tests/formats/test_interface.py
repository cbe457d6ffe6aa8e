"""The public surface: the HTTP API against its released snapshot, and the Python names."""

import json
from pathlib import Path

import pytest

import oncall_memory
from oncall_memory.api.app import routes
from tests.formats.breaking import breaking_changes

SNAPSHOT = Path(__file__).with_name("openapi.json")


def test_no_released_route_breaks():
    assert breaking_changes(json.loads(SNAPSHOT.read_text()), routes().openapi()) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda paths, shapes: paths.pop("/api/precedents"),
        lambda paths, shapes: paths["/api/incidents"]["get"]["parameters"].pop(),
        lambda paths, shapes: shapes["Precedent"]["properties"].pop("grade"),
        lambda paths, shapes: shapes["Precedent"]["properties"]["score"].update(type="string"),
        lambda paths, shapes: shapes["Seen-Input"]["required"].append("service"),
        lambda paths, shapes: shapes["Seen-Input"]["properties"]["title"].update(maxLength=5),
    ],
)
def test_the_check_notices_a_break(change):
    old, new = (json.loads(SNAPSHOT.read_text()) for _ in range(2))
    change(new["paths"], new["components"]["schemas"])
    assert breaking_changes(old, new)


def test_the_check_notices_a_renamed_schema():
    released = SNAPSHOT.read_text()
    renamed = released.replace('schemas/Pace"', 'schemas/Speed"').replace('"Pace":', '"Speed":')
    assert breaking_changes(json.loads(released), json.loads(renamed)) == ["schema Pace is gone"]


def test_the_public_python_names():
    released = [
        "Agent",
        "Document",
        "Hit",
        "Memory",
        "Proposal",
        "Query",
        "Result",
        "Task",
        "Trial",
        "Turn",
    ]
    assert all(name in oncall_memory.__all__ and getattr(oncall_memory, name) for name in released)
