"""Linear-time sorting and numbering of small integer ids, which the stages use in place of np.unique."""

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.kernels import kernel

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


def starts_of(ids: Ids, n_ids: int) -> NDArray[np.int64]:
    """Where each id's rows start once rows are sorted by id, followed by the number of rows."""
    starts = np.zeros(n_ids + 1, np.int64)
    _count(ids, starts[1:])
    return np.cumsum(starts, out=starts)


def renumber(n_ids: int, *columns: Ids) -> Ids:
    """Number ids by first appearance, in place, and return the old id of each new one."""
    new_of, old_of = np.full(n_ids, -1, np.int32), np.empty(n_ids, np.int32)
    n_seen = 0
    for column in columns:
        n_seen = _renumber(column, new_of, old_of, n_seen)
    return old_of[:n_seen]


@kernel
def _count(ids: Ids, counts: NDArray[np.int64]) -> None:
    for row in range(len(ids)):
        counts[ids[row]] += 1


@kernel
def _counting_sort(
    ids: Ids, cursors: NDArray[np.int64], order: NDArray[np.int64], out: NDArray[np.int64]
) -> None:
    for row in order:
        out[cursors[ids[row]]] = row
        cursors[ids[row]] += 1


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
