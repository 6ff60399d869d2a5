"""The pattern of a page: the page with :id in place of each number, token and parameter's value."""

import re
import sys

import numpy as np

from timeclust.runtime.kernels import inlined, kernel
from timeclust.store.record import Bytes, Int64, Strings
from timeclust.store.texts import copy_range

# A token is this many hexadecimal digits and dashes, or this many letters and digits. Either has a digit.
SHORTEST_HEX, SHORTEST_TOKEN = 8, 16
LONGEST_EXTENSION = 5
# A page of this many characters is its own pattern.
TOO_LONG = 2000

# A bit for each kind of character.
_KINDS = [re.compile(kind, re.IGNORECASE) for kind in (r"\d", r"[\da-f-]", r"\w", r"[a-z_]")]
_DIGIT, _HEX, _WORD, _LATIN = 1, 2, 4, 8
_SLASH, _QUESTION, _DOT, _EQUALS, _AMPERSAND = b"/?.=&"
_ID = np.frombuffer(b":id", np.uint8)


def patterns_of(pages: Strings) -> Strings:
    """/item/12.html?q=a becomes /item/:id.html?q=:id."""
    kinds = np.zeros(sys.maxunicode + 1, np.uint8)
    _mark_characters(pages.data, kinds)
    for point in np.flatnonzero(kinds).tolist():
        kinds[point] = sum(1 << bit for bit, kind in enumerate(_KINDS) if kind.match(chr(point)))
    # At worst /1 becomes /:id. Memory that is never written costs nothing.
    data, offsets = np.empty(2 * len(pages.data), np.uint8), np.zeros_like(pages.offsets)
    _replace_ids(pages.data, pages.offsets, kinds, data, offsets)
    return Strings(data[: offsets[-1]], offsets)


@inlined
def _character(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point at a place in UTF-8, and where the next one starts."""
    point, after = np.int64(text[np.uint64(at)]), at + 1
    if point >= 0xC0:
        point &= 0x1F if point < 0xE0 else 0x0F if point < 0xF0 else 0x07
        while after < min(end, at + 4) and text[after] & 0xC0 == 0x80:
            point, after = point << 6 | text[after] & 0x3F, after + 1
    return min(int(point), 0x10FFFF), after


@inlined
def _id_end(text: Bytes, start: int, end: int, kinds: Bytes) -> int:
    """Where the id that begins a segment ends, or `start`. Only an extension may follow it within the segment."""
    at, length, all_are, any_is, first_other = start, 0, 0xFF, 0, 0
    while at < end:
        point, after = _character(text, at, end)
        kind = int(kinds[np.uint64(point)])
        if not kind or not all_are & kind & (_HEX | _WORD):
            break
        at, length, all_are, any_is = after, length + 1, all_are & kind, any_is | kind
        first_other = first_other or kind * (not kind & _LATIN)
    is_number = length > 0 and all_are & _DIGIT != 0
    is_hex = length >= SHORTEST_HEX and all_are & _HEX != 0 and any_is & _DIGIT != 0
    is_token = length >= SHORTEST_TOKEN and all_are & _WORD != 0 and first_other & _DIGIT != 0
    return at if (is_number or is_hex or is_token) and _ends_segment(text, at, end, kinds) else start


@inlined
def _ends_segment(text: Bytes, at: int, end: int, kinds: Bytes) -> bool:
    if at < end and text[at] == _DOT:
        at, length = at + 1, 0
        while at < end and kinds[_character(text, at, end)[0]] & _WORD:
            at, length = _character(text, at, end)[1], length + 1
        if not 0 < length <= LONGEST_EXTENSION:
            return False
    return at == end or text[at] == _SLASH or text[at] == _QUESTION


@inlined
def _is_too_long(text: Bytes, start: int, end: int) -> bool:
    n_characters = 0
    for at in range(start, end if end - start >= TOO_LONG else start):
        n_characters += text[at] & 0xC0 != 0x80
    return n_characters >= TOO_LONG


@kernel
def _mark_characters(text: Bytes, present: Bytes) -> None:
    at = 0
    while at < len(text):
        point, at = _character(text, at, len(text))
        present[np.uint64(point)] = 1


@kernel
def _replace_ids(text: Bytes, offsets: Int64, kinds: Bytes, out: Bytes, bounds: Int64) -> None:
    size = 0
    for row in range(len(offsets) - 1):
        copied, end = offsets[row], offsets[row + 1]
        at = end if _is_too_long(text, copied, end) else copied
        while at < end:
            byte = text[np.uint64(at)]
            at = start = at + 1
            if byte == _SLASH:
                at = _id_end(text, start, end, kinds)
            elif byte == _EQUALS:
                while at < end and text[at] != _AMPERSAND:
                    at += 1
            if at > start:
                size = copy_range(_ID, 0, len(_ID), out, copy_range(text, copied, start, out, size))
                copied = at
        size = bounds[row + 1] = copy_range(text, copied, end, out, size)
