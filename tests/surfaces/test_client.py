"""Commands and `oncall mcp` as clients: of a server elsewhere, and of their own home's."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, stdio_client

from oncall_memory.embedded.servers import Server, announcing, running_server
from oncall_memory.settings import Settings
from testkit.server import PROGRAM, Oncall, isolated_oncall
from testkit.services import clean_environment
from tests.support.api import POOL, POOL_CAUSE, POOL_FIX, POOL_RESOLVED, RESTART

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def owner(endpoints, migrated, tmp_path_factory):
    """The owner of a running server that refuses callers with no token."""
    folder, secret = tmp_path_factory.mktemp("server"), {"ONCALL_WEBHOOK_SECRET": "s3cret"}
    with isolated_oncall(endpoints, folder, secret, migrated) as oncall, oncall.serve() as server:
        oncall.server = server
        oncall.run("resolve", "-", input=json.dumps(POOL_RESOLVED))
        oncall.token = oncall.run("token", "create", "Kim", "--role", "responder").stdout.strip()
        yield oncall


@pytest.fixture
def kim(owner, tmp_path):
    """A responder on another machine, with an empty home and no database."""
    kim = Oncall(tmp_path, {"ONCALL_URL": owner.server.url, "ONCALL_TOKEN": owner.token})
    yield kim
    assert not kim.home.exists()


def test_the_owners_commands_call_the_server_with_no_token(owner):
    assert owner.server.client.get("/api/incidents").status_code == 401
    assert [token["name"] for token in owner.json("token", "list")] == ["Kim"]
    metrics = owner.server.client.get("/metrics", headers=Server("", owner.token).headers).text
    assert 'method="GET",route="/api/tokens",status="200"' in metrics
    (file,) = owner.home.glob("servers/*/*.json")
    assert file.stat().st_mode & 0o077 == 0


def test_a_responder_works_an_incident_by_commands(kim):
    assert POOL_FIX in kim.run("diagnose", "-", input=json.dumps(POOL)).stdout
    kim.run("change", "add", "Release 7", "--service", POOL["service"])
    id = kim.json("incident", "open", "-", input=json.dumps(POOL))["id"]
    kim.run("incident", "update", id, "Only with vouchers", "--failed", RESTART)
    shown = kim.run("incident", "diagnose", id).stdout
    assert POOL_CAUSE in shown and "Release 7" in shown
    assert POOL_CAUSE in kim.run("incident", "rule-out", id, 1).stdout
    assert "Possible again" in kim.run("incident", "rule-out", id, "--undo").stdout
    assert "INC-1" in kim.run("incident", "ask", id, "What fixed it last time?").stdout
    kim.run("incident", "close", id, "--cause", "A leak", "--fix", POOL_FIX, "--outcome", "WORKED")
    assert kim.run("incident", "close", id, check=False).returncode == 1
    kim.run("correct", id, "--cause", POOL_CAUSE, "--author", "Someone else")
    assert "Only with vouchers" in kim.run("incident", "postmortem", id).stdout

    refused = kim.run("delete", id, "--yes", check=False)
    assert (refused.returncode, "needs the role admin" in refused.stderr) == (1, True)
    record = kim.json("show", id)
    assert (record["status"], record["root_cause"]) == ("resolved", POOL_CAUSE)
    assert {revision["author"] for revision in record["revisions"]} == {"Kim"}
    assert id in kim.run("list", "vouchers").stdout
    assert id in kim.run("export").stdout
    assert "cannot use ONCALL_URL" in kim.run("backup", "ledger.zip", check=False).stderr


def test_a_responder_imports_folders(kim):
    shutil.copytree(ROOT / "examples" / "postmortems", kim.folder / "postmortems")
    (kim.folder / "postmortems" / "graph.png").write_bytes(b"\x89PNG\0")
    assert "Stored: 3 new" in kim.run("import", "postmortems").stdout
    assert kim.json("import", "postmortems")["unchanged"] == 3
    assert kim.json("import", "--runbooks", ROOT / "tests" / "runbooks" / "runbooks")["created"]
    assert "checkout-api" in kim.run("runbook", "list").stdout


@pytest.mark.parametrize("id", ["team/7 ?#%2F", ".."])
def test_any_id_reaches_its_record(kim, id):
    kim.run("resolve", "--id", id, "--title", "Queue stalls")
    assert kim.json("show", id)["id"] == id


async def test_a_responder_works_an_incident_by_mcp(kim, owner):
    command = StdioServerParameters(
        command=str(PROGRAM), args=["mcp"], env=clean_environment() | kim.env
    )
    with (kim.folder / "mcp.log").open("w") as log:
        async with Client(stdio_client(command, log)) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                assert not result.is_error, result.content
                return result.structured_content

            assert "open_incident" in {tool.name for tool in (await client.list_tools()).tools}
            id = (await call("open_incident", **POOL))["id"]
            await call("update_incident", id=id, text="The pool is full")
            assert (await call("diagnose_incident", id=id))["recommendation"]["citations"]
            await call("record_resolution", id=id, root_cause=POOL_CAUSE, confirmed_by="Lee")
            refused = await client.call_tool("get_incident", {"id": "nowhere"})
            assert refused.is_error and "no incident" in refused.content[0].text
    record = owner.json("show", id)
    assert record["status"] == "resolved"
    assert {revision["author"] for revision in record["revisions"]} == {"Kim"}


@pytest.mark.parametrize("command", ["list", "mcp"])
def test_a_wrong_token_is_named(kim, command):
    refused = kim.run(command, env={"ONCALL_TOKEN": "ocm_revoked"}, check=False)
    assert (refused.returncode, "Check ONCALL_TOKEN" in refused.stderr) == (1, True)


@contextmanager
def redirecting(to):
    """Yield a local server's address, and the Authorization headers that it was sent."""
    tokens = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            tokens.append(self.headers["Authorization"])
            self.send_response(307)
            self.send_header("Location", to)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", tokens
        finally:
            server.shutdown()


