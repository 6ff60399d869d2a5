"""The ids that users see: largest first on a first run, and after that the id of the best match.

The best one-to-one matching, by the Hungarian method. SciPy's takes longer to import than most fits take to run.
"""

import numpy as np

from timeclust.store.record import Floats, Int32, Int64


def best_pairs(gains: Floats) -> list[tuple[int, int]]:
    """The pairs of row and column with the greatest total gain, by row, leaving out those that gain nothing."""
    if len(gains) > gains.shape[1]:
        return sorted((row, column) for column, row in best_pairs(gains.T))
    pairs = sorted((row, column) for column, row in enumerate(_row_of_each_column(-gains).tolist()) if row >= 0)
    return [pair for pair in pairs if gains[pair] > 0]


def _row_of_each_column(costs: Floats) -> Int64:
    """The row that each column is matched to, or -1. Rows join one at a time, by the cheapest path to a free column."""
    n_rows, n_columns = costs.shape
    row_of = np.full(n_columns, -1)
    row_prices = np.zeros(n_rows)
    prices = np.zeros(n_columns)
    for new in range(n_rows):
        # Dijkstra's search, on costs that the prices keep from being negative.
        lengths = np.full(n_columns, np.inf)
        before = np.full(n_columns, -1)
        reached = np.zeros(n_columns, bool)
        row = new
        column = -1
        length = 0.0
        while row >= 0:
            onward = length + costs[row] - row_prices[row] - prices
            shorter = (onward < lengths) & ~reached
            lengths[shorter] = onward[shorter]
            before[shorter] = column
            length = lengths[~reached].min()
            nearest = np.flatnonzero((lengths == length) & ~reached)
            column = int(nearest[np.argmax(row_of[nearest] < 0)])
            row = row_of[column]
            reached[column] = True
        taken = reached & (row_of >= 0)
        row_prices[new] += length
        row_prices[row_of[taken]] += length - lengths[taken]
        prices[taken] -= length - lengths[taken]
        while column >= 0:
            row_of[column] = row_of[before[column]] if before[column] >= 0 else new
            column = before[column]
    return row_of


# Of the members that the old and the new group have between them, this share must be in both.
LEAST_SHARED = 0.2


def ids_in(column: Int32) -> Int32:
    """The ids that occur, in order. 0 is no id."""
    return np.flatnonzero(np.bincount(column)[1:]).astype(np.int32) + 1


def ids_by_size(labels: Int32, k: int, first_id: int = 1) -> Int32:
    """An id for each of the k groups, with the lowest for the largest."""
    ids = np.empty(k, np.int32)
    ids[np.argsort(-np.bincount(labels, minlength=k), kind="stable")] = np.arange(first_id, first_id + k)
    return ids


def ids_like(labels: Int32, k: int, old_ids: Int32, first_new_id: int) -> Int32:
    """For each of the k groups, the earlier id that it best matches, or a new one. `old_ids` is each row's, or 0."""
    names = ids_in(old_ids)
    shared, jaccard = overlaps(labels, k, old_ids, names)
    ids = np.zeros(k, np.int32)
    for new, match in best_pairs(np.where(jaccard >= LEAST_SHARED, shared, 0)):
        ids[new] = names[match]
    unmatched = np.flatnonzero(ids == 0)
    ids[unmatched] = first_new_id + np.argsort(np.argsort(ids_by_size(labels, k)[unmatched]))
    return ids


def overlaps(labels: Int32, k: int, old_ids: Int32, names: Int32) -> tuple[Floats, Floats]:
    """Two tables of group by earlier id: the rows in both, and their Jaccard similarity. New rows are left out."""
    cells = labels[old_ids > 0].astype(np.int64) * len(names) + np.searchsorted(names, old_ids[old_ids > 0])
    shared = np.bincount(cells, minlength=k * len(names)).reshape(k, len(names)).astype(float)
    return shared, shared / np.maximum(1, shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared)


def renamed_like(labels: Int32, other: Int32) -> Int32:
    """The same groups, under the labels of the `other` groups that they share most rows with."""
    k = int(other.max()) + 1
    shared = np.bincount(labels.astype(np.int64) * k + other, minlength=k * k).reshape(k, k)
    return np.array([match for _, match in best_pairs(shared.astype(float) + 1)], np.int32)[labels]


def as_labels(old_ids: Int32, names: Int32) -> Int32:
    """Earlier ids as positions in `names`, with -1 for a row that had none."""
    return np.where(old_ids > 0, np.searchsorted(names, old_ids), -1).astype(np.int32)


def letter_of(state: int) -> str:
    """A for 1, Z for 26, and then AA, as in a spreadsheet."""
    return letter_of((state - 1) // 26) + chr(ord("A") + (state - 1) % 26) if state else ""
