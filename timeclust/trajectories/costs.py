"""What swapping one state for another costs: found from the trajectories or their pages, or read from a table."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError
from timeclust.model.numbering import letter_of
from timeclust.runtime.messages import base_name, printable, shortened
from timeclust.runtime.tables import read_cells
from timeclust.store.clusters import ABSENT, Clusters, Costs, Paths, Sequences
from timeclust.store.record import Floats, Int32, Int64, sum_by
from timeclust.trajectories.metric import as_compared
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.trajectories.sequences import ABSENT_MARK, tidy

_ROWS_AT_ONCE = 1 << 16
_DECIMAL_COMMA = re.compile(r"0,\d+|\d+,(?:\d{1,2}|\d{4,})")


def find_costs(paths: Paths, trajectories: NDArray[Any], options: MetaclusterOptions) -> tuple[Costs, list[str]]:
    """The costs for these trajectories of `paths`, and notices about them."""
    ids, notices = np.union1d([ABSENT], np.flatnonzero(np.bincount(paths.states.state))), list[str]()
    name = options.costs or ("similarity" if isinstance(paths, Clusters) and options.distance == "nearest" else "unit")
    if name == "unit":
        return Costs.unit(options.indel), notices
    if name == "transitions":
        table = _by_transitions(as_compared(trajectories, options.distance), ids)
    elif name == "similarity":
        table = _by_similarity(_habits(paths, ids) if isinstance(paths, Clusters) else [_company(paths, ids)])
    else:
        table, notices = _from_file(str(options.costs), paths, ids)
    np.fill_diagonal(table, 0)
    if options.costs_file and table.max() > 2 * options.indel:
        notices.append(
            f"Costs go up to {table.max():g}, but no swap counts for more than a deletion and an insertion, "
            f"which is {2 * options.indel:g}. See --indel."
        )
    return Costs(ids.astype(np.int32), table.ravel(), options.indel), notices


def _by_transitions(trajectories: NDArray[Any], ids: Int64) -> Floats:
    """2 − p(b after a) − p(a after b), and 2 for an absence: TraMineR's TRATE."""
    counts = np.zeros(len(ids) ** 2)
    for start in range(0, len(trajectories), _ROWS_AT_ONCE):
        states = np.searchsorted(ids, trajectories[start : start + _ROWS_AT_ONCE])
        counts += np.bincount((states[:, :-1] * len(ids) + states[:, 1:]).ravel(), minlength=len(counts))
    rates = _shares(counts.reshape(len(ids), -1))
    rates[ABSENT] = rates[:, ABSENT] = 0
    return 2 - (rates + rates.T)


def _by_similarity(aspects: list[Floats]) -> Floats:
    """The Hellinger distance between each two states' rows: 1 where they have nothing in common, as with an absence."""
    overlaps = [np.einsum("af,bf->ab", roots, roots) for roots in map(np.sqrt, map(_shares, aspects))]
    return np.sqrt(np.maximum(0.0, 1 - np.prod(overlaps, axis=0)))


def _shares(counts: Floats) -> Floats:
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1)


def _habits(clusters: Clusters, ids: Int64) -> list[Floats]:
    """State by page and, where time had a part in finding the states, state by frame."""
    summary, states, width = clusters.summary, clusters.states, np.int64(len(clusters.windows))
    counts, rule = summary.counts, clusters.state_groups
    row = np.searchsorted(states.user * width + states.window, counts.user * width + counts.window)
    state, aspects = np.searchsorted(ids, states.state)[row], [(counts.page, len(summary.pages))]
    if len(rule.of_frame) or len(rule.of_pair):
        aspects.append((counts.frame, len(summary.frames)))
    return [sum_by(state * size + own, counts.readings, len(ids) * size).reshape(-1, size) for own, size in aspects]


def _company(sequences: Sequences, ids: Int64) -> Floats:
    """State by state: for each period that anyone spends in the one, all of their periods in the other."""
    from scipy.sparse import coo_array

    states = sequences.states
    cells = states.user, np.searchsorted(ids, states.state)
    periods = coo_array((np.ones(len(states)), cells), shape=(len(sequences.users), len(ids))).tocsr()
    return np.asarray((periods.T @ periods).toarray())


def _from_file(path: str, paths: Paths, ids: Int64) -> tuple[Floats, list[str]]:
    """A state that the file leaves out costs as much as its dearest swap. Only a log's may, since those come and go."""
    names, given = _square(path)
    place = _places(names, paths, ids)
    lacking = [paths.state_names[id_] for id_ in ids[1:][place[1:] < 0].tolist()]
    listed = ", ".join(repr(shortened(name)) for name in lacking[:5]) + ", ..." * (len(lacking) > 5)
    if lacking and (isinstance(paths, Sequences) or len(lacking) == len(ids) - 1):
        raise DataError(f"{path} has no costs for {listed}; its states are {shortened(', '.join(names), 200)}")
    notice = f"{base_name(path)} has no costs for {listed}, so swapping those costs the most: {given.max():g}."
    return np.pad(given, (0, 1), constant_values=given.max())[np.ix_(place, place)], [notice] * bool(lacking)


def _places(names: list[str], paths: Paths, ids: Int64) -> Int32:
    """Where each state stands among `names`, or -1. A log's state may also go by its id or its letter."""
    places = []
    for id_ in ids.tolist():
        known_as = (
            [paths.state_names.get(id_, "")] if id_ != ABSENT else list({ABSENT_MARK} - {*paths.state_names.values()})
        )
        if isinstance(paths, Clusters):
            known_as += [str(id_), letter_of(id_) or ABSENT_MARK]
        places.append(next((names.index(name) for name in known_as if name in names), -1))
    return np.array(places, np.int32)


def _square(path: str) -> tuple[list[str], Floats]:
    """The states that a table names along its top and down its side, and their costs. One triangle is enough."""
    header, rows = read_cells(path)
    names, side = [tidy(name) for name in header[1:]], [tidy(row[0]) for row in rows]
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
