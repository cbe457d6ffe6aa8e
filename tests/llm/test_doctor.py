"""`oncall doctor --model` tells a sound model from a credulous or a broken one."""

import json

import pytest

from testkit.scripted import scripted_diagnosis
from testkit.server import Oncall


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
def test_it_reports_what_the_model_did(tmp_path, model_server, script, states):
    model_server.respond(script)
    result = Oncall(tmp_path, model_server.env()).run("doctor", "--model", "--json", check=False)
    checks = json.loads(result.stdout)["checks"]
    assert [check["state"] for check in checks] == states, checks
    assert result.returncode == ("failed" in states)
