"""The pages that most often go with each key, such as a page or a cluster, and rankings that mix such lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.sorting import order_by
from timeclust.store.record import Floats, Int32, Int64, Singles, ranges, run_starts

# Added to a list's total, so that a list made from few views counts for little.
SMOOTHING = 3.0


@dataclass(frozen=True, eq=False)
class TopPages:
    """For each key, a list of the pages that came with it, most often first. A key with no page has no list."""

    keys: Int64  # Sorted.
    starts: Int64  # List i is `pages[starts[i]:starts[i + 1]]`.
    totals: Int64  # Of all that came with the key, listed or not.
    pages: Int32
    counts: Int64

    @classmethod
    def count(cls, key: NDArray[np.integer], page: Int32, allowed: NDArray[np.bool_], length: int) -> "TopPages":
        """Count pairs of a key and a page, and list up to `length` allowed pages a key. Negative keys are skipped."""
        # The pages that are not allowed count only in the totals, so they count as one, past the last.
        n_pages = len(allowed)
        counted_as = np.where(allowed, np.arange(n_pages, dtype=np.int32), np.int32(n_pages))
        key, page, counts = _distinct_pairs(key, counted_as[page], n_pages)
        firsts = np.flatnonzero(run_starts(key))
        keys = key[firsts]
        totals = np.add.reduceat(counts, firsts)
        is_allowed = page < n_pages
        sizes = np.add.reduceat(is_allowed, firsts)
        page = page[is_allowed]
        counts = counts[is_allowed]

        order = order_by(np.arange(len(keys), dtype=np.int32).repeat(sizes), counts.max(initial=0) - counts)
        starts = sizes.cumsum() - sizes
        sizes = np.minimum(sizes, length)
        top = order[ranges(starts, starts + sizes)]
        has_list = sizes > 0
        return cls(keys[has_list], np.append(0, sizes[has_list].cumsum()), totals[has_list], page[top], counts[top])

    @property
    def rows(self) -> Int64:
        """The list that each entry is in."""
        return np.repeat(np.arange(len(self.keys)), np.diff(self.starts))

    def find(self, keys: Int64, first: int) -> Int64:
        """Each key's list, where those are numbered from `first`, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        rows = np.searchsorted(self.keys, keys)
        return np.where(self.keys.take(rows, mode="clip") == keys, first + rows, -1)


def _distinct_pairs(key: NDArray[np.integer], page: Int32, n_pages: int) -> tuple[Int64, Int32, Int64]:
    """The distinct pairs whose key is not negative, in order, and how often each occurs."""
    # A pair is packed into one number and sorted in place, since there may be one for every view.
    bits = n_pages.bit_length()
    pairs = np.left_shift(key, bits, dtype=np.int64)
    pairs |= page
    pairs.sort()
    pairs = pairs[np.searchsorted(pairs, 0) :]
    firsts = np.flatnonzero(run_starts(pairs))
    counts = np.diff(firsts, append=len(pairs))
    pairs = pairs[firsts]
    return pairs >> bits, (pairs & ((1 << bits) - 1)).astype(np.int32), counts


class JoinedLists(NamedTuple):
    """The lists of several `TopPages`, end to end."""

    starts: Int64
    totals: Int64
    pages: Int32
    counts: Int64

    @classmethod
    def of(cls, parts: Sequence[TopPages]) -> "JoinedLists":
        return cls(
            starts=np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum(),
            totals=np.concatenate([part.totals for part in parts]),
            pages=np.concatenate([part.pages for part in parts]),
            counts=np.concatenate([part.counts for part in parts]),
        )


class Cases(NamedTuple):
    """Moments at which to recommend, each just after a view, and the lists that apply at each."""

    user: Int32  # Of every view, sorted.
    page: Int32  # Of every view.
    after: Int64  # Each case's view, in order.
    lists: Int32  # Case by slot: one of the joined lists, or -1.
    shares: Singles  # Case by slot: the share of its signal's weight that the list gets.
    signals: Int64  # Each slot's.

    @property
    def next_page(self) -> Int32:
        """The page that did come next in each case, which a backtest tries to guess."""
        return self.page[self.after + 1]


