"""Silhouettes on a sample, in the objective's own space, and the choice of k by them."""

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.algorithms import Problem
from timeclust.clustering.fit import Search, fit, sample_rows
from timeclust.clustering.objective import Objective
from timeclust.runtime.kernels import kernel
from timeclust.runtime.messages import progress
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32

LARGEST_AUTO_K = 12
SCORED_ROWS, SCORED_VALUES = 1500, 400_000
FITTED_ROWS, FITTED_VALUES = 6000, 600_000
NEARLY = 0.9
_COLUMNS_AT_ONCE = 64


class Silhouettes:
    """Scores any labelling of an objective's rows, on one fixed sample of them."""

    def __init__(self, objective: Objective, search: Search) -> None:
        self.rows = sample_rows(objective, SCORED_ROWS, SCORED_VALUES, search.rng(0), least=300)
        space = objective.take(self.rows)
        blocks = np.array_split(np.arange(space.n_rows), -(-space.n_rows // _COLUMNS_AT_ONCE))
        self.distances = np.empty((space.n_rows, space.n_rows), np.float32)
        for block in blocks:
            self.distances[block] = np.sqrt(space.distances(space.as_centres(block))).T
        # Rounding leaves a trace between equal rows.
        lengths = sum(scale * rows.norms for scale, rows in zip(space.scales, space.aspects, strict=True))
        self.distances[self.distances < 1e-6 * np.sqrt(np.max(lengths))] = 0

    @property
    def n_distinct(self) -> int:
        return int(np.count_nonzero(self.distances.argmin(axis=1) == np.arange(len(self.rows))))

    def score(self, labels: Int32) -> float:
        _, labels, sizes = np.unique(labels[self.rows], return_inverse=True, return_counts=True)
        if len(sizes) < 2:
            return 0.0
        totals = np.zeros((len(sizes), len(labels)))
        _sum_rows_by_label(self.distances, labels.astype(np.int32), totals)
        own = (labels, np.arange(len(labels)))
        inside = totals[own] / np.maximum(sizes[labels] - 1, 1)
        totals[own] = np.inf
        outside = (totals / sizes[:, None]).min(axis=0)
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
        return float(np.mean(np.where(sizes[labels] > 1, widths, 0)))


def choose_k(problem: Problem, search: Search, *, prefer_few: bool) -> tuple[int, dict[int, float]]:
    """The k to use, and the silhouette of each one tried."""
    sample = problem.take(
        sample_rows(problem.objective, FITTED_ROWS, FITTED_VALUES, search.rng(1), least=600)
    )
    silhouettes = Silhouettes(sample.objective, search)
    ks = range(2, min(LARGEST_AUTO_K, silhouettes.n_distinct) + 1)
    scores = {}

    def score(k: int) -> float:
        return silhouettes.score(fit(sample, k, search.brief(search.restarts)).labels)

    with progress("choosing k", len(ks), "k") as advance:
        for k, value in zip(ks, on_threads(score, ks, search.jobs), strict=True):
            scores[k] = value
            advance(1)
    return _best_k(scores, prefer_few), scores


def _best_k(scores: dict[int, float], prefer_few: bool) -> int:
    """On one aspect of a real log the score creeps up with k, so the smallest near the best is taken.

    A score that falls away after its best is a true peak, and going below it would merge real groups.
    """
    if not scores:
        return 1
    best = max(scores, key=lambda k: scores[k])
    after = [score for k, score in scores.items() if k > best]
    is_peak = np.mean(after) < NEARLY * scores[best] if after else best < LARGEST_AUTO_K
    if is_peak or not prefer_few or scores[best] <= 0:
        return best
    return min(k for k, score in scores.items() if score >= NEARLY * scores[best])


@kernel
def _sum_rows_by_label(distances: NDArray[np.float32], labels: Int32, totals: Floats) -> None:
    for row in range(len(labels)):
        for other in range(len(labels)):
            totals[labels[row], other] += distances[row, other]
