"""Fields whose meaning depends on what they hold, such as unlabelled addresses."""

from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.keys import is_given
from timeclust.logs.scanner.marks import read_header
from timeclust.logs.scanner.search import (
    CLOSE,
    COLON,
    COMMA,
    DOT,
    LOWER_CASE,
    OPEN,
    SPACE,
    count,
    find,
    find_last,
    is_digit,
    read_digits,
)
from timeclust.runtime.kernels import inlined
from timeclust.store.record import Bytes, Int64

_F = ord("f")


@inlined
def ends_in_address(text: Bytes, start: int, end: int) -> bool:
    start = max(find_last(text, start, end, COMMA), find_last(text, start, end, SPACE)) + 1
    dots, colons = count(text, start, end, DOT), count(text, start, end, COLON)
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
    start, end = slots[slot], slots[slot + 1]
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
        slots[target], slots[target + 1] = start, end
