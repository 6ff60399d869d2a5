"""Finding the values of chosen keys in a line of JSON, and copying them out without its escapes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from timeclust.logs.scanner.blocks import LONGEST_LINE, pad
from timeclust.logs.scanner.search import (
    BACKSLASH,
    CLOSE,
    COLON,
    COMMA,
    FAIL,
    LOWER_CASE,
    OPEN,
    QUOTE,
    SPACE,
    TAB,
    ZERO,
    find,
    is_digit,
)
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import VECTOR, bytes_equal_to, copy_vector, lowest_bit, word_at
from timeclust.store.record import Bytes, Int64

OPEN_BRACE, CLOSE_BRACE, RETURN = b"{}\r"
# The columns of `found`, which has a row for each value that is sought.
LINE, START, END = range(3)

_N, _U, _X = b"nux"
_NULL = int.from_bytes(b"null", "little")
_ANY_CASE = int.from_bytes(b" " * 8, "little")
_ODD = 0x1E3779B97F4A7C15
_SLOT_BITS = 12
_ESCAPED = np.arange(256, dtype=np.uint8)
_ESCAPED[list(b"bfnrt")] = list(b"\b\f\n\r\t")
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)


class Keys(NamedTuple):
    """A hash table from a key, in any case of letters, and the object that holds it, to the number of its value."""

    codes: Int64
    values: Int64
    parents: Int64  # For each value, that of the object that holds it. The entry itself is 0.


def keys_of(values: Sequence[tuple[int, Sequence[str]]]) -> Keys:
    """`values`, numbered from 1, are each the number of an object and the spellings of a key within it."""
    size = 1 << _SLOT_BITS
    keys = Keys(np.zeros(size, np.int64), np.zeros(size, np.int64), np.array([0, *(each for each, _ in values)]))
    for value, (parent, spellings) in enumerate(values, 1):
        for name in (each.encode(errors="surrogateescape") for each in spellings):
            _add_key(keys, np.frombuffer(pad(name), np.uint8), len(name), parent, value)
    return keys


@kernel
def _add_key(keys: Keys, name: Bytes, length: int, parent: int, value: int) -> None:
    code = _code(name, 0, length, parent)
    slot = _slot_of(keys, code)
    keys.codes[slot] = code
    keys.values[slot] = value


@inlined
def _code(text: Bytes, start: int, end: int, parent: int) -> int:
    length = end - start
    code = (np.int64(word_at(text, start)) | _ANY_CASE) & (-1 if length >= 8 else ~(-1 << 8 * length))
    if length > 8:
        code = code * _ODD + (np.int64(word_at(text, end - 8)) | _ANY_CASE)
        for at in range(start + 8, end - 8, 8):
            code = (code ^ code >> 29) * _ODD + (np.int64(word_at(text, at)) | _ANY_CASE)
    return int(((code ^ code >> 29) * _ODD + (parent << 32 | length)) * _ODD)


@inlined
def _slot_of(keys: Keys, code: int) -> int:
    slot = code >> (64 - _SLOT_BITS) & ((1 << _SLOT_BITS) - 1)
    while keys.codes[slot] != code and keys.values[slot]:
        slot = (slot + 1) & ((1 << _SLOT_BITS) - 1)
    return slot


@inlined
def _byte(text: Bytes, at: int) -> int:
    return int(text[np.uint64(at)])


@inlined
def _past_spaces(text: Bytes, at: int) -> int:
    while _byte(text, at) == SPACE:
        at += 1
    return at


@inlined
def _string_end(text: Bytes, at: int, end: int) -> int:
    """The quote that closes the string, or at least `end`."""
    while at < end:
        quotes = bytes_equal_to(text, at, QUOTE)
        backslashes = bytes_equal_to(text, at, BACKSLASH)
        if backslashes & (quotes - 1) & ~quotes:
            at += lowest_bit(backslashes) + 2
        elif quotes:
            return at + lowest_bit(quotes)
        else:
            at += VECTOR
    return end


@inlined
def _list_end(text: Bytes, at: int, end: int) -> int:
    """The bracket that closes the list, or at least `end`."""
    depth = 0
    while at < end:
        byte = _byte(text, at)
        if byte == QUOTE:
            at = _string_end(text, at + 1, end)
        elif byte == CLOSE and not depth:
            return at
        else:
            depth += int(byte == OPEN) - int(byte == CLOSE)
        at += 1
    return end


@inlined
def _read_value(text: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """The start and end of a value's text, and what follows it. A list's text runs from its first item to its last."""
    if _byte(text, at) == QUOTE:
        stop = _string_end(text, at + 1, end)
        return at + 1, stop, stop + 1
    if _byte(text, at) == OPEN:
        stop = _list_end(text, at + 1, end)
        quoted = int(_byte(text, at + 1) == QUOTE and _byte(text, stop - 1) == QUOTE)
        return at + 1 + quoted, stop - quoted, stop + 1
    ends = bytes_equal_to(text, at, COMMA) | bytes_equal_to(text, at, CLOSE_BRACE) | bytes_equal_to(text, at, SPACE)
    stop = at + lowest_bit(ends | bytes_equal_to(text, at, QUOTE))
    is_null = np.int64(word_at(text, at)) & 0xFFFFFFFF == _NULL
    return at, at if is_null else stop, stop if stop > at else end


@inlined
def find_values(text: Bytes, at: int, end: int, keys: Keys, found: Int64, line: int) -> bool:
    """Note in `found` where each value of `keys` is, marked with `line`. False unless the line is one whole object."""
    end -= int(end > at and _byte(text, end - 1) == RETURN)
    if _byte(text, at) != OPEN_BRACE or end - at > LONGEST_LINE:
        return False
    # The innermost object that is sought, and how far inside it this one is.
    parent = depth = 0
    at = _past_spaces(text, at + 1)
    while True:
        if _byte(text, at) == QUOTE:
            stop = _string_end(text, at + 1, end)
            if stop >= end or _byte(text, stop + 1) != COLON:
                return False
            value = 0 if depth else keys.values[np.uint64(_slot_of(keys, _code(text, at + 1, stop, parent)))]
            at = _past_spaces(text, stop + 2)
            if _byte(text, at) == OPEN_BRACE:
                parent = value or parent
                depth = depth + int(value == 0)
                at = _past_spaces(text, at + 1)
                continue
            start, stop, at = _read_value(text, at, end)
            if at >= end:
                return False
            row = found[np.uint64(value)]
            row[LINE] = line
            row[START] = start
            row[END] = stop
            at = _past_spaces(text, at)
        while _byte(text, at) == CLOSE_BRACE:
            at = _past_spaces(text, at + 1)
            if not (parent or depth):
                return at == end
            parent = parent if depth else keys.parents[parent]
            depth = max(0, depth - 1)
        if _byte(text, at) != COMMA:
            return False
        at = _past_spaces(text, at + 1)


@inlined
def _hex_number(text: Bytes, at: int, n_digits: int) -> int:
    number = 0
    for place in range(at, at + n_digits):
        byte = _byte(text, place)
        digit = byte - ZERO if is_digit(byte) else (byte | LOWER_CASE) - 0x57
        if not (is_digit(byte) or 10 <= digit < 16):
            return FAIL
        number = number << 4 | digit
    return number


@inlined
def _read_escape(text: Bytes, at: int) -> tuple[int, int]:
    """The character of the escape at `at`, and its end. A lone byte, as in nginx's \\xHH, is 0xDC00 more."""
    letter = _byte(text, at + 1)
    n_digits = 4 if letter == _U else 2 if letter == _X else 0
    code = _hex_number(text, at + 2, n_digits)
    if not n_digits or code == FAIL:
        return int(_ESCAPED[letter]), at + 2
    if letter == _X:
        return code + 0xDC00 * int(code >= 0x80), at + 4
    if 0xD800 <= code < 0xDC00 and _byte(text, at + 6) == BACKSLASH and _byte(text, at + 7) == _U:
        low = _hex_number(text, at + 8, 4)
        if 0xDC00 <= low < 0xE000:
            return 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF), at + 12
    return code, at + 6


