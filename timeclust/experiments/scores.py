"""What a sweep records about each clustering."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from timeclust.store.record import Int32, distinct_rows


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
    ari: float | None
    truth_objective: float | None


def as_table(scores: Sequence[Score]) -> Iterator[Sequence[Any]]:
    """The last two columns appear only where there are true labels."""
    end = -2 if scores[0].ari is None else None
    return (row[:end] for row in (Score._fields, *scores))


def adjusted_rand_index(left: Int32, right: Int32) -> float:
    """Hubert and Arabie's: 1 for the same grouping, and 0 on average for unrelated ones."""
    groups = (distinct_rows(left, right)[-1], distinct_rows(left)[-1], distinct_rows(right)[-1], np.array(len(left)))
    both, in_left, in_right, in_all = (float(np.sum(sizes * (sizes - 1.0))) for sizes in groups)
    expected = in_left * in_right / in_all if in_all else 0.0
    most = (in_left + in_right) / 2
    return (both - expected) / (most - expected) if most != expected else 1.0
