"""Each user's state in each window in which they were active.

Matching one window's clusters to the states of earlier windows.
"""

import math
from dataclasses import replace

import numpy as np

from timeclust.clustering.carry_over import Previous, Register, meanings_of
from timeclust.clustering.ids import as_labels, best_pairs, ids_in, ids_like
from timeclust.clustering.kmeans.auto import Silhouettes
from timeclust.clustering.methods import Method, state_alpha
from timeclust.clustering.names import named_states
from timeclust.clustering.options import MIXTURE, ClusterOptions, Count
from timeclust.clustering.rows import column_sums
from timeclust.clustering.sampling import Search
from timeclust.clustering.simd_math import NEVER
from timeclust.clustering.tables import Tables, accumulated, scale_for, window_rows
from timeclust.clustering.topics import Topics
from timeclust.runtime.sorting import order_by, starts_of
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Groups, Meaning, States
from timeclust.store.record import Floats, Int32
from timeclust.store.summary import Counts, Summary

SAME_STATE_COSINE = 0.7


class KnownStates:
    """The sum of the page rows of every state so far. Short windows can make thousands of states."""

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

    def ids_for(self, rows: Int32, labels: Int32, earlier: Int32) -> Int32:
        """An id for each of a window's clusters: a known state's, else the one it had in the last run, else a new one.

        `earlier` is each row's state in the last run, or 0.
        """
        sums = self._sums(rows, labels)
        n_known = len(self.ids)
        ids = np.zeros(len(sums), np.int32)
        read = np.flatnonzero(sums.any(axis=0))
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


# A new audience shows in the last few windows long before it shows in the whole log.
RECENT_WINDOWS = 3


class StateRows:
    """The rows that states are found among, one for each user and window, and the method that finds them."""

    def __init__(self, summary: Summary, options: ClusterOptions, search: Search) -> None:
        self.summary = summary
        self.options = options
        self.rows, self.counts = window_rows(summary.counts)
        counts = accumulated(self.rows, self.counts) if options.cumulative else self.counts
        self.tables = Tables(counts, scale_for(options.window_algorithm, options.scale))
        self.search = search

    def method(self) -> Method:
        alpha = state_alpha(self.summary, self.options, self.search)
        return Method.of(self.options.window_algorithm, alpha, self.search, self.tables)

    def topics(self, labels: Int32) -> Topics:
        return Topics(self.counts, labels, self.summary.shown_pages.tolist())

    def groups_of(self, states: Int32, method: Method, old: Groups | None = None) -> tuple[Groups, list[Meaning]]:
        """The named groups that these rows' states make, and what each means today."""
        ids = ids_in(states)
        topics = self.topics(labels := as_labels(states, ids))
        return named_states(method.groups_of(labels), ids, topics, old), meanings_of(topics)


def find_states(
    summary: Summary, options: ClusterOptions, search: Search, previous: Previous | None = None, carry_on: bool = False
) -> tuple[States, Groups]:
    """Each row's state, and the states' rule. With `carry_on`, closed windows keep their `previous` states."""
    if summary.window_length == "none":
        return States.zeros(0), Groups.none()
    task = StateRows(summary, options, search)
    rows = task.rows
    method = task.method()
    register = Register()
    old = None
    earlier = rows.state
    closed = rows.state
    if previous:
        old = previous.clusters.state_groups
        (earlier, closed) = previous.states_of(rows)
        register = previous.register(old.meanings, previous.clusters.states.state)
    if not (carry_on and old and earlier.any()):
        return _afresh(task, method, register, earlier, old)
    if options.states == "pooled":
        states, retired = _kept_up(task, method, register, np.where(np.isin(earlier, old.retired), 0, earlier), closed)
    else:
        states = _per_window(method, rows, options, closed, earlier, max(register.meanings) + 1)
        retired = []
    groups, today = task.groups_of(states, method, old)
    return rows.replace(state=states), groups.replace(
        bias=np.where(np.isin(groups.ids, retired), NEVER, groups.bias),
        retired=retired,
        meanings=register.with_groups(groups.ids, today),
    )