@inlined
def _write_character(code: int, out: Bytes, size: int, as_cell: bool) -> int:
    if as_cell and (code < SPACE or code == BACKSLASH):
        out[size] = BACKSLASH
        out[size + 1] = _X
        out[size + 2] = _HEX[code >> 4]
        out[size + 3] = _HEX[code & 15]
        return size + 4
    if code < 0x80 or 0xDC80 <= code < 0xDD00:
        out[size] = SPACE if code == _ESCAPED[_N] else code & 0xFF
        return size + 1
    n_more = 1 if code < 0x800 else 2 if code < 0x10000 else 3
    out[size] = (0xFF80 >> n_more | code >> 6 * n_more) & 0xFF
    for place in range(n_more):
        out[size + n_more - place] = 0x80 | code >> 6 * place & 0x3F
    return size + n_more + 1


@inlined
def copy_value(text: Bytes, at: int, end: int, out: Bytes, size: int, as_cell: bool) -> int:
    """Append a value's text, with a list's items parted by commas. It grows fourfold at most.

    A cell of a row has a server's escapes for controls and backslashes. Otherwise a newline becomes a space.
    """
    while at < end:
        copy_vector(text, at, out, size)
        marks = bytes_equal_to(text, at, BACKSLASH) | bytes_equal_to(text, at, QUOTE) | bytes_equal_to(text, at, TAB)
        plain = min(lowest_bit(marks), end - at)
        at = at + plain
        size = size + plain
        if at == end or plain == VECTOR:
            continue
        if _byte(text, at) == QUOTE:
            out[size] = COMMA
            out[size + 1] = SPACE
            at = find(text, at + 1, end, QUOTE) + 1
            size = size + 2
        else:
            code, at = _read_escape(text, at) if _byte(text, at) == BACKSLASH else (TAB, at + 1)
            size = _write_character(code, out, size, as_cell)
    return size
