"""Solving a problem for a given k: restarts on threads, and the best of them.

Initial clusters: choosing centres, and the k-means that the first paper starts from.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from timeclust.clustering.kmeans.distances import Centres
from timeclust.clustering.kmeans.objectives import Objective, Problem
from timeclust.clustering.sampling import Search
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32, Int64

MOST_ITERATIONS = 300


def choose_seeds(space: Objective, k: int, init: str, rng: np.random.Generator) -> Int64:
    """The rows to start from: at random as in the paper, or by greedy k-means++."""
    if init == "random":
        return rng.choice(space.n_rows, k, replace=False, p=space.weights / space.weights.sum())
    seeds = list(_draw(space.weights, 1, rng))
    nearest = space.distances(space.as_centres(np.array(seeds)))[:, 0]
    while len(seeds) < k:
        # The kernel prices eight centres for the cost of one, so we try that many.
        candidates = _draw(space.weights * nearest, 8, rng)
        reach = np.minimum(space.distances(space.as_centres(candidates)), nearest[:, None])
        best = np.einsum("r,rc->c", space.weights, reach).argmin()
        seeds.append(candidates[best])
        nearest = reach[:, best]
    return np.array(seeds)


def merged(space: Objective, labels: Int32, k: int) -> tuple[Int32, Int64]:
    """Ward's method: join the two clusters whose union adds least to the sum of squares, until k are left.

    Return the new labels, and for each of them the old label of its largest part.
    """
    n_clusters = int(labels.max()) + 1
    sizes = np.bincount(labels, space.weights)
    kept = np.arange(n_clusters)
    sums = [centres.table[:, :n_clusters] * sizes for centres in space.centres(labels, n_clusters)]
    dots = np.sum([scale * (table.T @ table) for scale, table in zip(space.scales, sums, strict=True)], axis=0)
    while len(kept) > k:
        own = np.diag(dots)
        united = (np.add.outer(own, own) + 2 * dots) / np.add.outer(sizes, sizes)
        costs = np.add.outer(own / sizes, own / sizes) - united
        np.fill_diagonal(costs, np.inf)
        gone, into = sorted(np.unravel_index(costs.argmin(), costs.shape), key=sizes.__getitem__)
        dots[into] += dots[gone]
        dots[:, into] += dots[:, gone]
        sizes[into] += sizes[gone]
        labels = np.where(labels == kept[gone], kept[into], labels)
        stays = np.arange(len(kept)) != gone
        dots = dots[stays][:, stays]
        sizes = sizes[stays]
        kept = kept[stays]
    return np.searchsorted(kept, labels).astype(np.int32), kept


def assign(space: Objective, centres: list[Centres]) -> Int32:
    """Each row's nearest centre, except that every cluster gets a row."""
    return _fill_empty(*space.nearest(centres), len(centres[0].norms))


def lloyd(space: Objective, labels: Int32) -> Int32:
    """Move all rows to their nearest mean at once, until that no longer helps."""
    k = int(labels.max()) + 1
    cost = np.inf
    for _ in range(MOST_ITERATIONS):
        nearest, distances = space.nearest(space.centres(labels, k))
        before = cost
        cost = float(np.sum(space.weights * distances))
        if np.array_equal(nearest, labels) or cost >= before:
            break
        labels = _fill_empty(nearest, distances, k)
    return labels


def _draw(chances: Floats, n_draws: int, rng: np.random.Generator) -> Int64:
    running = np.cumsum(chances)
    return np.minimum(np.searchsorted(running, rng.random(n_draws) * running[-1], side="right"), len(chances) - 1)


def _fill_empty(labels: Int32, distances: Floats, k: int) -> Int32:
    """Give each empty cluster the row that is worst served, from a cluster that can spare it."""
    sizes = np.bincount(labels, minlength=k)
    for empty in np.flatnonzero(sizes == 0):
        row = np.where(sizes[labels] > 1, distances, -1).argmax()
        sizes[labels[row]] -= 1
        labels[row] = empty
        sizes[empty] = 1
    return labels


PAPER_SWEEPS = 10
MOST_SWEEPS = 100
TOLERANCE = 1e-5
# Restarts only have to find the right basin, which a sample of about this many rows and values shows.
RESTART_ROWS = 30_000
RESTART_VALUES = 4_000_000
# Spare seeds are tried on one in THINNING of the sample's rows.
MOST_SPARE_SEEDS = 12
SPARE_SWEEPS = 3
THINNING = 3


