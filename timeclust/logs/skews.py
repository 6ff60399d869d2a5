"""Measuring by how many seconds one log's clock is ahead of another's, from the requests that both hold.

Each view is compared with the other log's views of the same page. Between twins, one gap is far commoner than the rest.
Views are given as `timed_keys`, and the other log's as an index of them.
"""

from collections.abc import Iterator

import numpy as np

from timeclust.logs.pairing import SLACK, is_near
from timeclust.runtime.jit import kernel
from timeclust.store.hashes import Codes
from timeclust.store.hourly import HOUR
from timeclust.store.record import Int64, ranges
from timeclust.store.strings import Flags

# Local time that is logged without its zone is read as UTC, and no zone is further from that.
WIDEST_SKEW = 14 * HOUR
# It takes this many views to show a skew, or a change of skew.
_FEWEST_VIEWS = 3
# A clock that drifts has a new skew for every few seconds that it gains.
_MOST_SKEWS = 64
# How many views in a row are measured at once: many to see past health checks, and few to see a clock that drifts.
_STRETCHES = (2000, 500, 120, 30)
_MOST_GAPS = 250_000


def likely_skews(keys: Int64, kinds: Codes, index: Int64, known: list[int]) -> list[int]:
    """The known skews, and then each that stands out among the views for which those before it find no equal.

    Views of one kind, such as one user's of one page, count as one between them.
    """
    skews = list(known)
    unfound = np.arange(len(keys))
    for skew in known:
        unfound = unfound[~is_near(keys[unfound] - skew, index)]
    while len(skews) < _MOST_SKEWS:
        gaps = (_outstanding_gap(keys[some], kinds[some], index) for some in _stretches(unfound))
        gap = next((each for each in gaps if each is not None), None)
        if gap is None:
            break
        skews.append(gap)
        unfound = unfound[~is_near(keys[unfound] - gap, index)]
    return skews


def skew_of_each(keys: Int64, may_be_found: Flags, index: Int64, skews: list[int]) -> Int64:
    """The skew at each of a log's views, which are in the order of its lines. It changes with summer time, say."""
    chosen = np.zeros(len(keys), np.int64)
    if len(skews) > 1:
        is_found = np.column_stack([may_be_found & is_near(keys - skew, index) for skew in skews])
        _choose_skews(is_found, np.zeros(len(skews), np.int64), np.zeros(len(skews), np.int64), chosen)
    return np.array(skews)[chosen]


def _stretches(views: Int64) -> Iterator[Int64]:
    """Some runs of the views, each from another part of them."""
    for place, size in enumerate(_STRETCHES, 1):
        is_much_too_long = len(views) < size // 4 and size > min(_STRETCHES)
        if not is_much_too_long:
            start = max(0, len(views) - size) * place // (len(_STRETCHES) + 1)
            yield views[start : start + size]


def _outstanding_gap(keys: Int64, kinds: Codes, index: Int64) -> int | None:
    """The commonest gap between the keys and their equals, if it is over twice as common as the third commonest.

    The second may be the same clock's after a change. Requests at regular intervals give many gaps alike.
    """
    first = np.searchsorted(index, keys - WIDEST_SKEW)
    last = np.searchsorted(index, keys + WIDEST_SKEW, side="right")
    _, kind, n_alike = np.unique(kinds, return_inverse=True, return_counts=True)
    # The views of rare pages say most, and cost least.
    order = np.argsort((last - first) * n_alike[kind], kind="stable")
    used = order[np.cumsum((last - first)[order]) <= _MOST_GAPS]
    view = np.repeat(used, (last - first)[used])
    gaps = keys[view] - index[ranges(first[used], last[used])]
    if not len(gaps):
        return None
    least = int(gaps.min())
    votes = np.bincount(gaps - least, 1 / n_alike[kind[view]])
    peaks = []
    for _ in range(3):
        at = int(votes.argmax())
        peaks.append((at + least, votes[at]))
        votes[max(0, at - 2 * SLACK) : at + 2 * SLACK + 1] = 0
    (gap, height), _, (_, height_by_chance) = peaks
    return gap if height > 2 * height_by_chance and np.count_nonzero(gaps == gap) >= _FEWEST_VIEWS else None


@kernel
def _choose_skews(is_found: Flags, lead: Int64, leads_from: Int64, chosen: Int64) -> None:
    """Keep to one skew until another has found `_FEWEST_VIEWS` more, and change to it where its lead began (CUSUM)."""
    current = 0
    for view in range(len(chosen)):
        chosen[view] = best = current
        for skew in range(len(lead)):
            if lead[skew] == 0:
                leads_from[skew] = view
            lead[skew] = max(0, lead[skew] + int(is_found[view, skew]) - int(is_found[view, current]))
            if lead[skew] > lead[best]:
                best = skew
        if lead[best] >= _FEWEST_VIEWS:
            current = best
            chosen[leads_from[best] : view + 1] = best
            lead[:] = 0