class _Mixed(NamedTuple):
    """The result of mixing each case's lists."""

    pages: Int32  # Case by rank, or -1.
    scores: Floats
    next_scores: Floats  # The score of the page of the view that follows the case's own.


def rank(lists: JoinedLists, cases: Cases, weights: Floats, top: int, n_pages: int) -> tuple[Int32, Floats]:
    """The best pages that each case's user has not seen, or -1, and their scores. Each signal has a weight."""
    mixed = _mixed(lists, cases, weights, top, n_pages)
    return mixed.pages, mixed.scores


def chances(lists: JoinedLists, cases: Cases, n_pages: int) -> Floats:
    """Case by signal: the chance that the signal alone gave to the page that came next."""
    alone = np.eye(cases.signals.max() + 1)
    return np.column_stack([_mixed(lists, cases, weights, 1, n_pages).next_scores for weights in alone])


def _mixed(lists: JoinedLists, cases: Cases, weights: Floats, top: int, n_pages: int) -> _Mixed:
    n_cases = len(cases.after)
    mixed = _Mixed(np.full((n_cases, top), -1, np.int32), np.zeros((n_cases, top)), np.zeros(n_cases))
    seen_by = np.full(n_pages, -1, np.int32)
    _mix(lists, cases, weights, seen_by, np.zeros(n_pages), np.empty(n_pages + 1, np.int32), mixed)
    return mixed


@inlined
def _mark_seen(cases: Cases, case: int, seen_by: Int32) -> int:
    """Mark the pages that the case's user has seen by then as theirs in `seen_by`, and return the user."""
    view = cases.after[case]
    user = cases.user[cases.after[case]]
    marked = cases.after[case - 1] if case else -1
    while view > marked and cases.user[view] == user:
        seen_by[cases.page[view]] = user
        view -= 1
    return user


@inlined
def _unseen_total(lists: JoinedLists, row: int, seen_by: Int32, user: int) -> float:
    """A list's total without the pages that the user has seen, which is what its counts are shares of."""
    total = lists.totals[row]
    for at in range(lists.starts[row], lists.starts[row + 1]):
        total -= lists.counts[np.uint64(at)] * (seen_by[np.uint32(lists.pages[np.uint64(at)])] == user)
    return total + SMOOTHING


@inlined
def _insert(page: int, score: float, pages: Int32, scores: Floats) -> None:
    """Put a page in its place in a ranking, pushing the last one out."""
    place = len(pages) - 1
    while place > 0 and score > scores[place - 1]:
        pages[place] = pages[place - 1]
        scores[place] = scores[place - 1]
        place -= 1
    pages[place] = page
    scores[place] = score


@kernel
def _mix(
    lists: JoinedLists, cases: Cases, weights: Floats, seen_by: Int32, sums: Floats, touched: Int32, out: _Mixed
) -> None:
    """`sums` holds one case's score for each page, and `touched` the pages whose score is not 0."""
    for case in range(len(cases.after)):
        user = _mark_seen(cases, case, seen_by)
        n_touched = 0
        for slot in range(len(cases.signals)):
            row = cases.lists[case, slot]
            weight = weights[cases.signals[slot]] * cases.shares[case, slot]
            if row >= 0 and weight > 0:
                weight /= _unseen_total(lists, row, seen_by, user)
                # Unsigned indices, and a count with no branch, keep this innermost loop tight.
                for at in range(lists.starts[row], lists.starts[row + 1]):
                    page = np.uint32(lists.pages[np.uint64(at)])
                    touched[np.uint64(n_touched)] = page
                    n_touched += sums[page] == 0
                    sums[page] += weight * lists.counts[np.uint64(at)]
        if cases.after[case] + 1 < len(cases.page):
            out.next_scores[case] = sums[cases.page[cases.after[case] + 1]]
        for candidate in touched[:n_touched]:
            if sums[candidate] > out.scores[case, -1] and seen_by[candidate] != user:
                _insert(candidate, sums[candidate], out.pages[case], out.scores[case])
            sums[candidate] = 0
