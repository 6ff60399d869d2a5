"""The second paper's vectors: a trajectory's distance to every user's, or to landmarks that stand for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.model.rows import Rows, dense_rows
from timeclust.runtime.kernels import kernel
from timeclust.store.clusters import ABSENT
from timeclust.store.interning import Interner
from timeclust.store.record import Floats, Int32, Int64, Singles, Strings
from timeclust.trajectories.edit_distance import distances_between
from timeclust.trajectories.options import FILLING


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
        return dense_rows(distances(trajectories, self.trajectories, self.distance, np.sqrt(self.weights), jobs))


def distances(rows: NDArray[Any], columns: NDArray[Any], distance: str, scales: Floats, jobs: int = 1) -> Singles:
    """The distance of that name from each row to each column, times the column's scale."""
    edits = distances_between(as_compared(rows, distance), as_compared(columns, distance), jobs)
    if distance == "relative":
        sizes = [np.count_nonzero(each != ABSENT, axis=1).astype(np.float32) for each in (rows, columns)]
    else:
        sizes = [np.full(len(each), 0.5, np.float32) for each in (rows, columns)]
    table = np.empty(edits.shape, np.float32)
    _scale(edits, sizes[0], sizes[1], scales.astype(np.float32), table)
    return table


def as_compared(trajectories: NDArray[Any], distance: str) -> NDArray[Any]:
    """The trajectories that the distance counts edits between."""
    if distance not in FILLING:
        return trajectories
    filled = np.array(trajectories, order="C")
    _fill_in(filled, distance == "nearest")
    return filled


@kernel
def _fill_in(trajectories: NDArray[Any], from_nearest: bool) -> None:
    """Each absence takes the state before it or, `from_nearest`, the one after it where that is nearer."""
    for states in trajectories:
        last = -1
        for window in range(len(states)):
            if states[window] != ABSENT:
                for between in range(last + 1, window):
                    is_later = last < 0 or (from_nearest and window - between < between - last)
                    states[between] = states[window if is_later else last]
                last = window
        for after in range(last + 1, len(states)):
            states[after] = states[last]


@kernel
def _scale(
    edits: NDArray[Any], row_sizes: Singles, column_sizes: Singles, column_scales: Singles, out: Singles
) -> None:
    for row in range(edits.shape[0]):
        for column in range(edits.shape[1]):
            out[row, column] = (
                np.float32(edits[row, column]) * column_scales[column] / (row_sizes[row] + column_sizes[column])
            )
