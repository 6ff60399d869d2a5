"""The parts and spellings of pages, worked out for many pages at once.

The pattern of a page: the page with :id in place of each number, token and parameter's value.
"""

import re
import sys

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import inlined, kernel
from timeclust.store.record import Bytes, Int64, Strings
from timeclust.store.strings import copy_range, numbered, sliced, taken

_SLASH, _QUESTION, _COLON, _SPACE, _DOT, _STAR, _W = b"/?: .*w"
_DOCUMENT = re.compile(
    r"\.(?!s?html?$|xhtml$|php\d?$|as[hpm]x?$|jsp$|cgi$|pl$|do$|cfm$)[a-z][a-z\d]{0,3}$", re.IGNORECASE
)


def sites_of(pages: Strings) -> Strings:
    """The first half of what `split_page` gives for each page."""
    return sliced(pages, pages.offsets[:-1], _split(pages)[0])


def paths_of(pages: Strings) -> Strings:
    """The second half of what `split_page` gives for each page."""
    return sliced(pages, _split(pages)[1], pages.offsets[1:])


def without_www(pages: Strings) -> Strings:
    starts = pages.offsets[:-1].copy()
    _skip_www(pages.data, pages.offsets, starts)
    return sliced(pages, starts, pages.offsets[1:])


def without_queries(pages: Strings) -> Strings:
    return sliced(pages, pages.offsets[:-1], _query_starts(pages))


def without_last_slashes(pages: Strings) -> Strings:
    """/a/ becomes /a, and /a/?b becomes /a?b. The home page keeps its slash."""
    slashes = _query_starts(pages)
    _find_last_slashes(pages.data, pages.offsets, slashes)
    if slashes.max(initial=-1) < 0:
        return pages
    data = np.empty_like(pages.data)
    offsets = np.zeros_like(pages.offsets)
    _leave_out(pages.data, pages.offsets, slashes, data, offsets)
    return Strings(data[: offsets[-1]], offsets)


def folders_of(pages: Strings) -> Strings:
    """What comes before each page's last slash."""
    ends = pages.offsets[1:].copy()
    _back_to_slash(pages.data, pages.offsets, ends)
    return sliced(pages, pages.offsets[:-1], ends)


def depth_of(pages: Strings) -> int:
    """The most slashes that any page has."""
    return _most_slashes(pages.data, pages.offsets)


def folded_at(depth: int, pages: Strings) -> Strings:
    """At depth 1, /a/b/c becomes /a/*. A page that is not so deep stays as it is."""
    data = np.empty(len(pages.data) + len(pages), np.uint8)
    offsets = np.zeros_like(pages.offsets)
    _fold_at(depth, pages.data, pages.offsets, data, offsets)
    return Strings(data[: offsets[-1]], offsets)


def are_documents(pages: Strings) -> NDArray[np.bool_]:
    """Marks the files, such as PDFs, that are not web pages. They ask for no assets, and are never a referrer."""
    path_of, paths = numbered(without_queries(paths_of(pages)))
    is_document = np.zeros(len(paths), bool)
    has_dot = np.diff(np.searchsorted(np.flatnonzero(paths.data == _DOT), paths.offsets)) > 0
    is_document[has_dot] = [bool(_DOCUMENT.search(path)) for path in taken(paths, has_dot)]
    return is_document[path_of]


def _split(pages: Strings) -> tuple[Int64, Int64]:
    site_ends = pages.offsets[:-1].copy()
    path_starts = pages.offsets[:-1].copy()
    _find_paths(pages.data, pages.offsets, site_ends, path_starts)
    return site_ends, path_starts


def _query_starts(pages: Strings) -> Int64:
    starts = np.empty(len(pages), np.int64)
    _find_queries(pages.data, pages.offsets, starts)
    return starts


@inlined
def _next(text: Bytes, start: int, end: int, byte: int) -> int:
    while start < end and text[np.uint64(start)] != byte:
        start += 1
    return start


@kernel
def _find_paths(text: Bytes, offsets: Int64, site_ends: Int64, path_starts: Int64) -> None:
    for row in range(len(site_ends)):
        for at in range(offsets[row], offsets[row + 1]):
            named = text[at] == _COLON and at + 1 < offsets[row + 1] and text[at + 1] == _SPACE
            if named or text[at] == _SLASH:
                site_ends[row] = at
                path_starts[row] = at + 2 * named
                break


@kernel
def _skip_www(text: Bytes, offsets: Int64, starts: Int64) -> None:
    for row, at in enumerate(starts):
        if at + 4 <= offsets[row + 1] and text[at] == text[at + 1] == text[at + 2] == _W and text[at + 3] == _DOT:
            starts[row] += 4


@kernel
def _find_queries(text: Bytes, offsets: Int64, starts: Int64) -> None:
    for row in range(len(starts)):
        starts[row] = _next(text, offsets[row], offsets[row + 1], _QUESTION)


@kernel
def _find_last_slashes(text: Bytes, offsets: Int64, places: Int64) -> None:
    """Replace where each path ends by where its needless slash is, or by -1."""
    for row, end in enumerate(places):
        ends_in_one = end - offsets[row] > 2 and text[end - 1] == _SLASH and text[end - 2] != _SLASH
        places[row] = end - 1 if ends_in_one and _next(text, offsets[row], end, _SLASH) < end - 1 else -1


