"""Counted lists of pages by key, and the kernel that mixes such lists into a ranking."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.sorting import order_by
from timeclust.store.record import Floats, Int32, Int64, Singles, ranges

# Added to a list's total, so that a list made from few views counts for little.
DOUBT = 3.0
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Lists:
    """For each key, the pages that came with it most often, most often first. A key with no page has no list."""

    keys: Int64
    starts: Int64
    totals: Int64  # Of all that came with the key, listed or not.
    pages: Int32
    counts: Int64

    @classmethod
    def count(cls, key: NDArray[np.integer], page: Int32, allowed: NDArray[np.bool_], length: int) -> "Lists":
        """The first `length` of the allowed pages. A key below zero is not counted."""
        bits = len(allowed).bit_length()
        pairs = np.empty(len(key), np.int64)
        pairs = pairs[: _pair_up(key.astype(np.int64, copy=False), page, bits, pairs)]
        pairs.sort()
        # Memory that is never written costs nothing.
        keys, starts, totals, counts = (np.empty(len(pairs) + 1, np.int64) for _ in range(4))
        pages = np.empty(len(pairs), np.int32)
        n_lists = _tally(pairs, bits, allowed, keys, starts, totals, pages, counts)
        counts = counts[: starts[n_lists]]
        starts = starts[: n_lists + 1]
        rows = np.arange(n_lists, dtype=np.int32).repeat(np.diff(starts))
        sizes = np.minimum(np.diff(starts), length)
        order = order_by(rows, counts.max(initial=0) - counts)[ranges(starts[:-1], starts[:-1] + sizes)]
        keys = keys[:n_lists].copy()
        totals = totals[:n_lists].copy()
        return cls(keys, np.append(0, sizes.cumsum()), totals, pages[order], counts[order])

    @property
    def rows(self) -> Int64:
        """The list that each entry is in."""
        return np.repeat(np.arange(len(self.keys)), np.diff(self.starts))

    def find(self, keys: Int64, first: int) -> Int32:
        """Each key's list, where those are numbered from `first`, or -1."""
        rows = np.empty(len(keys), np.int32)
        _look_up(self.keys, self._slots, keys, first, rows)
        return rows

    @cached_property
    def _slots(self) -> Int32:
        """A hash table of the lists by key."""
        slots = np.full(4 << len(self.keys).bit_length(), -1, np.int32)
        _enter(self.keys, slots)
        return slots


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
    pages = np.full((len(cases.after), top), -1, np.int32)
    scores = np.zeros((len(cases.after), top))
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


@kernel
def _pair_up(key: Int64, page: Int32, bits: int, pairs: Int64) -> int:
    n_pairs = 0
    for at in range(len(key)):
        pairs[np.uint64(n_pairs)] = key[at] << bits | page[at]
        n_pairs += key[at] >= 0
    return n_pairs


@kernel
def _tally(
    pairs: Int64,
    bits: int,
    allowed: NDArray[np.bool_],
    keys: Int64,
    starts: Int64,
    totals: Int64,
    pages: Int32,
    counts: Int64,
) -> int:
    """Fill the fields of `Lists` from sorted pairs, with each list whole and in order of page. Return how many."""
    n_lists = n_entries = key_start = pair_start = starts[0] = 0
    for end in range(1, len(pairs) + 1):
        pair = pairs[end - 1]
        following = pairs[end] if end < len(pairs) else -1
        if following != pair:
            page = pair & (1 << bits) - 1
            pages[n_entries] = page
            counts[n_entries] = end - pair_start
            pair_start = end
            n_entries += allowed[page]
        if following >> bits != pair >> bits:
            keys[n_lists] = pair >> bits
            totals[n_lists] = end - key_start
            starts[n_lists + 1] = n_entries
            n_lists = n_lists + (n_entries > starts[n_lists])
            key_start = end
    return n_lists


@inlined
def _slot(keys: Int64, slots: Int32, key: int) -> int:
    slot = np.int64(np.uint64(key) * _ODD >> np.uint64(32)) & len(slots) - 1
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = slot + 1 & len(slots) - 1
    return int(slot)


@kernel
def _enter(keys: Int64, slots: Int32) -> None:
    for row, key in enumerate(keys):
        slots[_slot(keys, slots, key)] = row


@kernel
def _look_up(keys: Int64, slots: Int32, wanted: Int64, first: int, rows: Int32) -> None:
    for at, key in enumerate(wanted):
        row = slots[_slot(keys, slots, key)]
        rows[at] = row + first * (row >= 0)


@inlined
def _mark_seen(cases: Cases, case: int, seen_by: Int32) -> int:
    view = cases.after[case]
    user = cases.user[cases.after[case]]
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
        pages[place] = pages[place - 1]
        scores[place] = scores[place - 1]
        place -= 1
    pages[place] = page
    scores[place] = score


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
        user = _mark_seen(cases, case, seen_by)
        n_touched = 0
        for slot in range(len(cases.clues)):
            row = cases.lists[case, slot]
            weight = weights[cases.clues[slot]] * cases.shares[case, slot]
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
