"""Each user's state in each window in which they were active."""

import math
from dataclasses import dataclass, replace

import numpy as np

from timeclust.model.choose.alpha import pages_are_real, sample_views
from timeclust.model.choose.silhouette import LARGEST_AUTO_K, Silhouettes, choose_k
from timeclust.model.common_pages import page_weights
from timeclust.model.fit.algorithms import PROBLEMS, Problem, Tables, default_scale
from timeclust.model.fit.restarts import Search, fit
from timeclust.model.known_states import KnownStates
from timeclust.model.numbering import as_labels, ids_by_size, ids_like
from timeclust.model.options import ClusterOptions
from timeclust.model.previous import Previous
from timeclust.model.window_rows import accumulated, window_rows
from timeclust.runtime.ordering import order_by, starts_of
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import States
from timeclust.store.record import Int32
from timeclust.store.summary import Counts, Summary


@dataclass(frozen=True)
class _Task:
    """Rows are users in windows."""

    rows: States
    tables: Tables
    options: ClusterOptions
    alpha: float
    search: Search

    def problem(self, tables: Tables) -> Problem:
        return PROBLEMS[self.options.window_algorithm](tables, self.alpha)

    def solve(self, problem: Problem, search: Search) -> Int32:
        if self.options.window_k == "auto":
            # There can be hundreds of windows, most of them small.
            pooled = self.options.states == "pooled"
            most = LARGEST_AUTO_K if pooled else max(2, math.isqrt(problem.objective.n_rows))
            k = choose_k(problem, search if pooled else search.brief(), prefer_few=problem.one_aspect, most=most)[0]
        else:
            # A quiet window may have fewer different users than there are states to find.
            k = min(self.options.window_k, Silhouettes(problem.objective, search).n_distinct)
        return fit(problem, k, search).labels


def find_states(
    summary: Summary,
    options: ClusterOptions,
    alpha: float,
    search: Search,
    previous: Previous | None = None,
    carry_on: bool = False,
) -> States:
    if summary.window_length == "none":
        return States.zeros(0)
    rows, counts = window_rows(summary.counts)
    if options.cumulative:
        counts = accumulated(rows, counts)
    tables = Tables(counts, options.scale or default_scale(options.window_algorithm))
    if tables.scale == "profile":
        tables = replace(tables, page_weights=page_weights(tables.pages, rows.user))
    task = _Task(rows, tables, options, alpha, search)
    earlier, closed = previous.states_of(rows) if previous else (rows.state, rows.state)
    first_new_id = int(previous.clusters.states.state.max(initial=0)) + 1 if previous else 1

    if carry_on and earlier.any():
        if options.states == "pooled":
            return rows.replace(state=np.where(closed > 0, closed, _nearest_known(task.problem(tables), earlier)))
        return rows.replace(state=_per_window(task, closed, earlier, first_new_id))
    if options.window_k == "auto" and options.window_algorithm == "pages" and _are_noise(summary, counts, search):
        labels = rows.state
    elif options.states == "pooled":
        labels = task.solve(task.problem(tables), search)
    else:
        labels = _per_window(task, rows.state, rows.state, 1) - 1
    k = int(labels.max()) + 1
    ids = ids_like(labels, k, earlier, first_new_id) if earlier.any() else ids_by_size(labels, k, first_new_id)
    return rows.replace(state=ids[labels])


def _are_noise(summary: Summary, by_row: Counts, search: Search) -> bool:
    """States need pages to differ between users or between windows by more than chance."""
    return not any(pages_are_real(sample_views(counts, search), search) for counts in (by_row, summary.counts))


def _nearest_known(problem: Problem, known: Int32) -> Int32:
    """Each row's nearest state among those that some rows are known to have."""
    names = np.flatnonzero(np.bincount(known)[1:]).astype(np.int32) + 1
    return names[problem.objective.nearest(problem.objective.centres(as_labels(known, names), len(names)))[0]]


def _per_window(task: _Task, closed: Int32, earlier: Int32, next_id: int) -> Int32:
    """The second paper's way: cluster each window afresh, then name its clusters after earlier states."""
    counts = task.tables.counts
    counts = counts.take(order_by(task.rows.window[counts.user]))
    n_windows = int(task.rows.window.max()) + 1
    bounds = starts_of(task.rows.window[counts.user], n_windows)

    def cluster_window(window: int) -> tuple[Int32, Int32]:
        part = counts.take(slice(bounds[window], bounds[window + 1]))
        rows, row = np.unique(part.user, return_inverse=True)
        problem = task.problem(replace(task.tables, counts=part.replace(user=row.astype(np.int32))))
        if closed[rows].any():
            return rows, np.where(closed[rows] > 0, closed[rows], _nearest_known(problem, closed[rows]))
        return rows, task.solve(problem, replace(task.search, jobs=1))

    states, known = np.zeros(len(task.rows), np.int32), KnownStates(task.tables, next_id)
    for rows, labels in on_threads(cluster_window, range(n_windows), task.search.jobs):
        states[rows] = labels if closed[rows].any() else known.name(rows, labels, earlier[rows])[labels]
        known.add(rows, states[rows])
    return states
