import pytest

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.attempts import find_failed_attempts
from oncall_memory.matching.causes import CausePair, same_cause
from oncall_memory.matching.remedies import RemedyPair, same_remedy


@pytest.mark.parametrize(
    ("advice", "failed", "expected"),
    [
        ("Bounce the service", "Restart the pods", "yes"),
        ("To avoid an outage restart the pods", "Restart the pods", "yes"),
        ("Without downtime restart the pods", "Restart the pods", "yes"),
        ("Verify by restarting the pods", "Restart the pods", "yes"),
        ("Restart the pods", "Checked the logs, then restarted the pods", "yes"),
        ("Redeploy the previous version", "Roll back the deploy", "yes"),
        ("Scale out to 10 replicas", "Scale up", "yes"),
        ("Restart the pods", "Scaled up, then restarted the pods", "yes"),
        ("Give the JVM a bigger heap", "Increase heap size", "maybe"),
        ("Do not restart the pods", "Restart the pods", "no"),
        ("Without restarting the pods, clear the lock", "Restart the pods", "no"),
        ("Check whether the pods restarted", "Restart the pods", "no"),
        ("Restart the database", "Restart the cache", "no"),
        ("Lower the pool size", "Raise the pool size", "no"),
    ],
)
async def test_advice_that_repeats_a_remedy(advice, failed, expected):
    (same,) = await same_remedy([RemedyPair(advice, failed)])
    assert same.answer == expected


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("The signing key expired", "Its signing key had expired again", "yes"),
        ("The pool limit was set too low", "The pool limit was set too high", "no"),
        ("The signing key expired", "The signing key has not expired", "no"),
        ("The signing key expired", "", "maybe"),
    ],
)
async def test_causes_that_are_the_same(one, other, expected):
    (same,) = await same_cause([CausePair(one, other)])
    assert same.answer == expected


@pytest.mark.parametrize(
    ("report", "failed"),
    [
        ("Pods OOMKilled. Raised the heap and it still dies.", ["Raised the heap"]),
        ("Restarted the pods. No change. Thinking of rolling back.", ["Restarted the pods"]),
        ("Rolling back didn't help", ["Rolling back didn't help"]),
        ("We deployed v2 at noon and checkout is failing", []),
        ("Prometheus is down and keeps restarting", []),
        ("Restarted the pods and that fixed it, but search is still slow", []),
    ],
)
async def test_what_a_report_says_has_failed(report, failed):
    (attempts,) = await find_failed_attempts([report])
    assert [attempt.action for attempt in attempts] == failed


async def test_without_the_embedding_model_words_still_judge(monkeypatch):
    def missing(texts):
        raise UnavailableError("No model")

    monkeypatch.setattr("oncall_memory.matching.fitted.embed_blocking", missing)
    pairs = [RemedyPair(one, "Restart the pods") for one in ("Bounce the app", "Add an index")]
    assert [same.possible for same in await same_remedy(pairs)] == [True, False]
    pairs = [CausePair("The signing key expired", one) for one in ("Expired signing key", "Rain")]
    assert [same.answer for same in await same_cause(pairs)] == ["yes", "no"]
