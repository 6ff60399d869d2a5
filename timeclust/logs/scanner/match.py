"""Running one alternative of a field program on one line, and telling what its unlabelled fields mean."""

import numpy as np

from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.keys import is_given
from timeclust.logs.scanner.marks import read_header
from timeclust.logs.scanner.program import Program
from timeclust.logs.scanner.search import (
    BACKSLASH,
    CLOSE,
    COLON,
    COMMA,
    DASH,
    DOT,
    FAIL,
    LOWER_CASE,
    OPEN,
    QUOTE,
    SPACE,
    TAB,
    count,
    find,
    find_last,
    is_digit,
    read_digits,
)
from timeclust.logs.scanner.timestamps import read_clf, read_time_part
from timeclust.runtime.jit import inlined
from timeclust.runtime.simd import word_at
from timeclust.store.record import Bytes, Int64
from timeclust.store.string_table import same_bytes

_F = ord("f")

# Bounds the work on a line that is full of quotes or brackets.
MOST_RETRIES = 32
# Masking a slot's number shows the compiler that it cannot count from the end.
_SLOT_BITS = 63


@inlined
def ends_in_address(text: Bytes, start: int, end: int) -> bool:
    start = max(find_last(text, start, end, COMMA), find_last(text, start, end, SPACE)) + 1
    dots = count(text, start, end, DOT)
    colons = count(text, start, end, COLON)
    if dots == 3 and is_digit(text[start]) and is_digit(text[end - 1]):
        return True
    last = find_last(text, start, end, COLON)
    while last > start and text[last - 1] != COLON:
        last = find_last(text, start, last, COLON)
    return colons >= 7 or last > start


@inlined
def _is_private(text: Bytes, start: int, end: int, slots: Int64) -> bool:
    """Whether an IPv4 address, or an IPv6 one in brackets, is private."""
    if text[start] == OPEN:
        return text[start + 1] == COLON or text[start + 1] | LOWER_CASE == _F
    at = read_digits(text, start, end, slots, op.IGNORED)
    first = slots[op.IGNORED]
    read_digits(text, max(start, at + 1), end, slots, op.IGNORED)
    second = slots[op.IGNORED]
    if first == 172:
        return 16 <= second < 32
    return first in (10, 127) or (first == 192 and second == 168) or (first == 100 and 64 <= second < 128)


@inlined
def is_upstream(text: Bytes, start: int, end: int, slots: Int64, in_first_place: bool) -> bool:
    """Whether a list of addresses names the servers behind, which have ports, rather than clients.

    Azure's gateways forward a client's port too, but their clients are public and the list comes first.
    """
    end = find(text, start, find(text, start, end, SPACE), COMMA)
    has_port = count(text, start, end, COLON) == 1 or find(text, start, end, CLOSE) < end - 1
    return has_port and (not in_first_place or _is_private(text, start, end, slots))


@inlined
def interpret(text: Bytes, slots: Int64, slot: int, detail: int) -> None:
    """Act on the bits of `detail` from WITH_PORT up, for the text that was just put in `slot`."""
    start = slots[slot]
    end = slots[slot + 1]
    if detail & op.WITH_PORT:
        slots[slot + 1] = end = max(start, find_last(text, start, end, COLON))
    if detail & (op.PURPOSE | op.DESTINATION | op.NAVIGATION | op.ROUTER):
        read_header(text, start, end, slots, detail)
    if not is_given(text, slots, slot):
        return
    target = op.IGNORED
    if detail & (op.BEST_FORWARDED | op.SPARE_FORWARDED):
        target = op.FORWARDED
    elif detail & op.IDENT:
        if ends_in_address(text, start, end):
            target = op.FORWARDED
        elif find(text, start, end, DOT) < end:
            target = op.SITE
    elif detail & op.BYTES:
        read_digits(text, start, end, slots, op.SIZE)
    if target != op.IGNORED and (slots[target] == op.UNSET or detail & op.BEST_FORWARDED):
        slots[target] = start
        slots[target + 1] = end


@inlined
def _is_escaped(text: Bytes, start: int, at: int) -> bool:
    before = at
    while before > start and text[before - 1] == BACKSLASH:
        before -= 1
    return (at - before) % 2 == 1


@inlined
def _has_literal(text: Bytes, at: int, end: int, literals: Bytes, field: Int64) -> bool:
    length = field[op.LITERAL_LENGTH]
    if at + length > end or np.int64(word_at(text, at)) & field[op.LITERAL_MASK] != field[op.LITERAL_WORD]:
        return False
    return length <= op.WORD_BYTES or same_bytes(text, at, literals, field[op.LITERAL_AT], length)


