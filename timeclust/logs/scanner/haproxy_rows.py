"""Rewriting HAProxy's usual lines as tab-separated rows. Any other line is left to `formats/haproxy.py`."""

from typing import NamedTuple

import numpy as np

from timeclust.logs.scanner.blocks import LONGEST_LINE, WRITTEN
from timeclust.logs.scanner.json_rows import ROLES, write_row
from timeclust.logs.scanner.json_values import CLOSE_BRACE, OPEN_BRACE
from timeclust.logs.scanner.program import NOT_LOGGED, NOT_SENT
from timeclust.logs.scanner.search import (
    BACKSLASH,
    CLOSE,
    COLON,
    DOT,
    FAIL,
    HASH,
    OPEN,
    PLUS,
    QUOTE,
    SLASH,
    SPACE,
    find,
    find_last,
    is_digit,
    method_and_url,
    read_digits,
)
from timeclust.runtime.jit import inlined, kernel
from timeclust.store.record import Bytes, Int32, Int64
from timeclust.store.string_table import StringTable, intern

# In place of a captured header's place in ROLES: it has a look that is of no use, or no known look.
UNUSED = -1
UNKNOWN = -2
MOST_CAPTURES = 8

_TIME, _CLIENT, _METHOD, _URL = map(ROLES.index, ("time", "client", "method", "url"))
_STATUS, _SIZE, _REFERRER, _AGENT = map(ROLES.index, ("status", "size", "referrer", "agent"))
_N_ROLES = len(ROLES)
_BAR = ord("|")
_LAST_ASCII = 0x7F
_TIME_LENGTH = len("12/Mar/2025:10:00:01")


class Captures(NamedTuple):
    """The distinct values of a block's captured headers."""

    values: StringTable
    roles: Int64  # Of each. Until it is filled, the kernel only gathers the values.


@inlined
def _is_plain(text: Bytes, start: int, end: int) -> bool:
    """Whether nothing in a line is escaped, or would have to be, or may be part of a byte-order mark."""
    is_odd = text[start] > _LAST_ASCII
    for at in range(np.uint64(start), np.uint64(end)):
        is_odd |= (text[at] < SPACE) | (text[at] == BACKSLASH) | (text[at] == HASH)
    return not is_odd and end - start <= LONGEST_LINE


@inlined
def _past_words(text: Bytes, at: int, end: int, n_words: int) -> int:
    """The position after that many words and their spaces, or `end`."""
    for _ in range(n_words):
        stop = find(text, at, end, SPACE)
        at = stop + 1 if at < stop < end else end
    return at


@inlined
def _past_braces(text: Bytes, at: int, end: int) -> int:
    """The position after any captures that start here and their space, or `end`."""
    if at == end or text[at] != OPEN_BRACE:
        return at
    stop = find(text, at, end, CLOSE_BRACE)
    return stop + 2 if stop + 1 < end and text[stop + 1] == SPACE else end


@inlined
def _fill(cells: Int64, role: int, start: int, end: int) -> None:
    cells[role, 0] = start
    cells[role, 1] = end


@inlined
def _read_start(text: Bytes, start: int, end: int, cells: Int64, digits: Int64) -> int:
    """Find the client, time, status and size. Return the position after the queues, or `end`."""
    space = find(text, start, end, SPACE)
    colon = find_last(text, start, space, COLON)
    time = space + 2
    close = time + _TIME_LENGTH
    if not start < colon <= start + 64 or close >= end or read_digits(text, colon + 1, end, digits, 0) != space:
        return end
    if text[close] == DOT:
        close = max(close, read_digits(text, close + 1, end, digits, 0))
    is_time = text[time - 1] == OPEN and is_digit(text[time]) and text[time + 2] == text[time + 6] == SLASH
    if not (is_time and close + 1 < end and text[close] == CLOSE and text[close + 1] == SPACE):
        return end
    status = _past_words(text, close + 2, end, 3)
    size = _past_words(text, status, end, 1)
    cookies = _past_words(text, size, end, 1)
    _fill(cells, _CLIENT, start, colon)
    _fill(cells, _TIME, time, time + _TIME_LENGTH)
    _fill(cells, _STATUS, status, size - 1)
    _fill(cells, _SIZE, size + (text[size] == PLUS), cookies - 1)
    return _past_words(text, cookies, end, 5) if read_digits(text, status, end, digits, 0) == size - 1 else end


@inlined
def _read_request(text: Bytes, at: int, end: int, cells: Int64) -> bool:
    stop = find(text, at + 1, end, QUOTE)
    method_end, url, url_end = method_and_url(text, at + 1, stop)
    _fill(cells, _METHOD, at + 1, method_end)
    _fill(cells, _URL, url, url_end)
    return stop < end and url < url_end


@inlined
def _read_captures(text: Bytes, at: int, end: int, captures: Captures, cells: Int64, defaults: Int64) -> bool:
    """Give each value between these braces to the cell of its role. False if there are too many."""
    has_empty = has_unknown = False
    for _ in range(MOST_CAPTURES):
        if at >= end:
            break
        start = at + 1
        at = find(text, start, end, _BAR)
        has_empty |= at == start
        value = intern(captures.values, text, start, at)
        role = captures.roles[value] if at > start and len(captures.roles) else UNUSED
        has_unknown |= role == UNKNOWN
        if role >= 0 and cells[role, 0] == FAIL:
            _fill(cells, role, start, at)
    defaults[_REFERRER] = NOT_SENT if has_empty else NOT_LOGGED
    defaults[_AGENT] = NOT_SENT if has_empty and not has_unknown else NOT_LOGGED
    return at >= end


@kernel
def write_rows(
    captures: Captures, cells: Int64, defaults: Int64, text: Bytes, ends: Int32, out: Bytes, places: Int64
) -> int:
    """A `Rewriter`, given the first three. `cells` has a row for each of ROLES, and a spare one."""
    next_line = size = 0
    for line in range(len(ends)):
        places[line] = size
        start = next_line
        end = int(ends[line])
        next_line = end + 1
        for role in range(_N_ROLES):
            _fill(cells, role, FAIL, FAIL)
        braces = _read_start(text, start, end, cells, cells[_N_ROLES])
        after = _past_braces(text, braces, end)
        request = _past_braces(text, after, end)
        if request != find(text, start, end, QUOTE) or not _read_request(text, request, end, cells):
            continue
        has_few = _read_captures(text, braces, after - 2, captures, cells, defaults)
        if has_few and len(captures.roles) and _is_plain(text, start, end):
            places[line] = WRITTEN
            size = write_row(text, cells, defaults, out, size)
    return size
