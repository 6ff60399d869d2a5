"""k-medoids with weights, on a matrix of distances.

A row is priced against every medoid in one pass (Schubert and Rousseeuw, 2021). PAM takes the best of all swaps, and
their FasterPAM takes each swap as soon as it gains. Both end at medoids that no one swap improves.
"""

from typing import NamedTuple

import numpy as np

from timeclust.clustering.sampling import FitSettings
from timeclust.clustering.silhouette import silhouette
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32, Int64, Singles

# A smaller share of the total than this may be only rounding, and taking it could go round for ever.
_LEAST_GAIN = 1e-10


class Distances(NamedTuple):
    """What k-medoids runs on."""

    matrix: Singles  # Symmetric.
    weights: Floats  # How many users each row stands for.


class _Nearest(NamedTuple):
    """Each row's nearest medoid, and its distance to that and to the next."""

    label: Int32
    first: Floats
    second: Floats


def k_medoids(distances: Distances, k: int, settings: FitSettings) -> Int64:
    """Run PAM once and FasterPAM from random starts, and return the medoids with the best silhouette.

    Total distance is a worse judge: the least may come from halving a large group at a small one's expense.
    """

    def restart(number: int) -> tuple[float, int, Int64]:
        start = _start(distances, k, settings.rng(k, number) if number else None)
        medoids = swapped(distances, start, eager=number > 0)
        return -silhouette(distances.matrix, nearest_of(distances, medoids), distances.weights), number, medoids

    return min(on_threads(restart, range(settings.restarts), settings.jobs))[-1]


def swapped(distances: Distances, start: Int64, *, eager: bool) -> Int64:
    """Swap medoids for other rows until no swap gains, and return them sorted. `eager` is FasterPAM."""
    medoids = start.astype(np.int64)
    n_rows = len(distances.weights)
    nearest = _Nearest(np.empty(n_rows, np.int32), np.empty(n_rows), np.empty(n_rows))
    _swap(distances, medoids, eager, nearest, np.empty(len(medoids)))
    return np.sort(medoids)


def nearest_of(distances: Distances, medoids: Int64) -> Int32:
    """Each row's nearest medoid, as a place in `medoids`."""
    return distances.matrix[medoids].argmin(axis=0).astype(np.int32)


def explained(distances: Distances, labels: Int32) -> float:
    """R², with the distances in place of squares: 1 less the discrepancy within groups over that of all."""

    def discrepancy(matrix: Singles, weights: Floats) -> float:
        return float(np.sum(weights * np.einsum("rc,c->r", matrix, weights)) / weights.sum())

    matrix, weights = distances
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    within = sum(discrepancy(matrix[np.ix_(rows, rows)], weights[rows]) for rows in groups)
    whole = discrepancy(matrix, weights)
    return 1 - within / whole if whole else 0.0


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
    """For each row, the total distance to the nearest medoid if that row became one too."""
    for candidate in range(len(totals)):
        totals[candidate] = 0
    for row in range(len(totals)):
        line = distances.matrix[row]
        weight = distances.weights[row]
        now = nearest[row]
        for candidate in range(len(totals)):
            totals[candidate] += weight * (line[candidate] if line[candidate] < now else now)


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
    """Change `medoids` in place until no swap gains."""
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
