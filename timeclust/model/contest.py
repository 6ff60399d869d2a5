"""Under `--previous`: whether a new fit (the rival) should replace the earlier groups (carried)."""

import numpy as np

from timeclust.model.choose.silhouette import Silhouettes
from timeclust.model.fit.algorithms import Problem
from timeclust.model.fit.mixture import Data, from_labels, memberships
from timeclust.model.search import Search
from timeclust.store.record import Floats, Int32, sum_by

# In held-out bits a user, or in silhouette. Two fits of one audience seldom differ by as much.
CLEARLY_BETTER = 0.05
LEAST_Z, FOLDS, MOST_ROWS = 3, 4, 40_000


def wins_on_held_out(
    data: Data, owners: Int32, carried: Int32, rival: Int32, search: Search, recent: np.ndarray | None = None
) -> bool:
    """Whether the rival is clearly better, on all rows or the `recent` ones, or is as good with fewer groups.

    A slightly better rival loses, so that groups do not come and go from day to day. `owners` is each row's user.
    """
    rows = search.sample(data.n_rows, MOST_ROWS, 15)
    data, owner = data.take(rows), np.unique(owners[rows], return_inverse=True)[1]
    fold = search.rng(16).permutation(owner.max() + 1)[owner] % FOLDS
    bits = _held_out_bits(data, rival[rows], fold) - _held_out_bits(data, carried[rows], fold)
    gain, error = _mean(bits, owner)
    if rival.max() < carried.max() and gain >= -error:
        return True
    lately = [] if recent is None or not recent[rows].any() else [_mean(bits[recent[rows]], owner[recent[rows]])]
    return any(gain > max(CLEARLY_BETTER, LEAST_Z * error) for gain, error in [(gain, error), *lately])


def wins_on_silhouette(problem: Problem, carried: Int32, rival: Int32, search: Search) -> bool:
    silhouettes = Silhouettes(problem.objective, search)
    return silhouettes.score(rival) > silhouettes.score(carried) + CLEARLY_BETTER


def _held_out_bits(data: Data, labels: Int32, fold: np.ndarray) -> Floats:
    """Each row's log₂ likelihood under the mixture that the other folds' labels make."""
    bits = np.zeros(len(labels))
    for number in np.unique(fold).tolist():
        mixture = from_labels(data, np.where(fold == number, -1, labels).astype(np.int32), int(labels.max()) + 1)
        own = np.flatnonzero(fold == number)
        bits[own] = memberships(data.take(own), mixture)[1] / np.log(2)
    return bits


def _mean(bits: Floats, owner: np.ndarray) -> tuple[float, float]:
    """The mean and its standard error. One user's rows are not taken as independent."""
    return float(bits.mean()), float(np.linalg.norm(sum_by(owner, bits - bits.mean())) / len(bits))
