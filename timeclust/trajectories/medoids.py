"""k-medoids with weights, on a matrix of distances.

A row is priced against every medoid in one pass (Schubert and Rousseeuw, 2021). PAM takes the best of all swaps, and
their FasterPAM takes each swap as soon as it gains. Both end at medoids that no one swap improves.
"""

from typing import NamedTuple

import numpy as np

from timeclust.clustering.sampling import FitSettings
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32, Int64, Singles

# A smaller share of the total than this may be only rounding, and taking it could go round for ever.
_LEAST_GAIN = 1e-10


class Distances(NamedTuple):
    matrix: Singles  # Symmetric.
    weights: Floats  # How many users each row stands for.


class _Nearest(NamedTuple):
    """Each row's nearest medoid, and its distance to that and to the next."""

    label: Int32
    first: Floats
    second: Floats


def k_medoids(distances: Distances, k: int, search: FitSettings) -> Int64:
    """Run PAM once and FasterPAM from random starts, and return the medoids with the best silhouette.

    Total distance is a worse judge: the least may come from halving a large group at a small one's expense.
    """

    def restart(number: int) -> tuple[float, int, Int64]:
        start = _start(distances, k, search.rng(k, number) if number else None)
        medoids = swapped(distances, start, eager=number > 0)
        return -silhouette(distances, nearest_of(distances, medoids)), number, medoids

    return min(on_threads(restart, range(search.restarts), search.jobs))[-1]


def swapped(distances: Distances, start: Int64, *, eager: bool) -> Int64:
    """Swap medoids for other rows until no swap gains, and return them sorted. `eager` is FasterPAM."""
    medoids = start.astype(np.int64)
    n_rows = len(distances.weights)
    nearest = _Nearest(np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows))
    _swap(distances, medoids, eager, nearest, np.empty(len(medoids)))
    return np.sort(medoids)


def nearest_of(distances: Distances, medoids: Int64) -> Int32:
    return distances.matrix[medoids].argmin(axis=0).astype(np.int32)


def silhouette(distances: Distances, labels: Int32) -> float:
    """The mean silhouette over users, as if each row were repeated by its weight."""
    own, sizes, totals = _by_group(distances, labels)
    if len(sizes) < 2:
        return 0.0
    inside = totals[own] / np.maximum(sizes[own[0]] - 1, 1)
    totals[own] = np.inf
    outside = (totals / sizes[:, None]).min(axis=0)
    widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
    return float(np.average(widths * (sizes[own[0]] > 1), weights=distances.weights))


def explained(distances: Distances, labels: Int32) -> float:
    """R², with the distances in place of squares: 1 less the discrepancy within groups over that of all."""
    own, sizes, totals = _by_group(distances, labels)
    within = np.sum(distances.weights * totals[own] / sizes[own[0]])
    whole = np.sum(distances.weights * totals)
    return float(1 - within * sizes.sum() / whole) if whole else 0.0


def _by_group(distances: Distances, labels: Int32) -> tuple[tuple[Int64, Int64], Floats, Floats]:
    """Returns the index of each row's own group in `totals`, the groups' sizes, and `totals`.

    That is a table of each group's total distance to each row.
    """
    groups = np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(groups, distances.weights).astype(float)
    totals = np.zeros((len(sizes), len(groups)))
    _add_by_group(distances, groups, totals)
    return (groups, np.arange(len(groups))), sizes, totals


def _start(distances: Distances, k: int, rng: np.random.Generator | None) -> Int64:
    """The first k medoids: greedily as in PAM or, with `rng`, each drawn by its distance from those before it."""
    matrix, weights = distances
    medoids = list[int]()
    nearest = np.full(len(weights), np.inf)
    scores = np.empty(len(weights))
    for _ in range(k):
        if rng:
            scores = rng.exponential(size=len(weights)) / (weights * np.maximum(nearest if medoids else 1, 1e-100))
        else:
            _totals_with_each(distances, nearest, scores)
        scores[medoids] = np.inf
        medoids.append(int(scores.argmin()))
        nearest = np.minimum(nearest, matrix[medoids[-1]])
    return np.array(medoids)


@kernel
def _totals_with_each(distances: Distances, nearest: Floats, totals: Floats) -> None:
    for candidate in range(len(totals)):
        totals[candidate] = 0
    for row in range(len(totals)):
        line = distances.matrix[row]
        weight = distances.weights[row]
        now = nearest[row]
        for candidate in range(len(totals)):
            totals[candidate] += weight * (line[candidate] if line[candidate] < now else now)


@kernel
def _add_by_group(distances: Distances, groups: Int64, totals: Floats) -> None:
    for row in range(len(groups)):
        line = distances.matrix[row]
        weight = distances.weights[row]
        total = totals[groups[row]]
        for other in range(len(total)):
            total[other] += weight * line[other]


@inlined
def _find_nearest(distances: Distances, medoids: Int64, nearest: _Nearest) -> float:
    """Fill in `nearest`, and return the total distance to the nearest medoids."""
    total = 0.0
    for row in range(len(distances.weights)):
        label = 0
        first = np.inf
        second = np.inf
        for place in range(len(medoids)):
            distance = np.float64(distances.matrix[medoids[place], row])
            if distance < first:
                second = first
                first = distance
                label = place
            elif distance < second:
                second = distance
        nearest.label[row] = label
        nearest.first[row] = first
        nearest.second[row] = second
        total += distances.weights[row] * first
    return total


@inlined
def _best_swap(line: Singles, weights: Floats, nearest: _Nearest, losses: Floats) -> tuple[int, float]:
    """Which medoid the row with these distances had best replace, and what that gains."""
    gain = 0.0
    for place in range(len(losses)):
        losses[place] = 0
    for row in range(len(line)):
        distance = np.float64(line[row])
        first = nearest.first[row]
        if distance < first:
            gain += weights[row] * (first - distance)
        else:
            losses[nearest.label[row]] += weights[row] * (min(distance, nearest.second[row]) - first)
    best = 0
    for place in range(len(losses)):
        if losses[place] < losses[best]:
            best = place
    return best, gain - losses[best]


@kernel
def _swap(distances: Distances, medoids: Int64, eager: bool, nearest: _Nearest, losses: Floats) -> None:
    n_rows = len(distances.weights)
    candidate = -1
    while True:
        best_place = -1
        best_row = -1
        most = _LEAST_GAIN * _find_nearest(distances, medoids, nearest)
        for _ in range(n_rows):
            candidate = (candidate + 1) % n_rows
            place, gain = _best_swap(distances.matrix[candidate], distances.weights, nearest, losses)
            if gain > most:
                best_place = place
                best_row = candidate
                most = gain
                if eager:
                    break
        if best_place < 0:
            return
        medoids[best_place] = best_row
