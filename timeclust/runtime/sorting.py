"""Sorting, counting and numbering small integer ids in linear time, which the stages use in place of np.unique."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import kernel

Ids = NDArray[np.int32]

# Every time that a log may have, in seconds since 1970, fits in this many bits, with years to spare.
_TIME_BITS = 34


def order_by(*columns: NDArray[np.integer]) -> NDArray[np.int64]:
    """The stable order by the first column, then the next. Columns hold dense, non-negative ids."""
    order = np.zeros(0, np.int64)
    for column in reversed(columns):
        ids = column.astype(np.int32, copy=False)
        earlier = order
        order = np.empty(len(ids), np.int64)
        _counting_sort(ids, starts_of(ids, int(ids.max(initial=0)) + 1), earlier, order)
    return order


def user_and_time(user: Ids, time: NDArray[np.integer]) -> NDArray[np.int64]:
    """One number for each row, which sorts by user and then time. Two users' numbers are never close."""
    keys = user.astype(np.int64)
    keys <<= _TIME_BITS
    keys += time
    return keys


def by_user_and(table: Any, when: str, *, in_place: bool = False) -> Any:
    """A table of log rows, in stable order of user and then of the column `when`."""
    order = order_by(table.user)
    result = table if in_place else table.take(order)
    if in_place:
        for column in table.columns():
            column[:] = column[order]
    # A log is nearly in order of time, so few users need sorting again.
    user = result.user
    time = getattr(result, when)
    backwards = (time[1:] < time[:-1]) & (user[1:] == user[:-1])
    if backwards.any():
        rows = np.flatnonzero(np.isin(user, user[1:][backwards], kind="table"))
        order = rows[np.argsort(user_and_time(user[rows], time[rows]), kind="stable")]
        for column in result.columns():
            column[rows] = column[order]
    return result


def starts_of(ids: Ids, n_ids: int) -> NDArray[np.int64]:
    """Where each id's rows start once rows are sorted by id, followed by the number of rows."""
    return np.append(0, np.cumsum(counts_of(ids, n_ids)))


def counts_of(ids: Ids, n_ids: int, counted: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
    """How many rows, or `counted` rows, have each id. np.bincount would first copy the ids to a wider type."""
    return _tallied(ids, n_ids, counted, np.int64)


def occurring(ids: NDArray[np.integer], n_ids: int, counted: NDArray[np.bool_] | None = None) -> NDArray[np.bool_]:
    """Marks the ids that any row, or any `counted` row, has."""
    return _tallied(ids, n_ids, counted, bool)


def _tallied(ids: NDArray[np.integer], n_ids: int, counted: NDArray[np.bool_] | None, dtype: type) -> NDArray[Any]:
    totals: NDArray[Any] = np.zeros(n_ids, dtype)
    if n_ids:
        _tally(np.ascontiguousarray(ids, np.int32), np.ones(len(ids), bool) if counted is None else counted, totals)
    return totals


def first_of_user(user: Ids, ids: Ids) -> NDArray[np.bool_]:
    """Marks the first row of each user with each id, among rows that are sorted by user."""
    is_first = np.empty(len(user), bool)
    _mark_first(user, ids, np.full(int(ids.max(initial=0)) + 1, -1, np.int32), is_first)
    return is_first


def users_by_name(user: Ids, name: Ids, n_names: int) -> NDArray[np.int64]:
    """How many distinct users each name has, among rows that are sorted by user."""
    return counts_of(name, n_names, first_of_user(user, name))


def keep_in_place(table: Any, kept: NDArray[np.bool_]) -> Any:
    """The kept rows of a table, moved up within its own columns, so that only one column is ever copied at a time."""
    n_kept = np.count_nonzero(kept)
    if n_kept == len(kept):
        return table
    for column in table.columns():
        column[:n_kept] = column[kept]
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
def _tally(ids: Ids, counted: NDArray[np.bool_], totals: NDArray[Any]) -> None:
    """Add 1 for each counted row. Where the totals are flags, that sets them."""
    for row in range(len(ids)):
        # A row that is not counted may have any id. It adds 0 to the first total, as a branch would be mispredicted.
        totals[ids[row] * counted[row]] += counted[row]


@kernel
def _counting_sort(ids: Ids, cursors: NDArray[np.int64], order: NDArray[np.int64], out: NDArray[np.int64]) -> None:
    """An empty `order` stands for the rows as they are."""
    for place in range(len(ids)):
        row = order[place] if len(order) else place
        out[cursors[ids[row]]] = row
        cursors[ids[row]] += 1


@kernel
def _mark_first(user: Ids, ids: Ids, last_user: Ids, is_first: NDArray[np.bool_]) -> None:
    for row in range(len(user)):
        is_first[row] = last_user[ids[row]] != user[row]
        last_user[ids[row]] = user[row]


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
