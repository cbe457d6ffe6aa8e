import pytest

from oncall_memory.diagnosis import repeats, same_cause


@pytest.mark.parametrize(
    ("advice", "failed", "expected"),
    [
        ("Bounce the service", "Restart the pods", True),
        ("To avoid an outage restart the pods", "Restart the pods", True),
        ("Without downtime restart the pods", "Restart the pods", True),
        ("Verify by restarting the pods", "Restart the pods", True),
        ("Restart the pods", "Checked the logs, then restarted the pods", True),
        ("Redeploy the previous version", "Roll back the deploy", True),
        ("Scale out to 10 replicas", "Scale up", True),
        ("Do not restart the pods", "Restart the pods", False),
        ("Without restarting the pods, clear the lock", "Restart the pods", False),
        ("Check whether the pods restarted", "Restart the pods", False),
        ("Restart the database", "Restart the cache", False),
        ("Lower the pool size", "Raise the pool size", False),
    ],
)
def test_advice_that_repeats_a_remedy(advice, failed, expected):
    assert repeats(advice, failed) == expected


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("The signing key expired", "Its signing key had expired again", True),
        ("The pool limit was set too low", "The pool limit was set too high", False),
        ("The signing key expired", "The signing key has not expired", False),
        ("The signing key expired", "", None),
    ],
)
def test_causes_that_are_the_same(one, other, expected):
    assert same_cause(one, other) is expected
