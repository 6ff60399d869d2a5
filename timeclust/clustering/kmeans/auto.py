"""Silhouettes on a sample, in the objective's own space, and the choice of k by them.

α for `balanced`, whose product would split real groups on an aspect that is only noise.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.kmeans.objectives import Objective, Problem, explained, k_means, plain
from timeclust.clustering.kmeans.restarts import fit, sample_rows
from timeclust.clustering.rows import Rows
from timeclust.clustering.sampling import Search, sample_views, shuffled
from timeclust.clustering.tables import Tables
from timeclust.runtime.jit import kernel
from timeclust.runtime.messages import progress
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32
from timeclust.store.summary import Counts, Summary

LARGEST_AUTO_K = 12
SCORED_ROWS = 1500
SCORED_VALUES = 400_000
FITTED_ROWS = 6000
FITTED_VALUES = 600_000
_COLUMNS_AT_ONCE = 64

Squares = NDArray[np.float32]


class Silhouettes:
    """Scores any labelling of an objective's rows, on one fixed sample of them."""

    def __init__(self, objective: Objective, search: Search) -> None:
        self.rows = sample_rows(objective, SCORED_ROWS, SCORED_VALUES, search.rng(0), least=300)
        self.space = objective.take(self.rows)
        self.squares = tuple(map(_squared_distances, self.space.aspects))

    @property
    def n_distinct(self) -> int:
        counted = [squares for squares, scale in zip(self.squares, self.space.scales, strict=True) if scale]
        first_equal = np.logical_or.reduce(counted or self.squares).argmin(axis=1)
        return int(np.count_nonzero(first_equal == np.arange(len(self.rows))))

    def score(self, labels: Int32) -> float:
        _, dense, sizes = np.unique(labels[self.rows], return_inverse=True, return_counts=True)
        labels = dense.astype(np.int32)
        if len(sizes) < 2:
            return 0.0
        totals = np.zeros((len(sizes), len(labels)))
        scales = np.array([*self.space.near(labels).coefficients, 0.0])
        _sum_by_label(self.squares[0], self.squares[-1], scales / scales.max(initial=1e-300), labels, totals)
        own = (labels, np.arange(len(labels)))
        inside = totals[own] / np.maximum(sizes[labels] - 1, 1)
        totals[own] = np.inf
        outside = (totals / sizes[:, None]).min(axis=0)
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
        widths[sizes[labels] == 1] = 0
        return float(widths.mean())


def choose_k(problem: Problem, search: Search, most: int = LARGEST_AUTO_K) -> tuple[int, dict[int, float]]:
    """The k with the best silhouette, and that of each one tried."""
    sample = problem.take(sample_rows(problem.objective, FITTED_ROWS, FITTED_VALUES, search.rng(1), least=600))
    silhouettes = Silhouettes(sample.objective, search)
    ks = range(2, min(most, LARGEST_AUTO_K, silhouettes.n_distinct) + 1)
    scores = {}

    def attempt(k: int) -> float:
        return silhouettes.score(fit(sample, k, search.brief(search.restarts)).labels)

    with progress("choosing k", len(ks), "k") as advance:
        for k, score in zip(ks, on_threads(attempt, ks, search.jobs), strict=True):
            scores[k] = score
            advance(1)
    return max(scores, key=scores.__getitem__, default=1), scores


def _squared_distances(rows: Rows) -> Squares:
    space = plain(rows)
    squares = np.empty((rows.n_rows, rows.n_rows), np.float32)
    for block in np.array_split(np.arange(rows.n_rows), -(-rows.n_rows // _COLUMNS_AT_ONCE)):
        squares[:, block[0] : block[-1] + 1] = space.distances(space.as_centres(block))
    # Rounding leaves a trace between equal rows.
    squares[squares < 1e-12 * rows.norms[:, None]] = 0
    return squares


@kernel
def _sum_by_label(first: Squares, second: Squares, scales: Floats, labels: Int32, totals: Floats) -> None:
    first_scale = np.float32(scales[0])
    second_scale = np.float32(scales[1])
    for row in range(len(labels)):
        total = totals[labels[row]]
        for other in range(len(total)):
            total[other] += np.sqrt(first_scale * first[row, other] + second_scale * second[row, other])


LEAST_HABIT = 0.05
LEAST_Z = 3
TEST_K = 4
LEAST_RATIO = 1.1
SHUFFLES = 3


def balanced_alpha(summary: Summary, search: Search) -> float:
    """Half where both aspects are real, and otherwise the real one alone, or pages if neither is."""
    views = sample_views(summary.counts, search)
    if summary.habit is None:
        keeps_times = _beats_chance(views, lambda tables: tables.time, search)
    else:
        # One visit's views share a time, so shuffling single views would make any log's times look real.
        keeps_times = summary.habit.score >= LEAST_HABIT and summary.habit.z >= LEAST_Z
    return 0.5 * _beats_chance(views, lambda tables: tables.pages, search) if keeps_times else 1.0


def _beats_chance(views: Counts, aspect: Callable[[Tables], Rows], search: Search) -> bool:
    """Whether k-means explains clearly more of an aspect than it does once the views are shuffled."""
    real = aspect(Tables(views, "profile"))
    fakes = [aspect(Tables(shuffled(views, search.rng(3, number)), "profile")) for number in range(SHUFFLES)]
    # With as many clusters as features, even shuffled views are explained almost whole.
    k = min(TEST_K, real.n_rows, real.n_features)
    score, *chance = (explained(rows, fit(k_means(rows), k, search.brief()).labels) for rows in (real, *fakes))
    # On few users chance itself varies, so the margin grows with its spread.
    return bool(
        score > 1e-9 and score >= max(LEAST_RATIO * np.mean(chance), np.mean(chance) + 3 * np.std(chance, ddof=1))
    )
