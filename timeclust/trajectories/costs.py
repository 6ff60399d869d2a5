"""What swapping one state for another costs: found from the trajectories or their pages, or read from a table."""

import re

import numpy as np

from timeclust.clustering.ids import letter_of
from timeclust.errors import DataError
from timeclust.runtime.jit import kernel
from timeclust.runtime.messages import base_name, printable, shortened
from timeclust.runtime.sorting import counts_of
from timeclust.runtime.table_reader import read_cells
from timeclust.store.clusters import ABSENT, Clusters, Costs, Paths, Sequences
from timeclust.store.record import Floats, Int32, Int64, Singles, sum_by
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.trajectories.runs import Runs, runs_of
from timeclust.trajectories.sequences import ABSENT_MARK, tidy

# Costs by similarity are estimates, so rounding them loses little, and optimal matching is then far quicker.
SIMILARITY_STEP = 1 / 256
_DECIMAL_COMMA = re.compile(r"0,\d+|\d+,(?:\d{1,2}|\d{4,})")


def find_costs(paths: Paths, users: Int64, options: MetaclusterOptions) -> tuple[Costs, list[str]]:
    """The costs for these users' trajectories, and notices about them."""
    ids = state_ids(paths)
    notices = list[str]()
    default = "similarity" if isinstance(paths, Clusters) and options.distance == "nearest" else "unit"
    name = options.costs or default
    if name == "unit":
        return Costs.unit(options.indel), notices
    if name == "transitions":
        table = _by_transitions(runs_of(paths.states, users, len(paths.windows), options.distance), ids)
    elif name == "similarity":
        table = _by_similarity(
            _readings_by_state(paths, ids) if isinstance(paths, Clusters) else [_shared_users(paths, ids)]
        )
    else:
        table, notices = _from_file(str(options.costs), paths, ids)
    np.fill_diagonal(table, 0)
    if options.costs_file and table.max() > 2 * options.indel:
        notices.append(
            f"Costs go up to {table.max():g}, but no swap counts for more than a deletion and an insertion, "
            f"which is {2 * options.indel:g}. See --indel."
        )
    return Costs(ids.astype(np.int32), table.ravel(), options.indel), notices


def state_ids(paths: Paths) -> Int64:
    """ABSENT and the states that occur, in order."""
    state = paths.states.state
    return np.union1d([ABSENT], np.flatnonzero(counts_of(state, state.max(initial=ABSENT) + 1)))


def _by_transitions(runs: Runs, ids: Int64) -> Floats:
    """2 − p(b after a) − p(a after b), and 2 for an absence: TraMineR's TRATE."""
    states, lengths = runs.states_and_lengths()
    row = _rows_of(ids)[states]
    counts = np.diag(sum_by(row, lengths - 1, len(ids)))
    # A run that ends its trajectory is followed by nothing.
    is_followed = lengths[:-1].cumsum() % runs.n_windows > 0
    np.add.at(counts, (row[:-1][is_followed], row[1:][is_followed]), 1)
    rates = _shares(counts)
    rates[ABSENT] = rates[:, ABSENT] = 0
    return 2 - (rates + rates.T)


def _rows_of(ids: Int64) -> Int32:
    """Each state's place among `ids`, by its id."""
    return np.searchsorted(ids, np.arange(ids[-1] + 1)).astype(np.int32)


def _by_similarity(aspects: list[Floats]) -> Floats:
    """The Hellinger distance between each two states' rows: 1 where they have nothing in common, as with an absence."""
    overlaps = [np.einsum("af,bf->ab", roots, roots) for roots in map(np.sqrt, map(_shares, aspects))]
    distances = np.sqrt(np.maximum(0.0, 1 - np.prod(overlaps, axis=0)))
    return np.round(distances / SIMILARITY_STEP) * SIMILARITY_STEP


def _shares(counts: Floats) -> Floats:
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1)


def _readings_by_state(clusters: Clusters, ids: Int64) -> list[Floats]:
    """Tables of readings: state by page and, where time had a part in finding the states, state by frame."""
    summary = clusters.summary
    states = clusters.states
    rule = clusters.state_groups
    counts = summary.counts
    aspects = [(summary.counts.page, np.zeros((len(ids), len(summary.pages))))]
    if len(rule.of_frame) or len(rule.of_pair):
        aspects.append((counts.frame, np.zeros((len(ids), len(summary.frames)))))
    for column, table in aspects:
        readings = counts.user, counts.window, column, counts.readings
        now = np.zeros(len(clusters.windows), np.int32)
        _add_readings((states.user, states.window, states.state), readings, _rows_of(ids), now, table)
    return [table for _, table in aspects]