@kernel
def _leave_out(text: Bytes, offsets: Int64, places: Int64, out: Bytes, bounds: Int64) -> None:
    """Copy each string without the byte at its place, or whole where that is -1."""
    for row, place in enumerate(places):
        size = copy_range(text, offsets[row], max(place, offsets[row]), out, bounds[row])
        bounds[row + 1] = copy_range(text, max(place + 1, offsets[row]), offsets[row + 1], out, size)


@kernel
def _back_to_slash(text: Bytes, offsets: Int64, ends: Int64) -> None:
    for row in range(len(ends)):
        at = ends[row] - 1
        while at > offsets[row] and text[at] != _SLASH:
            at -= 1
        ends[row] = max(at, offsets[row])


@kernel
def _most_slashes(text: Bytes, offsets: Int64) -> int:
    most = 0
    for row in range(len(offsets) - 1):
        n_slashes = 0
        for at in range(offsets[row], offsets[row + 1]):
            n_slashes += text[np.uint64(at)] == _SLASH
        most = max(most, n_slashes)
    return most


@kernel
def _fold_at(depth: int, text: Bytes, offsets: Int64, out: Bytes, bounds: Int64) -> None:
    for row in range(len(offsets) - 1):
        at = offsets[row]
        end = offsets[row + 1]
        n_slashes = 0
        while at < end and n_slashes <= depth and text[np.uint64(at)] != _QUESTION:
            n_slashes += text[np.uint64(at)] == _SLASH
            at += 1
        bounds[row + 1] = copy_range(text, offsets[row], at if n_slashes > depth else end, out, bounds[row])
        if n_slashes > depth:
            out[bounds[row + 1]] = _STAR
            bounds[row + 1] += 1


# A token is this many hexadecimal digits and dashes, or this many letters and digits. Either has a digit.
SHORTEST_HEX = 8
SHORTEST_TOKEN = 16
LONGEST_EXTENSION = 5
# A page of this many characters is its own pattern.
TOO_LONG = 2000

# A bit for each kind of character.
_KINDS = [re.compile(kind, re.IGNORECASE) for kind in (r"\d", r"[\da-f-]", r"\w", r"[a-z_]")]
_DIGIT = 1
_HEX = 2
_WORD = 4
_LATIN = 8
_SLASH, _QUESTION, _DOT, _EQUALS, _AMPERSAND = b"/?.=&"
_ID = np.frombuffer(b":id", np.uint8)


def patterns_of(pages: Strings) -> Strings:
    """/item/12.html?q=a becomes /item/:id.html?q=:id."""
    kinds = np.zeros(sys.maxunicode + 1, np.uint8)
    _mark_characters(pages.data, kinds)
    for point in np.flatnonzero(kinds).tolist():
        kinds[point] = sum(1 << bit for bit, kind in enumerate(_KINDS) if kind.match(chr(point)))
    # At worst /1 becomes /:id. Memory that is never written costs nothing.
    data = np.empty(2 * len(pages.data), np.uint8)
    offsets = np.zeros_like(pages.offsets)
    _replace_ids(pages.data, pages.offsets, kinds, data, offsets)
    return Strings(data[: offsets[-1]], offsets)


@inlined
def _character(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """The code point at a place in UTF-8, and where the next one starts."""
    point = np.int64(text[np.uint64(at)])
    after = at + 1
    if point >= 0xC0:
        point &= 0x1F if point < 0xE0 else 0x0F if point < 0xF0 else 0x07
        while after < min(end, at + 4) and text[after] & 0xC0 == 0x80:
            point = point << 6 | text[after] & 0x3F
            after = after + 1
    return min(int(point), 0x10FFFF), after


@inlined
def _id_end(text: Bytes, start: int, end: int, kinds: Bytes) -> int:
    """Where the id that begins a segment ends, or `start`. Only an extension may follow it within the segment."""
    at = start
    length = 0
    all_are = 0xFF
    any_is = 0
    first_other = 0
    while at < end:
        point, after = _character(text, at, end)
        kind = int(kinds[np.uint64(point)])
        if not kind or not all_are & kind & (_HEX | _WORD):
            break
        at = after
        length = length + 1
        all_are = all_are & kind
        any_is = any_is | kind
        first_other = first_other or kind * (not kind & _LATIN)
    is_number = length > 0 and all_are & _DIGIT != 0
    is_hex = length >= SHORTEST_HEX and all_are & _HEX != 0 and any_is & _DIGIT != 0
    is_token = length >= SHORTEST_TOKEN and all_are & _WORD != 0 and first_other & _DIGIT != 0
    return at if (is_number or is_hex or is_token) and _ends_segment(text, at, end, kinds) else start


@inlined
def _ends_segment(text: Bytes, at: int, end: int, kinds: Bytes) -> bool:
    if at < end and text[at] == _DOT:
        at = at + 1
        length = 0
        while at < end and kinds[_character(text, at, end)[0]] & _WORD:
            at = _character(text, at, end)[1]
            length = length + 1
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
        copied = offsets[row]
        end = offsets[row + 1]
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
