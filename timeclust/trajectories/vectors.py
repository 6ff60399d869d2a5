"""The second paper's vectors: a trajectory's distance to every user's, or to landmarks that stand for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.model.rows import Rows, dense_rows
from timeclust.store.interning import Interner
from timeclust.store.record import Int32, Int64, Strings
from timeclust.trajectories.metric import Metric


def collapse(trajectories: NDArray[Any]) -> tuple[Int64, Int32]:
    """The first user with each distinct trajectory, and which of those each user has."""
    data = np.ascontiguousarray(trajectories).view(np.uint8)
    distinct = Interner().add(Strings(data.reshape(-1), np.arange(len(data) + 1) * data.shape[1]))
    first = np.flatnonzero(np.diff(np.maximum.accumulate(distinct), prepend=-1))
    return first, distinct


@dataclass(frozen=True)
class Landmarks:
    """The columns of the vectors. A column that stands for w users is scaled by √w, which is exact."""

    trajectories: NDArray[Any]
    weights: Int64
    metric: Metric

    @classmethod
    def of(cls, trajectories: NDArray[Any], metric: Metric) -> "Landmarks":
        first, distinct = collapse(trajectories)
        return cls(trajectories[first], np.bincount(distinct), metric)

    def vectors(self, trajectories: NDArray[Any], jobs: int = 1) -> Rows:
        return dense_rows(self.metric.between(trajectories, self.trajectories, jobs, np.sqrt(self.weights)))
