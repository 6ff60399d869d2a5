"""What `auto` comes to for the reassignment algorithms: k by silhouettes, and α by which aspects are real."""

from collections.abc import Callable

import numpy as np

from timeclust.clustering.kmeans.objectives import Objective, Problem, explained, k_means, plain
from timeclust.clustering.kmeans.restarts import fit, sample_rows
from timeclust.clustering.rows import Rows
from timeclust.clustering.sampling import FitSettings, Stream, sample_views, shuffled
from timeclust.clustering.silhouette import silhouette
from timeclust.clustering.tables import Tables
from timeclust.runtime.messages import progress
from timeclust.runtime.statistics import TO_DESCRIBE, least_z
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32, Singles
from timeclust.store.summary import Counts, Summary

LARGEST_AUTO_K = 12
# Silhouettes take the distance between every two rows, so their sample is the smallest.
SCORED_ROWS = 1500
# Samples of long rows are made smaller, to hold about this many values.
MOST_VALUES = 500_000
_CENTRES_AT_ONCE = 48
# Users keep to their times if `Habit.score` is at least this.
LEAST_HABIT = 0.05
# An aspect is tested by k-means with this k, against this many shuffles.
TEST_K = 4
SHUFFLES = 3
# It must explain this many times what they do. Among sparse rows most of any R² is chance, so real groups add little.
LEAST_R2_RATIO = 1.1


class Silhouettes:
    """Scores any labelling of an objective's rows, on one fixed sample of them."""

    def __init__(self, objective: Objective, settings: FitSettings) -> None:
        self.rows = sample_rows(objective, SCORED_ROWS, MOST_VALUES, settings.rng(Stream.SILHOUETTE), least=300)
        self.space = objective.take(self.rows)
        self.squares = tuple(map(_squared_distances, self.space.aspects))

    @property
    def n_distinct(self) -> int:
        """The number of different rows in the sample."""
        counted = [squares for squares, scale in zip(self.squares, self.space.scales, strict=True) if scale]
        first_equal = np.logical_or.reduce(counted or self.squares).argmin(axis=1)
        return int(np.count_nonzero(first_equal == np.arange(len(self.rows))))

    def score(self, labels: Int32) -> float:
        """The mean silhouette of the sample, given the labels of all the rows."""
        labels = np.unique(labels[self.rows], return_inverse=True)[1].astype(np.int32)
        scales = np.array(self.space.linearised(labels).coefficients)
        scales = (scales / scales.max(initial=1e-300)).astype(np.float32)
        squares = sum(scale * table for scale, table in zip(scales, self.squares, strict=True))
        return silhouette(np.sqrt(squares), labels, np.ones(len(labels)))


def choose_k(problem: Problem, settings: FitSettings, most: int = LARGEST_AUTO_K) -> tuple[int, dict[int, float]]:
    """The k with the best silhouette, and that of each one tried."""
    rows = sample_rows(problem.objective, TO_DESCRIBE, MOST_VALUES, settings.rng(Stream.CHOOSING_K), least=600)
    sample = problem.take(rows)
    silhouettes = Silhouettes(sample.objective, settings)
    ks = range(2, min(most, LARGEST_AUTO_K, silhouettes.n_distinct) + 1)
    scores = {}

    def attempt(k: int) -> float:
        return silhouettes.score(fit(sample, k, settings.brief(settings.restarts)).labels)

    with progress("choosing k", len(ks), "k") as advance:
        for k, score in zip(ks, on_threads(attempt, ks, settings.jobs), strict=True):
            scores[k] = score
            advance(1)
    return max(scores, key=scores.__getitem__, default=1), scores


def balanced_alpha(summary: Summary, settings: FitSettings) -> float:
    """Half where both aspects are real, and otherwise the real one alone, or pages if neither is.

    The product that `balanced` maximises would split real groups on an aspect that is only noise.
    """
    views = sample_views(summary.counts, settings)
    if summary.habit is None:
        keeps_times = _beats_chance(views, lambda tables: tables.time, settings)
    else:
        # One visit's views share a time, so shuffling single views would make any log's times look real.
        keeps_times = summary.habit.score >= LEAST_HABIT and summary.habit.z >= least_z()
    if not keeps_times:
        return 1.0
    return 0.5 if _beats_chance(views, lambda tables: tables.pages, settings) else 0.0


def _beats_chance(views: Counts, aspect: Callable[[Tables], Rows], settings: FitSettings) -> bool:
    """Whether k-means explains clearly more of an aspect than it does once the views are shuffled."""
    real = aspect(Tables(views, "profile"))
    fakes = [
        aspect(Tables(shuffled(views, settings.rng(Stream.SHUFFLES_FOR_ALPHA, number)), "profile"))
        for number in range(SHUFFLES)
    ]
    # With as many clusters as features, even shuffled views are explained almost whole.
    k = min(TEST_K, real.n_rows, real.n_features)
    score, *chance = (explained(rows, fit(k_means(rows), k, settings.brief()).labels) for rows in (real, *fakes))
    least = max(LEAST_R2_RATIO * np.mean(chance), np.mean(chance) + least_z() * np.std(chance, ddof=1))
    return bool(score > 1e-9 and score >= least)


def _squared_distances(rows: Rows) -> Singles:
    space = plain(rows)
    squares = np.empty((rows.n_rows, rows.n_rows), np.float32)
    for block in np.array_split(np.arange(rows.n_rows), -(-rows.n_rows // _CENTRES_AT_ONCE)):
        squares[block] = space.distances(space.as_centres(block))
    # Rounding leaves a trace between equal rows.
    squares[squares < 1e-12 * rows.norms[:, None]] = 0
    return squares
