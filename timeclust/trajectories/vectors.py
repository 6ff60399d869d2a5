"""The second paper's vectors: a trajectory's distance to every user's, or to landmarks that stand for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.model.rows import Rows, dense_rows
from timeclust.runtime.kernels import kernel
from timeclust.store.clusters import ABSENT
from timeclust.store.interning import Interner
from timeclust.store.record import Int32, Int64, Strings
from timeclust.trajectories.edit_distance import distances_between

Singles = NDArray[np.float32]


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
    distance: str

    @classmethod
    def of(cls, trajectories: NDArray[Any], distance: str) -> "Landmarks":
        first, distinct = collapse(trajectories)
        return cls(trajectories[first], np.bincount(distinct), distance)

    def vectors(self, trajectories: NDArray[Any], jobs: int = 1) -> Rows:
        pair = (trajectories, self.trajectories)
        rows, columns = map(_filled, pair) if self.distance == "filled" else pair
        edits = distances_between(rows, columns, jobs)
        if self.distance == "relative":
            sizes = [np.count_nonzero(each != ABSENT, axis=1).astype(np.float32) for each in pair]
        else:
            sizes = [np.full(len(each), 0.5, np.float32) for each in pair]
        table = np.empty(edits.shape, np.float32)
        _scale(edits, sizes[0], sizes[1], np.sqrt(self.weights).astype(np.float32), table)
        return dense_rows(table)


def _filled(trajectories: NDArray[Any]) -> NDArray[Any]:
    """Each absence takes the state before it, or else the first, so that only what was read counts."""
    active = trajectories != ABSENT
    source = np.where(active, np.arange(active.shape[1]), active.argmax(axis=1)[:, None])
    return np.take_along_axis(trajectories, np.maximum.accumulate(source, axis=1), axis=1)


@kernel
def _scale(
    edits: NDArray[Any], row_sizes: Singles, column_sizes: Singles, column_scales: Singles, out: Singles
) -> None:
    for row in range(edits.shape[0]):
        for column in range(edits.shape[1]):
            out[row, column] = (
                np.float32(edits[row, column]) * column_scales[column] / (row_sizes[row] + column_sizes[column])
            )
