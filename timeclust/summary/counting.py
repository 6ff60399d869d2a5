"""Counting views, readings and visits by user, page, window and frame."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.people.selection import visit_starts
from timeclust.runtime.kernels import kernel
from timeclust.store.record import Int32, Int64, Singles, run_starts
from timeclust.store.summary import Counts

# A long visit counts as this many pages, so that a proxy or a tester does not outweigh many readers.
MOST_PAGES_A_VISIT = 6
_VIEWS_AT_ONCE = 1 << 15


def count(user: Int32, time: Int64, page: Int32, window: Int32, frame: Int32) -> Counts:
    """Views are sorted by user and time, so a few users at a time sort in the cache."""
    widths = [int(column.max(initial=0)).bit_length() for column in (page, window, frame)]
    cuts = np.unique([*np.searchsorted(user, user[::_VIEWS_AT_ONCE]), len(user)])
    parts, in_visit = [], np.zeros(1 << widths[0], np.int32)
    for part in itertools.starmap(slice, itertools.pairwise(cuts)):
        keys = (user[part] - user[part.start]).astype(np.int64)
        for column, width in zip((page, window, frame), widths, strict=True):
            keys = keys << width | column[part]
        begins, readings = visit_starts(user[part], time[part]), np.empty(len(keys), np.float32)
        _share_readings(begins, page[part], in_visit, readings)
        order = np.argsort(keys)
        firsts = np.flatnonzero(run_starts(keys[order]))
        cells: list[Any] = [column[part][order[firsts]] for column in (user, page, window, frame)]
        # Summed in double precision, so that the order among equal keys cannot change a result.
        read, begun = (np.add.reduceat(each[order], firsts, dtype=np.float64) for each in (readings, begins))
        views = np.diff(firsts, append=len(keys))
        cells += [views.astype(np.int32), read.astype(np.float32), begun.astype(np.int32)]
        parts.append(Counts(*cells))
    return Counts.concatenate(parts)


@kernel
def _share_readings(begins: NDArray[np.bool_], page: Int32, in_visit: Int32, readings: Singles) -> None:
    start = 0
    while start < len(page):
        end, n_pages = start, 0
        while end < len(page) and (end == start or not begins[end]):
            n_pages += in_visit[page[end]] == 0
            in_visit[page[end]] += 1
            end += 1
        for view in range(start, end):
            readings[view] = min(1.0, MOST_PAGES_A_VISIT / n_pages) / in_visit[page[view]]
        for view in range(start, end):
            in_visit[page[view]] = 0
        start = end
