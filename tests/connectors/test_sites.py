"""Confluence, Jira and GitHub, through the real HTTP client against stand-ins."""

import io
import logging
import zipfile

import pytest

from oncall_memory.ops.backup import write_backup
from tests.support.sources import (
    TOKEN,
    USER,
    VARIABLE,
    Confluence,
    GitHub,
    Jira,
    Site,
    postmortem,
)

TITLES = ["Checkout returns 503", "Search is stale", "Mail is late"]


def page(number, cause=None):
    return (
        f'<p>Date: <time datetime="2025-03-{number:02}" /></p><h1>Summary</h1>'
        f"<p>For {number} hours nothing worked.</p>"
        f"<h1>Root cause</h1><p>{cause or f'Café worker {number} ran out of memory.'}</p>"
    )


@pytest.fixture
def confluence():
    with Confluence() as site:
        site.edit = lambda number, title: site.write(number, title, page(number))
        site.config = {"kind": "confluence", "url": f"{site.url}/wiki/spaces/OPS", "user": USER}
        site.first_link = f"{site.url}/wiki/spaces/OPS/pages/1"
        yield filled(site)


@pytest.fixture
def jira():
    with Jira() as site:
        site.edit = lambda number, title: site.write(number, f"OPS-{number}", title)
        query = "project = OPS order by updated DESC"
        site.config = {"kind": "jira", "url": site.url, "query": query, "user": USER}
        site.first_link = f"{site.url}/browse/OPS-1"
        yield filled(site)


@pytest.fixture
def github():
    with GitHub() as site:
        site.edit = site.write
        site.config = {"kind": "github", "url": f"{site.url}/shop/ops", "labels": ["incident"]}
        site.first_link = f"{site.url}/shop/ops/issues/1"
        yield filled(site)


def filled(site):
    for number, title in enumerate(TITLES, start=1):
        site.edit(number, title)
    site.config["token_env"] = VARIABLE
    return site


@pytest.fixture(params=["confluence", "jira", "github"])
def site(request):
    return request.getfixturevalue(request.param)


async def test_every_page_of_a_list_is_read_and_then_only_what_changed(team, site):
    await team.connect(**site.config)
    site.refusals += [None, (429, {"Retry-After": "0"}), (503, {"Retry-After": "0"})]
    assert await team.sync() == {"fetched": 3, "created": 3}
    first = (await team.records())[TITLES[0]]
    assert (first.source_url, first.occurred_at.day) == (site.first_link, 1)
    assert await team.sync() == {}
    site.edit(1, "Orders fail")
    assert await team.sync() == {"fetched": 1, "updated": 1}
    assert (await team.records())["Orders fail"].id == first.id


async def test_an_edit_in_mid_sync_is_not_lost(team, site):
    await team.connect(**site.config)
    edits = []

    def edit(path, query):
        edits.append(f"Orders fail, take {len(edits)}")
        site.edit(1, edits[-1])

    site.after_request = edit
    assert await team.sync() == {"fetched": 3, "created": 3}
    site.after_request = lambda path, query: None
    assert await team.sync() == {"fetched": 1, "updated": 1}
    assert set(await team.records()) == {edits[-1], *TITLES[1:]}


async def test_an_expired_token_changes_nothing_and_is_never_kept(team, site, caplog):
    caplog.set_level(logging.DEBUG, "oncall_memory")
    await team.connect(**site.config)
    await team.sync()
    before, site.token = await team.records(), "another"
    assert f"refused the token in {VARIABLE}" in (await team.sync())["error"]
    assert await team.records() == before

    await write_backup(team.oncall.database, backup := io.BytesIO())
    archive = zipfile.ZipFile(backup)
    stored = b"".join(map(archive.read, archive.namelist())).decode()
    assert VARIABLE in stored
    sent = site.requests[-1][2].split()[1]
    assert not any(secret in stored + caplog.text for secret in (TOKEN, sent))


async def test_neither_a_redirect_nor_a_next_link_leads_to_another_host(team, site):
    await team.connect(**site.config)
    with Site() as elsewhere:
        site.next_host = elsewhere.url
        assert await team.sync() == {"fetched": 3, "created": 3}
        site.refusals.append((302, {"Location": f"{elsewhere.url}/"}))
        assert "was not followed" in (await team.sync())["error"]
        assert elsewhere.requests == []


async def test_a_list_that_fails_half_way_marks_nothing(team, github):
    await team.connect(**github.config)
    await team.sync()
    github.refusals += [None, (403, {"X-RateLimit-Remaining": "0"})]
    assert list(run := await team.sync()) == ["error"]
    assert "limits how often" in run["error"]


async def test_a_sync_that_is_cut_short_keeps_what_it_had_fetched(team, jira):
    await team.connect(**jira.config)
    jira.refusals += [*[None] * 5, (429, {"Retry-After": "3600"})]
    run = await team.sync()
    assert (run["created"], "limits how often" in run["error"]) == (2, True)
    assert await team.sync() == {"fetched": 1, "created": 1}


@pytest.mark.slow
async def test_a_second_sync_of_a_thousand_pages_fetches_no_bodies(team, confluence):
    confluence.page_size = 250
    for number in range(4, 1_001):
        body = f"<h1>Root cause</h1><p>Worker {number} ran out of memory.</p>"
        confluence.write(number, f"Queue {number} is stuck", body)
    await team.connect(**confluence.config)
    assert await team.sync() == {"fetched": 1_000, "created": 1_000}
    confluence.bodies_sent, confluence.requests = 0, []
    assert await team.sync() == {}
    assert (confluence.bodies_sent, len(confluence.requests)) == (0, 5)


