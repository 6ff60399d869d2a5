"""Rewriting lines of JSON as the tab-separated rows that the scanner reads."""

from typing import NamedTuple

import numpy as np

from timeclust.logs.scanner.blocks import WRITTEN
from timeclust.logs.scanner.json_values import END, LINE, START, Keys, copy_value, find_values
from timeclust.logs.scanner.program import CELLS, NOT_LOGGED
from timeclust.logs.scanner.search import (
    CLOSE,
    COLON,
    DASH,
    DOT,
    FAIL,
    HASH,
    NEWLINE,
    OPEN,
    SLASH,
    SPACE,
    TAB,
    find,
    is_digit,
    method_and_url,
    read_digits,
)
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import PADDING
from timeclust.store.record import Bytes, Int32, Int64
from timeclust.store.string_table import same_bytes

# A row's cells, and then what else is read to make them.
ROLES = (*CELLS, "line", "date", "kind")
_TIME, _DURATION, _CLIENT, _FORWARDED = map(ROLES.index, ("time", "duration", "client", "forwarded"))
_METHOD, _URL, _REFERRER, _AGENT, _STATUS = map(ROLES.index, ("method", "url", "referrer", "agent", "status"))
_LINE, _DATE, _KIND = range(len(CELLS), len(ROLES))
_N_CELLS = len(CELLS)
_N_ROLES = len(ROLES)
# In place of a default: an entry without this role is no request.
NEEDED = -1
# One value can fill three cells, each of which can grow fourfold.
GROWTH = 12

_REDACTED = np.array([*b"REDACTED", *bytes(PADDING)], np.uint8)


class Shape(NamedTuple):
    """Where a server's entries hold each of ROLES."""

    keys: Keys
    choices: Int64  # The values that can fill each role in turn, best first.
    starts: Int64  # Of each role's choices.
    defaults: Int64  # For each role, NEEDED or a few bytes as a number.
    visitors_kind: Bytes  # Padded. An entry whose kind starts otherwise is not a visitor's request.
    has_console_form: bool  # Whether the time and the kind may stand before the JSON, as in Caddy's console form.


@inlined
def _past_console_fields(text: Bytes, start: int, end: int, shape: Shape, found: Int64, line: int) -> int:
    """Where the JSON starts after a time, a level, a logger and a message. The time and the logger are noted."""
    for field in range(4):
        stop = find(text, start, end, TAB)
        if field % 2 == 0:
            row = found[shape.choices[shape.starts[_KIND if field else _TIME]]]
            row[LINE] = line
            row[START] = start
            row[END] = stop
        start = min(stop + 1, end)
    return start


@inlined
def _is_redacted(text: Bytes, start: int, end: int) -> bool:
    return end - start == 8 and same_bytes(text, start, _REDACTED, 0, 8)


@inlined
def _is_client(text: Bytes, start: int, end: int, cells: Int64) -> bool:
    """Whether a value is the client without its port, which Traefik logs where it has no forwarded address."""
    client = cells[_CLIENT, 0]
    length = end - start
    if client == FAIL:
        return False
    client += int(text[client] == OPEN)
    stop = client + length
    after = text[min(client + length, cells[_CLIENT, 1])]
    is_whole = stop == cells[_CLIENT, 1] or (stop < cells[_CLIENT, 1] and after in (COLON, CLOSE))
    return is_whole and same_bytes(text, start, text, client, length)


@inlined
def _choose(text: Bytes, shape: Shape, found: Int64, line: int, cells: Int64) -> bool:
    """Give each role its first value that says something, or else its first at all. False if one is missing."""
    for role in range(_N_ROLES):
        cells[role, 0] = cells[role, 1] = FAIL
        for choice in range(shape.starts[role], shape.starts[role + 1]):
            row = found[np.uint64(shape.choices[np.uint64(choice)])]
            start = row[START]
            end = row[END]
            if row[LINE] != line or (role == _FORWARDED and _is_client(text, start, end, cells)):
                continue
            is_blank = start == end or (end == start + 1 and text[start] == DASH) or _is_redacted(text, start, end)
            if not is_blank or cells[role, 0] == FAIL:
                cells[role, 0] = start
                cells[role, 1] = end
            if not is_blank:
                break
        if cells[role, 0] == FAIL and shape.defaults[role] == NEEDED:
            return False
    return True


