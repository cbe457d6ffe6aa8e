"""Personal tokens, and what each role may do."""

import io
import re
import zipfile

import pytest
from sqlalchemy import text

from oncall_memory.access.callers import is_public
from oncall_memory.access.models import declared_role
from oncall_memory.mcp import make_server
from oncall_memory.ops.backup import restore_backup, write_backup
from oncall_memory.server import ROUTERS, routes
from tests.support.api import POOL, POOL_RESOLVED, open_api

ORDER = ["viewer", "responder", "admin"]
ROLES = {
    f"{method} {route.path}": role
    for router in ROUTERS
    for route in router.routes
    for method in route.methods
    if (role := declared_role(route.endpoint))
}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
async def team(ledger_settings):
    """Calls with the team token. `tokens` holds a personal one for each role."""
    async with open_api(token="sesame") as api:
        api.headers.update(bearer("sesame"))
        api.tokens = {
            role: (await api.send_json("/api/tokens", {"name": f"a {role}", "role": role}))["token"]
            for role in ORDER
        }
        yield api


def test_every_route_declares_its_role():
    paths = routes().openapi()["paths"]
    served = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert {route for route in served if not is_public(*route.split())} | {"GET /metrics"} == set(
        ROLES
    )


def test_a_viewer_only_reads_and_searches():
    assert [r for r, role in ROLES.items() if role == "viewer" and r[:3] != "GET"] == [
        "POST /api/precedents"
    ]


async def test_every_tool_declares_its_role(ledger_api):
    server = make_server(ledger_api.oncall)
    declared = {name for name, role in server.roles.items() if role}
    assert {tool.name for tool in await server.list_tools()} == declared


async def test_each_route_admits_its_role_and_none_below(team):
    for route, needed in ROLES.items():
        method, path = re.sub(r"\{.*?\}", "nothing", route).split()
        stranger = await team.request(method, path, headers={"Authorization": ""})
        assert stranger.status_code == 401, route
        for role, token in team.tokens.items():
            response = await team.request(method, path, headers=bearer(token))
            is_allowed = ORDER.index(role) >= ORDER.index(needed)
            assert (response.status_code not in (401, 403)) == is_allowed, (route, role)


async def test_the_author_is_who_was_authenticated(team):
    as_responder = {"headers": bearer(team.tokens["responder"]), "params": {"author": "Other"}}
    await team.send_json("/api/incidents/resolve", POOL_RESOLVED, **as_responder)
    await team.send_json("/api/incidents/INC-1/retire", None, params={"author": "Kim"})
    revisions = (await team.read("/api/incidents/INC-1"))["revisions"]
    assert [revision["author"] for revision in revisions] == ["a responder", "Kim"]


async def test_only_an_admin_imports_changes_under_other_names(team):
    await team.resolve()
    for format, statuses in (("jsonl", [403, 200]), ("csv", [200, 200])):
        exported = (await team.get("/api/export", params={"format": format})).content
        files = {"files": (f"incidents.{format}", exported)}
        for role, status in zip(("responder", "admin"), statuses, strict=True):
            sent = await team.post("/api/import", files=files, headers=bearer(team.tokens[role]))
            assert sent.status_code == status, sent.text


async def test_a_token_is_shown_once_and_kept_nowhere(team):
    token = team.tokens["admin"]
    await team.resolve(logs=f"I pasted {token} here")
    backup = io.BytesIO()
    await write_backup(team.oncall.database, backup)
    with zipfile.ZipFile(backup) as archive:
        kept = [archive.read(name).decode() for name in archive.namelist()]
    async with team.oncall.database.reading() as connection:
        kept.append(str((await connection.execute(text("SELECT * FROM credentials"))).all()))
    kept += [(await team.get(path)).text for path in ("/api/tokens", "/api/export")]
    assert "I pasted" in kept[-1]
    assert not any(token.removeprefix("ocm_") in one for one in kept)


async def test_a_revoked_token_stays_revoked_through_a_restore(team, tmp_path):
    with (tmp_path / "backup.zip").open("wb") as file:
        await write_backup(team.oncall.database, file)
    assert (await team.delete("/api/tokens/a viewer")).status_code == 204
    await restore_backup(team.oncall.database, tmp_path / "backup.zip", replace=True)
    answers = [await team.get("/api/incidents", headers=bearer(t)) for t in team.tokens.values()]
    assert [answer.status_code for answer in answers] == [401, 200, 200]


async def test_a_bad_name_is_refused(team):
    for name, status in (("a viewer", 409), (" ", 422), ("kim@shop.example", 422), ("a\0b", 422)):
        made = await team.post("/api/tokens", json={"name": name, "role": "admin"})
        assert made.status_code == status, name
    assert len(await team.read("/api/tokens")) == 3


async def test_a_laptop_needs_no_token_but_honours_one(api):
    made = await api.send_json("/api/tokens", {"name": "bot", "role": "viewer"})
    refused = await api.post("/api/incidents/resolve", json=POOL, headers=bearer(made["token"]))
    assert refused.json()["detail"] == "This needs the role responder, and yours is viewer."
    assert (await api.get("/api/incidents", headers=bearer("ocm_unknown"))).status_code == 401


async def test_the_public_url_is_a_name_of_the_server(ledger_settings):
    async with open_api(token="sesame", public_url="https://oncall.shop.example/") as api:
        for host, status in (("oncall.shop.example", 200), ("other.shop.example", 403)):
            assert (await api.get("/api/health", headers={"Host": host})).status_code == status
