"""Products of sparse rows with dense tables, on which EM, k-means and placing users are built.

Dense tables are group by feature, or group by row, since NumPy is slow along a short last axis. They may have further
axes in front, which then count as more groups.
"""

from collections.abc import Iterable

import numpy as np

from timeclust.clustering.rows import Rows, Values
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import LANES, sparse_dot_8, sparse_dot_16, sparse_dot_24
from timeclust.store.record import Floats, Int32

# A table of group by row with this many cells stays in the processor's cache.
_CELLS_AT_ONCE = 100_000


def linear_scores(bias: Floats, terms: Iterable[tuple[Rows, Floats]], n_rows: int) -> Floats:
    """Group by row: the group's bias, plus `weights @ row` for each term's rows and weights."""
    scores = bias.reshape(-1, 1).repeat(n_rows, axis=1)
    for rows, weights in terms:
        table = by_feature(weights.reshape(bias.size, -1))
        _add_dots(rows, table, np.empty(table.shape[1]), scores)
    return scores.reshape(*bias.shape, n_rows)


def row_totals(rows: Rows) -> Floats:
    """The sum of each row."""
    return linear_scores(np.zeros(1), [(rows, np.ones(rows.n_features))], rows.n_rows)[0]


def sums_by_label(rows: Rows, labels: Int32, weights: Floats, k: int) -> Floats:
    """Group by feature: the weighted sum of each group's rows. A row labelled -1 is in none."""
    sums = np.zeros((k, rows.n_features))
    _add_by_label(rows, labels, weights, sums)
    return sums


def highest(scores: Floats) -> tuple[Int32, Floats]:
    """The first group with the highest score for each row, and that score. `np.argmax` would transpose the table."""
    labels = np.zeros(scores.shape[1], np.int32)
    top = scores[0].copy()
    _find_highest(scores, labels, top)
    return labels, top


def softmax(scores: Floats) -> tuple[Floats, Floats]:
    """Turn log-odds into each row's probability of each group, in place. Also return each row's log Σ exp(score)."""
    top = scores.max(axis=-2, keepdims=True)
    scores -= top
    np.exp(scores, out=scores)
    totals = scores.sum(axis=-2, keepdims=True)
    scores *= 1 / totals
    return scores, (top + np.log(totals))[..., 0, :]


def batches(n_rows: int, n_groups: int, n_features: int) -> list[slice]:
    """Runs of rows to take in turn, so that no table of all rows by all groups exists."""
    # Each product copies its table of weights, which must not cost more than the rows do.
    size = max(_CELLS_AT_ONCE // n_groups, 2 * n_features)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def by_feature(table: Floats) -> Floats:
    """A table of group by feature as `dot_row` reads it: transposed, and padded to a multiple of LANES columns."""
    k, n_features = table.shape
    padded = padded_zeros(n_features, k)
    padded[:, :k] = table.T
    return padded


def padded_zeros(n_features: int, k: int) -> Floats:
    """Zeros that are aligned, so that no load of LANES columns spans two cache lines."""
    width = -(-k // LANES) * LANES
    cells = np.zeros(n_features * width + LANES)
    start = -cells.ctypes.data // cells.itemsize % LANES
    return cells[start : start + n_features * width].reshape(n_features, width)


@inlined
def entries(rows: Rows, row: int) -> tuple[Int32, Values]:
    """A row's features, and its values."""
    start = rows.starts[row]
    end = rows.ends[row]
    first = rows.feature_starts[row]
    return rows.features[first : first + end - start], rows.values[start:end]


@inlined
def add_row(rows: Rows, row: int, weight: float, target: Floats) -> None:
    """Add a multiple of a row to a dense one."""
    features, values = entries(rows, row)
    for at in range(len(features)):
        # An unsigned index spares Numba's test for a negative one.
        target[np.uint32(features[at])] += weight * values[at]


@inlined
def dot_row(rows: Rows, row: int, table: Floats, out: Floats) -> None:
    """A row's dot product with every column of a table from `by_feature`."""
    features, values = entries(rows, row)
    # Rows are short, and the end of each walk along one is a mispredicted branch. So one walk serves many columns.
    for column in range(0, len(out), 3 * LANES):
        if len(out) - column == LANES:
            sparse_dot_8(features, values, table, column, out)
        elif len(out) - column == 2 * LANES:
            sparse_dot_16(features, values, table, column, out)
        else:
            sparse_dot_24(features, values, table, column, out)


@kernel
def _add_dots(rows: Rows, table: Floats, dots: Floats, scores: Floats) -> None:
    for row in range(len(rows.starts)):
        dot_row(rows, row, table, dots)
        for group in range(len(scores)):
            scores[group, row] += dots[group]


@kernel
def _add_by_label(rows: Rows, labels: Int32, weights: Floats, sums: Floats) -> None:
    for row in range(len(labels)):
        if labels[row] >= 0:
            add_row(rows, row, weights[row], sums[labels[row]])


@kernel
def _find_highest(scores: Floats, labels: Int32, top: Floats) -> None:
    for group in range(1, len(scores)):
        for row in range(len(top)):
            score = scores[group, row]
            labels[row] = group if score > top[row] else labels[row]
            top[row] = max(top[row], score)
