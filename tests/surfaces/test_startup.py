"""The command starts without loading what it does not need."""

import subprocess
import sys


def test_help_loads_no_heavy_library():
    program = "import sys, oncall_memory.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"dbos", "fastapi", "numpy", "pydantic_ai", "scipy", "sklearn", "sqlalchemy"}
    assert heavy.isdisjoint(loaded)
