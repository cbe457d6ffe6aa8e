import pytest

from oncall_memory.insights.failures import Grouping
from oncall_memory.insights.reader import HistoryReader
from oncall_memory.records.models import Incident
from oncall_memory.records.names import Services

DISK = {
    "title": "Ledger writes fail",
    "service": "ledger",
    "root_cause": "Disk full on the primary",
}


def record(number, **fields):
    day = f"2026-{number:02}-01"
    times = {"occurred_at": f"{day}T10:00Z", "resolved_at": f"{day}T12:00Z"}
    return {"id": f"R-{number}", "impact_minutes": 120, **DISK, **times, **fields}


def recurrence(*records):
    incidents = [Incident.model_validate(one) for one in records]
    return Grouping(incidents, HistoryReader(Services()).read(incidents)).recurrence(Services())


def ids(members):
    return sorted(member["id"] if isinstance(member, dict) else member.id for member in members)


def test_a_reworded_cause_counts_and_a_missing_one_is_possible():
    fixed = {"fix": "Deleted old WAL files", "outcome": "worked"}
    orders = {"title": "Orders API down", "service": "orders"}
    found = recurrence(
        record(1, **fixed),
        record(2, **fixed | {"outcome": "failed"}),
        record(3, root_cause=None),
        record(4, root_cause="The volume ran out of space", **fixed),
        record(5, **orders, root_cause="TLS certificate expired on the load balancer"),
        record(6, **orders, root_cause="Memory exhausted on the load balancer"),
    )
    (failure,) = found.failures
    assert (ids(failure.incidents), ids(failure.possible)) == (["R-1", "R-2", "R-4"], ["R-3"])
    assert (failure.count, failure.hours, failure.last_at.month) == (3, 6, 4)
    assert [(remedy.worked, remedy.failed) for remedy in failure.remedies] == [(2, 1)]
    assert [(one.service, one.count, one.hours) for one in found.services] == [
        ("ledger", 4, 8),
        ("orders", 2, 4),
    ]
    assert not any(pairing.confirmed for pairing in found.pairings)


def write_up(number, cause, fix):
    findings = [{"kind": "cause", "quote": cause}, {"kind": "fix", "quote": fix}]
    seen = "The shipper stopped sending logs to the archive, and dashboards showed a gap."
    return record(number, title="Logs are not shipped", service=None, root_cause=None) | {
        "description": seen,
        "narrative": f"{seen} {cause} {fix}",
        "findings": findings,
    }


def test_write_ups_of_one_symptom_repeat_only_if_their_diagnoses_agree():
    found = recurrence(
        write_up(1, "Its access token had expired.", "We issued a new token."),
        write_up(2, "An upgrade renamed a buffer setting.", "We rolled the chart back."),
        write_up(3, "Once more the access token expired.", "A new token was issued."),
    )
    assert [(pair.incident.id, pair.earlier.id) for pair in found.pairings] == [("R-3", "R-1")]


def test_the_two_prometheus_ooms_of_moj_are_one_failure(postmortems):
    found = Grouping(*postmortems("moj")).recurrence(Services())
    failures = [[id[:10] for id in ids(one.incidents + one.possible)] for one in found.failures]
    assert ["2021-09-04", "2023-07-25"] in failures
    assert (found.services[0].service, found.services[0].count) == ("Prometheus", 5)


def test_separate_links_stay_separate_failures():
    found = recurrence(
        record(1), record(2, duplicate_of="R-1"), record(3), record(4, duplicate_of="R-3")
    )
    assert sorted(ids(one.incidents) for one in found.failures) == [["R-1", "R-2"], ["R-3", "R-4"]]


def test_records_with_no_service_or_no_cause_are_not_pooled():
    found = recurrence(
        record(1, service=None),
        record(2, service=None, title="Search returns stale results"),
        record(3, title="Upgrade kafka to 3.4", root_cause="Unknown"),
        record(4, title="Upgrade mockito to 4.11", root_cause="Unknown"),
    )
    assert (found.failures, found.pairings) == ([], [])


def test_one_outage_in_two_tools_counts_once():
    fixed = {"fix": "Deleted old WAL files", "outcome": "worked"}
    ticket = record(2, id="JIRA-7", occurred_at="2026-02-01T10:20Z", **fixed)
    assert recurrence(record(2), ticket).failures == []
    found = recurrence(record(1), record(2, **fixed), ticket)
    (failure,) = found.failures
    assert (failure.count, failure.hours, failure.remedies[0].worked) == (2, 4, 1)
    assert (found.services[0].count, len(found.pairings)) == (2, 1)


@pytest.mark.parametrize(
    "fixes",
    [
        ("Restart the ledger pods", "Restart the database"),
        ("Raise the connection limit", "Lower the connection limit"),
        ("Delete old WAL files", "Delete the replication slot"),
        ("Raise the memory limit", "Raise the CPU limit"),
    ],
)
def test_different_remedies_stay_apart(fixes):
    (failure,) = recurrence(record(1, fix=fixes[0]), record(2, fix=fixes[1])).failures
    assert {remedy.action for remedy in failure.remedies} == set(fixes)


def test_an_update_leaves_the_other_records_matches_alone():
    incidents = [
        Incident(id=f"T-{n:03}", title=f"Job w{n // 2}x fails", service="batch") for n in range(300)
    ]
    reader = HistoryReader(Services())
    before = reader.read(incidents)
    assert len(before.matches) == 150
    assert (
        reader.read([one.model_copy(update={"duplicate_of": "x"}) for one in incidents]) is before
    )
    after = reader.read([*incidents[1:], incidents[-1].model_copy(update={"id": "T-300"})])
    assert all(new is old for new, old in zip(after.matches, before.matches[1:], strict=False))
    assert {match.incident for match in after.matches[149:]} == {"T-300"}


async def test_a_split_lasts_and_keeps_the_links_on_each_side(ledger_api):
    api = ledger_api
    for number in range(1, 5):
        await api.resolve(record(number, duplicate_of="R-1" if number > 1 else None))
    await api.send_json("/api/recurring/split", {"ids": ["R-1", "R-3"]})
    await api.resolve(record(5))
    page = await api.read("/api/recurring", service="Ledger")
    assert sorted(ids(one["incidents"])[:2] for one in page["items"]) == [
        ["R-1", "R-3"],
        ["R-2", "R-4"],
    ]
    assert sum(one["count"] for one in page["items"]) == page["services"][0]["count"] == 5
    assert (await api.post("/api/recurring/split", json={"ids": ["R-1", "R-2"]})).status_code == 422
    assert (await api.post("/api/recurring/split", json={"ids": ["R-9"]})).status_code == 404


def test_the_three_like_titled_outages_of_dfds_are_one_failure(postmortems):
    found = Grouping(*postmortems("dfds")).recurrence(Services())
    failures = [set(ids(one.incidents + one.possible)) for one in found.failures]
    assert any({"PM2021-005", "PM2021-006", "PM2021-007"} <= members for members in failures)
