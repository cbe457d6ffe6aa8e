"""Following a real repository, and what a sync may never destroy."""

import asyncio

import pytest

from oncall_memory.connectors.git import link_pattern
from tests.support.sources import TOKEN, VARIABLE, GitHost, Site, postmortem

POOL = postmortem("Checkout returns 503", "2025-03-04", "The voucher check leaks a connection.")
DISK = postmortem("Search is stale", "2025-05-06", "The indexer's disk filled up with old logs.")
LINK = "https://git.example.com/ops/blob/{branch}/{path}"
PAGES = "https://git.example.com/ops/blob/main"


async def follow(team, repository, files, **config):
    repository.commit(files)
    await team.connect(kind="git", url=str(repository.folder), link=LINK, **config)
    return await team.sync()


async def test_a_preview_stores_nothing_and_says_who_can_read(team, repository):
    repository.commit({"pm/pool.md": POOL, "pm/README.md": "# Postmortems\n"})
    config = {"name": "team", "kind": "git", "url": str(repository.folder), "link": LINK}
    preview = await team.send_json("/api/connectors", config, params={"dry_run": True})
    [record] = preview["records"]
    assert (record["title"], record["link"]) == ("Checkout returns 503", f"{PAGES}/pm/pool.md")
    assert "README.md" in preview["notes"][0]
    assert "Every viewer" in preview["notices"][0]
    assert (await team.read("/api/connectors"), await team.records()) == ([], {})


@pytest.mark.parametrize("path", ["pm", "./pm/", "pm/**/*.md"])
async def test_only_the_paths_of_the_branch_are_read(team, repository, path):
    repository.commit({"other.md": DISK})
    repository.git("switch", "--create", "docs")
    (repository.folder / "pm").mkdir()
    (repository.folder / "pm" / "link.md").symlink_to("../other.md")
    files = {"pm/pool #1 é.md": POOL.encode("utf-16"), "pm/.drafts/disk.md": DISK, "pm/a.png": "?"}
    repository.commit(files)
    repository.git("switch", "main")
    run = await follow(team, repository, {"more.md": DISK}, branch="docs", paths=[path])
    assert run == {"fetched": 1, "created": 1}
    [record] = (await team.records()).values()
    assert record.source_url.endswith("/blob/docs/pm/pool%20%231%20%C3%A9.md")


async def test_an_edit_is_taken_and_a_correction_stays(team, repository):
    await follow(team, repository, {"pool.md": POOL, "disk.md": DISK})
    assert await team.sync() == {}
    id = (await team.records())["Checkout returns 503"].id
    (await team.patch(f"/api/incidents/{id}", json={"root_cause": "Ours"})).raise_for_status()
    repository.commit({"pool.md": postmortem("Orders fail", "2025-03-04", "A wholly new story.")})
    assert await team.sync() == {"fetched": 1, "updated": 1}
    record = (await team.records())["Orders fail"]
    assert (record.id, record.root_cause) == (id, "Ours")
    latest = (await team.read("/api/connectors/team"))["changes"][0]
    assert (latest["title"], latest["action"]) == ("Orders fail", "updated")


@pytest.mark.parametrize(
    "text", [POOL, POOL + "\nIt had since May.", POOL.replace("# Ch", "# A ch")]
)
async def test_a_renamed_file_is_the_same_record(team, repository, text):
    await follow(team, repository, {"pool.md": POOL})
    [before] = (await team.records()).values()
    for old, new in (("pool.md", "2025/outage.md"), ("2025/outage.md", "pool.md")):
        repository.commit({old: None, new: text})
        assert await team.sync() == {"fetched": 1, "updated": 1}
        [after] = (await team.records()).values()
        assert (after.id, after.source_url, after.extra) == (before.id, f"{PAGES}/{new}", {})


