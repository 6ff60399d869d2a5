"""Who asked for a URL, by the headers and the parameter with which browsers and frameworks mark their requests."""

from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.search import DASH, LOWER_CASE, ZERO, is_digit, is_letter, is_word
from timeclust.runtime.jit import inlined
from timeclust.store.record import Bytes, Int64

# Who asked for a URL:
UNMARKED = 0  # Nothing says.
BY_PERSON = 1
BY_SCRIPT = 2
IN_ADVANCE = 3  # The browser, in case the page is opened.
PART = 4  # A page that it is part of, as a frame is.
PART_IN_ADVANCE = 5  # The same, where the browser only prepared that page in case it is opened.

# Bits of the slot MARKS.
_PREFETCH, _PRERENDER, _DOCUMENT, _NO_DESTINATION, _IN_PAGE, _NAVIGATES = (1 << bit for bit in range(6))
_ROUTER_LOGGED = 1 << 6
FROM_ROUTER = 1 << 7

_PRE, _PREREND, _DOCUMEN, _EMPTY, _NAVIGAT = (
    int.from_bytes(word, "little") for word in (b"pre", b"prerend", b"documen", b"empty", b"navigat")
)
_AFTER_PREFETCH = len("prefetch;")


@inlined
def mark(slots: Int64, bits: int) -> None:
    slots[op.MARKS] = max(0, slots[op.MARKS]) | bits


@inlined
def read_header(text: Bytes, start: int, end: int, slots: Int64, detail: int) -> None:
    """Note the marks of the header that `detail` names."""
    if detail & op.ROUTER and text[start] != op.NOT_LOGGED:
        mark(slots, _ROUTER_LOGGED)
    if start == end or text[start] == DASH:
        return
    is_set = is_digit(text[start]) and text[start] != ZERO
    if detail & op.ROUTER and is_set:
        mark(slots, _PREFETCH)
    # The values are "prefetch", "prerender", "prefetch;prerender" and "preview".
    elif detail & op.PURPOSE and is_word(text, start, 3, _PRE):
        last_word = start + _AFTER_PREFETCH if start + _AFTER_PREFETCH < end else start
        mark(slots, _PREFETCH | _PRERENDER if is_word(text, last_word, 7, _PREREND) else _PREFETCH)
    elif detail & op.NAVIGATION and (is_set or is_word(text, start, 7, _NAVIGAT)):
        mark(slots, _NAVIGATES)
    # Browsers write a destination in small letters, so anything else is a placeholder, such as REDACTED.
    elif detail & op.DESTINATION and is_letter(text[start]) and text[start] & LOWER_CASE:
        if is_word(text, start, 5, _EMPTY):
            mark(slots, _NO_DESTINATION)
        else:
            mark(slots, _DOCUMENT if is_word(text, start, 7, _DOCUMEN) else _IN_PAGE)


@inlined
def asker(slots: Int64) -> int:
    marks = slots[op.MARKS]
    if marks == op.UNSET:
        return UNMARKED
    if marks & _PREFETCH:
        is_part = marks & _IN_PAGE or (marks & _PRERENDER and marks & _NO_DESTINATION and not marks & _NAVIGATES)
        return PART_IN_ADVANCE if is_part else IN_ADVANCE
    if marks & _IN_PAGE:
        return PART
    if marks & FROM_ROUTER:
        # Next.js asks for the next page as it prefetches one, but for a header.
        return BY_PERSON if marks & _ROUTER_LOGGED else BY_SCRIPT
    if marks & _NO_DESTINATION:
        # A service worker that passes a navigation on leaves out its destination.
        return BY_PERSON if marks & _NAVIGATES else BY_SCRIPT
    return BY_PERSON if marks & _DOCUMENT else UNMARKED
