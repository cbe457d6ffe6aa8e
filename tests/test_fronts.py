"""Fronts import lazily, so a misspelt or shadowed name would show only when first used."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import oncall_memory

SOURCE = Path(oncall_memory.__file__).parents[1]
PACKAGES = sorted(
    ".".join(front.parent.relative_to(SOURCE).parts)
    for front in SOURCE.glob("oncall_memory/**/__init__.py")
)


@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_has_all_that_it_lists(name):
    package = import_module(name)
    modules = {path.stem for path in Path(package.__file__).parent.iterdir()}
    assert modules.isdisjoint(package.__all__), "importing the module would hide the name"
    assert [offered for offered in package.__all__ if not hasattr(package, offered)] == []


def test_help_loads_no_heavy_library():
    program = "import sys, oncall_memory.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"dbos", "fastapi", "numpy", "pydantic_ai", "scipy", "sklearn", "sqlalchemy"}
    assert heavy.isdisjoint(loaded)
