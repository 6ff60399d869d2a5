"""Matching one window's clusters to the states of earlier windows."""

import numpy as np

from timeclust.model.matching import best_pairs
from timeclust.model.numbering import ids_like
from timeclust.model.rows import column_sums
from timeclust.model.tables import Tables
from timeclust.store.record import Floats, Int32

SAME_STATE_COSINE = 0.7


class KnownStates:
    """The sum of the page rows of every state so far."""

    def __init__(self, tables: Tables, next_id: int) -> None:
        self.pages, self.next_id = tables.pages, next_id
        self.sums: dict[int, Floats] = {}

    def add(self, rows: Int32, states: Int32) -> None:
        ids, labels = np.unique(states, return_inverse=True)
        for state, total in zip(ids.tolist(), self._sums(rows, labels.astype(np.int32)), strict=True):
            self.sums[state] = self.sums.get(state, 0) + total

    def name(self, rows: Int32, labels: Int32, earlier: Int32) -> Int32:
        """An id for each of a window's clusters. A state that only the last run saw here keeps its id."""
        sums = self._sums(rows, labels)
        ids = np.zeros(len(sums), np.int32)
        if self.sums:
            names, cosines = list(self.sums), _unit(sums) @ _unit(np.array(list(self.sums.values()))).T
            for cluster, match in best_pairs(np.where(cosines >= SAME_STATE_COSINE, cosines, 0)):
                ids[cluster] = names[match]
        again = ids_like(labels, len(sums), np.where(np.isin(earlier, list(self.sums)), 0, earlier), self.next_id)
        for cluster in np.flatnonzero(ids == 0).tolist():
            ids[cluster] = again[cluster] if again[cluster] in earlier else self.next_id
            self.next_id = max(self.next_id, int(ids[cluster]) + 1)
        return ids

    def _sums(self, rows: Int32, labels: Int32) -> Floats:
        k = int(labels.max()) + 1
        return column_sums(self.pages.take(rows), labels, np.ones(len(rows)), k)[:, :k].T


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
