import pytest

from oncall_memory.imports.models import ReadOptions
from oncall_memory.imports.reader import read_files, read_paths

BODY = """\
{Summary}
Orders failed for an hour. This was caused by a full disk.

{Root cause}
Log rotation was switched off.

{Resolution}
Restarting the pods did not help. We deleted the old logs. We will add an alert.

{Action items}
- Fix: move the logs to their own volume
"""
STYLES = ["## {}", "###### {}:", "**{}**", "- **{}**:", "{}:", "## 1. {}", "{}\n---"]
TIMELINE = """\
# Queue stalls

## Timeline

All times in CET.

| Time | Event |
|---|---|
| 2026-03-05 14:00 | Alert |
| 14:30 | Broker restarted (resolved) |
"""


def read(text, name="2026-03-05-orders.md", **options):
    return read_files([(name, text.encode())], ReadOptions(**options))


@pytest.mark.parametrize("style", STYLES)
def test_every_way_of_heading_a_section(style):
    names = ("Summary", "Root cause", "Resolution", "Action items")
    (found,) = read(
        "# Orders fail\n\n" + BODY.format_map({n: style.format(n) for n in names})
    ).incidents
    assert (found.title, found.description) == ("Orders fail", "Orders failed for an hour.")
    assert found.root_cause == "Log rotation was switched off."
    assert [(r.action, r.outcome) for r in found.remedies] == [
        ("Restarting the pods", "FAILED"),
        ("We deleted the old logs.", "UNVERIFIED"),
    ]
    assert found.retrospective
    assert "own volume" in found.narrative


def test_front_matter_and_a_table_of_facts():
    front = (
        "---\ntitle: Search: stale\ndate: 2026-02-01\nservice: search\n---\nIt was stale all day."
    )
    (found,) = read(front, "a.qmd").incidents
    assert (found.title, found.service, f"{found.occurred_at:%F}") == (
        "Search: stale",
        "search",
        "2026-02-01",
    )
    table = "# Stale\n\n| | |\n|-|-|\n| Start | 2026-02-01 09:30 |\n| Root cause | A stuck lock |"
    (found,) = read(table, "stale").incidents
    assert (found.root_cause, found.occurred_at.hour) == ("A stuck lock", 9)


def test_a_timeline_gives_times_in_its_zone_and_no_cause():
    (found,) = read(TIMELINE).incidents
    assert (f"{found.occurred_at:%H:%M}", f"{found.resolved_at:%H:%M}") == ("13:00", "13:30")
    assert found.root_cause is None
    assert found.remedies == []


@pytest.mark.parametrize(
    ("text", "name", "said"),
    [
        (TIMELINE.replace("2026-", "20262-"), "queue.md", "not a valid date"),
        (TIMELINE.replace("2026-03-05", "03/05/2026"), "queue.md", "--date-order"),
        (TIMELINE, "2025-01-01-queue.md", "conflicting dates"),
    ],
)
def test_doubtful_dates_are_flagged(text, name, said):
    reading = read(text + "\n## Impact\nNo order went out.", name)
    assert len(reading.incidents) == 1
    assert said in reading.warnings[0].reason


def test_placeholders_and_plans_are_no_cause_and_no_fix():
    text = (
        "# Slow\n## Root cause\nTBD\n## Resolution\n- [ ] Replaced disk\n- We plan to add a cache."
    )
    (found,) = read(text).incidents
    assert (found.root_cause, found.remedies) == (None, [])


def test_a_log_of_many_incidents():
    entry = (
        "## Incident on 2026-0{0}-01\n- **Impact**: Outage {0}\n- **Resolution**: Reverted {0}\n"
    )
    found = read("# Incident log\n" + entry.format(1) + entry.format(2), "log.md").incidents
    assert [(i.occurred_at.month, i.symptoms) for i in found] == [
        (1, ["Outage 1"]),
        (2, ["Outage 2"]),
    ]


