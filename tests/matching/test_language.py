"""One table for the rules of English wording, and one for the guesser of services."""

import pytest

from oncall_memory.matching import language
from oncall_memory.matching.services import ServiceGuesser
from oncall_memory.records.models import Incident

# Each rule, with texts that it holds for, and texts that it does not.
RULES = [
    (language.NEGATION.search, ["It didn’t start", "No page loads"], ["A knot", "Notes"]),
    (
        language.PROHIBITION.search,
        ["don't restart it", "rather than a reboot"],
        ["do not hesitate to restart", "it did not help"],
    ),
    (language.DISMISSAL.search, ["a restart won't help", "it failed last time"], ["it failed"]),
    (
        language.FAILURE.search,
        ["That didn't fix it", "to no avail", "It made things worse"],
        ["The disk failed", "That fixed it"],
    ),
    (
        language.DID_NOT_HELP.fullmatch,
        ["We rolled back, but it did not help", "A reboot had no effect"],
        ["The rollback did not help at first"],
    ),
    (language.BEFORE_CAUSE.search, ["It hung because of a lock"], ["It hung, causing errors"]),
    (language.BEFORE_EFFECT.search, ["A lock led to slow pages"], ["It led to errors"]),
    (
        language.states_cause,
        ["It was due to a lock", "The culprit was a job"],
        ["DNS wasn't the cause", "A deploy was ruled out as the cause", "It was slow"],
    ),
    (
        language.ATTRIBUTION.search,
        ["Root cause: a lock", "traced back to a job"],
        ["Causes errors"],
    ),
    (language.denied_words, ["It had not been renewed"], ["It had been renewed"]),
    (language.is_plan, ["[ ] Add a disk", "It needs to be moved"], ["We added a disk"]),
    (language.is_promise, ["We will add a check"], ["The job should have run"]),
]


@pytest.mark.parametrize(("rule", "holds", "does_not"), RULES)
def test_a_rule(rule, holds, does_not):
    assert [text for text in (*holds, *does_not) if rule(text)] == holds


STORY = (
    "Pods of Traefik stayed in Pending, so Tim asked the Cloud Platform team. Then Tim saw that "
    "Traefik was still Pending, and the Cloud Platform team and Tim moved Traefik out of Pending."
)


@pytest.mark.parametrize(
    ("record", "folder", "services"),
    [
        ({"title": "Traefik pods Pending on Cloud Platform"}, "", ["Traefik"]),
        ({"title": "20260301-TraefikDNSOutage"}, "", ["Traefik"]),
        ({"title": "Pods stay down"}, "", []),
        ({"title": "Pods stay down"}, "Order_Service", ["order-service"]),
        ({"title": "Order service is slow"}, "2026", ["order-service"]),
        ({"title": "Down", "tags": ["component: search"]}, "", ["search"]),
        ({"title": "Down", "tags": ["Category: Incident documentation"]}, "", []),
        ({"title": "Down", "tags": ["Category: Kafka"]}, "", ["Kafka"]),
    ],
)
def test_a_service_is_a_name_and_no_state_team_or_person(record, folder, services):
    incident = Incident(**record, narrative=STORY)
    assert ServiceGuesser(["order-service"], [incident]).propose(incident, folder) == services
