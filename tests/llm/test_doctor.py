"""`oncall doctor --model` tells a sound model from a credulous or a broken one."""

import json

import pytest

from testkit.scripted import scripted_diagnosis


def careful(request):
    report = request.text.partition("<memory>")[0]
    is_known = "HikariPool" in report or "x509" in report
    claim = scripted_diagnosis(request)
    return claim if is_known else claim | {"citations": [], "readings": [], "confidence": "low"}


@pytest.mark.parametrize(
    ("script", "states"),
    [
        (careful, ["ok", "ok", "ok", "ok"]),
        (scripted_diagnosis, ["ok", "ok", "warning", "ok"]),
        ("No JSON here.", ["failed", "warning", "warning"]),
    ],
    ids=["careful", "credulous", "broken"],
)
def test_it_reports_what_the_model_did(command, model_server, script, states):
    model_server.respond(script)
    result = command("doctor", "--model", "--json", env=model_server.env(), exit_codes=(0, 1))
    checks = json.loads(result.stdout)["checks"]
    assert [check["state"] for check in checks] == states, checks
    assert result.exit_code == ("failed" in states)
