"""Choosing by the likelihood of held-out users: the number of groups, and between a new fit and the old groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.mixture.data import Data
from timeclust.clustering.mixture.em import Mixture, e_step, from_labels, run_em
from timeclust.clustering.mixture.grow import grow
from timeclust.clustering.products import highest
from timeclust.clustering.sampling import FitSettings, Stream
from timeclust.runtime.statistics import TO_DESCRIBE, TO_POLISH, least_z
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32, Int64, sum_by

LARGEST_AUTO_K = 20
# A quarter of the users are held out. Where those are few, other quarters take their turn.
FOLDS = 4
# Growing stops when this many more groups have not done better.
PATIENCE = 3
# The cost of groups, in likelihood, as a share of the entropy of their sizes. Cutting a large group in two gains a
# little on any site, and where the cut falls is then a matter of luck.
ENTROPY_COST = 0.04
# EM's steps after a group is dropped.
STEPS_AFTER_DROP = 10
# In held-out bits a user, or in silhouette. Two fits of one audience seldom differ by as much.
CLEARLY_BETTER = 0.05


class ChosenK(NamedTuple):
    """What `choose_k` found."""

    mixtures: list[Mixture]  # Of the chosen size, one from each fold.
    scores: dict[int, float]  # For each k tried, the bits a held-out user that it gains over one group.


def choose_k(data: Data, owners: Int32, settings: FitSettings, most: int) -> ChosenK:
    """The smallest k, up to `most`, whose likelihood on held-out users is within a standard error of the best.

    Each likelihood is less the cost of its groups. `owners` is each row's user. A user's rows are held out together,
    since they are so alike.
    """
    users, owner = np.unique(owners, return_inverse=True)
    most = min(most, LARGEST_AUTO_K, len(users) - 1)
    if most < 2:
        return ChosenK([from_labels(data, np.zeros(data.n_rows, np.int32), 1)], {})
    fold = settings.rng(Stream.FOLDS_FOR_K).permutation(len(users))[owner] % FOLDS
    n_folds = min(FOLDS, len(users), -(-TO_DESCRIBE * FOLDS // data.n_rows))
    held_out = [np.flatnonzero(fold == number) for number in range(n_folds)]
    tests = [data.take(rows) for rows in held_out]
    owner = owner[np.concatenate(held_out)]
    growing = [
        grow(data.take(np.flatnonzero(fold != number)), most, settings.restarts, settings.rng(Stream.SPLITS, number))
        for number in range(n_folds)
    ]

    def grow_and_score(number: int) -> tuple[Mixture, Floats]:
        mixture = next(growing[number])
        return mixture, e_step(tests[number], mixture)[1]

    grown: list[list[Mixture]] = []
    likelihoods: list[Floats] = []  # For each k, by held-out user.
    values: list[Floats] = []  # The same, less the cost of the groups.
    best = 0
    while len(grown) < min(most, best + 1 + PATIENCE):
        mixtures, scores = zip(*on_threads(grow_and_score, range(n_folds), min(n_folds, settings.jobs)), strict=True)
        grown.append(list(mixtures))
        likelihoods.append(sum_by(owner, np.concatenate(scores))[np.unique(owner)])
        values.append(likelihoods[-1] - ENTROPY_COST * np.mean([mixture.entropy for mixture in mixtures]))
        best = int(np.argmax([by_user.sum() for by_user in values]))
    chosen = next(place for place, by_user in enumerate(values) if _is_as_good(by_user, values[best]))
    bits = [float(np.mean(by_user - likelihoods[0]) / np.log(2)) for by_user in likelihoods]
    return ChosenK(grown[chosen], dict(enumerate(bits, 1)))


def without_small_groups(data: Data, mixture: Mixture, n_users: int) -> Mixture:
    """Drop the smallest group, again and again, until each has at least √`n_users` rows."""
    while True:
        sizes = np.bincount(highest(e_step(data, mixture)[0])[0], minlength=mixture.k)
        if sizes.min() >= np.sqrt(n_users):
            return mixture
        mixture = run_em(data, mixture.without(int(sizes.argmin())), STEPS_AFTER_DROP).mixture


def wins_on_held_out(
    data: Data,
    owners: Int32,
    old_groups: Int32,
    new_fit: Int32,
    settings: FitSettings,
    recent: NDArray[np.bool_] | None = None,
) -> bool:
    """Whether a new fit's labels are clearly better, on all rows or the `recent` ones, or as good with fewer groups.

    A slightly better fit loses, so that groups do not come and go from day to day. `owners` is each row's user.
    """
    rows = settings.sample(data.n_rows, TO_POLISH, Stream.OLD_AGAINST_NEW)
    data = data.take(rows)
    owner = np.unique(owners[rows], return_inverse=True)[1]
    fold = settings.rng(Stream.FOLDS_FOR_OLD_AGAINST_NEW).permutation(owner.max() + 1)[owner] % FOLDS
    bits = _held_out_bits(data, new_fit[rows], fold) - _held_out_bits(data, old_groups[rows], fold)
    gain, error = _mean_and_error(bits, owner)
    if new_fit.max() < old_groups.max() and gain >= -error:
        return True
    tests = [(gain, error)]
    if recent is not None and recent[rows].any():
        tests.append(_mean_and_error(bits[recent[rows]], owner[recent[rows]]))
    return any(gain > max(CLEARLY_BETTER, least_z(len(tests)) * error) for gain, error in tests)


def _is_as_good(likelihoods: Floats, best: Floats) -> bool:
    """Whether users' likelihoods are within a standard error of the `best`, as paired differences."""
    loss = best - likelihoods
    return bool(loss.mean() <= loss.std() / np.sqrt(len(loss)) + 1e-9)


def _held_out_bits(data: Data, labels: Int32, fold: Int64) -> Floats:
    """Each row's log₂ likelihood under the mixture that the other folds' labels make."""
    bits = np.zeros(len(labels))
    for number in np.unique(fold).tolist():
        mixture = from_labels(data, np.where(fold == number, -1, labels).astype(np.int32), int(labels.max()) + 1)
        rows = np.flatnonzero(fold == number)
        bits[rows] = e_step(data.take(rows), mixture)[1] / np.log(2)
    return bits


def _mean_and_error(bits: Floats, owner: Int64) -> tuple[float, float]:
    """The mean and its standard error. One user's rows are not taken as independent."""
    return float(bits.mean()), float(np.linalg.norm(sum_by(owner, bits - bits.mean())) / len(bits))