@dataclass(frozen=True)
class Fit:
    """The labels and the objective's value, at the start of a search and at its end."""

    initial_labels: Int32
    labels: Int32
    initial: float
    final: float


def sample_rows(space: Objective, most_rows: int, most_values: int, rng: np.random.Generator, least: int = 0) -> Int64:
    """All the rows, or as many as fit both bounds, in order."""
    n_values = sum(int(np.sum(rows.ends - rows.starts)) for rows in space.aspects)
    size = max(least, min(most_rows, space.n_rows * most_values // max(1, n_values)))
    if size >= space.n_rows:
        return np.arange(space.n_rows)
    return np.sort(rng.choice(space.n_rows, size, replace=False))


def fit(problem: Problem, k: int, search: Search) -> Fit:
    """The best of several restarts, beside the labels that it began with."""
    best, labels, objective = *_searched(problem, k, search), problem.objective
    start = problem.starts[best.number % len(problem.starts)]
    initial = best.initial if len(best.initial) == len(labels) else assign(start, start.as_centres(best.seeds))
    return Fit(initial, labels, objective.value(initial), objective.value(labels))


def fitted_labels(problem: Problem, k: int, search: Search) -> Int32:
    """The labels of `fit` alone."""
    return _searched(problem, k, search)[1]


class _Restart(NamedTuple):
    value: float
    number: int
    seeds: Int64
    initial: Int32
    labels: Int32


def _searched(problem: Problem, k: int, search: Search) -> tuple[_Restart, Int32]:
    """The best restart, whose labels may be those of a sample, and the labels of all rows that it leads to."""
    objective = problem.objective
    sample = sample_rows(objective, RESTART_ROWS, RESTART_VALUES, search.rng(k), least=200 * k)
    if len(sample) == objective.n_rows or problem.as_published:
        best = min(on_threads(partial(_restart, problem, k, search), range(search.restarts), search.jobs))
        return best, best.labels
    small = problem.take(sample)
    restart = _restart
    if problem.spare_seeds and search.init != "random":
        small = small.packed()
        restart = _restart_with_spares
    best = min(on_threads(partial(restart, small, k, search), range(search.restarts), search.jobs))
    space = replace(small.objective.near(best.labels), aspects=objective.aspects, weights=objective.weights)
    labels = _reassign(problem, assign(space, small.objective.centres(best.labels, k)))
    return best._replace(seeds=sample[best.seeds]), labels


def _restart(problem: Problem, k: int, search: Search, number: int) -> _Restart:
    start = problem.starts[number % len(problem.starts)]
    seeds = choose_seeds(start, k, search.init, search.rng(k, number + 1))
    initial = assign(start, start.as_centres(seeds))
    if problem.as_published:
        initial = lloyd(start, initial)
    if problem.as_published and search.init != "random":
        # Lloyd's method stops where single moves still gain, and that gain is not the other aspect's.
        initial = start.reassign(initial, MOST_SWEEPS, 0, relative=False)
    labels = _reassign(problem, initial)
    return _Restart(problem.objective.value(labels), number, seeds, initial, labels)


def _restart_with_spares(problem: Problem, k: int, search: Search, number: int) -> _Restart:
    """Begin with more than k clusters on some of the rows, merge them down to k, and reassign all rows from there.

    Among sparse rows, k seeds nearly always miss some good clusters, and no single move can start one.
    """
    space = problem.objective
    few = space.take(np.arange(0, space.n_rows, THINNING)).packed()
    seeds = choose_seeds(few, k + min(k, MOST_SPARE_SEEDS), search.init, search.rng(k, number + 1))
    labels, kept = merged(few, few.reassign(assign(few, few.as_centres(seeds)), SPARE_SWEEPS, 0, relative=False), k)
    initial = assign(space, few.centres(labels, k))
    labels = _reassign(problem, initial)
    return _Restart(space.value(labels), number, seeds[kept] * THINNING, initial, labels)


def refit(problem: Problem, initial: Int32) -> Fit:
    """Carry on from labels that leave no cluster empty."""
    labels = _reassign(problem, initial)
    return Fit(initial, labels, problem.objective.value(initial), problem.objective.value(labels))


def _reassign(problem: Problem, labels: Int32) -> Int32:
    sweeps = PAPER_SWEEPS if problem.as_published else MOST_SWEEPS
    return problem.objective.reassign(labels, sweeps, TOLERANCE, relative=not problem.as_published)
