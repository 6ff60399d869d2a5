"""The one test of "beyond chance", and the sizes of the samples that stand for all users."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The chance that any of a family of tests fires where there is nothing to find.
FALSE_ALARMS = 0.01
# A difference is worth telling if one figure is this many times the other.
LEAST_RATIO = 1.25

# The most users, or rows, that it takes to describe or score groups, to fit them, and to polish a fit.
TO_DESCRIBE = 4_000
TO_FIT = 20_000
TO_POLISH = 50_000


def least_z(n_tests: int = 1) -> float:
    """The standard errors that put one of so many one-sided tests beyond chance, by Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - FALSE_ALARMS / max(1, n_tests))


def stands_out(
    count: ArrayLike, expected: ArrayLike, n_tests: int, variance: ArrayLike | None = None
) -> NDArray[np.bool_] | Any:
    """Whether each count is above what was expected by enough to matter, and beyond chance.

    `variance` is that of the difference. By default it is a Poisson count's.
    """
    count = np.asarray(count)
    expected = np.asarray(expected)
    error = np.sqrt(expected if variance is None else variance)
    return (count > 0) & (count >= LEAST_RATIO * expected) & (count - expected >= least_z(n_tests) * error)
