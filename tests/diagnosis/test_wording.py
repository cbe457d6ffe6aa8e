import pytest

from oncall_memory.matching import MAYBE, NO, YES, CausePair, RemedyPair, same_cause, same_remedy


@pytest.mark.parametrize(
    ("advice", "failed", "expected"),
    [
        ("Bounce the service", "Restart the pods", YES),
        ("To avoid an outage restart the pods", "Restart the pods", YES),
        ("Without downtime restart the pods", "Restart the pods", YES),
        ("Verify by restarting the pods", "Restart the pods", YES),
        ("Restart the pods", "Checked the logs, then restarted the pods", YES),
        ("Redeploy the previous version", "Roll back the deploy", YES),
        ("Scale out to 10 replicas", "Scale up", YES),
        ("Do not restart the pods", "Restart the pods", NO),
        ("Without restarting the pods, clear the lock", "Restart the pods", NO),
        ("Check whether the pods restarted", "Restart the pods", NO),
        ("Restart the database", "Restart the cache", NO),
        ("Lower the pool size", "Raise the pool size", NO),
    ],
)
async def test_advice_that_repeats_a_remedy(advice, failed, expected):
    assert await same_remedy([RemedyPair(advice, failed)]) == [expected]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("The signing key expired", "Its signing key had expired again", YES),
        ("The pool limit was set too low", "The pool limit was set too high", NO),
        ("The signing key expired", "The signing key has not expired", NO),
        ("The signing key expired", "", MAYBE),
    ],
)
async def test_causes_that_are_the_same(one, other, expected):
    assert await same_cause([CausePair(one, other)]) == [expected]
