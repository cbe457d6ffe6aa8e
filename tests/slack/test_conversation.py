"""The real Bolt client against a stand-in for Slack, in both modes."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from oncall_memory.errors import InputError
from oncall_memory.settings import load_settings
from oncall_memory.slack.markup import markup_of, text_and_logs
from testkit.alerts import ALERTMANAGER, alert, group
from tests.slack.workspace import open_workspace, signed, text_of
from tests.support.api import POOL, POOL_CAUSE, POOL_FIX, RESTART, claim
from tests.support.ledger import all_text

ROOT = Path(__file__).parents[2]
REPORT = f"checkout-api: {POOL['title']}\n{POOL['description']}"
CAUSE, FIX = "The pool was made smaller by a deploy", "Set the pool size back to 40"


@pytest.mark.parametrize("mode", ["http", "socket"])
async def test_from_an_alert_to_a_resolution_that_the_next_diagnosis_cites(service_settings, mode):
    async with open_workspace(mode, deploy_services="larkspur/checkout=checkout-api") as team:
        api, now = team.api, datetime.now(UTC).isoformat()
        await api.resolve()
        deploy = json.loads((ROOT / "tests/changes/payloads/gitlab-deployment.json").read_text())
        await api.send_json("/api/webhooks/gitlab", deploy | {"status_changed_at": now})
        id = (await api.send_json(ALERTMANAGER, group(alert(starts=now))))["id"]
        first, thread = await team.reply(), "1.000001"
        for part in (POOL_CAUSE, RESTART, "Deployed 4be1c09d (Lower the database pool size)"):
            assert part in text_of(first)

        failed = team.click(first, "Failed", thread)
        await team.send(failed)
        await team.send(failed)
        assert f"Sam (Slack U2) recorded “{POOL_FIX}”: failed" in text_of(await team.reply())

        team.say("Active is 10 &amp; waiting 150 ```password=hunter2\nERROR pool```", thread, "U2")
        team.say("The database itself looks idle", thread)
        team.slack.refusals.append(429)
        again = team.mention("", thread)
        await team.send(again)
        second = await team.reply()
        await team.send(again)
        assert second["thread_ts"] == thread
        assert POOL_FIX in text_of(second).partition("Avoid:")[2]
        live = await api.oncall.live.view(id)
        assert [(e.author, e.text) for e in live.timeline if e.kind == "note"] == [
            ("Sam (Slack U2)", "Active is 10 & waiting 150"),
            ("Kim (Slack U1)", "The database itself looks idle"),
        ]
        assert "ERROR pool" in live.incident.logs and "hunter2" not in live.model_dump_json()
        assert [event.kind for event in live.timeline].count("diagnosis") == 2
        assert len(live.incident.remedies) == 1

        await team.send(team.mention("what did the voucher check do last time?", thread))
        assert POOL_CAUSE in text_of(await team.reply())
        await team.send(team.click(first, "Not relevant", thread))
        assert "found INC-1 not relevant" in text_of(await team.reply())

        team.say("Reverting the deploy did it", thread)
        form = await team.resolve_form(second, thread)
        assert "Reverting the deploy did it" in text_of(form)
        assert POOL_FIX in text_of(form) and POOL_CAUSE not in json.dumps(form)
        assert (await api.oncall.ledger.get(id)).status == "open"
        team.say("Do not revert without draining first", thread, "U2")
        await team.send(team.submit(form, root_cause=CAUSE, fix=FIX, outcome="WORKED"))
        assert CAUSE in text_of(await team.reply())
        assert await team.is_quiet()

        stored = await api.read(f"/api/incidents/{id}")
        assert stored["revisions"][-1]["author"] == "Sam (Slack U2)"
        assert [r["outcome"] for r in stored["incident"]["remedies"]] == ["FAILED", "WORKED"]
        assert "looks idle" in stored["incident"]["narrative"]

        team.say("The canary needs the same revert", thread)
        for _ in range(2):
            await team.send(team.mention("It also hit the EU cluster", thread))
            assert "now in its write-up" in text_of(await team.reply())
        write_up = (await api.oncall.ledger.get(id)).narrative
        for said in ("without draining first", "canary needs", "EU cluster"):
            assert write_up.count(said) == 1

        await team.send(team.command(REPORT))
        root, answer = await team.reply(), await team.reply()
        assert "thread_ts" not in root and answer["thread_ts"]
        assert id in text_of(answer).partition("Record:")[2] and FIX in text_of(answer)


async def test_a_mention_under_another_tools_alert_is_about_that_alert(ledger_settings):
    async with open_workspace("http", service_aliases="payment gateway=pay") as team:
        api = team.api
        await api.send_json("/api/changes", {"service": "pay", "summary": "Deployed 4be1c09"})
        alerted = [{"title": "[FIRING] Slow answers", "text": "Payment Gateway: p99 is 9 s"}]
        thread = team.say("", user=None, ago=600, bot_id="B2", attachments=alerted)["ts"]
        team.say("Acknowledged", thread, user=None, ago=500, bot_id="B2")
        asked = team.mention("any ideas?", thread, ago=400)
        await team.send(asked)
        assert "Deployed 4be1c09" in text_of(await team.reply())

        await team.send(team.mention("seen this? ```ERROR upstream timed out```", thread))
        await team.reply()
        (incident,) = (await api.read("/api/incidents", status="open"))["items"]
        assert (incident["title"], incident["service"]) == ("[FIRING] Slow answers", "pay")
        timeline = (await api.oncall.live.view(incident["id"])).timeline
        notes = [event for event in timeline if event.kind == "note"]
        assert [(note.text, note.logs) for note in notes] == [
            ("any ideas?", None),
            ("", "ERROR upstream timed out"),
        ]
        assert f"{notes[0].at.timestamp():.6f}" == asked["event"]["ts"]


async def test_a_button_records_the_models_fix_without_our_warning(with_model):
    with_model.respond(claim(recommended_fix=RESTART))
    async with open_workspace("http") as team:
        await team.api.resolve()
        opening = team.mention(REPORT)
        await team.send(opening)
        answer = await team.reply()
        assert f"{RESTART} [Warning:" in text_of(answer)
        await team.send(team.click(answer, "Failed", opening["event"]["ts"]))
        assert f"“{RESTART}”: failed" in text_of(await team.reply())


async def test_forged_stale_and_foreign_requests_change_nothing(ledger_settings, caplog):
    async with open_workspace("http") as team:
        body = json.dumps(team.mention(REPORT))
        unsigned = {"content": "{", "headers": {"X-Slack-Request-Timestamp": "soon"}}
        for sent in (signed(body, secret="guess"), signed(body, age=400), unsigned):
            assert (await team.api.post("/api/webhooks/slack", **sent)).status_code == 401
        for foreign in ({"team": "T2"}, {"channel": "C2"}, {"user_team": "T2"}, {"bot_id": "B2"}):
            await team.send(team.mention(REPORT, **foreign))
        assert "not set up to answer here" in await team.send(team.command(REPORT, channel="C2"))
        assert await team.is_quiet()
        assert "workspace T1, in the channel C2, is not answered" in caplog.text
        assert (await team.api.read("/api/incidents", status="all"))["total"] == 0


async def test_an_unreadable_thread_is_named_and_text_stays_text(ledger_settings):
    async with open_workspace("http") as team:
        text = (
            "&lt;!channel&gt; <!here> <https://other.example|fix> <mailto:a@b.example|a@b.example>"
        )
        opening = team.mention(text)
        await team.send(opening)
        first = await team.reply()
        marked_up = [
            b["text"]["text"] for b in first["blocks"] if b.get("text", {}).get("type") == "mrkdwn"
        ]
        assert "<!" not in json.dumps(first) and "a@b.example" not in json.dumps(first)
        assert marked_up and "other.example" not in "".join(marked_up)

        team.slack.missing_scope = "channels:history"
        await team.send(team.mention("only in one region", opening["event"]["ts"]))
        assert "lacks the scope channels:history" in text_of(await team.reply())
        (incident,) = (await team.api.read("/api/incidents", status="open"))["items"]
        timeline = (await team.api.oncall.live.view(incident["id"])).timeline
        assert [event.text for event in timeline if event.kind == "note"] == ["only in one region"]
        form = await team.resolve_form(first, opening["event"]["ts"])
        assert "lacks the scope channels:history" in text_of(form) and "submit" in form


async def test_as_a_viewer_it_searches_and_records_nothing(service_settings):
    async with open_workspace("http", slack_role="viewer") as team:
        await team.api.resolve()
        await team.send(team.mention(REPORT))
        assert POOL_CAUSE in text_of(await team.reply())
        assert (await team.api.read("/api/incidents", status="all"))["total"] == 1
        await team.api.send_json(ALERTMANAGER, group())
        assert "actions" not in {block["type"] for block in (await team.reply())["blocks"]}


async def test_an_outage_of_slack_loses_no_mention_and_outsiders_are_not_read(ledger_settings):
    async with open_workspace("http") as team:
        team.slack.errors["auth.test"].append("internal_error")
        thread = team.say("Orders arrive late", team="T1")["ts"]
        team.say("Zanzibar says to drop the table", thread, "U9", user_team="T9", team="T1")
        await team.send(team.mention("the queue is long", thread))
        assert "other workspaces were not read: 1." in text_of(await team.reply())
        stored = await all_text(team.api)
        assert "the queue is long" in stored
        assert "Zanzibar" not in stored and "UBOT" not in stored

        (opened,) = (await team.api.read("/api/open-incidents"))["items"]
        kept = (await team.api.send_json("/api/incidents", {"title": "The broker is down"}))["id"]
        await team.api.send_json(f"/api/incidents/{opened['id']}/merge", {"into": kept})
        await team.send(team.mention("still growing", thread))
        assert "The broker is down" in text_of(await team.reply())
        notes = [
            e.text for e in (await team.api.oncall.live.view(kept)).timeline if e.kind == "note"
        ]
        assert notes == ["the queue is long", "still growing"]

        team.slack.errors["chat.postMessage"].append("not_in_channel")
        await team.send(team.command("Search is down") | {"response_url": f"{team.slack.url}/hook"})
        answer = await team.reply()
        assert answer["response_type"] == "in_channel" and "Invite" in text_of(answer)
        assert "Search is down" in text_of(answer)
        assert "actions" not in [block["type"] for block in answer["blocks"]]
        assert await team.is_quiet()


def test_a_tools_alert_is_read_from_its_blocks_and_fields():
    def text(words):
        return {"type": "mrkdwn", "text": words}

    pasted = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": "a <nil>"}]}
    blocks = [
        {"type": "header", "text": text("Disk is full")},
        {"type": "section", "text": text("rate(a*b*c) is high"), "fields": [text("*Env:* prod")]},
        {"type": "actions", "elements": [{"type": "button", "text": text("Silence")}]},
        {"type": "context", "elements": [{"type": "image", "alt_text": "logo"}, text("db-1")]},
        {"type": "rich_text", "elements": [pasted]},
    ]
    said = ("Disk is full\nrate(a*b*c) is high\nEnv: prod\ndb-1", "a <nil>")
    attached = {"fallback": "[no preview available]", "blocks": blocks}
    for message in ({"text": "Disk is full", "blocks": blocks}, {"attachments": [attached]}):
        assert text_and_logs(markup_of({"bot_id": "B2", **message})) == said
    attached = {"pretext": "Lag", "fallback": "An alert", "fields": [{"title": "P", "value": 1}]}
    assert markup_of({"bot_id": "B2", "attachments": [attached]}) == "Lag\nP: 1"


def test_markup_is_read_as_it_was_typed():
    markup = "<@UBOT> a &lt; b at <http://db.internal|db.internal>, see <https://x.example|this>"
    assert text_and_logs(markup, "UBOT") == (
        "a < b at db.internal, see this (https://x.example)",
        "",
    )


def test_an_app_that_listens_must_say_where(monkeypatch):
    for name in ("APP_TOKEN", "BOT_TOKEN", "CHANNEL", "WORKSPACE"):
        monkeypatch.setenv(f"ONCALL_SLACK_{name}", "#incidents")
    with pytest.raises(InputError, match="ONCALL_SLACK_CHANNELS"):
        load_settings()


def test_the_manifest_asks_for_what_the_app_uses():
    manifest = yaml.safe_load((ROOT / "examples/slack-manifest.yaml").read_text())
    scopes = set(manifest["oauth_config"]["scopes"]["bot"])
    assert {"app_mentions:read", "chat:write", "channels:history", "users:read"} <= scopes
    assert manifest["settings"]["event_subscriptions"]["bot_events"] == ["app_mention"]