def test_a_folder_skips_what_is_no_incident_and_proposes_services(tmp_path):
    files = {
        "LICENSE": "MIT License\n\nPermission is hereby granted to any person",
        "README.md": "# Postmortems\nWe keep all of our postmortems here.",
        "blank.md": "# Title\n## Summary\n## Root cause\n",
        "build.py": "# Builds the site from these files",
        "queue.md.erb": TIMELINE,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    reading = read_paths([tmp_path], ReadOptions(known_services=["queue"]))
    assert (len(reading.incidents), len(reading.skipped), reading.problems) == (1, 4, [])
    assert (reading.incidents[0].service, [*reading.proposed_services.values()]) == (
        None,
        ["queue"],
    )


def test_all_101_real_postmortems_import(shared_data):
    reading = read_paths([shared_data / "postmortems"], findings=False)
    assert (len(reading.incidents), reading.problems) == (101, [])
    flagged = " ".join(warning.file for warning in reading.warnings)
    for name in ("PM2020-003", "2025-03-18", "2023-07-25", "2022-06-02"):
        assert name in flagged


@pytest.mark.parametrize(
    ("resolution", "remedies"),
    [
        ("Failing over made the outage worse.", [("Failing over", "MADE_WORSE")]),
        ("Old logs could be deleted by a job.", []),
        ("The alert did not work.", [("The alert did not work.", "UNVERIFIED")]),
        ("Reverted it.\n### Longer-term\nRebuilt it.", [("Reverted it.", "UNVERIFIED")]),
        (
            "We rolled back, but it did not help, so we increased the disk.",
            [("We rolled back", "FAILED"), ("we increased the disk", "UNVERIFIED")],
        ),
    ],
)
def test_a_resolution_has_only_the_outcomes_that_it_states(resolution, remedies):
    (found,) = read(f"# Down\n## Resolution and follow-up\n{resolution}").incidents
    assert [(remedy.action, remedy.outcome) for remedy in found.remedies] == remedies


@pytest.mark.parametrize(
    "text",
    [
        "Unknown at this time.",
        "The cause has not been identified.",
        "Describe the root cause of the incident here.",
        "### Ruled out\nA bad deploy.",
    ],
)
def test_a_non_answer_is_no_cause(text):
    assert read(f"# Down\n## Root cause\n{text}").incidents[0].root_cause is None


def test_other_tools_exports():
    front = '+++\ntitle = "Down"\nservices = ["cdn"]\nresolved = false\n+++\nAll pages were blank.'
    (found,) = read(front).incidents
    assert (found.service, found.status) == ("cdn", "open")
    (found,) = read("# Down\n\nService: search\n\nQueries failed all day due to a lock.").incidents
    assert (found.service, found.description) == ("search", "Queries failed all day.")
    (found,) = read("# Down\n\n|||\n|-|-|\n|**Root cause**<br>Say why|A lock|").incidents
    assert found.root_cause == "A lock"


def test_a_stated_zone_counts_under_any_number_of_headings():
    entries = "".join(f"### 14:{minute:02}\nWe looked on.\n" for minute in range(60))
    (found,) = read(f"# Down\n## Timeline\nAll times in CET\n{entries}").incidents
    assert f"{found.occurred_at:%R}" == "13:00"


def test_a_version_is_no_description():
    text = "# Down\n## Summary\nProxy versions known to be affected: 1.7\n\nOrders failed."
    assert read(text).incidents[0].description == "Orders failed."


def test_a_timeline_passes_midnight():
    (found,) = read("# Down\n## Timeline\n- 23:40 Alert\n- 01:20 Resolved").incidents
    assert (f"{found.occurred_at:%d %H}", f"{found.resolved_at:%d %H}") == ("05 23", "06 01")


def test_names_that_only_begin_alike_are_different_incidents():
    ids = {read(TIMELINE, name).incidents[0].id for name in ("S3 outage.md", "S3 latency.md")}
    assert len(ids) == 2


@pytest.mark.parametrize("link", ["were caused by", "were probably due to", "have been because of"])
def test_a_sentence_that_only_names_a_cause_leaves_no_stump(link):
    text = f"# Down\n## Summary\nOrders failed. The changes to the network {link} a clean-up.\n"
    (found,) = read_files([("a.md", text.encode())]).incidents
    assert found.description == "Orders failed."
