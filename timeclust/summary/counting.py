"""Counting views, readings and visits by user, page, window and frame."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.people.visits import visit_starts
from timeclust.runtime.jit import inlined, kernel
from timeclust.store.record import Int32, Int64, Singles
from timeclust.store.summary import Counts

# A long visit counts as this many pages, so that a proxy or a tester does not outweigh many readers.
MOST_PAGES_A_VISIT = 6


class CountColumns(NamedTuple):
    """`Counts` as a kernel can take them."""

    user: Int32
    page: Int32
    window: Int32
    frame: Int32
    views: Int32
    readings: Singles
    visits: Int32


class _Views(NamedTuple):
    user: Int32
    page: Int32
    window: Int32
    frame: Int32
    begins_visit: NDArray[np.bool_]


class _Scratch(NamedTuple):
    """What is worked out for one user's views."""

    cells: Int64  # A number for each view, which sorts by page, window and frame...
    rows: Int64  # ...and the view's row.
    readings: Singles  # In the order of time.
    n_views: Int32  # Of each page, in one visit.


def count(user: Int32, time: Int64, page: Int32, window: Int32, frame: Int32) -> Counts:
    """The counts of views that are sorted by user and time."""
    ids = (np.ascontiguousarray(column, np.int32) for column in (user, page, window, frame))
    views = _Views._make([*ids, visit_starts(user, time)])
    n_pages, n_windows, n_frames = (int(column.max(initial=0)) + 1 for column in (page, window, frame))
    # Only as much of these as is written takes memory.
    counts = Counts.zeros(len(user))
    scratch = _Scratch(
        cells=np.empty(len(user), np.int64),
        rows=np.empty(len(user), np.int64),
        readings=np.empty(len(user), np.float32),
        n_views=np.zeros(n_pages, np.int32),
    )
    n_rows = _count(views, n_windows, n_frames, scratch, CountColumns(*counts.columns()))
    return counts.take(slice(n_rows))


@inlined
def _share_readings(page: Int32, n_views: Int32, readings: Singles) -> None:
    """Give each view of one visit its share of the visit's one reading of its page. `n_views` is left all 0."""
    n_pages = 0
    for view in range(len(page)):
        n_pages += n_views[page[view]] == 0
        n_views[page[view]] += 1
    for view in range(len(page)):
        readings[view] = min(1, MOST_PAGES_A_VISIT / n_pages) / n_views[page[view]]
    for view in range(len(page)):
        n_views[page[view]] = 0


@inlined
def _sort_together(keys: Int64, rows: Int64) -> None:
    """Shell's sort, which is a plain insertion sort for the few views that most users have."""
    gap = 1
    while gap < len(keys) // 9:
        gap = 3 * gap + 1
    while gap:
        for unsorted in range(gap, len(keys)):
            key = keys[unsorted]
            row = rows[unsorted]
            place = unsorted
            while place >= gap and keys[place - gap] > key:
                keys[place] = keys[place - gap]
                rows[place] = rows[place - gap]
                place -= gap
            keys[place] = key
            rows[place] = row
        gap //= 3


@kernel
def _count(views: _Views, n_windows: int, n_frames: int, scratch: _Scratch, out: CountColumns) -> int:
    n_rows = 0
    start = 0
    while start < len(views.user):
        end = start
        while end < len(views.user) and views.user[end] == views.user[start]:
            visit = end
            while end < len(views.user) and (end == visit or not views.begins_visit[end]):
                cell = (views.page[end] * n_windows + views.window[end]) * n_frames + views.frame[end]
                scratch.cells[end - start] = cell
                scratch.rows[end - start] = end
                end += 1
            _share_readings(views.page[visit:end], scratch.n_views, scratch.readings[visit - start :])
        _sort_together(scratch.cells[: end - start], scratch.rows)
        readings = 0.0
        for place in range(end - start):
            view = scratch.rows[place]
            readings += scratch.readings[view - start]
            out.views[n_rows] += 1
            out.visits[n_rows] += views.begins_visit[view]
            if place == end - start - 1 or scratch.cells[place + 1] != scratch.cells[place]:
                out.user[n_rows] = views.user[view]
                out.page[n_rows] = views.page[view]
                out.window[n_rows] = views.window[view]
                out.frame[n_rows] = views.frame[view]
                out.readings[n_rows] = readings
                readings = 0.0
                n_rows += 1
        start = end
    return n_rows
