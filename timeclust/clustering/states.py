"""Each user's state in each window in which they were active."""

import math
from dataclasses import dataclass, replace

import numpy as np

from timeclust.clustering.algorithms import PROBLEMS, Problem, Tables, default_scale
from timeclust.clustering.common_pages import page_weights
from timeclust.clustering.fit import Search, fit
from timeclust.clustering.numbering import as_labels, best_pairs, ids_by_size, ids_like
from timeclust.clustering.options import ClusterOptions
from timeclust.clustering.previous import Previous
from timeclust.clustering.rows import column_sums
from timeclust.clustering.silhouette import LARGEST_AUTO_K, Silhouettes, choose_k
from timeclust.clustering.structure import pages_are_real, sample_views
from timeclust.errors import DataError
from timeclust.runtime.ordering import order_by, starts_of
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import States
from timeclust.store.record import Floats, Int32, run_starts
from timeclust.store.summary import Counts, Summary

SAME_STATE_COSINE = 0.7
MOST_CUMULATIVE = 50_000_000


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
    rows, counts = _window_rows(summary.counts)
    if options.cumulative:
        counts = _accumulated(rows, counts)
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


def _window_rows(counts: Counts) -> tuple[States, Counts]:
    """The active pairs of user and window, and the counts with such a pair's number in place of the user."""
    counts = counts.take(order_by(counts.user, counts.window))
    first = run_starts(counts.user, counts.window)
    rows = States(counts.user[first], counts.window[first], np.zeros(np.count_nonzero(first), np.int32))
    return rows, counts.replace(user=np.cumsum(first, dtype=np.int32) - 1)


def _accumulated(rows: States, counts: Counts) -> Counts:
    """Each row with all of its user's counts so far."""
    counts = counts.take(order_by(rows.user[counts.user], counts.page, counts.frame, counts.user))
    user = rows.user[counts.user]
    first = run_starts(user, counts.page, counts.frame)
    running = np.cumsum(counts.views, dtype=np.int64)
    running -= np.maximum.accumulate(np.where(first, running - counts.views, 0))
    # A cell's running total holds from its row until the row of its next count, or the user's last row.
    until = starts_of(rows.user, int(rows.user[-1]) + 1)[user + 1]
    until[:-1] = np.where(first[1:], until[:-1], counts.user[1:])
    spans = until - counts.user
    if spans.sum() > MOST_CUMULATIVE:
        raise DataError(
            f"--cumulative would need {spans.sum():,} counts, over {MOST_CUMULATIVE:,}; use a longer --window"
        )
    spread = counts.replace(views=running.astype(np.int32)).take(np.repeat(np.arange(len(counts)), spans))
    spread.user[:] += np.arange(len(spread)) - np.repeat(np.cumsum(spans) - spans, spans)
    return spread.take(order_by(spread.user))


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

    states, known = np.zeros(len(task.rows), np.int32), _KnownStates(task.tables, next_id)
    for rows, labels in on_threads(cluster_window, range(n_windows), task.search.jobs):
        states[rows] = labels if closed[rows].any() else known.name(rows, labels, earlier[rows])[labels]
        known.add(rows, states[rows])
    return states


class _KnownStates:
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