@kernel
def _add_readings(
    states: tuple[Int32, ...], readings: tuple[Int32, Int32, Int32, Singles], row_of: Int32, now: Int32, table: Floats
) -> None:
    """Add each reading to the row of its user's state in its window. `now` is room for one user's rows, by window."""
    state_user, state_window, state = states
    user, window, column, amount = readings
    at = 0
    for row in range(len(user)):
        while at < len(state) and state_user[at] <= user[row]:
            now[state_window[at]] = row_of[state[at]]
            at += 1
        table[now[window[row]], column[row]] += amount[row]


def _shared_users(sequences: Sequences, ids: Int64) -> Floats:
    """Which states share their users: for each two, the sum over users of periods in one times periods in the other."""
    from scipy.sparse import coo_array

    states = sequences.states
    cells = states.user, np.searchsorted(ids, states.state)
    periods = coo_array((np.ones(len(states)), cells), shape=(len(sequences.users), len(ids))).tocsr()
    return np.asarray((periods.T @ periods).toarray())


def _from_file(path: str, paths: Paths, ids: Int64) -> tuple[Floats, list[str]]:
    """The file's costs among `ids`, and notices.

    A log's states come and go, so one that the file lacks costs as much as its dearest swap. For sequences that is an
    error.
    """
    names, given = _read_matrix(path)
    place = _places(names, paths, ids)
    lacking = [paths.state_names[id_] for id_ in ids[1:][place[1:] < 0].tolist()]
    listed = ", ".join(repr(shortened(name)) for name in lacking[:5])
    if len(lacking) > 5:
        listed += ", ..."
    if lacking and (isinstance(paths, Sequences) or len(lacking) == len(ids) - 1):
        raise DataError(f"{path} has no costs for {listed}; its states are {shortened(', '.join(names), 200)}")
    # A state that is lacking has the place -1, which is this further row and column.
    table = np.pad(given, (0, 1), constant_values=given.max())[np.ix_(place, place)]
    if not lacking:
        return table, []
    return table, [f"{base_name(path)} has no costs for {listed}, so swapping those costs the most: {given.max():g}."]


def _places(names: list[str], paths: Paths, ids: Int64) -> Int32:
    """Where each state stands among `names`, or -1. A log's state may also go by its id or its letter."""
    places = []
    for id_ in ids.tolist():
        if id_ != ABSENT:
            known_as = [paths.state_names.get(id_, "")]
        else:
            known_as = [] if ABSENT_MARK in paths.state_names.values() else [ABSENT_MARK]
        if isinstance(paths, Clusters):
            known_as += [str(id_), letter_of(id_) or ABSENT_MARK]
        places.append(next((names.index(name) for name in known_as if name in names), -1))
    return np.array(places, np.int32)


def _read_matrix(path: str) -> tuple[list[str], Floats]:
    """The states that a table names along its top and down its side, and their costs. One triangle is enough."""
    header, rows = read_cells(path)
    names = [tidy(name) for name in header[1:]]
    side = [tidy(row[0]) for row in rows]
    if len(set(names)) < max(2, len(names)) or sorted(names) != sorted(side):
        odd = [name for name in names + side if (names.count(name), side.count(name)) != (1, 1)]
        fault = f"{shortened(odd[0])!r} is not" if odd else "there are fewer than two"
        raise DataError(f"{path} must have each state once in its header and once in its first column, and {fault}")
    rows = [rows[side.index(name)][1:] for name in names]
    point = "," if any(_DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row) else "."

    def refuse(row: int, column: int, complaint: str) -> DataError:
        return DataError(f"{path}: the cost from {names[row]!r} to {names[column]!r} {complaint}")

    table = np.full((len(names), len(names)), np.nan)
    for row, column in np.ndindex(table.shape):
        if cell := rows[row][column].strip():
            if (cost := _number(cell, point)) is None:
                raise refuse(row, column, f"must be a number of 0 or more, such as 1.5; got {printable(cell)!r}")
            table[row, column] = cost
    table = np.where(np.isnan(table), np.where(np.eye(len(table)), 0, table.T), table)
    for wrong, complaint in (
        (np.isnan(table), "is missing"),
        (np.diag(np.diag(table) != 0), "must be 0"),
        (~np.isclose(table, table.T), "differs from the cost back"),
    ):
        if wrong.any():
            row, column = np.argwhere(wrong)[0].tolist()
            raise refuse(row, column, complaint)
    return names, (table + table.T) / 2


def _number(cell: str, point: str) -> float | None:
    try:
        number = float(cell.replace(point, "."))
    except ValueError:
        return None
    return number if 0 <= number < np.inf else None
