"""The second paper's vectors: a trajectory's distance to every user's, or to landmarks that stand for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.model.fit.algorithms import plain
from timeclust.model.fit.distances import Centres
from timeclust.model.rows import Rows, dense_rows
from timeclust.runtime.ordering import order_by
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32, Int64
from timeclust.trajectories.metric import Metric
from timeclust.trajectories.runs import END, STATE, Runs

_CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Landmarks:
    """The columns of the vectors. A column that stands for w users is scaled by √w, which is exact."""

    runs: Runs
    weights: Int64
    metric: Metric

    def vectors(self, runs: Runs, jobs: int = 1) -> Rows:
        return dense_rows(self.metric.between(runs, self.runs, jobs, np.sqrt(self.weights)))

    def nearest(self, runs: Runs, centres: list[Centres], jobs: int) -> Int32:
        """The centre that is nearest to each trajectory's vector."""
        return _labelled(runs, self.runs, lambda part: plain(self.vectors(part)).nearest(centres)[0], jobs)


def nearest_among(runs: Runs, chosen: Runs, metric: Metric, jobs: int) -> Int32:
    """Which of `chosen` is nearest to each trajectory."""
    return _labelled(runs, chosen, lambda part: metric.between(part, chosen).argmin(axis=1), jobs)


def _labelled(runs: Runs, columns: Runs, label: Callable[[Runs], NDArray[Any]], jobs: int) -> Int32:
    """Label the trajectories in parts, whose distances to `columns` take little memory.

    Those that begin alike go in one part, where they share the work on their beginning.
    """
    first, second = runs.cells[runs.starts], runs.cells[np.minimum(runs.starts + 1, runs.stops - 1)]
    order = order_by(first[:, STATE], first[:, END], second[:, STATE])
    size, labels = max(256, _CELLS_AT_ONCE // max(columns.n_rows, runs.n_windows)), np.empty(runs.n_rows, np.int32)
    parts = [order[start : start + size] for start in range(0, runs.n_rows, size)]
    for part, found in zip(parts, on_threads(label, map(runs.take, parts), jobs), strict=True):
        labels[part] = found
    return labels
