"""Field programs: a log format as data that the scanner runs.

A program is a list of alternatives, tried in turn on each line. An alternative is a list of fields.
Each field reads something, stores it in a slot, and then expects a literal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from timeclust.runtime.simd import PADDING
from timeclust.store.record import Bytes, Int64

# What a field reads. The first three read up to the field's literal.
TEXT = 0
LIST = 1  # Text with no space in it, except after a comma.
CELL = 2  # Text that may be in quotes.
NOTHING = 3
NUMBER = 4  # Digits or "-". `detail` is the most digits, if limited.
CLF_TIME = 5
ISO_DATE = 6
ISO_TIME = 7
STAMP = 8  # Whichever of CLF, ISO 8601 and epoch time stands there.
MONTH_NAME = 9
MERIDIEM = 10
ZONE = 11  # An offset or, if `detail` is NAMED, also a zone's abbreviation.
FRACTION = 12
DECIMAL = 13  # A duration. `detail` is its unit in microseconds.
SPACES = 14  # Any number of them.
END = 15  # The end of the line, or a space and anything.
EXACT_END = 16
TRAILER = 17  # Like END, and looks among the unlabelled fields for a forwarded list.

# Bits of `detail` for text.
ESCAPED = 1  # A quote after a backslash does not end it.
ELASTIC = 2  # If the rest of the line does not match, it runs on to the literal's next occurrence.
PEEK = 4  # The literal belongs to the next field.
WITH_PORT = 8  # Ends in ":port", even after an IPv6 address.
BEST_FORWARDED = 16  # Unless it is empty, it is the forwarded list.
SPARE_FORWARDED = 32  # The same, if there is no other.
IDENT = 64  # The second field of Common, where hosts put the site or a forwarded list.
PURPOSE = 128  # A header that marks a prefetch.
DESTINATION = 256  # Sec-Fetch-Dest.
NAVIGATION = 512  # Sec-Fetch-Mode or Upgrade-Insecure-Requests.
ROUTER = 1024  # Next-Router-Prefetch.
BYTES = 2048  # The size of the response, where anything else may stand in its place.
OR_END = 4096  # The end of the line does as well as the literal.
# `detail` for a zone.
NAMED = 1

# Slots for text, each a start and an end.
IGNORED, CLIENT, FORWARDED, AUTH, IDENTITY, SITE, REQUEST, METHOD, URL, QUERY, REFERRER, AGENT = range(0, 24, 2)
# Slots for numbers.
SIZE, STATUS, YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, MICROS, EPOCH, OFFSET, AFTERNOON, DURATION, MARKS = range(24, 38)
N_SLOTS = 38
# These outlast a line: the last stamp whose date was read in full, and what it came to.
LAST_STAMP, LAST_MIDNIGHT, LAST_OFFSET = range(N_SLOTS, N_SLOTS + 3)
# So do the targets that a block's static files and its scripts share.
STATIC_TARGET, SCRIPT_TARGET, ALL_SLOTS = range(N_SLOTS + 3, N_SLOTS + 6)
UNSET = -10_000
# Stands for a field that a JSON entry lacks, as against one that is empty.
NOT_LOGGED = 0x01
LACKING = chr(NOT_LOGGED)
# Stands for a header that either is not logged or was not sent.
NOT_SENT = 0x02

WORD_BYTES = 7  # Of a word's eight, so that it stays positive.
# The columns of `Program.fields`.
READS, SLOT, DETAIL, LITERAL_AT, LITERAL_LENGTH, LITERAL_WORD, LITERAL_MASK = range(7)


@dataclass(frozen=True)
class Field:
    reads: int
    slot: int = IGNORED
    then: bytes = b""
    detail: int = 0


class Program(NamedTuple):
    fields: Int64
    starts: Int64  # The first field of each alternative.
    literals: Bytes
    identity: int  # The slot that tells users apart beyond their address, or IGNORED.
    utc: bool  # Whether a time without a zone is in UTC.
    # The bytes that start a URL's query and its fragment. A newline, which no field holds, means that it has none.
    query_mark: int
    fragment_mark: int
    may_be_decoded: bool = False  # The query is logged apart, so a question mark may be part of the path.
    is_combined: bool = False  # Whether the first alternative is Combined, for which there is a short cut.


def assemble(
    alternatives: Sequence[Sequence[Field]], identity: int, *, utc: bool = False, url_marks: bytes = b"?#"
) -> Program:
    rows = []
    literals = bytearray()
    for fields in alternatives:
        for field in fields:
            # Nearly every literal fits one word, which is compared in one step.
            head = field.then[:WORD_BYTES]
            word = int.from_bytes(head, "little")
            mask = (1 << 8 * len(head)) - 1
            rows.append((field.reads, field.slot, field.detail, len(literals), len(field.then), word, mask))
            literals += field.then
    starts = np.cumsum([0, *map(len, alternatives)], dtype=np.int64)[:-1]
    table = np.array(rows, np.int64).reshape(-1, 7)
    query_mark, fragment_mark = url_marks.ljust(2, b"\n")
    return Program(
        table, starts, np.frombuffer(literals + bytes(PADDING), np.uint8), identity, utc, query_mark, fragment_mark
    )


class Cell(NamedTuple):
    """A cell of the tab-separated rows that JSON and HAProxy lines are rewritten as, for the scanner to read."""

    reads: int = TEXT
    slot: int = IGNORED
    detail: int = 0
    default: str = ""  # Where a line has no value for it.


# In the order of a row.
CELLS = {
    "time": Cell(STAMP),
    "duration": Cell(DECIMAL, DURATION, detail=1_000_000, default="0"),  # Seconds to take off the time.
    "client": Cell(slot=CLIENT),
    "forwarded": Cell(slot=FORWARDED),
    "auth": Cell(slot=AUTH),
    "site": Cell(slot=SITE),
    "method": Cell(slot=METHOD, default="GET"),
    "url": Cell(slot=URL),
    "query": Cell(slot=QUERY),
    "referrer": Cell(slot=REFERRER, default=LACKING),
    "agent": Cell(slot=AGENT, default=LACKING),
    "purpose": Cell(detail=PURPOSE),
    "destination": Cell(detail=DESTINATION),
    "navigation": Cell(detail=NAVIGATION),
    "router": Cell(detail=ROUTER, default=LACKING),
    "size": Cell(detail=BYTES),
    "status": Cell(NUMBER, STATUS, default="-"),
    "identity": Cell(slot=IDENTITY),
}
