"""Each user's state in each window in which they were active."""

import numpy as np

from timeclust.clustering.carry_over import Previous, carry_over
from timeclust.clustering.ids import as_labels, ids_in
from timeclust.clustering.known_ids import KnownIds, signatures_of
from timeclust.clustering.methods import Method, state_alpha
from timeclust.clustering.names import named_states
from timeclust.clustering.options import ClusterOptions
from timeclust.clustering.per_window import per_window_states
from timeclust.clustering.place import NEVER
from timeclust.clustering.sampling import FitSettings
from timeclust.clustering.tables import Tables, scale_for
from timeclust.clustering.topics import Topics
from timeclust.clustering.window_rows import accumulated, window_rows
from timeclust.store.clusters import Groups, Signature, States
from timeclust.store.record import Int32
from timeclust.store.summary import Summary

# A new audience shows in the last few windows long before it shows in the whole log.
RECENT_WINDOWS = 3


class StateRows:
    """The rows that states are found among, one for each user and window, and the method that finds them."""

    def __init__(self, summary: Summary, options: ClusterOptions, settings: FitSettings) -> None:
        self.summary = summary
        self.options = options
        self.rows, self.counts = window_rows(summary.counts)
        counts = accumulated(self.rows, self.counts) if options.cumulative else self.counts
        self.tables = Tables(counts, scale_for(options.window_algorithm, options.scale))
        self.settings = settings

    def method(self) -> Method:
        """The method of `--window-algorithm`, on these rows."""
        alpha = state_alpha(self.summary, self.options, self.settings)
        return Method.of(self.options.window_algorithm, alpha, self.settings, self.tables)

    def topics(self, labels: Int32) -> Topics:
        """What the groups with these labels read."""
        return Topics(self.counts, labels, self.summary.shown_pages.tolist())

    def groups_of(self, states: Int32, method: Method, old: Groups | None = None) -> tuple[Groups, list[Signature]]:
        """The named groups that these rows' states make, and their signatures."""
        ids = ids_in(states)
        labels = as_labels(states, ids)
        topics = self.topics(labels)
        return named_states(method.groups_of(labels), ids, topics, old), signatures_of(topics)


def find_states(
    summary: Summary,
    options: ClusterOptions,
    settings: FitSettings,
    previous: Previous | None = None,
    keep_closed: bool = False,
) -> tuple[States, Groups]:
    """Each row's state, and the states' rule. With `keep_closed`, closed windows keep their `previous` states."""
    if summary.window_length == "none":
        return States.zeros(0), Groups.none()
    state_rows = StateRows(summary, options, settings)
    rows = state_rows.rows
    method = state_rows.method()
    known_ids = KnownIds()
    old = None
    # No row has a state yet.
    earlier = rows.state
    closed = rows.state
    if previous:
        old = previous.clusters.state_groups
        earlier, closed = previous.states_of(rows)
        known_ids = previous.known_ids(old, previous.clusters.states.state)
    if not (keep_closed and old and earlier.any()):
        return _fitted_afresh(state_rows, method, known_ids, earlier, old)
    if options.states == "pooled":
        live = np.where(np.isin(earlier, old.retired), 0, earlier)
        states, retired = _pooled_after(state_rows, method, known_ids, live, closed)
    else:
        states = per_window_states(method, rows, options.window_k, closed, earlier, max(known_ids.signatures) + 1)
        retired = []
    groups, today = state_rows.groups_of(states, method, old)
    return rows.replace(state=states), groups.replace(
        bias=np.where(np.isin(groups.ids, retired), NEVER, groups.bias),
        retired=retired,
        **known_ids.to_store(groups.ids, today, states, earlier),
    )


def _fitted_afresh(
    state_rows: StateRows, method: Method, known_ids: KnownIds, earlier: Int32, old: Groups | None
) -> tuple[States, Groups]:
    """Fit states from the start. Those that match `earlier` ones still take their ids."""
    rows = state_rows.rows
    options = state_rows.options
    if options.states == "pooled":
        solution = method.solve_states(method.attainable(options.window_k), rows)
        labels = solution.labels
        rule = solution.groups
    else:
        labels = per_window_states(method, rows, options.window_k, rows.state, rows.state, 1) - 1
        rule = method.groups_of(labels)
    topics = state_rows.topics(labels)
    today = signatures_of(topics)
    ids = known_ids.ids_for(labels, earlier, today)
    groups = named_states(rule, ids, topics, old)
    return rows.replace(state=ids[labels]), groups.replace(**known_ids.to_store(ids, today, ids[labels], earlier))


def _pooled_after(
    state_rows: StateRows, method: Method, known_ids: KnownIds, live: Int32, closed: Int32
) -> tuple[Int32, list[int]]:
    """Each row's state, and the retired states: those that only closed windows still hold.

    `live` is each row's earlier state unless that is retired, and `closed` is the state that a row must keep; 0 is
    none. Other rows are placed among the live states, or by a new fit if that is clearly better.
    """
    rows = state_rows.rows
    new_fit = method.solve_states(method.attainable(state_rows.options.window_k), rows)
    recent = (closed == 0) | (rows.window > rows.window.max() - RECENT_WINDOWS)
    labels = carry_over(method, live, new_fit, rows.user, refit=False, recent=recent).labels
    ids = known_ids.ids_for(labels, live, signatures_of(state_rows.topics(labels)))
    return np.where(closed > 0, closed, ids[labels]), np.setdiff1d(ids_in(closed), ids).tolist()
