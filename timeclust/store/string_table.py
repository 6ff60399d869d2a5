"""The hash table for strings. It numbers them by first appearance, and kernels can use it."""

from typing import NamedTuple, cast

import numpy as np

from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import PADDING, VECTOR, bytes_alike, copy_vector, hash_vector, prefetch
from timeclust.store.record import Bytes, Int32, Int64, Strings

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_LOW = 0xFFFFFFFF
_FETCHED_TOGETHER = 32


class StringTable(NamedTuple):
    """Open addressing. A slot holds 31 bits of the hash above the string's id plus one."""

    data: Bytes
    offsets: Int64
    slots: Int64
    size: Int64  # One element, so that kernels can change it.


def string_table(n_strings: int, n_bytes: int) -> StringTable:
    """An empty table with room for that much."""
    offsets = np.empty(n_strings + 1, np.int64)
    offsets[0] = 0
    slots = np.zeros(1 << (n_strings + n_strings // 3).bit_length(), np.int64)
    return StringTable(np.empty(n_bytes + PADDING, np.uint8), offsets, slots, np.zeros(1, np.int64))


def strings_in(table: StringTable) -> Strings:
    """A copy, which outlasts the table's being cleared."""
    offsets = table.offsets[: table.size[0] + 1].copy()
    return Strings(table.data[: offsets[-1] + PADDING].copy()[: offsets[-1]], offsets)


class Interner:
    """A `StringTable` that grows as needed."""

    def __init__(self, room_for: Strings | None = None) -> None:
        self.table = string_table(0, 0) if room_for is None else string_table(len(room_for), len(room_for.data))

    def __len__(self) -> int:
        return int(self.table.size[0])

    def add(self, strings: Strings) -> Int32:
        """The id of each string. New ones are numbered on from those already here."""
        self._make_room(len(self) + len(strings), int(self.table.offsets[len(self)]) + len(strings.data))
        return self._look_up(strings, add_new=True)

    def find(self, strings: Strings) -> Int32:
        """The id of each string, or -1 if it is not here."""
        return self._look_up(strings, add_new=False)

    def strings(self) -> Strings:
        """Not a copy: strings are only ever added."""
        offsets = self.table.offsets[: len(self) + 1]
        return Strings(self.table.data[: offsets[-1]], offsets)

    def _look_up(self, strings: Strings, *, add_new: bool) -> Int32:
        ids = np.empty(len(strings), np.int32)
        _look_up_all(self.table, padded(strings.data), strings.offsets, add_new, ids)
        return ids

    def _make_room(self, n_strings: int, n_bytes: int) -> None:
        present = self.strings()
        if n_strings >= len(self.table.offsets):
            self.table = string_table(2 * n_strings, 3 * n_bytes)
            self._look_up(present, add_new=True)
        elif n_bytes + PADDING > len(self.table.data):
            self.table = self.table._replace(data=np.empty(3 * n_bytes + PADDING, np.uint8))
            self.table.data[: len(present.data)] = present.data


def padded(data: Bytes) -> Bytes:
    """`data` with PADDING spare bytes. A table's strings have them already."""
    whole = data.base
    has_room = isinstance(whole, np.ndarray) and whole.dtype == np.uint8 and len(whole) >= len(data) + PADDING
    if has_room and whole.ctypes.data == data.ctypes.data:  # type: ignore[union-attr]
        return cast(Bytes, whole)
    return np.concatenate((data, np.zeros(PADDING, np.uint8)))


@inlined
def low_bits(count: int) -> int:
    """A mask of the first `count` of a vector's bytes."""
    return -1 if count >= VECTOR else ~(-1 << count)


@inlined
def copy_bytes(text: Bytes, start: int, end: int, out: Bytes, at: int) -> int:
    """Copy `text[start:end]` to `out[at:]`, and return where it ends there."""
    copy_vector(text, start, out, at)
    done = VECTOR
    while start + done < end:
        copy_vector(text, start + done, out, at + done)
        done += VECTOR
    return at + end - start


@inlined
def same_bytes(left: Bytes, left_at: int, right: Bytes, right_at: int, length: int) -> bool:
    """Whether `length` bytes from each place are equal. Both texts need padding."""
    while length > VECTOR:
        if ~bytes_alike(left, left_at, right, right_at):
            return False
        left_at = left_at + VECTOR
        right_at = right_at + VECTOR
        length = length - VECTOR
    return not ~bytes_alike(left, left_at, right, right_at) & low_bits(length)


@inlined
def _hash(text: Bytes, start: int, end: int) -> int:
    state = hash_vector(text, start, end - start) + np.uint64(end - start)
    while start + VECTOR < end:
        start += VECTOR
        state = state * _ODD + hash_vector(text, start, end - start)
    return int(np.int64((state ^ (state >> _HALF)) * _ODD >> np.uint64(33)))


@inlined
def _slot_of(table: StringTable, code: int, text: Bytes, start: int, end: int) -> int:
    """The slot that has `text[start:end]`, whose hash is `code`, or else the empty slot where it belongs."""
    mask = len(table.slots) - 1
    slot = code & mask
    while table.slots[np.uint64(slot)]:
        entry = table.slots[np.uint64(slot)]
        if entry >> 32 == code:
            found = (entry & _LOW) - 1
            at = table.offsets[np.uint64(found)]
            length = table.offsets[np.uint64(found + 1)] - at
            if length == end - start and same_bytes(table.data, at, text, start, length):
                break
        slot = (slot + 1) & mask
    return slot


@inlined
def _id_of(table: StringTable, code: int, text: Bytes, start: int, end: int, add_new: bool) -> int:
    """The id of `text[start:end]`, whose hash is `code`. A new one is added, or else is -1."""
    slot = np.uint64(_slot_of(table, code, text, start, end))
    if add_new and not table.slots[slot]:
        new = table.size[0]
        table.offsets[new + 1] = copy_bytes(text, start, end, table.data, table.offsets[new])
        table.slots[slot] = code << 32 | (new + 1)
        table.size[0] = new + 1
    return (table.slots[slot] & _LOW) - 1


@inlined
def intern(table: StringTable, text: Bytes, start: int, end: int) -> int:
    """The id of `text[start:end]`, which is added if it is new. The caller has made room for it."""
    return _id_of(table, _hash(text, start, end), text, start, end, True)


@inlined
def forget_last(table: StringTable, text: Bytes, start: int, end: int) -> None:
    """Undo the `intern` that has just added `text[start:end]`."""
    slot = _hash(text, start, end) & (len(table.slots) - 1)
    while table.slots[slot] & _LOW != table.size[0]:
        slot = (slot + 1) & (len(table.slots) - 1)
    table.slots[slot] = 0
    table.size[0] -= 1


@kernel
def _look_up_all(table: StringTable, text: Bytes, offsets: Int64, add_new: bool, ids: Int32) -> None:
    """Give each string its id. A look-up misses the cache three times in a row, so many are fetched at once."""
    mask = len(table.slots) - 1
    codes = ids
    for first in range(0, len(ids), _FETCHED_TOGETHER):
        some = range(first, min(first + _FETCHED_TOGETHER, len(ids)))
        for index in some:
            codes[index] = _hash(text, offsets[index], offsets[index + 1])
            prefetch(table.slots, codes[index] & mask)
        for index in some:
            prefetch(table.offsets, table.slots[codes[index] & mask] & _LOW)
        for index in some:
            at = table.offsets[max(0, (table.slots[codes[index] & mask] & _LOW) - 1)]
            # A vector that starts there reaches into the next cache line.
            prefetch(table.data, at)
            prefetch(table.data, at + VECTOR)
        for index in some:
            ids[index] = _id_of(table, int(codes[index]), text, offsets[index], offsets[index + 1], add_new)
