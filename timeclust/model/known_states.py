"""Matching one window's clusters to the states of earlier windows."""

import numpy as np

from timeclust.model.matching import best_pairs
from timeclust.model.numbering import ids_like
from timeclust.model.rows import column_sums
from timeclust.model.tables import Tables
from timeclust.store.record import Floats, Int32

SAME_STATE_COSINE = 0.7


class KnownStates:
    """The sum of the page rows of every state so far. Short windows can make thousands of states."""

    def __init__(self, tables: Tables, next_id: int) -> None:
        self.pages, self.next_id = tables.pages, next_id
        self.ids: list[int] = []
        self.column_of: dict[int, int] = {}
        # Page by state, with spare columns, and the length of each column.
        self.sums, self.lengths = np.zeros((self.pages.n_features, 1)), np.zeros(1)

    def add(self, rows: Int32, states: Int32) -> None:
        """Count these rows toward their states."""
        ids, labels = np.unique(states, return_inverse=True)
        for state, total in zip(ids.tolist(), self._sums(rows, labels.astype(np.int32)), strict=True):
            column = self.column_of.setdefault(state, len(self.ids))
            if column == len(self.ids):
                self.ids.append(state)
            if column == len(self.lengths):
                self.sums, self.lengths = np.pad(self.sums, ((0, 0), (0, column))), np.pad(self.lengths, (0, column))
            self.sums[:, column] += total
            self.lengths[column] = np.linalg.norm(self.sums[:, column])

    def ids_for(self, rows: Int32, labels: Int32, earlier: Int32) -> Int32:
        """An id for each of a window's clusters: a known state's, else the one it had in the last run, else a new one.

        `earlier` is each row's state in the last run, or 0.
        """
        sums, n_known = self._sums(rows, labels), len(self.ids)
        ids, read = np.zeros(len(sums), np.int32), np.flatnonzero(sums.any(axis=0))
        units = sums[:, read] / np.linalg.norm(sums, axis=1, keepdims=True)
        cosines = units @ self.sums[read, :n_known] / self.lengths[:n_known]
        alike = np.flatnonzero((cosines >= SAME_STATE_COSINE).any(axis=0))
        for cluster, match in best_pairs(np.where(cosines >= SAME_STATE_COSINE, cosines, 0)[:, alike]):
            ids[cluster] = self.ids[alike[match]]
        taken = [state for state in np.unique(earlier).tolist() if state in self.column_of]
        again = ids_like(labels, len(sums), np.where(np.isin(earlier, taken), 0, earlier), self.next_id)
        for cluster in np.flatnonzero(ids == 0).tolist():
            ids[cluster] = again[cluster] if again[cluster] in earlier else self.next_id
            self.next_id = max(self.next_id, int(ids[cluster]) + 1)
        return ids

    def _sums(self, rows: Int32, labels: Int32) -> Floats:
        """Cluster by page."""
        k = int(labels.max()) + 1
        return column_sums(self.pages.take(rows), labels, np.ones(len(rows)), k)[:, :k].T
