"""Finding bytes and reading digits. A reader returns the position after what it read, or FAIL."""

from timeclust.runtime.kernels import inlined
from timeclust.runtime.machine import VECTOR, bytes_equal_to, lowest_bit
from timeclust.store.record import Bytes, Int64

FAIL = -1
NUL, TAB, NEWLINE, ESCAPE, SPACE, QUOTE, HASH, AMPERSAND, PLUS, COMMA, DASH, DOT, SLASH = b'\0\t\n\x1b "#&+,-./'
ZERO, NINE, COLON, EQUALS, QUESTION, OPEN, BACKSLASH, CLOSE = b"09:=?[\\]"
LOWER_CASE = 0x20


@inlined
def find(text: Bytes, start: int, end: int, byte: int) -> int:
    """The first position of `byte`, or `end`."""
    while start < end:
        hits = bytes_equal_to(text, start, byte)
        if hits:
            return min(start + lowest_bit(hits), end)
        start += VECTOR
    return end


@inlined
def find_last(text: Bytes, start: int, end: int, byte: int) -> int:
    """The last position of `byte`, or `start - 1`."""
    end -= 1
    while end >= start and text[end] != byte:
        end -= 1
    return end


@inlined
def count(text: Bytes, start: int, end: int, byte: int) -> int:
    total = 0
    start = find(text, start, end, byte)
    while start < end:
        total += 1
        start = find(text, start + 1, end, byte)
    return total


@inlined
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= NINE


@inlined
def is_letter(byte: int) -> bool:
    return 0x61 <= byte | LOWER_CASE <= 0x7A


@inlined
def read_digits(text: Bytes, start: int, end: int, slots: Int64, slot: int) -> int:
    value, position = 0, start
    while position < end and is_digit(text[position]):
        value = min(value, 1 << 56) * 10 + text[position] - ZERO
        position += 1
    slots[slot] = value
    return position if position > start else FAIL