async def test_a_page_tree_holds_the_pages_below_it(team, confluence):
    confluence.write(4, "Login fails / 2025", page(4), parent=1)
    confluence.write(5, "Backups stop", page(5), parent=4)
    await team.connect(**confluence.config | {"url": f"{confluence.first_link}/Postmortems"})
    await team.sync()
    records = await team.records()
    assert set(records) == {TITLES[0], "Login fails / 2025", "Backups stop"}
    assert records["Backups stop"].root_cause == "Café worker 5 ran out of memory."


async def test_confluence_pages_may_be_runbooks(team, confluence):
    confluence.pages.clear()
    for number in (1, 2):
        confluence.write(number, f"Redis 6.{number}", f"<ol><li>Stop node {number}.</li></ol>")
    await team.connect(**confluence.config, runbooks=True)
    assert await team.sync() == {"fetched": 2, "created": 2}
    first = (await team.oncall.runbooks.all())[0]
    assert (first.title, first.steps) == ("Redis 6.1", ["1. Stop node 1."])
    assert first.source_url == confluence.first_link


async def test_jira_gives_all_open_comments_and_a_moved_issue_is_the_same(team, jira):
    await team.connect(**jira.config)
    await team.sync()
    comments = [("We are looking.", None), ("Kim is to blame.", "hr"), ("A leak did it.", None)]
    jira.write(1, "SRE-9", TITLES[0], comments=comments)
    assert await team.sync() == {"fetched": 1, "updated": 1}
    record = (await team.records())[TITLES[0]]
    assert record.source_url == f"{jira.url}/browse/SRE-9"
    assert "A leak did it." in record.narrative and "blame" not in record.narrative


async def test_github_gives_comments_and_no_pull_requests(team, github):
    github.write(1, TITLES[0], comments=["Looking.", "Still looking.", "A leak did it."])
    github.write(4, "Mend the leak", pull_request={})
    github.write(5, "A wish", label="idea")
    await team.connect(**github.config)
    assert await team.sync() == {"fetched": 3, "created": 3}
    assert "A leak did it." in (await team.records())[TITLES[0]].narrative


async def test_action_items_take_their_issues_status_unless_a_person_set_it(team, jira, github):
    jira.write(7, "TASK-7", "Add an alert", incident=False)
    jira.write(8, "TASK-8", "Rewrite it", incident=False, resolution="Won't Do")
    github.write(9, "Raise the limit", label="task", state="open")
    links = [f"{jira.url}/browse/TASK-{n}" for n in (7, 8, 99)]
    links += [f"{github.url}/shop/ops/issues/9", "https://example.com/browse/TASK-7"]
    tasks = "".join(f"- Do task number {n} {link}\n" for n, link in enumerate(links))
    text = postmortem("Login fails", "2025-01-02", "A leak.", f"\n## Action items\n\n{tasks}")
    await team.post("/api/import", files={"files": ("login.md", text)})

    async def statuses():
        return [item.status for item in (await team.records())["Login fails"].action_items]

    await team.connect(**jira.config)
    await team.connect(**github.config | {"name": "issues"})
    assert (await team.sync())["action_items"] == 2
    await team.send_json("/api/connectors/issues/sync", None)
    assert await statuses() == ["done", "dropped", "unknown", "open", "unknown"]

    record = (await team.records())["Login fails"]
    items = [item.model_dump() for item in record.action_items]
    items[0]["status"] = "open"
    await team.patch(f"/api/incidents/{record.id}", json={"action_items": items})
    jira.write(8, "TASK-8", "Rewrite it", incident=False, resolution=None)
    assert await team.sync() == {"action_items": 1}
    assert (await statuses())[:2] == ["open", "open"]


async def test_a_connector_that_cannot_work_is_refused_with_the_reason(team, confluence, jira):
    pasted = "ghp_" + "a1B2" * 9
    for config, reason in [
        (confluence.config | {"url": f"{confluence.url}/wiki/spaces/NO"}, "no space NO"),
        (confluence.config | {"url": confluence.url}, "address of a space"),
        (confluence.config | {"token_env": "ONCALL_CONNECTOR_NONE"}, "NONE is not set"),
        (confluence.config | {"token_env": "ONCALL_DATABASE_URL"}, "starts with ONCALL_CONNECTOR_"),
        (confluence.config | {"token_env": pasted}, "starts with ONCALL_CONNECTOR_"),
        (confluence.config | {"url": confluence.url.replace("//", f"//{pasted}@")}, "leave the"),
        (confluence.config | {"url": f"{confluence.url}/?token={pasted}"}, "leave the"),
        (confluence.config | {"user": None}, "e-mail address"),
        (confluence.config | {"branch": "main"}, "does not apply"),
        (confluence.config | {"timezone": "Mars"}, "unknown time zone"),
        (confluence.config | {"name": "a/b"}, "letters, digits"),
        (jira.config | {"query": "projekt = OPS"}, "'projekt' does not exist"),
        (jira.config | {"url": confluence.url}, "has nothing at"),
        ({"kind": "git", "url": "--version"}, "whole path"),
    ]:
        refusal = await team.refusal(**config)
        assert reason in refusal and pasted not in refusal
    assert await team.read("/api/connectors") == []

    await team.connect(**confluence.config)
    assert (
        await team.post("/api/connectors", json={"name": "team", **jira.config})
    ).is_client_error
    other_host = jira.config | {"name": "other", "url": jira.url.replace("127.0.0.1", "localhost")}
    assert "is for 127.0.0.1" in await team.refusal(**other_host)
