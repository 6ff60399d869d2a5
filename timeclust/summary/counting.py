"""Counting views, readings and visits by user, page, window and frame."""

import itertools

import numpy as np

from timeclust.people.visits import visit_starts
from timeclust.store.record import Int32, Int64, Singles, run_starts
from timeclust.store.summary import Counts

# A long visit counts as this many pages, so that a proxy or a tester does not outweigh many readers.
MOST_PAGES_A_VISIT = 6
_VIEWS_AT_ONCE = 1 << 15  # So that temporary arrays stay in the cache.


def count(user: Int32, time: Int64, page: Int32, window: Int32, frame: Int32) -> Counts:
    """The counts of views that are sorted by user and time."""
    counts = Counts.zeros(len(user))
    n_rows = 0
    # Each batch has whole users.
    starts = np.unique(np.searchsorted(user, user[::_VIEWS_AT_ONCE]))
    for start, end in itertools.pairwise([*starts, len(user)]):
        batch = _count_batch(user[start:end], time[start:end], page[start:end], window[start:end], frame[start:end])
        for column, values in zip(counts.columns(), batch.columns(), strict=True):
            column[n_rows : n_rows + len(batch)] = values
        n_rows += len(batch)
    return counts.take(slice(n_rows))


def _count_batch(user: Int32, time: Int64, page: Int32, window: Int32, frame: Int32) -> Counts:
    begins_visit = visit_starts(user, time)
    visit = np.cumsum(begins_visit, dtype=np.int64)
    user_and_page = user.astype(np.int64) << 32 | page
    by_page = np.argsort(user_and_page, kind="stable")
    readings = _readings(visit[by_page], page[by_page])

    columns = (np.cumsum(run_starts(user_and_page[by_page])), window[by_page], frame[by_page])
    cell = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
    by_cell = np.argsort(cell, kind="stable")
    is_first = run_starts(cell[by_cell])
    row = np.cumsum(is_first) - 1
    order = by_page[by_cell]
    first = order[is_first]
    return Counts(
        user=user[first],
        page=page[first],
        window=window[first],
        frame=frame[first],
        views=np.bincount(row).astype(np.int32),
        readings=np.bincount(row, readings[by_cell]).astype(np.float32),
        visits=np.bincount(row, begins_visit[order]).astype(np.int32),
    )


def _readings(visit: Int64, page: Int32) -> Singles:
    """Each view's share of its visit's one reading of its page. The views of a reading are next to each other."""
    is_first = run_starts(visit, page)
    reading = np.cumsum(is_first) - 1
    n_pages = np.bincount(visit, is_first)[visit]
    n_views = np.bincount(reading)[reading]
    return (np.minimum(1, MOST_PAGES_A_VISIT / n_pages) / n_views).astype(np.float32)
