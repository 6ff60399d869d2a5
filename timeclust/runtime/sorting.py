"""Linear-time sorting and numbering of small integer ids, which the stages use in place of np.unique."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import kernel
from timeclust.runtime.simd import prefetch
from timeclust.runtime.workers import on_threads

Ids = NDArray[np.int32]


def order_by(*columns: NDArray[np.integer]) -> NDArray[np.int64]:
    """The stable order by the first column, then the next. Columns hold dense, non-negative ids."""
    order = np.arange(len(columns[0]))
    spare = np.empty_like(order)
    for column in reversed(columns):
        ids = column.astype(np.int32, copy=False)
        _counting_sort(ids, starts_of(ids, int(ids.max(initial=0)) + 1), order, spare)
        order, spare = spare, order
    return order


def by_user_and(table: Any, when: str, jobs: int = 1) -> Any:
    """A copy of a table of log rows, in stable order of user and then of the column `when`."""
    places = np.empty(len(table), np.uint32)
    cursors = starts_of(table.user, int(table.user.max(initial=0)) + 1)
    _next_places(table.user, cursors, places)

    def scattered(column: NDArray[Any]) -> NDArray[Any]:
        target = np.empty_like(column)
        _scatter(column, places, target)
        return target

    result = type(table)(*on_threads(scattered, table.columns(), jobs))
    # A log is nearly in order of time, so few users need sorting again.
    user = result.user
    time = getattr(result, when)
    backwards = (time[1:] < time[:-1]) & (user[1:] == user[:-1])
    if backwards.any():
        rows = np.flatnonzero(np.isin(user, user[1:][backwards], kind="table"))
        # A time needs 33 bits, and a user's id fewer than 30.
        order = rows[np.argsort(user[rows].astype(np.int64) << 33 | time[rows], kind="stable")]
        for column in result.columns():
            column[rows] = column[order]
    return result


def starts_of(ids: Ids, n_ids: int) -> NDArray[np.int64]:
    """Where each id's rows start once rows are sorted by id, followed by the number of rows."""
    starts = np.zeros(n_ids + 1, np.int64)
    _count(ids, starts[1:])
    return np.cumsum(starts, out=starts)


def counts_of(ids: Ids, n_ids: int, counted: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
    """How many rows, or `counted` rows, have each id. np.bincount would first copy the ids to a wider type."""
    counts = np.zeros(n_ids, np.int64)
    if counted is None:
        _count(ids, counts)
    else:
        _count_some(ids, counted, counts)
    return counts


def first_of_user(user: Ids, ids: Ids) -> NDArray[np.bool_]:
    """Marks the first row of each user with each id, among rows that are sorted by user."""
    is_first = np.empty(len(user), bool)
    _mark_first(user, ids, np.full(int(ids.max(initial=0)) + 1, -1, np.int32), is_first)
    return is_first


def users_by_name(user: Ids, name: Ids, n_names: int) -> NDArray[np.int64]:
    """How many distinct users each name has, among rows that are sorted by user."""
    return counts_of(name, n_names, first_of_user(user, name))


def keep_in_place(table: Any, kept: NDArray[np.bool_]) -> Any:
    """The kept rows of a table, moved up within its own columns, which saves a copy."""
    if kept.all():
        return table
    for column in table.columns():
        n_kept = _move_up(column, kept)
    return table.take(slice(n_kept))


def renumber(n_ids: int, *columns: Ids) -> Ids:
    """Number ids by first appearance, in place, and return the old id of each new one."""
    new_of = np.full(n_ids, -1, np.int32)
    old_of = np.empty(n_ids, np.int32)
    n_seen = 0
    for column in columns:
        n_seen = _renumber(column, new_of, old_of, n_seen)
    return old_of[:n_seen]


@kernel
def _count(ids: Ids, counts: NDArray[np.int64]) -> None:
    for row in range(len(ids)):
        counts[ids[row]] += 1


@kernel
def _count_some(ids: Ids, counted: NDArray[np.bool_], counts: NDArray[np.int64]) -> None:
    for row in range(len(ids)):
        counts[ids[row]] += counted[row]


@kernel
def _mark_first(user: Ids, ids: Ids, last_user: Ids, is_first: NDArray[np.bool_]) -> None:
    for row in range(len(user)):
        is_first[row] = last_user[ids[row]] != user[row]
        last_user[ids[row]] = user[row]


@kernel
def _move_up(column: NDArray[Any], kept: NDArray[np.bool_]) -> int:
    n_kept = 0
    for row in range(len(column)):
        column[np.uint64(n_kept)] = column[row]
        n_kept += kept[row]
    return n_kept


@kernel
def _counting_sort(ids: Ids, cursors: NDArray[np.int64], order: NDArray[np.int64], out: NDArray[np.int64]) -> None:
    for row in order:
        out[cursors[ids[row]]] = row
        cursors[ids[row]] += 1


@kernel
def _next_places(ids: Ids, cursors: NDArray[np.int64], places: NDArray[np.uint32]) -> None:
    for row in range(len(ids)):
        places[row] = cursors[ids[row]]
        cursors[ids[row]] += 1


@kernel
def _scatter(source: NDArray[Any], places: NDArray[np.uint32], target: NDArray[Any]) -> None:
    for row in range(len(places)):
        prefetch(target, np.int64(places[min(row + 24, len(places) - 1)]))
        target[places[row]] = source[row]


@kernel
def _renumber(column: Ids, new_of: Ids, old_of: Ids, n_seen: int) -> int:
    for row in range(len(column)):
        old = column[row]
        if new_of[old] < 0:
            new_of[old] = n_seen
            old_of[n_seen] = old
            n_seen += 1
        column[row] = new_of[old]
    return n_seen
