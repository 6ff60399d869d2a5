"""What a sweep records about each clustering."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from timeclust.store.record import Int32, distinct_rows

WITHOUT_ALPHA = ("binding", "pages")
# The first paper's names for its algorithms.
TITLES = {"page-tune-time": "PageTuneTime", "time-tune-page": "TimeTunePage", "binding": "Binding"}


class Score(NamedTuple):
    algorithm: str
    k: int
    alpha: float
    frame: str
    improvement: float
    r2_pages: float
    r2_time: float
    silhouette: float
    largest_share: float
    initial_objective: float
    final_objective: float
    data: str
    ari: float | None = None
    truth_objective: float | None = None
    seed: int | None = None
    seed_agreement: float | None = None  # The mean adjusted Rand index with each other seed's clusters.
    auto: str | None = None  # Which of k and alpha each seed chose for itself: k, alpha, both or neither.
    sigma: float | None = None  # Of the first paper's model.


class Point(NamedTuple):
    """A place in the grid, as it was asked for. Its scores differ only in their seed."""

    algorithm: str
    data: str
    frame: str
    k: int | str
    alpha: float | str | None


def as_table(scores: Sequence[Score]) -> Iterator[Sequence[Any]]:
    """The header and rows, without the columns that no row has a value for."""
    filled = [any(value is not None for value in column) for column in zip(*scores, strict=True)]
    return (tuple(itertools.compress(row, filled)) for row in (Score._fields, *scores))


def by_point(scores: Sequence[Score]) -> dict[Point, list[Score]]:
    """Each point's scores, one for each seed. An algorithm that ignores α has one point for all values of it."""
    points: dict[Point, dict[int | None, Score]] = {}
    for score in scores:
        k = "auto" if score.auto in ("k", "both") else score.k
        alpha = "auto" if score.auto in ("alpha", "both") else score.alpha
        point = Point(score.algorithm, score.data, score.frame, k, None if score.algorithm in WITHOUT_ALPHA else alpha)
        points.setdefault(point, {}).setdefault(score.seed, score)
    return {point: list(seeds.values()) for point, seeds in points.items()}


def adjusted_rand_index(left: Int32, right: Int32) -> float:
    """Hubert and Arabie's index: 1 for the same grouping, and 0 on average for unrelated ones."""
    groups = (distinct_rows(left, right)[-1], distinct_rows(left)[-1], distinct_rows(right)[-1], np.array(len(left)))
    both, in_left, in_right, in_all = (float(np.sum(sizes * (sizes - 1.0))) for sizes in groups)
    expected = in_left * in_right / in_all if in_all else 0.0
    most = (in_left + in_right) / 2
    return (both - expected) / (most - expected) if most != expected else 1.0
