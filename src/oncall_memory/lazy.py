"""Lets a package's front offer names without importing their modules until they are used."""

import ast
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path


def import_on_first_use(package: str) -> Callable[[str], object]:
    """A module `__getattr__` that carries out the imports under the front's `if TYPE_CHECKING`.

    The lazy-import libraries need the names a second time, in a stub file or as strings, or
    replace `__import__` for every thread.
    """

    def look_up(name: str) -> object:
        if (module := _sources(package).get(name)) is None:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(module), name)
        setattr(sys.modules[package], name, value)
        return value

    return look_up


@cache
def _sources(package: str) -> dict[str, str | None]:
    nodes = ast.walk(ast.parse(Path(str(sys.modules[package].__file__)).read_bytes()))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    return {alias.name: node.module for node in imports for alias in node.names}
