"""Pairing two logs' lines one to one, where a request may bear a slightly different time in each."""

import functools

import numpy as np

from timeclust.runtime.jit import kernel
from timeclust.store.events import DAY, Events
from timeclust.store.hashes import Codes, mixed, string_codes
from timeclust.store.record import Int64, Strings, run_starts
from timeclust.store.strings import Flags, sliced

# A proxy and its back end stamp nearly every request within this many seconds of each other, but for any skew
# between their clocks.
SLACK = 2
# Some servers stamp a request as it starts and others as it ends, and a slow one takes up to this many seconds.
SLOWEST = 60
_TIME_BITS = 33
_TIME_MASK = (1 << _TIME_BITS) - 1


def timed_keys(codes: Codes, times: Int64) -> Int64:
    """Numbers that, for lines with one code, differ by as much as the lines' times do."""
    return (codes >> np.uint64(_TIME_BITS + 1)).astype(np.int64) << _TIME_BITS | (times + DAY)


def path_codes(pages: Strings) -> Codes:
    """A code for each page that leaves out its site, which only some formats log."""
    slashes = np.append(np.flatnonzero(pages.data == ord("/")), len(pages.data))
    starts = pages.offsets[:-1]
    ends = pages.offsets[1:]
    first_slash = slashes[np.searchsorted(slashes, starts)]
    return mixed(string_codes(sliced(pages, np.where(first_slash < ends, first_slash, starts), ends)))


class ViewKeys:
    """The `timed_keys` of views, from what every format logs of them."""

    def __init__(self, events: Events) -> None:
        self.events = events

    @functools.cached_property
    def _paths(self) -> Codes:
        return path_codes(self.events.pages)

    def of(self, rows: Int64, time: Int64, likeness: str = "") -> Int64:
        """`time` has that of every view, and `likeness` names a column that must agree beside the path and method."""
        views = self.events.views
        columns: list[np.ndarray] = [self._paths[views.page[rows]], views.method[rows]]
        if likeness:
            columns.append(getattr(views, likeness)[rows])
        return timed_keys(mixed(*columns), time[rows])


def as_index(keys: Int64) -> Int64:
    """The distinct keys in order, and a last one that ends every search."""
    keys = np.sort(keys)
    return np.append(keys[run_starts(keys)], np.iinfo(np.int64).max)


def is_near(keys: Int64, index: Int64) -> Flags:
    return index[np.searchsorted(index, keys - SLACK)] <= keys + SLACK


def has_code(keys: Int64, index: Int64) -> Flags:
    """Whether the index has each key's code, at any time."""
    return index[np.searchsorted(index, keys & ~_TIME_MASK)] <= keys | _TIME_MASK


def share_paired(left: Int64, right: Int64, in_left: Int64) -> float:
    """The mean, over codes, of the paired share of the side that has fewer keys, in the time that both cover."""
    start = max((keys & _TIME_MASK).min(initial=_TIME_MASK) for keys in (left, right)) - SLACK
    stop = min((keys & _TIME_MASK).max(initial=0) for keys in (left, right)) + SLACK + 1
    bounds = np.unique(left & ~_TIME_MASK)[:, None] + [start, stop]
    n_left, n_right, n_paired = (
        np.diff(np.searchsorted(np.sort(keys), bounds)) for keys in (left, right, left[in_left])
    )
    fewest = np.minimum(n_left, n_right)
    return float(np.mean(n_paired[fewest > 0] / fewest[fewest > 0])) if len(in_left) else 0.0


def paired(left: Int64, right: Int64, slack: int) -> tuple[Int64, Int64]:
    """The places in each of as many pairs of keys as can be made, whose two keys differ by at most `slack`."""
    left_order = np.argsort(left, kind="stable")
    right_order = np.argsort(right, kind="stable")
    partner = np.full(len(left), -1, np.int64)
    _find_partners(left[left_order], right[right_order], slack, partner)
    found = partner >= 0
    return left_order[found], right_order[partner[found]]


@kernel
def _find_partners(left: Int64, right: Int64, slack: int, partner: Int64) -> None:
    """Give each of the sorted keys on the left the first free one on the right that is near enough."""
    free = 0
    for place in range(len(left)):
        while free < len(right) and right[free] < left[place] - slack:
            free += 1
        if free < len(right) and right[free] <= left[place] + slack:
            partner[place] = free
            free += 1
