"""Counted lists of pages by key, and the kernel that mixes such lists into a ranking."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.kernels import inlined, kernel
from timeclust.store.record import Floats, Int32, Int64, Singles, run_starts

# Added to a list's total, so that a list made from few views counts for little.
DOUBT = 3.0


@dataclass(frozen=True, eq=False)
class Lists:
    """For each key, the pages that came with it most often, most often first."""

    keys: Int64
    starts: Int64
    totals: Int64  # Of all that came with the key, listed or not.
    pages: Int32
    counts: Int64

    @classmethod
    def count(cls, key: NDArray[np.integer], page: Int32, allowed: NDArray[np.bool_], length: int) -> "Lists":
        # In place, because there can be a pair for every view of the log.
        pairs = key.astype(np.int64)
        pairs *= len(allowed)
        pairs += page
        pairs.sort()
        distinct = np.flatnonzero(run_starts(pairs))
        (owners, pages), counts = np.divmod(pairs[distinct], len(allowed)), np.diff(distinct, append=len(pairs))
        first = run_starts(owners)
        keys, row = owners[first], np.cumsum(first) - 1
        totals = np.bincount(row, counts).astype(np.int64)
        order = np.flatnonzero(allowed[pages])
        order = order[np.argsort(row[order] * (counts.max(initial=0) + 1) - counts[order], kind="stable")]
        starts = np.searchsorted(row[order], np.arange(len(keys) + 1))
        order = order[np.arange(len(order)) - starts[row[order]] < length]
        starts = np.searchsorted(row[order], np.arange(len(keys) + 1))
        return cls(keys, starts, totals, pages[order].astype(np.int32), counts[order])

    @property
    def rows(self) -> Int64:
        """The list that each entry is in."""
        return np.repeat(np.arange(len(self.keys)), np.diff(self.starts))

    def find(self, keys: NDArray[np.integer]) -> Int64:
        """Each key's list, or -1."""
        at = np.searchsorted(self.keys, keys)
        return np.where((np.append(self.keys, -1)[at] == keys) & (keys >= 0), at, -1)


class Library(NamedTuple):
    """Several `Lists` end to end."""

    starts: Int64
    totals: Int64
    pages: Int32
    counts: Int64

    @classmethod
    def of(cls, lists: Sequence[Lists]) -> "Library":
        starts = np.concatenate([[0], *(np.diff(each.starts) for each in lists)]).cumsum()
        return cls(starts, *(np.concatenate([getattr(each, name) for each in lists]) for name in cls._fields[1:]))


class Cases(NamedTuple):
    """Moments at which to recommend, in order: each just after a view of a trail."""

    user: Int32  # The trail's columns.
    page: Int32
    after: Int64
    lists: Int32  # Case by slot: a list of the library, or -1...
    shares: Singles  # ...and how much of its clue's weight it gets.
    clues: Int64  # Each slot's.


def rank(library: Library, cases: Cases, weights: Floats, top: int, n_pages: int) -> tuple[Int32, Floats]:
    """The best pages that each case's user has not seen, or -1, and their scores."""
    pages, scores = np.full((len(cases.after), top), -1, np.int32), np.zeros((len(cases.after), top))
    _rank(
        library,
        cases,
        weights,
        np.full(n_pages, -1, np.int32),
        np.zeros(n_pages),
        np.empty(n_pages + 1, np.int32),
        pages,
        scores,
    )
    return pages, scores


def chances(library: Library, cases: Cases, n_pages: int) -> Floats:
    """The chance that each clue gave to the page that came next."""
    out = np.zeros((len(cases.after), cases.clues.max() + 1))
    _chances(library, cases, np.full(n_pages, -1, np.int32), out)
    return out


@inlined
def _mark_seen(cases: Cases, case: int, seen_by: Int32) -> int:
    view, user = cases.after[case], cases.user[cases.after[case]]
    marked = cases.after[case - 1] if case else -1
    while view > marked and cases.user[view] == user:
        seen_by[cases.page[view]] = user
        view -= 1
    return user


@inlined
def _unseen_total(library: Library, row: int, seen_by: Int32, user: int) -> float:
    total = library.totals[row]
    for at in range(library.starts[row], library.starts[row + 1]):
        total -= library.counts[np.uint64(at)] * (seen_by[np.uint32(library.pages[np.uint64(at)])] == user)
    return total + DOUBT


@inlined
def _insert(page: int, score: float, pages: Int32, scores: Floats) -> None:
    place = len(pages) - 1
    while place > 0 and score > scores[place - 1]:
        pages[place], scores[place] = pages[place - 1], scores[place - 1]
        place -= 1
    pages[place], scores[place] = page, score


@kernel
def _rank(
    library: Library,
    cases: Cases,
    weights: Floats,
    seen_by: Int32,
    sums: Floats,
    touched: Int32,
    pages: Int32,
    scores: Floats,
) -> None:
    for case in range(len(cases.after)):
        user, n_touched = _mark_seen(cases, case, seen_by), 0
        for slot in range(len(cases.clues)):
            row, weight = cases.lists[case, slot], weights[cases.clues[slot]] * cases.shares[case, slot]
            if row >= 0 and weight > 0:
                weight /= _unseen_total(library, row, seen_by, user)
                for at in range(library.starts[row], library.starts[row + 1]):
                    page = np.uint32(library.pages[np.uint64(at)])
                    touched[np.uint64(n_touched)] = page
                    n_touched += sums[page] == 0
                    sums[page] += weight * library.counts[np.uint64(at)]
        for candidate in touched[:n_touched]:
            if sums[candidate] > scores[case, -1] and seen_by[candidate] != user:
                _insert(candidate, sums[candidate], pages[case], scores[case])
            sums[candidate] = 0


@kernel
def _chances(library: Library, cases: Cases, seen_by: Int32, out: Floats) -> None:
    for case in range(len(cases.after)):
        user = _mark_seen(cases, case, seen_by)
        for slot in range(len(cases.clues)):
            row = cases.lists[case, slot]
            if row >= 0:
                for at in range(library.starts[row], library.starts[row + 1]):
                    if library.pages[at] == cases.page[cases.after[case] + 1]:
                        chance = library.counts[at] / _unseen_total(library, row, seen_by, user)
                        out[case, cases.clues[slot]] += cases.shares[case, slot] * chance
