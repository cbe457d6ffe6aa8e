"""The public surface: the routes and fields that the released docs show, and the Python names."""

import json
from pathlib import Path

import pytest

import oncall_memory
from oncall_memory.server import routes

DOCUMENTED = json.loads(Path(__file__).with_name("documented.json").read_text())


def names_in(value, schemas, visited):
    """Yield the name of each parameter and field of an OpenAPI operation, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from names_in(item, schemas, visited)
    elif isinstance(value, dict):
        if (shape := value.get("$ref", "").rpartition("/")[2]) and shape not in visited:
            visited.add(shape)
            yield from names_in(schemas[shape], schemas, visited)
        yield from value.get("properties", {})
        yield from (parameter["name"] for parameter in value.get("parameters", []))
        yield from names_in(list(value.values()), schemas, visited)


def missing_from(document):
    """The documented routes and fields that an OpenAPI document lacks."""
    missing = []
    for route, fields in DOCUMENTED.items():
        method, path = route.split()
        if operation := document["paths"].get(path, {}).get(method.lower()):
            served = set(names_in(operation, document["components"]["schemas"], set()))
            missing += [f"{route} {field}" for field in fields.split() if field not in served]
        else:
            missing.append(route)
    return missing


def test_every_documented_route_and_field_is_served():
    assert missing_from(routes().openapi()) == []


@pytest.mark.parametrize(
    ("change", "noticed"),
    [
        (lambda api: api["paths"].pop("/api/precedents"), "POST /api/precedents"),
        (
            lambda api: api["components"]["schemas"]["Precedent"]["properties"].pop("grade"),
            "POST /api/precedents grade",
        ),
    ],
)
def test_the_check_notices_a_break(change, noticed):
    document = routes().openapi()
    change(document)
    assert noticed in missing_from(document)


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
