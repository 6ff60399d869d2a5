"""A short cut for the commonest line of all: Combined, with no login, no escape and nothing after the agent.

It fills the slots as the format's own program would, in half the time. Any other line is left to that program.
"""

import numpy as np

from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.search import BACKSLASH, COMMA, DASH, FAIL, QUOTE, SPACE, find, is_word, read_digits
from timeclust.logs.scanner.timestamps import instant, read_clf
from timeclust.runtime.jit import inlined
from timeclust.runtime.simd import bytes_alike, word_at
from timeclust.store.events import DAY
from timeclust.store.record import Bytes, Int64

_BEFORE_TIME, _BEFORE_REQUEST, _BEFORE_REFERRER, _BEFORE_AGENT, _BEFORE_STATUS = (
    int.from_bytes(literal, "little") for literal in (b" - - [", b'] "', b' "', b'" "', b'" ')
)
_STAMP_LENGTH = len("12/Mar/2025:10:00:01 +0000")
_DATE_AND_ZONE = (1 << _STAMP_LENGTH) - 1 - (0xFF << 12)
_MIDNIGHT, _HIGH_BITS = (int.from_bytes(word, "little", signed=True) for word in (b"00:00:00", b"\x80" * 8))
# Added to a time of day's digits and colons, it sets the high bit of any that is too large.
_PAST_CLOCK = int.from_bytes(bytes(0x7F - most for most in (2, 9, 0, 5, 9, 0, 5, 9)), "little")


@inlined
def match_combined(text: Bytes, start: int, end: int, slots: Int64) -> bool:
    stamp = find(text, start, end, SPACE) + 6
    request = stamp + _STAMP_LENGTH + 3
    if request > end or not is_word(text, stamp - 6, 6, _BEFORE_TIME) or text[np.uint64(stamp - 7)] == COMMA:
        return False
    request_end = find(text, request, end, QUOTE)
    size = request_end + 6
    referrer = find(text, size, end, QUOTE) + 1
    referrer_end = find(text, referrer, end, QUOTE)
    agent = referrer_end + 3
    if agent >= end or find(text, agent, end, QUOTE) != end - 1:
        return False
    for slot in range(op.N_SLOTS):
        slots[slot] = op.UNSET
    slots[op.CLIENT] = start
    slots[op.CLIENT + 1] = stamp - 6
    slots[op.REQUEST] = request
    slots[op.REQUEST + 1] = request_end
    slots[op.REFERRER] = referrer
    slots[op.REFERRER + 1] = referrer_end
    slots[op.AGENT] = agent
    slots[op.AGENT + 1] = end - 1
    return (
        is_word(text, request - 3, 3, _BEFORE_REQUEST)
        & is_word(text, request_end, 2, _BEFORE_STATUS)
        & (text[np.uint64(size - 1)] == SPACE)
        & is_word(text, referrer - 2, 2, _BEFORE_REFERRER)
        & is_word(text, referrer_end, 3, _BEFORE_AGENT)
        & (text[np.uint64(request_end - 1)] != BACKSLASH)
        & (text[np.uint64(referrer_end - 1)] != BACKSLASH)
        & (text[np.uint64(end - 2)] != BACKSLASH)
        & (read_digits(text, size - 4, end, slots, op.STATUS) == size - 1)
        & (_size_end(text, size, end, slots) == referrer - 2)
        & _read_stamp(text, stamp, end, slots)
    )


@inlined
def _read_stamp(text: Bytes, at: int, end: int, slots: Int64) -> bool:
    """Read the time into `slots`. Its date and zone are read only where they differ from the last line's."""
    digits = np.int64(word_at(text, at + 12)) ^ _MIDNIGHT
    pairs = digits * 10 + (digits >> 8)
    seconds = (pairs & 0xFF) * 3600 + (pairs >> 24 & 0xFF) * 60 + (pairs >> 48 & 0xFF)
    if ((digits + _PAST_CLOCK) | digits) & _HIGH_BITS or seconds >= DAY:
        return False
    last = slots[op.LAST_STAMP]
    if last == op.UNSET or ~bytes_alike(text, at, text, last) & _DATE_AND_ZONE:
        stop = read_clf(text, at, end, slots)
        time = instant(slots, False)
        if stop != at + _STAMP_LENGTH or time == FAIL:
            return False
        slots[op.LAST_OFFSET] = slots[op.OFFSET]
        slots[op.LAST_MIDNIGHT] = time - seconds
        slots[op.LAST_STAMP] = at
    slots[op.EPOCH] = slots[op.LAST_MIDNIGHT] + seconds
    slots[op.OFFSET] = slots[op.LAST_OFFSET]
    return True


@inlined
def _size_end(text: Bytes, start: int, end: int, slots: Int64) -> int:
    stop = read_digits(text, start, end, slots, op.SIZE)
    return start + 1 if stop == FAIL and text[start] == DASH else stop