def test_the_token_goes_to_no_redirect_and_no_proxy(tmp_path):
    with redirecting("/") as (other, leaked), redirecting(other) as (url, sent):
        proxy = {"http_proxy": other, "no_proxy": "", "NO_PROXY": ""}
        oncall = Oncall(tmp_path, {"ONCALL_URL": url, "ONCALL_TOKEN": "sesame", **proxy})
        assert "status 307" in oncall.run("list", check=False).stderr
    assert (sent, leaked) == (["Bearer sesame"], [])
    assert "did not answer" in oncall.run("list", check=False).stderr


def test_only_a_live_server_with_the_commands_settings_is_called(monkeypatch):
    server = Server("http://127.0.0.1:8000", "key")
    monkeypatch.setenv("ONCALL_BANK", "ours")
    with announcing(Settings(), server, 8000):
        (file,) = Settings().home.glob("servers/*/*.json")
        left_by_a_crash = file.read_text()
        monkeypatch.delenv("ONCALL_BANK")
        assert running_server(Settings()) == server
        assert running_server(Settings(demo=True)) is None
        for name, value in (("MODEL", "ollama:other"), ("DATABASE_URL", "postgresql:///other")):
            with monkeypatch.context() as patch:
                patch.setenv(f"ONCALL_{name}", value)
                assert running_server(Settings()) is None
    file.write_text(left_by_a_crash)
    assert running_server(Settings()) is None


def test_with_no_server_a_command_does_not_start_hindsight(ledger_settings, tmp_path):
    ledger = {"ONCALL_DATABASE_URL": ledger_settings.database_url.get_secret_value()}
    oncall = Oncall(tmp_path, ledger | {"ONCALL_WEBHOOK_SECRET": "s3cret"})
    assert not oncall.json("resolve", "-", input=json.dumps(POOL_RESOLVED))["indexed"]
    answer = oncall.run("diagnose", "-", input=json.dumps(POOL))
    assert POOL_FIX in answer.stdout and "in the ledger alone" in answer.stdout
    assert answer.stderr == ""
    assert not (oncall.home / "logs").exists()
