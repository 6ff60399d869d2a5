"""A rate's interval, and rates in words."""

import pytest
from scipy.stats import binomtest

from timeclust.runtime.rates import percent, rate, wilson_interval


@pytest.mark.parametrize(("hits", "n_trials"), [(0, 7), (1, 300), (40, 90), (7, 7)])
def test_the_interval_is_wilsons(hits, n_trials):
    expected = binomtest(hits, n_trials).proportion_ci(method="wilson")
    assert wilson_interval(hits / n_trials, n_trials) == pytest.approx(tuple(expected), abs=1e-7)


def test_only_none_and_all_are_said_to_be():
    shares = [0, 0.0004, 0.004, 0.04, 0.4, 0.999, 1]
    assert list(map(percent, shares)) == ["0%", "<1%", "<1%", "4%", "40%", ">99%", "100%"]
    assert list(map(rate, shares)) == ["0%", "0.04%", "0.40%", "4.0%", "40%", ">99%", "100%"]
