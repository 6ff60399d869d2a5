"""Counting ids, against NumPy."""

import numpy as np
import pytest

from timeclust.runtime.sorting import counts_of, occurring

pytestmark = pytest.mark.kernels


def test_only_the_counted_rows_count_whatever_ids_the_others_have():
    rng = np.random.default_rng(0)
    counted = rng.random(200) < 0.5
    ids = np.where(counted, rng.integers(1, 90, 200), rng.choice([-1, 0, 10**6], 200)).astype(np.int32)
    expected = np.bincount(ids[counted], minlength=100)
    assert counts_of(ids, 100, counted).tolist() == counts_of(ids[counted], 100).tolist() == expected.tolist()
    assert occurring(ids, 100, counted).tolist() == (expected > 0).tolist()


def test_no_ids_have_no_counts():
    assert counts_of(np.array([-1], np.int32), 0, np.array([False])).tolist() == []
