"""Sparse rows: the one representation that every clustering kernel reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.simd_math import add_lanes, lane_table
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import LANES, Lanes, lanes_at, lanes_of, prefetch, store_lanes
from timeclust.runtime.sorting import renumber
from timeclust.store.record import Floats, Int32, Int64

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
        return self.ends - self.starts

    def take(self, rows: NDArray[np.integer] | slice) -> "Rows":
        return self._replace(
            starts=self.starts[rows],
            ends=self.ends[rows],
            feature_starts=self.feature_starts[rows],
            norms=self.norms[rows],
        )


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


def packed(rows: Rows) -> Rows:
    """A copy whose rows lie one after another in memory. A sample is much quicker to read again and again that way."""
    bounds = np.append(0, np.cumsum(rows.sizes))
    features = np.empty(bounds[-1], np.int32)
    values = np.empty(bounds[-1], np.float32)
    copy = Rows(bounds[:-1], bounds[1:], bounds[:-1], features, values, rows.norms, rows.n_features)
    _copy(rows, copy)
    return copy


def totals_by(ids: Int32, amounts: NDArray[Any], n_ids: int) -> Floats:
    """The total amount of each id. `np.bincount` would first widen both columns, into four times the memory."""
    totals = np.zeros(n_ids)
    _add_by(ids, amounts, totals)
    return totals


def paired(first: Int32, second: Int32) -> Int32:
    """One dense id for each pair of ids that occurs."""
    n_second = int(second.max(initial=0)) + 1
    pairs = first.astype(np.int64) * n_second + second
    n_pairs = (int(first.max(initial=0)) + 1) * n_second
    if n_pairs > 4 * len(pairs):
        return np.unique(pairs, return_inverse=True)[1].astype(np.int32)
    ids = pairs.astype(np.int32)
    renumber(n_pairs, ids)
    return ids


def dense_rows(table: Values) -> Rows:
    n_rows, n_features = table.shape
    starts = np.arange(n_rows + 1) * n_features
    features = np.arange(n_features, dtype=np.int32)
    norms = np.empty(n_rows)
    rows = Rows(starts[:-1], starts[1:], np.zeros(n_rows, np.int64), features, table.reshape(-1), norms, n_features)
    _square(rows)
    return rows


def column_sums(rows: Rows, labels: Int32, weights: Floats, k: int) -> Floats:
    """Each cluster's weighted sum of rows, as a `lane_table` of feature by cluster. A row labelled -1 is in none."""
    table = lane_table(rows.n_features, k)
    _sum_by_label(rows, labels, weights, table)
    return table


def feature_totals(rows: Rows, weights: Floats) -> Floats:
    """The weighted sum of all the rows."""
    totals = np.zeros((rows.n_features, 1))
    _sum_by_label(rows, np.zeros(rows.n_rows, np.int32), weights, totals)
    return totals[:, 0]


@inlined
def add_row(rows: Rows, row: int, weight: float, table: Floats, column: int) -> None:
    for place in range(rows.ends[row] - rows.starts[row]):
        feature, value = _entry(rows, row, place)
        table[np.uint32(feature), np.uint32(column)] += weight * value


@inlined
def _entry(rows: Rows, row: int, place: int) -> tuple[int, float]:
    """The feature and the value at a place in a row. Unsigned indices spare Numba's test for negative ones."""
    return rows.features[np.uint64(rows.feature_starts[row] + place)], rows.values[np.uint64(rows.starts[row] + place)]


@inlined
def dot_lanes(rows: Rows, row: int, table: Floats) -> Lanes:
    """A row's dot product with each column of a table that is LANES wide."""
    dots = lanes_of(0.0)
    for place in range(rows.ends[row] - rows.starts[row]):
        feature, value = _entry(rows, row, place)
        dots = dots + value * lanes_at(table, feature * LANES)
    return dots


@inlined
def spread_lanes(rows: Rows, row: int, shares: Lanes, table: Floats) -> None:
    """Add a row to each column of a table that is LANES wide, times that column's share."""
    for place in range(rows.ends[row] - rows.starts[row]):
        feature, value = _entry(rows, row, place)
        add_lanes(table, feature * LANES, value * shares)


@inlined
def dot_columns(rows: Rows, row: int, table: Floats, out: Floats) -> None:
    """A row's dot product with every column of a `lane_table`."""
    width = table.shape[1]
    # Rows are short, and the end of each walk is a mispredicted branch. So one walk serves up to three sets of lanes.
    for column in range(0, width, 3 * LANES):
        two = column + LANES < width
        three = column + 2 * LANES < width
        first = second = third = lanes_of(0.0)
        for place in range(rows.ends[row] - rows.starts[row]):
            feature, value = _entry(rows, row, place)
            cell = feature * width + column
            first = first + value * lanes_at(table, cell)
            if two:
                second = second + value * lanes_at(table, cell + LANES)
            if three:
                third = third + value * lanes_at(table, cell + 2 * LANES)
        store_lanes(out, column, first)
        if two:
            store_lanes(out, column + LANES, second)
        if three:
            store_lanes(out, column + 2 * LANES, third)


@inlined
def spread_row(rows: Rows, row: int, shares: Floats, table: Floats) -> None:
    """Add a row to every column of a `lane_table`, times that column's share."""
    width = table.shape[1]
    for place in range(rows.ends[row] - rows.starts[row]):
        feature, value = _entry(rows, row, place)
        for column in range(0, width, LANES):
            add_lanes(table, feature * width + column, value * lanes_at(shares, column))


@kernel
def _add_up(
    row: Int32, feature: Int32, views: NDArray[Any], profile: bool, factors: Values, sums: Floats, out: Rows
) -> None:
    at = end = 0
    for current in range(len(out.ends)):
        start = end
        total = 0.0
        norm = 0.0
        while at < len(row) and row[at] == current:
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


@kernel
def _copy(rows: Rows, out: Rows) -> None:
    for row in range(len(rows.starts)):
        ahead = min(row + 8, len(rows.starts) - 1)
        prefetch(rows.features, rows.feature_starts[ahead])
        prefetch(rows.values, rows.starts[ahead])
        for place in range(rows.ends[row] - rows.starts[row]):
            out.features[out.starts[row] + place], out.values[out.starts[row] + place] = _entry(rows, row, place)


@kernel
def _add_by(ids: Int32, amounts: NDArray[Any], totals: Floats) -> None:
    for at in range(len(ids)):
        totals[np.uint32(ids[at])] += amounts[at]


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
