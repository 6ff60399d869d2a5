"""Clusters for reassignment to start from: seeds, Lloyd's k-means, and Ward's merging."""

import numpy as np

from timeclust.clustering.kmeans.distances import Centres
from timeclust.clustering.kmeans.objectives import Objective
from timeclust.store.record import Floats, Int32, Int64

MOST_ITERATIONS = 300
# k-means++ tries this many rows for each seed. The distances to eight centres cost little more than those to one.
CANDIDATES = 8


def choose_seeds(space: Objective, k: int, init: str, rng: np.random.Generator) -> Int64:
    """The rows to start from: at random as in the paper, or by greedy k-means++."""
    if init == "random":
        return rng.choice(space.n_rows, k, replace=False, p=space.weights / space.weights.sum())
    seeds = list(_draw(space.weights, 1, rng))
    nearest = space.distances(space.as_centres(np.array(seeds)))[0]
    while len(seeds) < k:
        candidates = _draw(space.weights * nearest, CANDIDATES, rng)
        reach = np.minimum(space.distances(space.as_centres(candidates)), nearest)
        best = np.einsum("r,cr->c", space.weights, reach).argmin()
        seeds.append(candidates[best])
        nearest = reach[best]
    return np.array(seeds)


def merged(space: Objective, labels: Int32, k: int) -> tuple[Int32, Int64]:
    """Ward's method: join the two clusters whose union adds least to the sum of squares, until k are left.

    Return the new labels, and for each of them the old label of its largest part.
    """
    n_clusters = int(labels.max()) + 1
    sizes = np.bincount(labels, space.weights)
    kept = np.arange(n_clusters)
    sums = [centres.table * sizes[:, None] for centres in space.centres(labels, n_clusters)]
    # `@` would wake the threads of BLAS, which then spin beside ours.
    by_aspect = [scale * np.einsum("af,bf->ab", table, table) for scale, table in zip(space.scales, sums, strict=True)]
    dots = np.sum(by_aspect, axis=0)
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
