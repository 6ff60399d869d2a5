"""Pairing two logs' lines one to one, where a request may bear a slightly different time in each."""

import numpy as np

from timeclust.runtime.jit import kernel
from timeclust.store.events import DAY
from timeclust.store.hashes import Codes, mixed, string_codes
from timeclust.store.record import Int64, Strings, ranges
from timeclust.store.strings import sliced

# A proxy and its back end stamp nearly every request within this many seconds of each other, but for any skew
# between their clocks.
SLACK = 2
# Some servers stamp a request as it starts and others as it ends, and a slow one takes up to this many seconds.
SLOWEST = 60
# A new skew must halve the lines that have no partner, with this many to spare.
_SKEW_MARGIN = 3
_TIME_BITS = 33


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


def clock_skew(keys: Int64, index: Int64, usual: int) -> int:
    """The commonest gap, of up to a minute, by which the keys follow those of a sorted index; or else the usual one."""
    first = np.searchsorted(index, keys - SLOWEST)
    last = np.searchsorted(index, keys + SLOWEST, side="right")
    key = np.repeat(np.arange(len(keys)), last - first)
    gaps = np.arange(-SLOWEST, SLOWEST + 1)
    has_gap = np.zeros((len(keys), len(gaps)), bool)
    has_gap[key, keys[key] - index[ranges(first, last)] + SLOWEST] = True
    commonest = int(gaps[has_gap.sum(axis=0).argmax()])

    def n_unpaired(skew: int) -> int:
        return len(keys) - int(has_gap[:, np.abs(gaps - skew) <= SLACK].any(axis=1).sum())

    return commonest if 2 * n_unpaired(commonest) + _SKEW_MARGIN <= n_unpaired(usual) else usual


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