async def test_a_file_that_is_used_for_another_incident_leaves_the_first(team, repository):
    await follow(team, repository, {"latest.md": POOL})
    repository.commit({"latest.md": DISK})
    assert await team.sync() == {"fetched": 1, "created": 1, "missing": 1}
    assert set(await team.records()) == {"Checkout returns 503", "Search is stale"}


async def test_what_vanishes_is_marked_and_kept_until_it_is_back(team, repository):
    await follow(team, repository, {"pool.md": POOL, "disk.md": DISK})
    repository.commit({"disk.md": None})
    assert await team.sync() == {"missing": 1}
    assert await team.sync() == {}
    record = (await team.records())["Search is stale"]
    assert record.status == "resolved"
    assert "link may be dead" in (await team.read(f"/api/incidents/{record.id}"))["warnings"][0]
    repository.commit({"disk.md": DISK})
    await team.sync()
    assert (await team.records())["Search is stale"].extra == {}


async def test_a_row_that_leaves_a_table_is_marked_but_not_a_table_that_breaks(team, repository):
    rows = ["id,title,date\n", "INC-1,Login fails,2025-01-02\n", "INC-2,Mail is late,2025-02-03\n"]
    await follow(team, repository, {"log.csv": "".join(rows)})
    repository.commit({"log.csv": "".join(rows).replace("2025-02-03", "never")})
    assert await team.sync() == {"fetched": 1}
    assert "log.csv:3" in (await team.read("/api/connectors/team"))["not_read"][0]
    repository.commit({"log.csv": "".join(rows[:2])})
    assert await team.sync() == {"fetched": 1, "missing": 1}


async def test_an_empty_or_failed_listing_changes_nothing(team, repository):
    await follow(team, repository, {"pm/pool.md": POOL, "main.py": "pass"}, paths=["pm"])
    before = await team.records()
    repository.commit({"pm/pool.md": None})
    assert "lists nothing" in (await team.sync())["error"]
    repository.folder.rename(repository.folder.with_name("moved"))
    assert "git cannot read the repository" in (await team.sync())["error"]
    assert await team.records() == before


async def test_what_an_admin_deleted_does_not_come_back(team, repository):
    await follow(team, repository, {"pool.md": POOL, "disk.md": DISK})
    id = (await team.records())["Checkout returns 503"].id
    (await team.delete(f"/api/incidents/{id}")).raise_for_status()
    edited = postmortem("Orders fail", "2025-03-05", "A wholly new story.")
    for change in ({"pool.md": edited}, {"pool.md": None, "old/orders.md": edited + "More."}):
        repository.commit(change)
        assert await team.sync() == {"fetched": 1, "kept_out": 1}
    (await team.delete("/api/connectors/team")).raise_for_status()
    assert await follow(team, repository, {"a.py": "pass"}) == {"fetched": 2, "kept_out": 1}
    assert set(await team.records()) == {"Search is stale"}

    # Importing it by hand is the way back.
    await team.post("/api/import", files={"files": ("orders.md", edited + "More.")})
    repository.commit({"old/orders.md": edited + "More. And more."})
    assert await team.sync() == {"fetched": 1, "updated": 1}


async def test_a_recurrence_under_a_deleted_records_file_name_is_taken(team, repository):
    await follow(team, repository, {"march/postmortem.md": POOL})
    [record] = (await team.records()).values()
    (await team.delete(f"/api/incidents/{record.id}")).raise_for_status()
    again = postmortem("Checkout returns 503", "2025-07-08", "A deploy halved the pool.")
    repository.commit({"july/postmortem.md": again})
    assert await team.sync() == {"fetched": 1, "created": 1}


async def test_a_history_imported_by_hand_gains_links_and_no_copies(team, repository):
    await team.post("/api/import", files={"files": ("pool.md", POOL)})
    assert await follow(team, repository, {"pm/pool.md": POOL}) == {"fetched": 1, "updated": 1}
    assert [r.source_url for r in (await team.records()).values()] == [f"{PAGES}/pm/pool.md"]