@inlined
def _split_line(text: Bytes, cells: Int64) -> None:
    """Take the method and the URL from a whole request line, where no better key has them."""
    start = cells[_LINE, 0]
    end = cells[_LINE, 1]
    if start != FAIL and text[start] != SLASH and (start == cells[_URL, 0] or cells[_METHOD, 0] == FAIL):
        cells[_METHOD, 0] = start
        cells[_METHOD, 1], cells[_URL, 0], cells[_URL, 1] = method_and_url(text, start, end)


@inlined
def _is_of_other_kind(text: Bytes, cells: Int64, visitors_kind: Bytes) -> bool:
    kind = cells[_KIND, 0]
    return kind != FAIL and not same_bytes(text, kind, visitors_kind, 0, len(visitors_kind) - PADDING)


@inlined
def _tidy(text: Bytes, cells: Int64) -> bool:
    """Make the time, duration, request line and status ready to write. False if the time is not in plain digits."""
    if text[cells[_TIME, 0]] == OPEN:  # Apache's %t brings its brackets.
        cells[_TIME, 0] += 1
        cells[_TIME, 1] -= 1
    # Only a plain decimal is surely in seconds. The kind's cell has served, and takes the digits.
    start = cells[_DURATION, 0]
    end = cells[_DURATION, 1]
    point = FAIL if start == FAIL else read_digits(text, start, end, cells[_KIND], 0)
    if point == FAIL or text[point] != DOT or read_digits(text, point + 1, end, cells[_KIND], 0) != end:
        cells[_DURATION, 0] = FAIL
    _split_line(text, cells)
    # A status of -1 means that there was no answer.
    if cells[_STATUS, 0] != FAIL and text[cells[_STATUS, 0]] == DASH:
        cells[_STATUS, 1] = cells[_STATUS, 0]
    # A time with an exponent is for the library to spell out.
    return is_digit(text[cells[_TIME, 0]]) and text[cells[_TIME, 0] + 1] != DOT


@inlined
def write_row(text: Bytes, cells: Int64, defaults: Int64, out: Bytes, size: int) -> int:
    """Append a row, given a range of the text for each of ROLES. A range that starts at FAIL takes the default."""
    is_dated = cells[_DATE, 0] != FAIL and text[cells[_TIME, 0] + 2] == COLON
    if is_dated:
        size = copy_value(text, cells[_DATE, 0], cells[_DATE, 1], out, size, True) + 1
        out[size - 1] = SPACE
    for cell in range(_N_CELLS):
        start = cells[cell, 0]
        end = cells[cell, 1]
        word = 0
        if start == FAIL:
            word = defaults[cell]
        elif _is_redacted(text, start, end):
            word = NOT_LOGGED if cell in (_REFERRER, _AGENT) else 0
        else:
            size = copy_value(text, start, end, out, size, True)
            word = DASH if start == end and cell == _STATUS else 0
        while word:
            out[np.uint64(size)] = word & 0xFF
            size = size + 1
            word = word >> 8
        out[np.uint64(size)] = TAB
        size += 1
    out[size] = DOT
    out[size + 1] = NEWLINE
    return size + 2


@kernel
def write_rows(shape: Shape, found: Int64, cells: Int64, text: Bytes, ends: Int32, out: Bytes, places: Int64) -> int:
    """A `Rewriter`, given the first three. `found` has a row for each value, and `cells` one for each role."""
    start = size = 0
    for line in range(len(ends)):
        places[line] = size
        end = int(ends[line])
        if shape.has_console_form and is_digit(text[start]):
            start = _past_console_fields(text, start, end, shape, found, line + 1)
        is_whole = find_values(text, start, end, shape.keys, found, line + 1)
        if is_whole and _choose(text, shape, found, line + 1, cells):
            if _is_of_other_kind(text, cells, shape.visitors_kind):
                out[size] = HASH
                out[size + 1] = NEWLINE
                places[line] = WRITTEN
                size = size + 2
            elif _tidy(text, cells):
                places[line] = WRITTEN
                size = write_row(text, cells, shape.defaults, out, size)
        start = end + 1
    return size
