"""Skews are found where two logs have the same requests, and nowhere else."""

import numpy as np
import pytest
from helpers import DAY, HOUR

from timeclust.logs.pairing import SLACK, as_index, timed_keys
from timeclust.logs.skews import WIDEST_SKEW, likely_skews, skew_of_each
from timeclust.store.hashes import mixed


def random_log(seed, n_views=1000, n_pages=10):
    """The keys of some views in order of time, and a kind for each."""
    rng = np.random.default_rng(seed)
    times = np.sort(rng.integers(DAY, 3 * DAY, n_views))
    return timed_keys(mixed(rng.integers(n_pages, size=n_views)), times), mixed(np.arange(n_views))


def slow_skew_of_each(keys, others, skews):
    """Change to a skew from the start of the shortest stretch in which it finds three more than the one in use."""
    found = [[int(np.abs(key - skew - others).min() <= SLACK) for key in keys] for skew in skews]
    chosen = [0] * len(keys)
    since = 0
    for end in range(1, len(keys) + 1):
        current = found[chosen[-1]]
        leading = [
            (start, place)
            for place, other in enumerate(found)
            for start in range(since, end)
            if sum(other[start:end]) - sum(current[start:end]) == 3
        ]
        if leading:
            place = leading[0][1]
            start = max(start for start, each in leading if each == place)
            chosen[start:] = [place] * (len(keys) - start)
            since = end
    return [skews[place] for place in chosen]


@pytest.mark.parametrize("skew", [0, -3, 61, HOUR, -WIDEST_SKEW, WIDEST_SKEW])
def test_a_skew_is_found_from_part_of_a_log(skew):
    keys, kinds = random_log(1)
    assert likely_skews(keys[::3] + skew, kinds[::3], as_index(keys), []) == [skew]


@pytest.mark.parametrize("n_pages", [1, 10, 300])
@pytest.mark.parametrize("n_views", [0, 5, 100, 5000])
def test_unrelated_logs_have_no_skew(n_views, n_pages):
    for seed in range(5):
        others, _ = random_log(seed + 10, n_views, n_pages)
        assert likely_skews(*random_log(seed, n_views, n_pages), as_index(others), []) == []


@pytest.mark.parametrize("seed", range(10))
def test_changes_of_skew_are_where_a_slow_search_puts_them(seed):
    rng = np.random.default_rng(seed)
    others, _ = random_log(seed, 120)
    skews = [0, HOUR, -40]
    keys = others + np.where(rng.random(120) < 0.7, rng.choice(skews, 8).repeat(15), rng.choice([*skews, 999], 120))
    found = skew_of_each(keys, np.ones(120, bool), as_index(others), skews)
    assert found.tolist() == slow_skew_of_each(keys, others, skews)
    assert len(set(found)) > 1
