import subprocess

import pytest

from tests.support.server import PROGRAM


@pytest.mark.slow
def test_no_request_that_the_schema_suggests_gives_a_5xx(oncall):
    with oncall.serve("--demo") as server:
        options = ["--checks=not_a_server_error", "--max-examples=15", "--seed=1", "--no-color"]
        options += ["--phases=coverage,fuzzing", "--generation-database=none", "--max-redirects=0"]
        command = [PROGRAM.with_name("schemathesis"), "run", f"{server.url}/openapi.json", *options]
        result = subprocess.run(command, cwd=oncall.folder, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-6000:] + server.output()[-3000:]
