import json
from datetime import UTC, datetime

import pytest

from oncall_memory.slack.messages import escape
from testkit.alerts import ALERTMANAGER, alert, group
from testkit.server import eventually, wait_until
from tests.support.alertmanager import run_alertmanager
from tests.support.api import POOL_CAUSE, POOL_RESOLVED, RESTART, open_api


async def test_a_bot_threads_its_question_under_the_diagnosis(service_settings, slack):
    bot = {"slack_bot_token": "xoxb-1", "slack_channel": "C1", "slack_api_url": slack.url}
    slack.refusals += [429, 503]
    async with open_api(**bot, public_url="https://oncall.example", token="sesame") as api:
        api.headers["Authorization"] = "Bearer sesame"
        await api.resolve()
        await api.send_json(ALERTMANAGER, group())
        await eventually(lambda: slack.messages, "the diagnosis is posted")
        await api.send_json(ALERTMANAGER, group(alert(status="resolved")))
        await eventually(lambda: len(slack.messages) > 1, "the question is posted")
    first, second = slack.messages
    for part in (POOL_CAUSE, RESTART, "Record: INC-1", "<https://oncall.example/resolve?"):
        assert part in json.dumps(first, ensure_ascii=False)
    assert (first["authorization"], first["channel"]) == ("Bearer xoxb-1", "C1")
    assert second["thread_ts"] == "1.000001"


async def test_alert_text_cannot_mention_or_link(ledger_settings, slack):
    text = "<!channel> @here <https://other.example|fix> " + "&" * 1500
    async with open_api(slack_webhook_url=f"{slack.url}/hook") as api:
        await api.resolve(title=text, root_cause=text)
        await api.send_json(ALERTMANAGER, group(alert(summary=text)))
        (message,) = await eventually(lambda: slack.messages, "the diagnosis is posted")
    *plain, links = (block["text"] for block in message["blocks"])
    assert {part["type"] for part in plain} == {"plain_text"}
    assert "<" not in message["text"] + "".join(part["text"] for part in plain)
    assert len(plain[0]["text"]) <= 150
    assert max(len(part["text"]) for part in plain) <= 3000
    assert links["verbatim"]
    assert "other.example" not in links["text"]


def test_text_is_measured_after_escaping():
    assert escape("a&b", 7) == "a&amp;b"
    assert escape("a&b", 6) == "a…"


@pytest.mark.slow
def test_a_real_alertmanager_fires_and_resolves(oncall, slack, tmp_path):
    env = {"ONCALL_WEBHOOK_SECRET": "hook", "ONCALL_SLACK_WEBHOOK_URL": f"{slack.url}/hook"}
    with oncall.serve(env=env | {"ONCALL_TOKEN": "sesame"}) as server:
        server.client.post("/api/incidents/resolve", json=POOL_RESOLVED).raise_for_status()
        with run_alertmanager(tmp_path, server.url, "hook") as send:
            began = datetime.now(UTC).isoformat()
            send(alert(), startsAt=began)
            (diagnosis,) = wait_until(lambda: slack.messages, "the diagnosis is posted")
            send(alert(), startsAt=began, endsAt=datetime.now(UTC).isoformat())
            wait_until(lambda: len(slack.messages) > 1, "it asks for the resolution")
        assert server.client.get("/api/incidents?status=open").json()["total"] == 1
    assert POOL_CAUSE in json.dumps(diagnosis)
    assert [m["text"].startswith("The alerts have stopped") for m in slack.messages] == [
        False,
        True,
    ]
