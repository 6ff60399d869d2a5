"""From a line's fields to the strings that are judged once each: visitor, target and referrer.

Keys leave out whatever differs from request to request (ports, queries), so tables stay small.
A key is an array and a range of it: of the line itself where that will do, since a fresh copy is slow to read back.
"""

import numpy as np

from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.marks import FROM_ROUTER, mark
from timeclust.logs.scanner.program import Program
from timeclust.logs.scanner.queries import Kept, copy_kept, may_keep
from timeclust.logs.scanner.search import (
    AMPERSAND,
    CLOSE,
    COLON,
    DASH,
    DOT,
    EQUALS,
    ESCAPE,
    HASH,
    NEWLINE,
    OPEN,
    QUESTION,
    QUOTE,
    SLASH,
    SPACE,
    count,
    find,
    is_letter,
    is_word,
    method_and_url,
    read_digits,
    trimmed,
)
from timeclust.logs.scanner.tags import tag_of
from timeclust.runtime.jit import inlined
from timeclust.runtime.simd import PADDING
from timeclust.store.events import GET, MACHINE_QUERY, NO_QUERY, NO_TAG, OTHER_METHOD, POST, QUERY
from timeclust.store.record import Bytes, Int64
from timeclust.store.string_table import copy_bytes, same_bytes

_GET, _POST, _RSC = (int.from_bytes(word, "little") for word in (b"GET", b"POST", b"_rsc"))
# WordPress reaches its machine endpoints through the home page too.
_MACHINE_NAMES = (b"feed", b"rest_route", b"wc-ajax", b"doing_wp_cron")
_MACHINE_TEXT = np.array([*b"".join(_MACHINE_NAMES), *bytes(PADDING)], np.uint8)
_MACHINE_STARTS = np.cumsum([0, *map(len, _MACHINE_NAMES)])
_IN_CLIENT = np.array([chr(byte) in ".:-_%[], +=/*" or bytes([byte]).isalnum() for byte in range(256)])


@inlined
def is_given(text: Bytes, slots: Int64, slot: int) -> bool:
    """Whether the field is logged, and neither empty nor "-"."""
    start = slots[slot]
    end = slots[slot + 1]
    return start != op.UNSET and end > start and not (end == start + 1 and text[start] == DASH)


@inlined
def split_request(text: Bytes, slots: Int64) -> bool:
    """Fill the slots of the method and the URL from that of the request line."""
    start = slots[op.REQUEST]
    end = slots[op.REQUEST + 1]
    if text[start] == ESCAPE:
        start, end = trimmed(text, start, end)
    quote = find(text, start, end, QUOTE)
    if start + 2 <= quote < end and text[quote - 1] == SPACE and text[quote - 2] == CLOSE:
        return False  # A line that was cut short, with the next one run into it.
    slots[op.METHOD] = start
    slots[op.METHOD + 1], slots[op.URL], slots[op.URL + 1] = method_and_url(text, start, end)
    return True


@inlined
def method_of(text: Bytes, slots: Int64) -> int:
    start = slots[op.METHOD]
    length = slots[op.METHOD + 1] - slots[op.METHOD]
    if start == op.UNSET or (length == 3 and is_word(text, start, 3, _GET)):
        return GET
    return POST if length == 4 and is_word(text, start, 4, _POST) else OTHER_METHOD


@inlined
def visitor_key(text: Bytes, slots: Int64, identity: int, key: Bytes) -> tuple[Bytes, int, int]:
    """The client and, if there is more, a line each for the forwarded list and the identity. Empty if there is none."""
    start = end = 0
    if is_given(text, slots, op.CLIENT):
        start = slots[op.CLIENT]
        end = slots[op.CLIENT + 1]
        colon = find(text, start, end, COLON)
        if colon < end and find(text, start, end, SPACE) == end:
            if text[start] == OPEN:
                start += 1
                end = find(text, start, end, CLOSE)
            elif find(text, colon + 1, end, COLON) == end:
                # Anything but a port there is something else, such as the file name that grep adds.
                if colon + 1 < end and read_digits(text, colon + 1, end, slots, op.IGNORED) != end:
                    return text, 0, 0
                end = colon
    forwarded = is_given(text, slots, op.FORWARDED)
    # Apache logs the name that a client merely claimed when it answers 401.
    claimed = identity == op.AUTH and slots[op.STATUS] == 401
    identified = identity != op.IGNORED and is_given(text, slots, identity) and not claimed
    if not (forwarded or identified):
        return text, start, end
    length = copy_bytes(text, start, end, key, 0)
    key[length] = NEWLINE
    length += 1
    if forwarded:
        length = copy_bytes(text, slots[op.FORWARDED], slots[op.FORWARDED + 1], key, length)
    key[length] = NEWLINE
    length += 1
    if identified:
        length = copy_bytes(text, slots[identity], slots[identity + 1], key, length)
    return key, 0, length


