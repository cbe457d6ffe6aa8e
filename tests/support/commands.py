"""The `oncall` command in the test's own process."""

import json
import logging

import pytest
from typer.testing import CliRunner

from oncall_memory.cli import app


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Runs `oncall` in this process, which spares its start, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])  # a command sets its own
    # DBOS would keep one on the first command's standard error, which is closed afterwards.
    monkeypatch.setattr(logging.getLogger("dbos"), "handlers", [logging.NullHandler()])

    def run(*arguments, exit_codes=(0,), **options):
        words = list(map(str, arguments))
        result = CliRunner().invoke(app, words, catch_exceptions=False, **options)
        assert result.exit_code in exit_codes, result.output
        return result

    run.json = lambda *arguments, **options: json.loads(run(*arguments, "--json", **options).stdout)
    return run
