import random

import pytest
from scipy.stats import binomtest

from benchmarks import simulation
from oncall_memory.evals.runs.statistics import Pair, compare, compare_family, sign_flip_p

ERROR = 2 * (0.05 * 0.95 / 1000) ** 0.5  # of a rate of 5% in 1,000 runs


def pairs(wins, losses=0, ties=0):
    scores = [(1, 0)] * wins + [(0, 1)] * losses + [(1, 1)] * ties
    return [Pair(event, *score) for event, score in enumerate(scores)]


@pytest.mark.parametrize("history", [simulation.independent, simulation.clustered])
@pytest.mark.parametrize("incidents", simulation.SIZES)
def test_no_effect_is_seldom_called_one_and_intervals_cover(history, incidents):
    nothing = simulation.simulate(history, incidents, 0)
    assert nothing.share("helps", "hurts") <= 0.05 + ERROR
    assert nothing.coverage >= 0.93
    assert simulation.simulate(history, incidents, 0.3).coverage >= 0.93


def test_a_gain_of_30_points_is_found_at_100_incidents():
    assert simulation.simulate(simulation.independent, 100, 0.3).share("helps") >= 0.9


def test_the_sign_flip_test_is_the_binomial_one_for_equal_sizes():
    assert sign_flip_p([1] * 9 + [-1] * 2 + [0] * 5) == pytest.approx(binomtest(9, 11).pvalue)


@pytest.mark.parametrize("gain", [0, 0.01, 0.02])
def test_sampling_gives_the_p_of_the_exact_test(gain):
    draw = random.Random(1)
    few_sums = [round(draw.gauss(gain, 0.05), 3) for _ in range(30)]
    too_many_sums = [one + draw.uniform(-1e-5, 1e-5) for one in few_sums]
    assert sign_flip_p(too_many_sums) == pytest.approx(sign_flip_p(few_sums), abs=0.015)


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ((5,), "inconclusive"),
        ((12,), "helps"),
        ((0, 12), "hurts"),
        ((2, 2, 200), "no_meaningful_effect"),
        ((0, 0, 10), "inconclusive"),
    ],
)
def test_verdicts(counts, verdict):
    effect = compare(pairs(*counts), 0.1)
    assert effect.verdict == verdict
    assert (effect.events_needed is not None) == (verdict == "inconclusive")


def test_records_of_one_event_count_once():
    assert compare([Pair("one outage", 1, 0)] * 100, 0.1).verdict == "inconclusive"


def test_missing_answers_that_could_change_the_verdict_make_it_inconclusive():
    effect = compare([Pair(event, 1, None) for event in range(30)], 0.1)
    assert (effect.verdict, effect.doubt) == ("inconclusive", "missing_answers")


def test_secondary_comparisons_are_corrected():
    assert compare(pairs(7), 0.1).verdict == "helps"
    family = {"a": pairs(7), **dict.fromkeys("bcdef", pairs(3, 3))}
    assert compare_family(family, 0.1)["a"].verdict == "inconclusive"
