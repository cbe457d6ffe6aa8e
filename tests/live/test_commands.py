"""The steps of the manual's story that its examples do not run."""

from tests.support.api import POOL, POOL_CAUSE, POOL_FIX


def test_from_a_change_to_the_postmortem(ledger_settings, command, tmp_path):
    seen = ("--service", POOL["service"], "--title", POOL["title"])
    command("resolve", *seen, "--cause", POOL_CAUSE, "--fix", POOL_FIX, "--outcome", "worked")
    command("change", "add", "--service", POOL["service"], "Deploy v41")
    id = command("incident", "open", *seen).stdout.strip()
    note = ("Only vouchers fail", "--logs", "-", "--author", "Ravi")
    command("incident", "update", id, *note, input="ERROR pool is full")
    assert "Deploy v41" in command("incident", "diagnose", id).stdout
    assert command("incident", "rule-out", id, 1).stdout == f"Ruled out: {POOL_CAUSE}.\n"
    assert command("incident", "rule-out", id, "--undo").stdout.startswith("Possible again: ")

    handover = command("incident", "show", id).stdout
    for line in ("- Note: Only vouchers fail (Ravi)", "    ERROR pool is full", "## Timeline"):
        assert line in handover.splitlines()

    command("incident", "close", id, "--cause", "A leak in v41")
    draft = command("incident", "postmortem", id).stdout
    (tmp_path / "postmortem.md").write_text(draft.replace("TBD", "412 orders failed.", 1))
    command("import", "postmortem.md", "--no-wait")
    assert [item["id"] for item in command.json("list", "412 orders")["items"]] == [id]
