"""Counts as sparse rows, on the scale that an algorithm reads them in.

The rows that states are found among: one for each user and window.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.options import MIXTURE, PAPER_ALGORITHMS
from timeclust.clustering.rows import Rows, Values, paired, sparse_rows, totals_by
from timeclust.errors import DataError
from timeclust.runtime.jit import kernel
from timeclust.runtime.simd import lowest_bit
from timeclust.runtime.sorting import order_by, starts_of
from timeclust.store.clusters import States
from timeclust.store.record import Int32, Int64, Singles, run_starts
from timeclust.store.summary import Counts
from timeclust.summary.counting import MOST_PAGES_A_VISIT

# A user counts as this many visits at most, so that staff and proxies do not rule.
MOST_VISITS = 8


def scale_for(algorithm: str, given: str | None) -> str:
    """What `--scale` comes to: `counts`, `profile`, or `visits`, which is what `profile` means for a mixture."""
    scale = given or ("counts" if algorithm in PAPER_ALGORITHMS else "profile")
    return "visits" if (algorithm, scale) == (MIXTURE, "profile") else scale


@dataclass(frozen=True)
class Tables:
    """The first paper's tables, with a row for each value of `counts.user`."""

    counts: Counts
    scale: str

    @property
    def n_rows(self) -> int:
        return int(self.counts.user[-1]) + 1

    @cached_property
    def pages(self) -> Rows:
        """The paper's PV: user by page."""
        if self.scale != "visits":
            return self._rows(self.counts.page, self.counts.views)
        return self._rows(self.counts.page, self.counts.readings, self._kept(MOST_PAGES_A_VISIT))

    @cached_property
    def time(self) -> Rows:
        """The paper's TV: user by frame."""
        if self.scale != "visits":
            return self._rows(self.counts.frame, self.counts.views)
        visits = self.counts.visits if self.counts.visits.any() else self.counts.views
        return self._rows(self.counts.frame, visits, self._kept(1))

    @cached_property
    def pair(self) -> Int32:
        """The feature of PTV that each count is at."""
        return paired(self.counts.page, self.counts.frame)

    @cached_property
    def pages_over_time(self) -> Rows:
        """The paper's PTV: user by pair of page and frame."""
        return self._rows(self.pair, self.counts.views)

    def pairs(self) -> tuple[Int32, Int32]:
        """The page and the frame of each feature of PTV."""
        count_at = np.empty(int(self.pair.max()) + 1, np.int64)
        count_at[self.pair] = np.arange(len(self.pair))
        return self.counts.page[count_at], self.counts.frame[count_at]

    def _kept(self, views_a_visit: int) -> Values:
        """The share of each row that counts under MOST_VISITS. Without visits, this many views pass for one."""
        visits = totals_by(self.counts.user, self.counts.visits, self.n_rows)
        if not visits.any():
            visits = totals_by(self.counts.user, self.counts.views, self.n_rows) / views_a_visit
        return np.divide(MOST_VISITS, np.maximum(visits, MOST_VISITS, out=visits), out=visits).astype(np.float32)

    def _rows(self, feature: Int32, amounts: NDArray[Any], factors: Values | None = None) -> Rows:
        profile = self.scale == "profile"
        return sparse_rows(self.counts.user, feature, amounts, self.n_rows, profile=profile, factors=factors)


MOST_CUMULATIVE = 50_000_000


class _Columns(NamedTuple):
    """`Counts` as a kernel can take them."""

    user: Int32
    page: Int32
    window: Int32
    frame: Int32
    views: Int32
    readings: Singles
    visits: Int32


def window_rows(counts: Counts) -> tuple[States, Counts]:
    """The active pairs of user and window, and the counts with such a pair's number in place of the user."""
    n_windows = int(counts.window.max()) + 1
    out = Counts(*map(np.empty_like, counts.columns()))
    # Only as much of these as is written takes memory.
    users = np.empty_like(counts.user)
    windows = np.empty_like(counts.window)
    scratch = np.zeros(n_windows, np.int64), np.zeros(n_windows // 64 + 1, np.int64)
    n_rows = _by_window(_Columns(*counts.columns()), *scratch, _Columns(*out.columns()), users, windows)
    return States(users[:n_rows].copy(), windows[:n_rows].copy(), np.zeros(n_rows, np.int32)), out


def paired_up(rows: States, counts: Counts) -> tuple[Int32, Counts]:
    """Join each row of one page to its user's next. Return each resulting row's user, and the counts by those rows.

    One page alone cannot show which pages go together, but a user's next window can.
    """
    owners = np.empty_like(rows.user)
    joined = np.empty_like(counts.user)
    n_rows = _pair_up(rows.user, counts.user, counts.page, owners, joined)
    return owners[:n_rows], counts.replace(user=joined)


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
def _by_window(counts: _Columns, cursors: Int64, active: Int64, out: _Columns, users: Int32, windows: Int32) -> int:
    """A counting sort of each user's counts by window. `active` has a bit for each window that the user was in."""
    start = n_rows = 0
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
                cursors[window], at = at, at + cursors[window]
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


@kernel
def _pair_up(users: Int32, row: Int32, page: Int32, owners: Int32, joined: Int32) -> int:
    at = 0
    n_rows = 0
    waiting = False
    for current in range(len(users)):
        joins = waiting and users[current] == users[current - 1]
        n_rows += not joins
        owners[n_rows - 1] = users[current]
        first_page = page[at]
        waiting = not joins
        while at < len(row) and row[at] == current:
            joined[at] = n_rows - 1
            waiting = waiting and page[at] == first_page
            at += 1
    return n_rows