@inlined
def _text_end(text: Bytes, start: int, at: int, end: int, literals: Bytes, field: Int64) -> int:
    """Where the field that begins at `start` meets its literal, looking from `at`."""
    detail = field[op.DETAIL]
    is_last = field[op.LITERAL_LENGTH] == 0
    if is_last and detail & op.ELASTIC:
        return end
    byte = SPACE if is_last else field[op.LITERAL_WORD] & 0xFF
    while True:
        at = find(text, at, end, byte)
        if at == end:
            return end if is_last or detail & op.OR_END else FAIL
        before = text[np.uint64(at - 1)] if at > start else SPACE
        is_list = byte == SPACE and field[op.READS] == op.LIST
        if not (before == BACKSLASH and detail & op.ESCAPED and _is_escaped(text, start, at)) and not (
            before == COMMA and is_list
        ):
            if _has_literal(text, at, end, literals, field):
                return at
            if is_list and not detail & op.ELASTIC:
                return FAIL
        at += 1


@inlined
def _read_trailer(text: Bytes, at: int, end: int, slots: Int64) -> bool:
    """Take the first unlabelled field that is a forwarded list. A quote left open means a cut line."""
    first = True
    while at < end:
        start = at = at + 1
        while at < end and (text[at] > SPACE or text[at - 1] == COMMA):
            if text[at] == QUOTE:
                at = find(text, at + 1, end, QUOTE)
                while at < end and _is_escaped(text, start, at):
                    at = find(text, at + 1, end, QUOTE)
                if at == end:
                    return False
            at += 1
        stop = at
        quoted = stop > start + 1 and text[start] == QUOTE and text[stop - 1] == QUOTE
        if quoted:
            start = start + 1
            stop = stop - 1
        # Further along, a bare address is the upstream server's.
        likely = (first or quoted) and slots[op.FORWARDED] == op.UNSET and ends_in_address(text, start, stop)
        if likely and not is_upstream(text, start, stop, slots, first and quoted):
            slots[op.FORWARDED] = start
            slots[op.FORWARDED + 1] = stop
        first = False
    return True


@inlined
def _read_number(text: Bytes, at: int, end: int, slots: Int64, slot: int, most_digits: int) -> int:
    if at < end and text[at] == DASH:
        slots[slot] = FAIL
        return at + 1
    if most_digits and text[at] == SPACE:
        at += 1
    return read_digits(text, at, min(end, at + most_digits) if most_digits else end, slots, slot)


@inlined
def match(text: Bytes, at: int, end: int, program: Program, field: int, slots: Int64) -> bool:
    """Fill `slots` from `text[at:end]`, starting at `field`. Only the latest elastic field is retried."""
    for slot in range(op.N_SLOTS):
        slots[slot] = op.UNSET
    elastic = elastic_start = elastic_end = FAIL
    look_from = at
    retries = 0
    while True:
        step = program.fields[np.uint64(field)]
        reads = step[op.READS]
        slot = step[op.SLOT] & _SLOT_BITS
        detail = step[op.DETAIL]
        length = step[op.LITERAL_LENGTH]
        if reads <= op.CELL:
            quoted = reads == op.CELL and at < end and text[at] == QUOTE
            if quoted:
                look_from = find(text, at + 1, end, QUOTE)
            stop = _text_end(text, at, look_from, end, program.literals, step)
            if detail & op.ELASTIC and stop != FAIL:
                elastic = field
                elastic_start = at
                elastic_end = stop
            slots[slot] = at
            slots[slot + 1] = stop
            if quoted and stop > at + 1:
                slots[slot] = at + 1
                slots[slot + 1] = stop - 1
            if detail >= op.WITH_PORT and stop != FAIL:
                interpret(text, slots, slot, detail)
            if stop != FAIL and not detail & op.PEEK:
                stop = min(stop + length, end)
        elif reads >= op.END:
            if at == end:
                return True
            goes_on = reads != op.EXACT_END and (text[at] == SPACE or text[at] == TAB)
            if goes_on and (reads == op.END or _read_trailer(text, at, end, slots)):
                return True
            stop = FAIL
        else:
            if reads == op.NOTHING:
                stop = at
            elif reads == op.SPACES:
                stop = at
                while stop < end and text[stop] == SPACE:
                    stop += 1
            elif reads == op.NUMBER:
                stop = _read_number(text, at, end, slots, slot, detail)
            elif reads == op.CLF_TIME:
                stop = read_clf(text, at, end, slots)
            else:
                stop = read_time_part(text, at, end, slots, reads, detail)
            stop = stop + length if stop != FAIL and _has_literal(text, stop, end, program.literals, step) else FAIL
        if stop != FAIL:
            field = field + 1
            at = stop
            look_from = stop
        elif elastic != FAIL and elastic_end < end and retries < MOST_RETRIES:
            field = elastic
            at = elastic_start
            look_from = elastic_end + 1
            elastic = FAIL
            retries = retries + 1
        else:
            return False
