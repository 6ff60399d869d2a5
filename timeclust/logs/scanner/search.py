"""Finding bytes and reading digits. A reader returns the position after what it read, or FAIL."""

import numpy as np

from timeclust.runtime.jit import inlined
from timeclust.runtime.simd import VECTOR, bit_length, bytes_equal_to, lowest_bit, word_at
from timeclust.store.record import Bytes, Int64
from timeclust.store.string_table import low_bits

FAIL = -1
NUL, TAB, NEWLINE, ESCAPE, SPACE, QUOTE, HASH, AMPERSAND, PLUS, COMMA, DASH, DOT, SLASH = b'\0\t\n\x1b "#&+,-./'
ZERO, NINE, COLON, EQUALS, QUESTION, OPEN, BACKSLASH, CLOSE = b"09:=?[\\]"
LOWER_CASE = 0x20
# A colour code runs from ESCAPE to this.
_COLOUR_END = ord("m")
_LONGEST_COLOUR = 12
_HTTP = int.from_bytes(b"HTTP", "little")
_ZEROS, _PAST_NINE, _HIGH_BITS = (np.uint64(byte * 0x0101010101010101) for byte in (ZERO, 0x80 - 10, 0x80))


@inlined
def find(text: Bytes, start: int, end: int, byte: int) -> int:
    """The first position of `byte`, or `end`."""
    while start < end:
        hits = bytes_equal_to(text, start, byte)
        if hits or start + VECTOR >= end:
            return min(start + lowest_bit(hits), end)
        start += VECTOR
    return end


@inlined
def find_last(text: Bytes, start: int, end: int, byte: int) -> int:
    """The last position of `byte`, or `start - 1`."""
    while end > start:
        at = max(start, end - VECTOR)
        hits = bytes_equal_to(text, at, byte) & low_bits(end - at)
        if hits:
            return at + bit_length(hits) - 1
        end = at
    return end - 1


@inlined
def count(text: Bytes, start: int, end: int, byte: int) -> int:
    total = 0
    start = find(text, start, end, byte)
    while start < end:
        total += 1
        start = find(text, start + 1, end, byte)
    return total


@inlined
def is_word(text: Bytes, at: int, length: int, word: int) -> bool:
    return int(np.int64(word_at(text, at))) & ((1 << 8 * length) - 1) == word


@inlined
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE


@inlined
def is_letter(byte: int) -> bool:
    return 0x61 <= byte | LOWER_CASE <= 0x7A


@inlined
def read_digits(text: Bytes, start: int, end: int, slots: Int64, slot: int) -> int:
    # Up to seven digits are read at once, since a loop's end would be mispredicted on most lines.
    digits = word_at(text, start) ^ _ZEROS
    others = ((digits + _PAST_NINE) | digits) & _HIGH_BITS
    count = min(int(np.int64(lowest_bit(others))) >> 3, end - start)
    if count <= 0:
        slots[slot] = 0
        return FAIL
    if count < 8:
        digits <<= np.uint64(64 - 8 * count)
        digits = (digits * np.uint64(10) + (digits >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
        digits = (digits * np.uint64(100) + (digits >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
        slots[slot] = (digits * np.uint64(10_000) + (digits >> np.uint64(32))) & np.uint64(0xFFFFFFFF)
        return start + count
    value = 0
    position = start
    while position < end and is_digit(text[position]):
        value = min(value, 1 << 56) * 10 + text[position] - ZERO
        position += 1
    slots[slot] = value
    return position


@inlined
def trimmed(text: Bytes, start: int, end: int) -> tuple[int, int]:
    """The range without the spaces, controls and colour codes around it."""
    while end > start and text[end - 1] <= SPACE:
        end -= 1
    if end > start and text[end - 1] == _COLOUR_END:
        end = find(text, max(start, end - _LONGEST_COLOUR), end, ESCAPE)
    # Files that were joined end to end keep a byte-order mark at each joint.
    if end - start >= 3 and text[start] == 0xEF and text[start + 1] == 0xBB and text[start + 2] == 0xBF:
        start += 3
    while start < end and text[start] <= SPACE:
        if text[start] == ESCAPE and text[start + 1] == OPEN:
            start = find(text, start, min(end - 1, start + _LONGEST_COLOUR), _COLOUR_END)
        start += 1
    return start, end


@inlined
def method_and_url(text: Bytes, start: int, end: int) -> tuple[int, int, int]:
    """Where a request line's method ends, and its URL starts and ends. It may lack its protocol or hold spaces."""
    while end > start and text[end - 1] == SPACE:
        end -= 1
    url = method_end = find(text, start, end, SPACE)
    has_protocol = end - 9 > url and bytes_equal_to(text, end - 9, SPACE) & 0x1FF == 1
    last = end - 9 if has_protocol else find_last(text, url, end, SPACE)
    # JSON may escape the protocol's slash.
    if last > url and is_word(text, last + 1, 4, _HTTP) and (text[last + 5] == SLASH or text[last + 5] == BACKSLASH):
        end = last
    while url < end and text[url] == SPACE:
        url += 1
    while end > url and text[end - 1] == SPACE:
        end -= 1
    return method_end, url, end
