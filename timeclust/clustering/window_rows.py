"""The rows that states are found among: one for each user and each window in which they were active."""

import numpy as np

from timeclust.errors import DataError
from timeclust.runtime.jit import kernel
from timeclust.runtime.simd import lowest_bit
from timeclust.runtime.sorting import order_by, starts_of
from timeclust.store.clusters import States
from timeclust.store.record import Int32, Int64, run_starts
from timeclust.store.summary import Counts
from timeclust.summary.counting import CountColumns

MOST_CUMULATIVE = 50_000_000


def window_rows(counts: Counts) -> tuple[States, Counts]:
    """The active pairs of user and window, and the counts with such a pair's number in place of the user."""
    n_windows = int(counts.window.max()) + 1
    out = Counts(*map(np.empty_like, counts.columns()))
    # Only as much of these as is written takes memory.
    users = np.empty_like(counts.user)
    windows = np.empty_like(counts.window)
    cursors = np.zeros(n_windows, np.int64)
    active = np.zeros(n_windows // 64 + 1, np.int64)
    n_rows = _by_window(CountColumns(*counts.columns()), cursors, active, CountColumns(*out.columns()), users, windows)
    return States(users[:n_rows].copy(), windows[:n_rows].copy(), np.zeros(n_rows, np.int32)), out


def paired_up(rows: States, counts: Counts) -> tuple[Int32, Counts]:
    """Join each row of one page to its user's next. Return each resulting row's user, and the counts by those rows.

    One page alone cannot show which pages go together, but a user's next window can.
    """
    starts = starts_of(counts.user, len(rows))
    # A row's counts are in order of page.
    has_one_page = counts.page[starts[:-1]] == counts.page[starts[1:] - 1]
    may_join = np.append(False, has_one_page[:-1] & (rows.user[1:] == rows.user[:-1]))
    # A row that has joined the one before takes no other, so in a run of such rows every second one joins.
    number = np.arange(len(rows), dtype=np.int32)
    place_in_run = number - np.maximum.accumulate(np.where(may_join, 0, number))
    begins = (place_in_run & 1) == 0
    new_row = np.cumsum(begins, dtype=np.int32) - 1
    return rows.user[begins], counts.replace(user=new_row[counts.user])


def accumulated(rows: States, counts: Counts) -> Counts:
    """Each row with all of its user's counts so far."""
    counts = counts.take(order_by(rows.user[counts.user], counts.page, counts.frame, counts.user))
    user = rows.user[counts.user]
    first = run_starts(user, counts.page, counts.frame)
    totals = {}
    for name in ("views", "readings", "visits"):
        column = getattr(counts, name)
        running = np.cumsum(column, dtype=np.float64)
        totals[name] = (running - np.maximum.accumulate(np.where(first, running - column, 0))).astype(column.dtype)
    # A cell's running total holds from its row until the row of its next count, or the user's last row.
    until = starts_of(rows.user, int(rows.user[-1]) + 1)[user + 1]
    until[:-1] = np.where(first[1:], until[:-1], counts.user[1:])
    spans = until - counts.user
    if spans.sum() > MOST_CUMULATIVE:
        raise DataError(
            f"--cumulative would need {spans.sum():,} counts, over {MOST_CUMULATIVE:,}; use a longer --window"
        )
    spread = counts.replace(**totals).take(np.repeat(np.arange(len(counts)), spans))
    spread.user[:] += np.arange(len(spread)) - np.repeat(np.cumsum(spans) - spans, spans)
    return spread.take(order_by(spread.user))


@kernel
def _by_window(
    counts: CountColumns, cursors: Int64, active: Int64, out: CountColumns, users: Int32, windows: Int32
) -> int:
    """A counting sort of each user's counts by window. `active` has a bit for each window that the user was in."""
    start = 0
    n_rows = 0
    while start < len(counts.user):
        end = start
        user = counts.user[start]
        while end < len(counts.user) and counts.user[end] == user:
            cursors[counts.window[end]] += 1
            active[counts.window[end] >> 6] |= 1 << (counts.window[end] & 63)
            end += 1
        at = start
        first_row = n_rows
        for word in range(len(active)):
            while active[word]:
                window = 64 * word + lowest_bit(active[word])
                active[word] &= active[word] - 1
                users[n_rows] = user
                windows[n_rows] = window
                size = cursors[window]
                cursors[window] = at
                at += size
                n_rows += 1
        for source in range(start, end):
            to = cursors[counts.window[source]]
            cursors[counts.window[source]] += 1
            out.page[to] = counts.page[source]
            out.window[to] = counts.window[source]
            out.frame[to] = counts.frame[source]
            out.views[to] = counts.views[source]
            out.readings[to] = counts.readings[source]
            out.visits[to] = counts.visits[source]
        for row in range(first_row, n_rows):
            out.user[start : cursors[windows[row]]] = row
            start = cursors[windows[row]]
            cursors[windows[row]] = 0
    return n_rows