async def test_a_later_file_loses_the_lines_that_the_others_share(team, repository):
    footer = "\n## Notes\n\nCopyright 2025 Example Shop, all rights reserved.\n"
    files = {
        f"{n}.md": postmortem(f"Queue {n} is stuck", f"2024-0{n}-01", f"Worker {n} died.", footer)
        for n in range(1, 5)
    }
    await follow(team, repository, files)
    repository.commit({"pool.md": POOL + footer})
    assert await team.sync() == {"fetched": 1, "created": 1}
    assert not any("Copyright" in record.narrative for record in (await team.records()).values())


async def test_an_export_in_a_repository_cannot_speak_for_people(team, repository):
    await team.post("/api/import", files={"files": ("pool.md", POOL)})
    export = (await team.get("/api/export")).text
    assert await follow(team, repository, {"all.jsonl": export}) == {"fetched": 1}
    assert "It is an export" in (await team.read("/api/connectors/team"))["not_read"][0]


async def test_two_syncs_at_once_take_turns(team, repository):
    repository.commit({"pool.md": POOL})
    await team.connect(kind="git", url=str(repository.folder))
    runs = await asyncio.gather(team.sync(), team.sync())
    assert sorted(runs, key=len) == [{}, {"fetched": 1, "created": 1}]


async def test_runbooks_follow_renames_and_stay_deleted(team, repository):
    steps = "# Disk is full\n\n1. Run `df -h`.\n2. Delete the old logs.\n"
    other = "# Failover\n\n1. Promote the replica.\n2. Move the name.\n"
    await team.post("/api/runbooks", files={"files": ("disk.md", steps)})
    run = await follow(team, repository, {"rb/disk.md": steps, "rb/db.md": other}, runbooks=True)
    assert run == {"fetched": 2, "created": 1, "updated": 1}
    (await team.delete("/api/runbooks/rb-db")).raise_for_status()
    repository.commit({"rb/disk.md": None, "rb/full.md": steps + "3. Check again.\n"})
    assert await team.sync() == {"fetched": 2, "updated": 1, "kept_out": 1}
    [runbook] = await team.oncall.runbooks.all()
    assert (runbook.id, runbook.source_url) == ("disk", f"{PAGES}/rb/full.md")
    assert len(runbook.steps) == 3
    assert (await team.read("/api/connectors/team"))["changes"][0]["title"] == "Disk is full"


async def test_a_token_opens_a_repository_and_follows_no_redirect(team, repository, tmp_path):
    repository.commit({f"{n}.md": POOL.replace("503", f"50{n}") for n in range(3)})
    with GitHost(tmp_path) as host, Site() as elsewhere:
        config = {"kind": "git", "url": f"{host.url}/ops"}
        assert "wants a token" in await team.refusal(**config)
        await team.connect(**config, token_env=VARIABLE)
        assert (await team.sync())["fetched"] == 3

        host.refusals.append((302, {"Location": f"{elsewhere.url}/ops/info/refs"}))
        assert "redirects" in (await team.sync())["error"]
        assert elsewhere.requests == []
        host.token = "another"
        error = (await team.sync())["error"]
        assert f"refused the token in {VARIABLE}" in error and TOKEN not in error


@pytest.mark.parametrize(
    ("url", "pattern"),
    [
        ("https://github.com/a/b.git", "https://github.com/a/b/blob/{branch}/{path}"),
        ("git@github.com:a/b.git", "https://github.com/a/b/blob/{branch}/{path}"),
        (
            "ssh://git@gitlab.example:22/a/b/c",
            "https://gitlab.example/a/b/c/-/blob/{branch}/{path}",
        ),
        ("https://bitbucket.org/a/b/", "https://bitbucket.org/a/b/src/{branch}/{path}"),
        ("/srv/ops", "file:///srv/ops/{path}"),
    ],
)
def test_links_follow_the_hosts_layout(url, pattern):
    assert link_pattern(url) == pattern
