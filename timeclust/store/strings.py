"""Cutting, joining, numbering and finding `Strings` in bulk, since a log can hold a million pages or agents."""

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import PADDING
from timeclust.store.record import Bytes, Int32, Int64, Strings
from timeclust.store.string_table import Interner

Flags = NDArray[np.bool_]


def sliced(strings: Strings, starts: Int64, ends: Int64) -> Strings:
    """One string for each range of `strings.data`. Nothing is copied if those are the strings themselves."""
    if np.array_equal(starts, strings.starts) and np.array_equal(ends, strings.ends):
        return strings
    offsets = np.zeros(len(starts) + 1, np.int64)
    np.cumsum(ends - starts, out=offsets[1:])
    # With the spare bytes that a hash table reads, which saves it a copy.
    data = np.empty(offsets[-1] + PADDING, np.uint8)[: offsets[-1]]
    _copy_ranges(strings.data, starts, offsets, data)
    return Strings(data, offsets)


def taken(strings: Strings, rows: Flags | NDArray[np.integer]) -> Strings:
    """The strings that a mask or a list of places picks."""
    return sliced(strings, strings.starts[rows], strings.ends[rows])


def joined(first: Strings, second: Strings) -> Strings:
    """The first strings, and then the second."""
    if not len(first):
        return second
    offsets = np.concatenate([first.offsets, second.ends + len(first.data)])
    return Strings(np.concatenate([first.data, second.data]), offsets)


def numbered(strings: Strings) -> tuple[Int32, Strings]:
    """A number for each string, by first appearance, and the string that each number stands for."""
    interner = Interner(room_for=strings)
    ids = interner.add(strings)
    return ids, strings if len(interner) == len(strings) else interner.strings()


def locate(strings: Strings, among: Strings) -> Int32:
    """Where each string last stands in `among`, or -1."""
    interner = Interner(room_for=among)
    ids = interner.add(among)
    # The spare place at the end answers for the id -1.
    place = np.full(len(interner) + 1, -1, np.int32)
    np.maximum.at(place, ids, np.arange(len(among), dtype=np.int32))
    return place[interner.find(strings)]


@inlined
def copy_range(text: Bytes, start: int, end: int, out: Bytes, at: int) -> int:
    """Copy `text[start:end]` to `out[at:]`, and return where it ends there. Neither needs padding."""
    for step in range(end - start):
        out[np.uint64(at + step)] = text[np.uint64(start + step)]
    return at + end - start


@kernel
def _copy_ranges(text: Bytes, starts: Int64, offsets: Int64, out: Bytes) -> None:
    for row in range(len(starts)):
        copy_range(text, starts[row], starts[row] + offsets[row + 1] - offsets[row], out, offsets[row])