def _afresh(
    task: StateRows, method: Method, register: Register, earlier: Int32, old: Groups | None
) -> tuple[States, Groups]:
    """Fit states from the start. Those that match `earlier` ones still take their ids."""
    rows = task.rows
    options = task.options
    if options.states == "pooled":
        solution = method.solve_states(_attainable(method, options), rows)
        labels = solution.labels
        rule = solution.groups
    else:
        labels = _per_window(method, rows, options, rows.state, rows.state, 1) - 1
        rule = method.groups_of(labels)
    today = meanings_of(topics := task.topics(labels))
    ids = register.ids_for(labels, earlier, today)
    groups = named_states(rule, ids, topics, old)
    return rows.replace(state=ids[labels]), groups.replace(meanings=register.with_groups(ids, today))


def _kept_up(
    task: StateRows, method: Method, register: Register, live: Int32, closed: Int32
) -> tuple[Int32, list[int]]:
    """Each row's state, and the retired states: those that only closed windows still hold.

    `live` is each row's earlier state unless that is retired, and `closed` is the state that a row must keep; 0 is
    none. Other rows are placed among the live states, or by a new fit if that is clearly better.
    """
    rows = task.rows
    rival = method.solve_states(_attainable(method, task.options), rows).labels
    recent = (closed == 0) | (rows.window > rows.window.max() - RECENT_WINDOWS)
    labels = rival
    if live.any():
        carried = method.placed_by(as_labels(live, ids_in(live))) + 1
        carried = as_labels(carried, ids_in(carried))
        labels = rival if method.prefers(rival, carried, rows.user, recent) else carried
    ids = register.ids_for(labels, live, meanings_of(task.topics(labels)))
    return np.where(closed > 0, closed, ids[labels]), np.setdiff1d(ids_in(closed), ids).tolist()


def _attainable(method: Method, options: ClusterOptions) -> Count:
    """`--window-k`, or fewer if there are not that many different rows, as in a quiet window."""
    if options.window_k == "auto":
        return "auto"
    if method.algorithm == MIXTURE:
        return min(options.window_k, method.tables.n_rows)
    return min(
        options.window_k,
        Silhouettes(method.space_for(np.zeros(method.tables.n_rows, np.int32)), method.search).n_distinct,
    )


def _placed_among(method: Method, known: Int32) -> Int32:
    """Each row's `known` state or, where that is 0, the one of them that fits it best."""
    ids = ids_in(known)
    return np.where(known > 0, known, ids[method.placed_by(as_labels(known, ids))])


def _per_window(
    method: Method, rows: States, options: ClusterOptions, closed: Int32, earlier: Int32, next_id: int
) -> Int32:
    """The second paper's way: cluster each window afresh, then name its clusters after earlier states."""
    counts: Counts = method.tables.counts
    counts = counts.take(order_by(rows.window[counts.user]))
    n_windows = int(rows.window.max()) + 1
    bounds = starts_of(rows.window[counts.user], n_windows)

    def cluster_window(window: int) -> tuple[Int32, Int32]:
        part = counts.take(slice(bounds[window], bounds[window + 1]))
        own, row = np.unique(part.user, return_inverse=True)
        alone = method.on(part.replace(user=row.astype(np.int32)), replace(method.search, jobs=1))
        if closed[own].any():
            return own, _placed_among(alone, closed[own])
        # There can be hundreds of windows, most of them small.
        return own, alone.solve(_attainable(alone, options), most=max(2, math.isqrt(len(own)))).labels

    states = np.zeros(len(rows), np.int32)
    known = KnownStates(method.measured, next_id)
    for own, labels in on_threads(cluster_window, range(n_windows), method.search.jobs):
        states[own] = labels if closed[own].any() else known.ids_for(own, labels, earlier[own])[labels]
        known.add(own, states[own])
    return states
