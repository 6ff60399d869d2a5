"""How two trajectories compare: `--distance` says what becomes of absences, and the costs what each edit counts for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from timeclust.errors import DataError, OptionError
from timeclust.runtime.kernels import kernel
from timeclust.store.clusters import ABSENT, Costs, Metaclusters
from timeclust.store.record import Floats, Singles
from timeclust.trajectories.edit_distance import distances_between, levenshtein_matrix
from timeclust.trajectories.optimal_matching import matching_between
from timeclust.trajectories.options import FILLING, require_indel

LARGEST_MATRIX = 50_000


@dataclass(frozen=True)
class Metric:
    distance: str
    costs: Costs = field(default_factory=Costs.unit)

    @classmethod
    def of(cls, model: Metaclusters) -> "Metric":
        return cls(model.options["distance"], model.exemplars.costs)

    def edits(self, rows: NDArray[Any], columns: NDArray[Any], jobs: int = 1, dtype: DTypeLike = np.float64) -> Any:
        """The cost of the cheapest edits from each row to each column: whole numbers where each costs 1."""
        left = as_compared(rows, self.distance)
        right = left if columns is rows else as_compared(columns, self.distance)
        if self.costs.are_unit:
            return distances_between(left, right, jobs)
        states = np.union1d(np.unique(left), np.unique(right))
        texts = np.searchsorted(states, left).astype(np.int32)
        patterns = texts if right is left else np.searchsorted(states, right).astype(np.int32)
        return matching_between(texts, patterns, self.costs.among(states), self.costs.indel, jobs, dtype)

    def between(
        self, rows: NDArray[Any], columns: NDArray[Any], jobs: int = 1, scales: Floats | None = None
    ) -> Singles:
        """The distance from each row to each column, times the column's scale."""
        edits = self.edits(rows, columns, jobs, np.float32)
        if self.distance == "relative":
            sizes = [np.count_nonzero(each != ABSENT, axis=1).astype(np.float32) for each in (rows, columns)]
        else:
            sizes = [np.full(len(each), 0.5, np.float32) for each in (rows, columns)]
        table = edits if edits.dtype == np.float32 else np.empty(edits.shape, np.float32)
        _scale(edits, sizes[0], sizes[1], np.asarray(np.ones(len(columns)) if scales is None else scales, "f4"), table)
        return table


def edit_distances(trajectories: ArrayLike, substitution: ArrayLike | None, indel: float, jobs: int) -> NDArray[Any]:
    """The n x n matrix for an (n, length) array of non-negative integers, which index `substitution`."""
    table = np.asarray(trajectories)
    if table.ndim != 2 or (table.size and (table.dtype.kind not in "iub" or table.min() < 0)):
        raise DataError(f"expected an (n, length) array of non-negative integers; got {table.dtype} {table.shape}")
    if len(table) > LARGEST_MATRIX:
        raise DataError(f"a full matrix takes at most {LARGEST_MATRIX:,} trajectories; got {len(table):,}")
    require_indel("indel", indel)
    if substitution is None and indel == 1:
        return levenshtein_matrix(table, jobs)
    costs = Costs.unit(indel) if substitution is None else _checked(substitution, int(table.max(initial=0)), indel)
    distinct, row = np.unique(table, axis=0, return_inverse=True)
    metric = Metric("edit", costs)
    if len(distinct) == len(table):
        return np.asarray(metric.edits(table, table, jobs))
    return np.asarray(metric.edits(distinct, distinct, jobs)).take(row.ravel(), axis=1).take(row.ravel(), axis=0)


def _checked(substitution: ArrayLike, largest_state: int, indel: float) -> Costs:
    try:
        table = np.array(substitution, float)
    except (TypeError, ValueError) as error:
        raise OptionError(f"substitution must be a square matrix of numbers: {error}") from None
    if table.ndim != 2 or len(table) != table.shape[1] or len(table) <= largest_state:
        raise OptionError(
            f"substitution must be square, with a row for each state from 0 to {largest_state}; got {table.shape}"
        )
    if not (np.all(np.isfinite(table) & (table >= 0)) and np.allclose(table, table.T)) or table.diagonal().any():
        raise OptionError("substitution must be symmetric, with finite costs of 0 or more, and 0 on its diagonal")
    return Costs(np.arange(len(table), dtype=np.int32), ((table + table.T) / 2).ravel(), float(indel))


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