@inlined
def has_plain_client(key: Bytes, start: int, end: int) -> bool:
    """Whether a visitor key starts with what could be an address, a host name or a list of them."""
    plain = True
    for at in range(start, find(key, start, end, NEWLINE)):
        plain &= _IN_CLIENT[key[at]]
    return plain


@inlined
def _is_host(text: Bytes, start: int, end: int) -> bool:
    """False for the duration or byte count that some servers log where others log the site."""
    for at in range(start, end):
        if is_letter(text[at]) or text[at] == COLON:
            return True
    return count(text, start, end, DOT) == 3


@inlined
def judge_query(text: Bytes, slots: Int64, n_kept: int) -> tuple[int, int]:
    """The kind of what is dropped of a query, and its tag. `n_kept` is how many of its bytes `target_key` took.

    Next.js adds `_rsc` to what a page fetches for itself, which is noted in `slots`.
    """
    at = slots[op.QUERY]
    end = slots[op.QUERY + 1]
    is_dropped = n_kept <= end - at and at < end
    kind = QUERY
    tag = NO_TAG
    while at < end:
        stop = find(text, at, end, AMPERSAND)
        size = find(text, at, stop, EQUALS) - at
        if size == 4 and is_word(text, at, 4, _RSC):
            mark(slots, FROM_ROUTER)
        for name in range(len(_MACHINE_STARTS) - 1):
            first = _MACHINE_STARTS[name]
            if size == _MACHINE_STARTS[name + 1] - first and same_bytes(text, at, _MACHINE_TEXT, first, size):
                kind = MACHINE_QUERY
        tag = max(tag, tag_of(text, at, at + size, stop))
        at = stop + 1
    return kind if is_dropped else NO_QUERY, tag


@inlined
def split_url(text: Bytes, slots: Int64, program: Program) -> None:
    """Leave the path in the URL's slot, and any query in its own."""
    start = slots[op.URL]
    end = find(text, start, slots[op.URL + 1], program.fragment_mark)
    query = find(text, start, end, program.query_mark) + 1
    if program.may_be_decoded and query < end:
        is_logged_query = end - query == slots[op.QUERY + 1] - slots[op.QUERY] and text[query] == text[slots[op.QUERY]]
        if not is_logged_query and find(text, query, end, EQUALS) == end:
            query = end + 1
    slots[op.URL + 1] = query - 1
    if query >= end and is_given(text, slots, op.QUERY):
        query = slots[op.QUERY] + (text[slots[op.QUERY]] == QUESTION)
        end = find(text, query, slots[op.QUERY + 1], HASH)
    slots[op.QUERY] = query
    slots[op.QUERY + 1] = end


@inlined
def target_key(text: Bytes, slots: Int64, kept: Kept, key: Bytes) -> tuple[Bytes, int, int, int]:
    """The path and, if there is more, a line each for the site and every kept parameter. Last, the bytes of those."""
    has_site = is_given(text, slots, op.SITE) and _is_host(text, slots[op.SITE], slots[op.SITE + 1])
    has_more = slots[op.QUERY] < slots[op.QUERY + 1] and may_keep(text, slots[op.URL], slots[op.URL + 1], kept)
    if not (has_site or has_more):
        return text, slots[op.URL], slots[op.URL + 1], 0
    length = copy_bytes(text, slots[op.URL], slots[op.URL + 1], key, 0)
    key[length] = NEWLINE
    length = copy_bytes(text, slots[op.SITE], slots[op.SITE + 1], key, length + 1) if has_site else length + 1
    whole = copy_kept(text, slots[op.QUERY], slots[op.QUERY + 1], kept, key, length) if has_more else length
    return key, 0, whole, whole - length


@inlined
def referring_host(text: Bytes, slots: Int64) -> tuple[int, int]:
    """The referrer up to the end of its host, and at least one byte of any referrer."""
    start = slots[op.REFERRER]
    end = slots[op.REFERRER + 1]
    if not is_given(text, slots, op.REFERRER):
        return start, start
    host = find(text, start, end, SLASH) + 2
    if host >= end or text[host - 1] != SLASH:
        return start, start + 1
    return start, find(text, host, find(text, host, end, SLASH), QUESTION)


@inlined
def referring_path(text: Bytes, start: int, end: int, kept: Kept, key: Bytes) -> tuple[Bytes, int, int]:
    """The target key, with no site, of what follows a referrer's host. Empty where that is no more than a slash."""
    if start + 1 >= end or text[np.uint64(start)] != SLASH:
        return text, 0, 0
    end = find(text, start, end, HASH)
    path_end = find(text, start, end, QUESTION)
    if path_end == end or not may_keep(text, start, path_end, kept):
        return text, start, path_end
    length = copy_bytes(text, start, path_end, key, 0)
    key[length] = NEWLINE
    return key, 0, copy_kept(text, path_end + 1, end, kept, key, length + 1)
