"""The rows that states are found among: one for each user and window."""

import numpy as np

from timeclust.errors import DataError
from timeclust.runtime.ordering import order_by, starts_of
from timeclust.store.clusters import States
from timeclust.store.record import Int32, run_starts
from timeclust.store.summary import Counts

MOST_CUMULATIVE = 50_000_000


def window_rows(counts: Counts) -> tuple[States, Counts]:
    """The active pairs of user and window, and the counts with such a pair's number in place of the user."""
    counts = counts.take(order_by(counts.user, counts.window))
    first = run_starts(counts.user, counts.window)
    rows = States(counts.user[first], counts.window[first], np.zeros(np.count_nonzero(first), np.int32))
    return rows, counts.replace(user=np.cumsum(first, dtype=np.int32) - 1)


def paired_up(rows: States, counts: Counts) -> tuple[Int32, Counts]:
    """The counts with each row of one page joined to its user's next, and each resulting row's user.

    One page alone cannot show which pages go together, but a user's next window can.
    """
    n_pages = np.bincount(counts.user[run_starts(counts.user, counts.page)])
    joins = np.append((n_pages[:-1] == 1) & (rows.user[1:] == rows.user[:-1]), False)
    # In a run of such rows, every other one is taken by the row before it.
    places = np.arange(len(rows))
    joins &= (places - np.maximum.accumulate(np.where(joins, 0, places + 1))) % 2 == 0
    begins = ~np.roll(joins, 1)
    return rows.user[begins], counts.replace(user=(np.cumsum(begins, dtype=np.int32) - 1)[counts.user])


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
