"""Which views a log holds, as runs of rows: a flat list of each run's start and stop.

A copy of a log holds the same rows as the log, so each view is stored once however many logs hold it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from timeclust.store.events import Events
from timeclust.store.record import Int64, ranges

RowRanges = list[int]


def ranges_by_log(events: Events) -> list[RowRanges]:
    """What each source holds, and last the views whose source is unknown."""
    return [*(source.held for source in events.sources), events.unsourced]


def with_ranges_changed(events: Events, change: Callable[[RowRanges], RowRanges]) -> Events:
    sources = [replace(source, held=change(source.held)) for source in events.sources]
    return events.replace(sources=sources, unsourced=change(events.unsourced))


def rows_of(row_ranges: RowRanges) -> Int64:
    bounds = np.array(row_ranges, np.int64)
    return ranges(bounds[0::2], bounds[1::2])


def size_of(row_ranges: RowRanges) -> int:
    return sum(row_ranges[1::2]) - sum(row_ranges[0::2])


def joined(bounds: RowRanges | Int64) -> RowRanges:
    """The same rows, without empty runs, and with runs that meet made one."""
    runs = np.array(bounds, np.int64).reshape(-1, 2)
    runs = runs[runs[:, 0] < runs[:, 1]]
    needed = np.ones(runs.shape, bool)
    needed[1:, 0] = needed[:-1, 1] = runs[1:, 0] != runs[:-1, 1]
    return runs[needed].tolist()


def without_rows(events: Events, gone: Int64) -> Events:
    """The events less these views, whose rows are given in order."""
    if not len(gone):
        return events
    kept = np.ones(len(events.views), bool)
    kept[gone] = False
    events = events.replace(views=events.views.take(kept))
    return with_ranges_changed(
        events, lambda row_ranges: joined(np.array(row_ranges, np.int64) - np.searchsorted(gone, row_ranges))
    )


def moving(repeats: Int64, originals: Int64) -> Callable[[RowRanges], RowRanges]:
    """A change to what a log holds, which puts each repeat's original in its place."""

    def move(row_ranges: RowRanges) -> RowRanges:
        places = np.searchsorted(repeats, row_ranges)
        if np.array_equal(places[0::2], places[1::2]):
            return row_ranges
        rows = rows_of(row_ranges)
        at = np.minimum(np.searchsorted(repeats, rows), len(repeats) - 1)
        rows = np.where(repeats[at] == rows, originals[at], rows)
        return joined(np.column_stack([rows, rows + 1]))

    return move
