"""Sparse rows: the one form in which the clustering algorithms read counts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import kernel
from timeclust.store.record import Floats, Int32, Int64, ranges

Values = NDArray[np.float32]


class Rows(NamedTuple):
    """Row i is `values[starts[i]:ends[i]]`, at the features that begin at `feature_starts[i]`.

    This lets a sample of rows share its source's values, and dense rows share one list of features.
    """

    starts: Int64
    ends: Int64
    feature_starts: Int64
    features: Int32
    values: Values
    norms: Floats  # Squared.
    n_features: int

    @property
    def n_rows(self) -> int:
        return len(self.starts)

    @property
    def sizes(self) -> Int64:
        """The number of values in each row."""
        return self.ends - self.starts

    def take(self, rows: NDArray[np.integer] | slice) -> "Rows":
        """Some of the rows, without copying their values."""
        return self._replace(
            starts=self.starts[rows],
            ends=self.ends[rows],
            feature_starts=self.feature_starts[rows],
            norms=self.norms[rows],
        )

    def scaled(self, factors: Floats) -> "Rows":
        """Each row times its factor. The rows must lie one after another."""
        values = self.values * factors.astype(np.float32).repeat(self.sizes)
        return self._replace(values=values, norms=self.norms * factors**2)

    def packed(self) -> "Rows":
        """A copy whose rows lie one after another in memory, which is much quicker to read again and again."""
        bounds = np.append(0, np.cumsum(self.sizes))
        features = self.features[ranges(self.feature_starts, self.feature_starts + self.sizes)]
        values = self.values[ranges(self.starts, self.ends)]
        return Rows(bounds[:-1], bounds[1:], bounds[:-1], features, values, self.norms, self.n_features)


def sparse_rows(
    row: Int32, feature: Int32, views: NDArray[Any], n_rows: int, *, profile: bool, factors: Values | None = None
) -> Rows:
    """Add up views by row, which is sorted, and feature, and multiply each row by its factor.

    A profile is the unit vector of the sums' square roots.
    """
    n_features = int(feature.max(initial=0)) + 1
    bounds = np.zeros(n_rows + 1, np.int64)
    features = np.empty(len(row), np.int32)
    values = np.empty(len(row), np.float32)
    rows = Rows(bounds[:-1], bounds[1:], bounds[:-1], features, values, np.empty(n_rows), n_features)
    factors = np.ones(n_rows, np.float32) if factors is None else factors
    _add_up(row, feature, views, profile, factors, np.zeros(n_features), rows)
    return rows._replace(features=features[: bounds[-1]], values=values[: bounds[-1]])


def dense_rows(table: Values) -> Rows:
    """The lines of a table as rows."""
    n_rows, n_features = table.shape
    starts = np.arange(n_rows + 1) * n_features
    features = np.arange(n_features, dtype=np.int32)
    norms = np.einsum("rf,rf->r", table, table, dtype=np.float64)
    return Rows(starts[:-1], starts[1:], np.zeros(n_rows, np.int64), features, table.reshape(-1), norms, n_features)


def totals_by(ids: Int32, amounts: Int32, n_ids: int) -> Int32:
    """The total amount of each id. `np.bincount` would first widen both columns, into four times the memory."""
    totals = np.zeros(n_ids, amounts.dtype)
    np.add.at(totals, ids, amounts)
    return totals


@kernel
def _add_up(
    row: Int32, feature: Int32, views: NDArray[Any], profile: bool, factors: Values, sums: Floats, out: Rows
) -> None:
    at = 0
    end = 0
    for current in range(len(out.ends)):
        start = end
        total = 0.0
        norm = 0.0
        while at < len(row) and row[at] == current:
            # A feature is always written, and kept only if it is new to the row. A branch would be mispredicted.
            out.features[end] = feature[at]
            end += sums[feature[at]] == 0
            sums[feature[at]] += views[at]
            total += views[at]
            at += 1
        for place in range(start, end):
            value = sums[out.features[place]]
            sums[out.features[place]] = 0
            out.values[place] = np.float32(np.sqrt(value / total) if profile else value) * factors[current]
            norm += np.float64(out.values[place]) ** 2
        out.ends[current] = end
        out.norms[current] = norm
