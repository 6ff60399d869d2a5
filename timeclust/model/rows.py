"""Sparse rows: the one representation that every clustering kernel reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.kernels import inlined, kernel
from timeclust.runtime.machine import LANES, add_outer, weighted_sum
from timeclust.runtime.ordering import renumber
from timeclust.store.record import Floats, Int32, Int64, ranges

Values = NDArray[np.float32]


class Rows(NamedTuple):
    """Row i is `values[starts[i]:ends[i]]`, at the features that begin at `feature_starts[i]`.

    So a sample of rows shares its source's values, and dense rows share one list of features.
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

    def take(self, rows: NDArray[np.integer]) -> "Rows":
        return self._replace(
            starts=self.starts[rows],
            ends=self.ends[rows],
            feature_starts=self.feature_starts[rows],
            norms=self.norms[rows],
        )


def sparse_rows(row: Int32, feature: Int32, views: NDArray[Any], n_rows: int, *, profile: bool) -> Rows:
    """Add up views by row, which is sorted, and feature. A profile is the unit vector of their square roots."""
    n_features = int(feature.max(initial=0)) + 1
    features, values = np.empty(len(row), np.int32), np.empty(len(row), np.float32)
    starts = np.zeros(n_rows + 1, np.int64)
    _add_up(row, feature, views, profile, np.zeros(n_features), starts, features, values)
    return _with_norms(starts, starts[:-1], features[: starts[-1]], values[: starts[-1]], n_features)


def scaled(rows: Rows, factors: Floats) -> Rows:
    """The result of `sparse_rows`, with each row scaled."""
    values = rows.values * factors.astype(np.float32).repeat(rows.ends - rows.starts)
    return rows._replace(values=values, norms=rows.norms * factors**2)


def packed(rows: Rows, feature_of: Int32) -> Rows:
    """A copy of some rows that lie together in memory, with each feature renumbered."""
    sizes = rows.ends - rows.starts
    features = feature_of[rows.features[ranges(rows.feature_starts, rows.feature_starts + sizes)]]
    bounds = np.append(0, np.cumsum(sizes))
    values = rows.values[ranges(rows.starts, rows.ends)]
    return _with_norms(bounds, bounds[:-1], features, values, int(feature_of.max()) + 1)


def paired(first: Int32, second: Int32) -> Int32:
    """One dense id for each pair of ids that occurs."""
    n_second = int(second.max(initial=0)) + 1
    pairs, n_pairs = first.astype(np.int64) * n_second + second, (int(first.max(initial=0)) + 1) * n_second
    if n_pairs > 4 * len(pairs):
        return np.unique(pairs, return_inverse=True)[1].astype(np.int32)
    ids = pairs.astype(np.int32)
    renumber(n_pairs, ids)
    return ids


def dense_rows(table: Values) -> Rows:
    n_rows, n_features = table.shape
    starts, features = np.arange(n_rows + 1) * n_features, np.arange(n_features, dtype=np.int32)
    return _with_norms(starts, np.zeros(n_rows, np.int64), features, table.reshape(-1), n_features)


def _with_norms(bounds: Int64, feature_starts: Int64, features: Int32, values: Values, n_features: int) -> Rows:
    rows = Rows(bounds[:-1], bounds[1:], feature_starts, features, values, np.empty(len(feature_starts)), n_features)
    _square(rows)
    return rows


def in_lanes(k: int) -> int:
    """The width of a table with a column for each of k groups."""
    return -(-k // LANES) * LANES


def column_sums(rows: Rows, labels: Int32, weights: Floats, k: int) -> Floats:
    """Each cluster's weighted sum of rows, feature by cluster. A row labelled -1 is in none.

    The table is padded to a multiple of LANES clusters.
    """
    table = np.zeros((rows.n_features, in_lanes(k)))
    _sum_by_label(rows, labels, weights, table)
    return table


@inlined
def add_row(rows: Rows, row: int, weight: float, table: Floats, column: int) -> None:
    shift = rows.feature_starts[row] - rows.starts[row]
    for at in range(rows.starts[row], rows.ends[row]):
        table[np.uint32(rows.features[np.uint64(at + shift)]), column] += weight * rows.values[np.uint64(at)]


@inlined
def dot_columns(rows: Rows, row: int, table: Floats, out: Floats) -> None:
    """A row's dot product with every column."""
    features, values = rows.features[rows.feature_starts[row] :], rows.values[rows.starts[row] : rows.ends[row]]
    for column in range(0, table.shape[1], LANES):
        weighted_sum(table, column, features, values, out)


@inlined
def spread_row(rows: Rows, row: int, shares: Floats, table: Floats) -> None:
    """Add a row to every column, times that column's share."""
    features, values = rows.features[rows.feature_starts[row] :], rows.values[rows.starts[row] : rows.ends[row]]
    for column in range(0, table.shape[1], LANES):
        add_outer(table, column, features, values, shares)


@kernel
def _add_up(
    row: Int32,
    feature: Int32,
    views: NDArray[Any],
    profile: bool,
    sums: Floats,
    starts: Int64,
    features: Int32,
    values: Values,
) -> None:
    at = end = 0
    for current in range(len(starts) - 1):
        total = 0.0
        while at < len(row) and row[at] == current:
            features[end] = feature[at]
            end += sums[feature[at]] == 0
            sums[feature[at]] += views[at]
            total += views[at]
            at += 1
        for place in range(starts[current], end):
            values[place] = np.sqrt(sums[features[place]] / total) if profile else sums[features[place]]
            sums[features[place]] = 0
        starts[current + 1] = end


@kernel
def _square(rows: Rows) -> None:
    for row in range(len(rows.norms)):
        total = 0.0
        for at in range(rows.starts[row], rows.ends[row]):
            total += np.float64(rows.values[at]) ** 2
        rows.norms[row] = total


@kernel
def _sum_by_label(rows: Rows, labels: Int32, weights: Floats, table: Floats) -> None:
    for row in range(len(labels)):
        if labels[row] >= 0:
            add_row(rows, row, weights[row], table, labels[row])
