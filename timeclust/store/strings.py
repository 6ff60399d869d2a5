"""Cutting, numbering and searching `Strings` in kernels, since a log can hold a million different pages or agents."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import lowest_bit, word_at
from timeclust.store.record import Bytes, Int32, Int64, Strings

Flags = NDArray[np.bool_]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
# The letters outside ASCII that equal one within it when case is ignored.
_ODD_CASES = ("\u0130", "\u0131", "\u017f", "\u212a")
_LOWER = np.array(list(bytes(range(256)).lower()))


def sliced(strings: Strings, starts: Int64, ends: Int64) -> Strings:
    """One string for each range of `strings.data`. Nothing is copied if those are the strings themselves."""
    if np.array_equal(starts, strings.offsets[:-1]) and np.array_equal(ends, strings.offsets[1:]):
        return strings
    offsets = np.zeros(len(starts) + 1, np.int64)
    np.cumsum(ends - starts, out=offsets[1:])
    data = np.empty(offsets[-1], np.uint8)
    _copy_ranges(strings.data, starts, offsets, data)
    return Strings(data, offsets)


def taken(strings: Strings, rows: Flags | NDArray[np.integer]) -> Strings:
    return sliced(strings, strings.offsets[:-1][rows], strings.offsets[1:][rows])


def joined(first: Strings, second: Strings) -> Strings:
    if not len(first):
        return second
    offsets = np.concatenate([first.offsets, second.offsets[1:] + len(first.data)])
    return Strings(np.concatenate([first.data, second.data]), offsets)


def numbered(strings: Strings) -> tuple[Int32, Strings]:
    """A number for each string, by first appearance, and the string that each number stands for."""
    ids = np.empty(len(strings), np.int32)
    firsts = np.empty(len(strings), np.int32)
    n_distinct = _number(strings.data, strings.offsets, _slots_for(strings), ids, firsts)
    return ids, strings if n_distinct == len(strings) else taken(strings, firsts[:n_distinct])


def locate(strings: Strings, among: Strings) -> Int32:
    """Where each string last stands in `among`, or -1."""
    found = np.empty(len(strings), np.int32)
    _find(strings.data, strings.offsets, among.data, among.offsets, _slots_for(among), found)
    return found


def search(strings: Strings, rules: Sequence[tuple[str, re.Pattern[str]]]) -> Int32:
    """The first rule whose pattern is found in each string, or -1.

    Patterns ignore case. A rule also has a word, in lower case, that every match holds, and only strings with the word
    are searched.
    """
    words = list(dict.fromkeys(word for word, _ in rules))
    first = np.full(len(strings), -1, np.int32)
    held = words_in(strings, [*words, *_ODD_CASES])
    held[held >> len(words) != 0] = -1
    rows = np.flatnonzero(held)
    for rule, (word, pattern) in enumerate(rules):
        tried = rows[(held[rows] >> words.index(word) & 1 != 0) & (first[rows] < 0)]
        # A plain word needs no second look, unless it was only taken to be there.
        found = held[tried] >= 0 if pattern.pattern == word else np.zeros(len(tried), bool)
        found[~found] = [bool(pattern.search(string)) for string in taken(strings, tried[~found])]
        first[tried[found]] = rule
    return first


def words_in(strings: Strings, words: Sequence[str]) -> Int64:
    """A bit for each word that a string holds in any case. There are at most 63 words, of two bytes or more."""
    by_start = np.zeros(1 << 16, np.int64)
    wanted = Strings.of(words)
    for bit, word in enumerate(wanted.raw()):
        by_start[word[0] << 8 | word[1]] |= 1 << bit
    held = np.zeros(len(strings), np.int64)
    _find_words(strings.data, strings.offsets, wanted.data, wanted.offsets, by_start, held)
    return held


def _slots_for(strings: Strings) -> Int32:
    return np.full(2 << len(strings).bit_length(), -1, np.int32)


@inlined
def copy_range(text: Bytes, start: int, end: int, out: Bytes, at: int) -> int:
    """Copy `text[start:end]` to `out[at:]`, and return where it ends there. Neither needs padding."""
    for step in range(end - start):
        out[np.uint64(at + step)] = text[np.uint64(start + step)]
    return at + end - start


@inlined
def _slot(text: Bytes, start: int, end: int, held: Bytes, offsets: Int64, slots: Int32) -> int:
    """The slot that has this text, or else the empty one where it belongs. A slot has a string's place in `held`."""
    state = np.uint64(end - start)
    at = start
    while at < end:
        whole = at + 8 <= end
        state = (state ^ state >> _HALF ^ (word_at(text, at) if whole else np.uint64(text[at]))) * _ODD
        at += 8 if whole else 1
    slot = np.int64((state ^ state >> _HALF) * _ODD >> _HALF) & len(slots) - 1
    while slots[slot] >= 0:
        other = offsets[slots[slot]]
        if offsets[slots[slot] + 1] - other == end - start:
            differences = 0
            for step in range(end - start):
                differences |= text[np.uint64(start + step)] ^ held[np.uint64(other + step)]
            if not differences:
                break
        slot = slot + 1 & len(slots) - 1
    return int(slot)


@kernel
def _copy_ranges(text: Bytes, starts: Int64, offsets: Int64, out: Bytes) -> None:
    for row in range(len(starts)):
        copy_range(text, starts[row], starts[row] + offsets[row + 1] - offsets[row], out, offsets[row])


@kernel
def _number(text: Bytes, offsets: Int64, slots: Int32, ids: Int32, firsts: Int32) -> int:
    n_distinct = 0
    for row in range(len(ids)):
        slot = _slot(text, offsets[row], offsets[row + 1], text, offsets, slots)
        if slots[slot] >= 0:
            ids[row] = ids[slots[slot]]
        else:
            slots[slot] = row
            ids[row] = n_distinct
            firsts[n_distinct] = row
            n_distinct += 1
    return n_distinct


@kernel
def _find(text: Bytes, offsets: Int64, among: Bytes, bounds: Int64, slots: Int32, found: Int32) -> None:
    for row in range(len(bounds) - 1):
        slots[_slot(among, bounds[row], bounds[row + 1], among, bounds, slots)] = row
    for row in range(len(found)):
        found[row] = slots[_slot(text, offsets[row], offsets[row + 1], among, bounds, slots)]


@kernel
def _find_words(text: Bytes, offsets: Int64, words: Bytes, bounds: Int64, by_start: Int64, held: Int64) -> None:
    for row in range(len(held)):
        end = offsets[row + 1]
        pair = 0
        for at in range(offsets[row], end):
            pair = (pair << 8 | _LOWER[text[np.uint64(at)]]) & 0xFFFF
            candidates = by_start[np.uint64(pair)]
            while candidates:
                word = lowest_bit(candidates)
                candidates &= candidates - 1
                here = at + 1
                there = bounds[word] + 2
                while there < bounds[word + 1] and here < end and _LOWER[text[here]] == words[there]:
                    here = here + 1
                    there = there + 1
                if there == bounds[word + 1]:
                    held[row] |= 1 << word
