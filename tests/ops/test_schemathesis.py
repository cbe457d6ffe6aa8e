"""Every request that the schema suggests, as each role."""

import subprocess

import pytest

from testkit.server import PROGRAM

# The responder reaches nearly all the code, so that run is the thorough one. It sends only what the
# schema allows, since nothing else gets past validation; the other runs send both.
_EFFORT = {
    "viewer": ["--phases=fuzzing", "--max-examples=1"],
    "responder": ["--phases=coverage,fuzzing", "--max-examples=3", "--mode=positive"],
    "admin": ["--phases=fuzzing", "--max-examples=2"],
    # Webhooks take the team token, and no personal one.
    "team": [
        "--phases=coverage,fuzzing",
        "--include-path-regex=^/api/webhooks",
        "--max-examples=8",
    ],
}
_READ_BACK = ("/api/export", "/api/changes", "/api/runbooks", "/api/replays", "/api/tokens")


@pytest.mark.slow
def test_no_role_meets_a_5xx_or_writes_above_itself(oncall):
    with oncall.serve("--demo", env={"ONCALL_TOKEN": "sesame"}) as server:
        client = server.client
        tokens = {
            role: client.post("/api/tokens", json={"name": role, "role": role}).json()["token"]
            for role in ("viewer", "responder", "admin")
        }

        def stored():
            return {path: client.get(path).raise_for_status().text for path in _READ_BACK}

        def run_as(role):
            options = ["--checks=not_a_server_error", "--seed=1", "--no-color", *_EFFORT[role]]
            options += ["--generation-database=none", "--max-redirects=0"]
            options += [f"--header=Authorization: Bearer {tokens.get(role, 'sesame')}"]
            command = [PROGRAM.with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
            result = subprocess.run(
                command + options, cwd=oncall.folder, capture_output=True, text=True
            )
            assert result.returncode == 0, result.stdout[-6000:] + server.output()[-3000:]

        before = stored()
        run_as("viewer")
        assert stored() == before

        run_as("responder")
        after = stored()
        assert after["/api/export"] != before["/api/export"]
        assert after["/api/tokens"] == before["/api/tokens"]
        assert all(f'"sample-{number:03}"' in after["/api/export"] for number in range(1, 31))

        run_as("admin")
        run_as("team")
