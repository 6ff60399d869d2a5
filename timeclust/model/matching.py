"""The best one-to-one matching, by the Hungarian method. SciPy's takes longer to import than most fits take to run."""

import numpy as np

from timeclust.store.record import Floats, Int64


def best_pairs(gains: Floats) -> list[tuple[int, int]]:
    """The pairs of row and column with the greatest total gain, by row, leaving out those that gain nothing."""
    if len(gains) > gains.shape[1]:
        return sorted((row, column) for column, row in best_pairs(gains.T))
    pairs = sorted((row, column) for column, row in enumerate(_row_of_each_column(-gains).tolist()) if row >= 0)
    return [pair for pair in pairs if gains[pair] > 0]


def _row_of_each_column(costs: Floats) -> Int64:
    """The row that each column is matched to, or -1. Rows join one at a time, by the cheapest path to a free column."""
    n_rows, n_columns = costs.shape
    row_of, row_prices, prices = np.full(n_columns, -1), np.zeros(n_rows), np.zeros(n_columns)
    for new in range(n_rows):
        # Dijkstra's search, on costs that the prices keep from being negative.
        lengths, before, reached = np.full(n_columns, np.inf), np.full(n_columns, -1), np.zeros(n_columns, bool)
        row, column, length = new, -1, 0.0
        while row >= 0:
            onward = length + costs[row] - row_prices[row] - prices
            shorter = (onward < lengths) & ~reached
            lengths[shorter], before[shorter] = onward[shorter], column
            length = lengths[~reached].min()
            nearest = np.flatnonzero((lengths == length) & ~reached)
            column = int(nearest[np.argmax(row_of[nearest] < 0)])
            row, reached[column] = row_of[column], True
        taken = reached & (row_of >= 0)
        row_prices[new] += length
        row_prices[row_of[taken]] += length - lengths[taken]
        prices[taken] -= length - lengths[taken]
        while column >= 0:
            row_of[column] = row_of[before[column]] if before[column] >= 0 else new
            column = before[column]
    return row_of
