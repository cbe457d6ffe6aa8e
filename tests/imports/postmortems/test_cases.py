"""Invented postmortems, each of a kind that was once misread."""

from pathlib import Path

import pytest

from oncall_memory.imports.reader import read_files, read_paths

CASES = Path(__file__).with_name("cases")


def read(name):
    reading = read_paths([CASES / name])
    assert (reading.problems, reading.skipped) == ([], [])
    (found,) = reading.incidents
    return found


def quotes(incident, kind):
    return [finding.quote for finding in incident.findings if finding.kind == kind]


def test_what_was_decided_against_or_failed_has_not_worked():
    assert {remedy.outcome for remedy in read("decided-against.md").remedies} == {"UNVERIFIED"}


def test_a_cause_under_resolution_is_found_as_the_cause():
    found = read("not-a-fix-worked.md")
    assert "the label was removed" in quotes(found, "cause")[0]
    assert {remedy.outcome for remedy in found.remedies} == {"UNVERIFIED"}


def test_stated_outcomes_are_all_kept():
    assert [(remedy.action, remedy.outcome) for remedy in read("fix-lost.md").remedies] == [
        ("Reverting the release", "FAILED"),
        ("flushing the cache", "FAILED"),
        ("turning off the session plugin", "WORKED"),
    ]


def test_a_remedy_that_the_next_line_says_failed_is_quoted_with_it():
    text = (
        "# Uploads fail\n## Timeline\n- 09:00 Uploads began to time out.\n"
        "- 09:10 We restarted the workers.\n- 09:20 The errors continue.\n"
        "- 09:30 We rolled back the release.\n- 09:40 Uploads have recovered."
    )
    (found,) = read_files([("a.md", text.encode())]).incidents
    assert quotes(found, "failed") == [
        "09:10 We restarted the workers.\n- 09:20 The errors continue."
    ]
    assert "rolled back" in quotes(found, "fix")[0]


def test_a_remark_on_process_is_no_remedy():
    found = read("retro-as-failed-remedy.md")
    assert (found.remedies, quotes(found, "failed"), quotes(found, "fix")) == ([], [], [])


@pytest.mark.parametrize(
    ("name", "title", "cause"),
    [
        ("heading-anchor.md", "Cache outage", "The eviction policy was off."),
        ("wiki-markup.txt", "The image scaler returned errors", "A font package was removed"),
        ("de-postmortem.md", "Suche fällt aus", "Die Platte war voll."),
        ("saved-page.txt", "Object store incident 41", "A quota was lowered by mistake."),
        ("copyright.md", "Checkout outage", "The pool was exhausted"),
        ("license-server-outage-2026-03-25.md", "FlexLM outage", "The license server ran out"),
        ("email-template-outage.md", "Email template rendering fails", "A missing variable"),
        ("ja-pm.md", "検索障害", "ディスクが満杯になった。"),
    ],
)
def test_title_and_cause(name, title, cause):
    found = read(name)
    assert found.title.startswith(title)
    assert found.root_cause.startswith(cause)
    assert found.source_url == name


def test_a_saved_page_has_the_incidents_dates():
    found = read("saved-page.txt")
    assert f"{found.occurred_at:%F %R} to {found.resolved_at:%R}" == "2025-02-11 09:10 to 10:05"


def test_a_status_sites_front_matter():
    found = read("cstate.md")
    assert (found.service, f"{found.resolved_at:%F %R}") == ("downloads", "2026-03-06 12:00")


def test_a_table_of_incidents():
    found = read_paths([CASES / "table.md"]).incidents
    assert [(i.title, i.service, i.root_cause, i.remedies[0].action) for i in found] == [
        ("Search down", "search", "Disk full", "Cleaned"),
        ("Login slow", "auth", "Missing index", "Added index"),
    ]


def test_a_stated_time_to_repair_gives_the_end():
    text = "# Down\n## Timeline\n- 2026-03-04 09:00 Alert\n- 17:00 Review held\n\nDuration: 1h 5m"
    (found,) = read_files([("a.md", text.encode())]).incidents
    assert (f"{found.resolved_at:%R}", found.extra) == ("10:05", {"time_to_repair": "1h 5m"})


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Copyright 2026 Acme\n\nPermission is hereby granted, free of charge, to all", "licence"),
        ("# {{ title }}\n## Summary\n{{ what users saw }}\n## Root cause\n", "template"),
        ("# Postmortem template\n## Summary\nSay in a few words what the users saw.", "template"),
        ("# Outages\n- [2026-03-04 Search](a.md)\n- [2026-04-01 Login](b.md)", "index page"),
    ],
)
def test_a_file_is_skipped_by_its_content(tmp_path, text, reason):
    (tmp_path / "outage.md").write_text(text)
    reading = read_paths([tmp_path])
    assert not reading.incidents
    assert reason in reading.skipped[0].reason


def test_real_summaries_and_dates(shared_data):
    reading = read_paths([shared_data / "postmortems/dfds"], findings=False)
    found = {incident.id: incident for incident in reading.incidents}
    assert "unable to forward requests" in found["PM2021-010"].description
    assert found["PM2021-005"].description == "All inbound traffic failed to reach the cluster."
    assert found["PM2022-006"].occurred_at.year == 2022
    assert any("PM2022-006" in warning.file for warning in reading.warnings)
