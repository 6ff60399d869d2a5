"""Each user's state in each window in which they were active."""

import math
from dataclasses import replace

import numpy as np

from timeclust.model.choose.silhouette import Silhouettes
from timeclust.model.known_states import KnownStates
from timeclust.model.methods import Method
from timeclust.model.names import named_states
from timeclust.model.numbering import as_labels, ids_by_size, ids_like
from timeclust.model.options import MIXTURE, ClusterOptions, Count
from timeclust.model.previous import Previous
from timeclust.model.search import Search
from timeclust.model.study import state_alpha
from timeclust.model.tables import Tables, scale_for
from timeclust.model.window_rows import accumulated, window_rows
from timeclust.runtime.ordering import order_by, starts_of
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Groups, States
from timeclust.store.record import Int32
from timeclust.store.summary import Counts, Summary


class StateRows:
    """The rows that states are found among, one for each user and window, and the method that finds them."""

    def __init__(self, summary: Summary, options: ClusterOptions, search: Search) -> None:
        self.summary, self.options = summary, options
        self.rows, self.counts = window_rows(summary.counts)
        counts = accumulated(self.rows, self.counts) if options.cumulative else self.counts
        self.tables = Tables(counts, scale_for(options.window_algorithm, options.scale))
        self.search = search

    def method(self) -> Method:
        alpha = state_alpha(self.summary, self.options, self.search)
        return Method.of(self.options.window_algorithm, alpha, self.search, self.tables)

    def groups_of(self, states: Int32, method: Method) -> Groups:
        """The rule, with its names, that goes with each row's state."""
        ids = np.flatnonzero(np.bincount(states)).astype(np.int32)
        labels = as_labels(states, ids)
        return named_states(method.groups_of(labels), self.counts, labels, ids, self.summary)


def find_states(
    summary: Summary, options: ClusterOptions, search: Search, previous: Previous | None = None, carry_on: bool = False
) -> tuple[States, Groups]:
    if summary.window_length == "none":
        return States.zeros(0), Groups.none()
    task = StateRows(summary, options, search)
    rows, method, rule = task.rows, task.method(), None
    earlier, closed = previous.states_of(rows) if previous else (rows.state, rows.state)
    first_new_id = int(previous.clusters.states.state.max(initial=0)) + 1 if previous else 1

    if carry_on and earlier.any():
        if options.states == "pooled":
            states = _placed_among(method, earlier, keep=closed)
        else:
            states = _per_window(method, rows, options, closed, earlier, first_new_id)
        return rows.replace(state=states), task.groups_of(states, method)
    if options.states == "pooled":
        solution = method.solve_states(_attainable(method, options), rows)
        labels, rule = solution.labels, solution.groups
    else:
        labels = _per_window(method, rows, options, rows.state, rows.state, 1) - 1
    k = int(labels.max()) + 1
    ids = ids_like(labels, k, earlier, first_new_id) if earlier.any() else ids_by_size(labels, k, first_new_id)
    groups = named_states(rule, task.counts, labels, ids, summary) if rule else task.groups_of(ids[labels], method)
    return rows.replace(state=ids[labels]), groups


def _attainable(method: Method, options: ClusterOptions) -> Count:
    """A quiet window may have fewer different users than there are states to find."""
    if options.window_k == "auto":
        return "auto"
    if method.algorithm == MIXTURE:
        return min(options.window_k, method.tables.n_rows)
    return min(
        options.window_k,
        Silhouettes(method.space_for(np.zeros(method.tables.n_rows, np.int32)), method.search).n_distinct,
    )


def _placed_among(method: Method, known: Int32, keep: Int32) -> Int32:
    """Each row's state among those that some rows are known to have, unless it is to `keep` one."""
    ids = np.flatnonzero(np.bincount(known)[1:]).astype(np.int32) + 1
    return np.where(keep > 0, keep, ids[method.placed_by(as_labels(known, ids))])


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
            return own, _placed_among(alone, closed[own], keep=closed[own])
        # There can be hundreds of windows, most of them small.
        return own, alone.solve(_attainable(alone, options), most=max(2, math.isqrt(len(own)))).labels

    states, known = np.zeros(len(rows), np.int32), KnownStates(method.measured, next_id)
    for own, labels in on_threads(cluster_window, range(n_windows), method.search.jobs):
        states[own] = labels if closed[own].any() else known.name(own, labels, earlier[own])[labels]
        known.add(own, states[own])
    return states
