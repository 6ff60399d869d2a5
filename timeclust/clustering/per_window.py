"""States the second paper's way: each window is clustered afresh, and its clusters are matched to earlier states."""

import math
from dataclasses import replace

import numpy as np

from timeclust.clustering.ids import as_labels, ids_in, match_ids, overlaps
from timeclust.clustering.known_ids import ALIKE, LEAST_SHARED
from timeclust.clustering.methods import Method
from timeclust.clustering.options import Count
from timeclust.clustering.products import sums_by_label
from timeclust.clustering.tables import Tables
from timeclust.runtime.sorting import order_by, starts_of
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import States
from timeclust.store.record import Floats, Int32


def per_window_states(method: Method, rows: States, k: Count, closed: Int32, earlier: Int32, next_id: int) -> Int32:
    """Each row's state. `earlier` is its state in the last run, and `closed` the one that it must keep; 0 is none."""
    counts = method.tables.counts
    counts = counts.take(order_by(rows.window[counts.user]))
    n_windows = int(rows.window.max()) + 1
    bounds = starts_of(rows.window[counts.user], n_windows)

    def cluster_window(window: int) -> tuple[Int32, Int32]:
        """The window's rows, and their labels or, if it is closed, their states."""
        part = counts.take(slice(bounds[window], bounds[window + 1]))
        own, row = np.unique(part.user, return_inverse=True)
        alone = method.on(part.replace(user=row.astype(np.int32)), replace(method.settings, jobs=1))
        if closed[own].any():
            return own, _placed_among(alone, closed[own])
        # There can be hundreds of windows, most of them small.
        return own, alone.solve(alone.attainable(k), most=max(2, math.isqrt(len(own)))).labels

    states = np.zeros(len(rows), np.int32)
    so_far = _StatesSoFar(method.measured, next_id)
    for own, labels in on_threads(cluster_window, range(n_windows), method.settings.jobs):
        states[own] = labels if closed[own].any() else so_far.ids_for(own, labels, earlier[own])[labels]
        so_far.add(own, states[own])
    return states


def _placed_among(method: Method, known: Int32) -> Int32:
    """Each row's `known` state or, where that is 0, the one of them that fits it best."""
    ids = ids_in(known)
    return np.where(known > 0, known, ids[method.placed_by(as_labels(known, ids))])


class _StatesSoFar:
    """The sum of the page rows of every state in the windows so far. Short windows can make thousands of states."""

    def __init__(self, tables: Tables, next_id: int) -> None:
        self.pages = tables.pages
        self.next_id = next_id
        self.ids: list[int] = []
        self.column_of: dict[int, int] = {}
        # Page by state, with spare columns, and the length of each column.
        self.sums = np.zeros((self.pages.n_features, 1))
        self.lengths = np.zeros(1)

    def add(self, rows: Int32, states: Int32) -> None:
        """Count these rows toward their states."""
        ids, labels = np.unique(states, return_inverse=True)
        for state, total in zip(ids.tolist(), self._sums(rows, labels.astype(np.int32)), strict=True):
            column = self.column_of.setdefault(state, len(self.ids))
            if column == len(self.ids):
                self.ids.append(state)
            if column == len(self.lengths):
                self.sums = np.pad(self.sums, ((0, 0), (0, column)))
                self.lengths = np.pad(self.lengths, (0, column))
            self.sums[:, column] += total
            self.lengths[column] = np.linalg.norm(self.sums[:, column])
        self.next_id = max(self.next_id, int(ids[-1]) + 1)

    def ids_for(self, rows: Int32, labels: Int32, earlier: Int32) -> Int32:
        """An id for each of a window's clusters: a like state's, else the one it had in the last run, else a new one.

        `earlier` is each row's state in the last run, or 0.
        """
        sums = self._sums(rows, labels)
        n_states = len(self.ids)
        read = np.flatnonzero(sums.any(axis=0))
        units = sums[:, read] / np.linalg.norm(sums, axis=1, keepdims=True)
        cosines = units @ self.sums[read, :n_states] / self.lengths[:n_states]
        unseen = np.setdiff1d(ids_in(earlier), self.ids).astype(np.int32)
        old_labels = as_labels(np.where(np.isin(earlier, unseen), earlier, 0), unseen)
        _, jaccard = overlaps(labels, len(sums), old_labels, len(unseen))
        by_pages = np.where(cosines >= ALIKE, cosines, 0)
        # Halved, so that it counts for less than any likeness in pages.
        by_members = np.where(jaccard >= LEAST_SHARED, jaccard / 2, 0)
        known = np.array([*self.ids, *unseen], np.int32)
        return match_ids(np.hstack([by_pages, by_members]), known, labels, self.next_id)

    def _sums(self, rows: Int32, labels: Int32) -> Floats:
        """Cluster by page."""
        return sums_by_label(self.pages.take(rows), labels, np.ones(len(rows)), int(labels.max()) + 1)
