"""Scanning a block of whole lines into a `Batch`."""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.assets import asset_slot
from timeclust.logs.scanner.blocks import LONGEST_LINE, Block, line_ends
from timeclust.logs.scanner.combined import match_combined
from timeclust.logs.scanner.keys import (
    has_plain_client,
    is_given,
    judge_query,
    method_of,
    referring_host,
    referring_path,
    split_request,
    split_url,
    target_key,
    visitor_key,
)
from timeclust.logs.scanner.marks import asker
from timeclust.logs.scanner.match import match
from timeclust.logs.scanner.program import Program
from timeclust.logs.scanner.queries import Kept
from timeclust.logs.scanner.search import FAIL, HASH, NUL, find_last, trimmed
from timeclust.logs.scanner.timestamps import instant
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import PADDING
from timeclust.store.events import NO_QUERY, NO_TAG
from timeclust.store.record import Bytes, Int32, Int64, Strings
from timeclust.store.string_table import StringTable, forget_last, intern, string_table, strings_in

_SHORTEST_LINE = 8  # Of those that can match: it takes more than that to tell the time.
_LINES_A_CHECK = 256  # Of whether the hash tables have room.
_LARGEST_SIZE = 1 << 40  # So that no sum of sizes can overflow.

# A row's outcome is one of these, or else the number of the alternative that matched.
BLANK = -1
TOO_LONG = -2
MALFORMED = -3
MOVED = -4  # Counted in another batch.

ROW = np.dtype(
    [
        ("time", np.int64),
        ("size", np.int64),
        ("start", np.int32),
        ("visitor", np.int32),
        ("target", np.int32),
        ("agent", np.int32),  # -1 where not logged, as for the referrer.
        ("referrer", np.int32),
        ("referrer_path", np.int32),  # -1 where there is none, as for the login.
        ("login", np.int32),
        ("offset", np.int16),
        ("status", np.int16),
        ("outcome", np.int8),
        ("method", np.uint8),
        ("query", np.uint8),
        ("tag", np.uint8),
        ("asker", np.uint8),  # As in marks.py.
    ],
    align=True,
)
Rows = NDArray[Any]


@dataclass(frozen=True)
class Batch:
    """One row per line. Its ids point into the batch's own distinct strings."""

    rows: Rows
    n_read: int  # The rows that are requests...
    n_zoneless: int  # ...and those of them whose time is on the wall clock.
    visitors: Strings
    targets: Strings
    agents: Strings
    referrers: Strings
    referrer_paths: Strings
    logins: Strings


class _Reading(NamedTuple):
    """How lines are to be read."""

    program: Program
    kept: Kept
    names_assets: bool


class _Tables(NamedTuple):
    visitors: StringTable
    targets: StringTable
    agents: StringTable
    referrers: StringTable
    referrer_paths: StringTable
    logins: StringTable
    referring_urls: StringTable  # Only so that each is cut into its host and path once.


class _Scratch(NamedTuple):
    key: Bytes
    referrer_parts: Int32  # The ids of each referring URL's host and path.


class _Workspace(threading.local):
    """Each thread's buffers. Fresh pages for every block would cost as much as scanning it."""

    def __init__(self) -> None:
        self.n_lines = self.size = -1

    def cleared(self, n_lines: int, size: int, *, is_like_last: bool) -> tuple[_Tables, _Scratch]:
        """If the block `is_like_last`, tables have only the slots that it should need, which then stay in the cache."""
        n_lines = min(n_lines, size // _SHORTEST_LINE) + _LINES_A_CHECK
        if n_lines > self.n_lines or size > self.size:
            self.n_lines = max(self.n_lines, n_lines + n_lines // 4)
            self.size = max(self.size, size + size // 4)
            # A key holds a field at most twice, and a few separators. The other strings are one field.
            key_size = 2 * self.size + 4 * self.n_lines
            sizes = (key_size, key_size, *[self.size] * 5)
            self.tables = _Tables(*(string_table(self.n_lines, each) for each in sizes))
            self.scratch = _Scratch(np.empty(key_size + PADDING, np.uint8), np.empty((self.n_lines, 2), np.int32))
        tables = []
        for table in self.tables:
            n_slots = 1 << (3 * (int(table.size[0]) + _LINES_A_CHECK)).bit_length()
            slots = table.slots[:n_slots] if is_like_last else table.slots
            slots.view(np.uint8).fill(0)
            table.size[0] = 0
            tables.append(StringTable(table.data, table.offsets, slots, table.size))
        return _Tables(*tables), self.scratch


_WORKSPACE = _Workspace()


_NOTHING_KEPT = Kept.of([])


def scan(block: Block, program: Program, kept: Kept = _NOTHING_KEPT, *, names_assets: bool = True) -> Batch:
    """Scan a padded block. Without `names_assets`, assets that were served may share a target, which is quicker."""
    text = np.frombuffer(block, np.uint8)
    size = len(text) - PADDING
    ends, has_nul = line_ends(text)
    rows = np.empty(len(ends), ROW)
    reading = _Reading(program, kept, names_assets)
    for is_like_last in (True, False):
        tables, scratch = _WORKSPACE.cleared(len(rows), size, is_like_last=is_like_last)
        slots = np.full(op.ALL_SLOTS, op.UNSET)
        n_read, n_zoneless = _scan(text, ends, has_nul, reading, rows, tables, slots, scratch)
        if n_read != FAIL:
            break
    return Batch(rows, n_read, n_zoneless, *map(strings_in, tables[:-1]))


@inlined
def _is_logged(text: Bytes, slots: Int64, slot: int) -> bool:
    start = slots[slot]
    return start != op.UNSET and not (slots[slot + 1] == start + 1 and text[start] == op.NOT_LOGGED)


@inlined
def _fill_target(row: Any, text: Bytes, reading: _Reading, targets: StringTable, slots: Int64, key: Bytes) -> None:
    """Fill in the row's target, and what its query shows."""
    split_url(text, slots, reading.program)
    may_share = not reading.names_assets and row["status"] < 400
    shared = asset_slot(text, slots[op.URL], slots[op.URL + 1]) if may_share else FAIL
    if shared != FAIL and slots[shared] != op.UNSET:
        row["target"] = slots[shared]
        row["query"] = NO_QUERY
        row["tag"] = NO_TAG
        return
    source, start, end, n_kept = target_key(text, slots, reading.kept, key)
    row["target"] = intern(targets, source, start, end)
    row["query"], row["tag"] = judge_query(text, slots, n_kept)
    if shared != FAIL:
        slots[shared] = row["target"]


@inlined
def _fill_referrer(row: Any, text: Bytes, kept: Kept, tables: _Tables, slots: Int64, scratch: _Scratch) -> None:
    n_known = tables.referring_urls.size[0]
    url = intern(tables.referring_urls, text, slots[op.REFERRER], slots[op.REFERRER + 1])
    parts = scratch.referrer_parts[np.uint64(url)]
    if url == n_known:
        start, end = referring_host(text, slots)
        parts[0] = intern(tables.referrers, text, start, end)
        source, start, end = referring_path(text, end, slots[op.REFERRER + 1], kept, scratch.key)
        parts[1] = intern(tables.referrer_paths, source, start, end) if start < end else -1
    row["referrer"] = parts[0]
    row["referrer_path"] = parts[1]


@inlined
def _fill(row: Any, text: Bytes, reading: _Reading, tables: _Tables, slots: Int64, scratch: _Scratch) -> bool:
    row["time"] = instant(slots, reading.program.utc)
    if row["time"] == FAIL or (slots[op.REQUEST] != op.UNSET and not split_request(text, slots)):
        return False
    source, start, end = visitor_key(text, slots, reading.program.identity, scratch.key)
    if start >= end:
        return False
    n_visitors = tables.visitors.size[0]
    row["visitor"] = intern(tables.visitors, source, start, end)
    if row["visitor"] == n_visitors and not has_plain_client(source, start, end):
        forget_last(tables.visitors, source, start, end)
        return False
    row["status"] = 200 if slots[op.STATUS] == op.UNSET else min(slots[op.STATUS], 999)
    _fill_target(row, text, reading, tables.targets, slots, scratch.key)
    row["offset"] = slots[op.OFFSET]
    row["method"] = method_of(text, slots)
    row["size"] = min(max(0, slots[op.SIZE]), _LARGEST_SIZE)
    row["asker"] = asker(slots)
    row["agent"] = row["referrer"] = row["referrer_path"] = row["login"] = -1
    if _is_logged(text, slots, op.AGENT):
        start = slots[op.AGENT]
        end = slots[op.AGENT + 1] if is_given(text, slots, op.AGENT) else start
        row["agent"] = intern(tables.agents, text, start, end)
    if _is_logged(text, slots, op.REFERRER):
        _fill_referrer(row, text, reading.kept, tables, slots, scratch)
    # With 401, the name is only what the client claimed.
    if is_given(text, slots, op.AUTH) and row["status"] != 401:
        row["login"] = intern(tables.logins, text, slots[op.AUTH], slots[op.AUTH + 1])
    return True


@inlined
def _is_crowded(tables: _Tables) -> bool:
    is_crowded = False
    for table in tables:
        is_crowded |= 4 * (table.size[0] + _LINES_A_CHECK) > 3 * len(table.slots)
    return is_crowded


@kernel
def _scan(
    text: Bytes,
    ends: Int32,
    has_nul: bool,
    reading: _Reading,
    rows: Rows,
    tables: _Tables,
    slots: Int64,
    scratch: _Scratch,
) -> tuple[int, int]:
    """Fill the rows, and count the requests and those that lack a zone. It gives FAIL if a table is too small."""
    program = reading.program
    next_line = n_read = n_zoneless = 0
    for line in range(len(rows)):
        if line % _LINES_A_CHECK == 0 and _is_crowded(tables):
            return FAIL, 0
        row = rows[line]
        end = int(ends[line])
        row["start"] = start = next_line
        next_line = end + 1
        if has_nul:
            # A crash or `copytruncate` leaves a run of NULs, and the next whole line follows it.
            start = find_last(text, start, trimmed(text, start, end)[1], NUL) + 1
        if end - start > LONGEST_LINE:
            row["outcome"] = TOO_LONG
            continue
        start, end = trimmed(text, start, end)
        if start == end or text[start] == HASH:
            row["outcome"] = BLANK
            continue
        row["outcome"] = MALFORMED
        for alternative in range(len(program.starts)):
            matched = alternative == 0 and program.is_combined and match_combined(text, start, end, slots)
            matched = matched or match(text, start, end, program, program.starts[alternative], slots)
            if matched and _fill(row, text, reading, tables, slots, scratch):
                row["outcome"] = alternative
                n_read = n_read + 1
                n_zoneless = n_zoneless + (slots[op.OFFSET] == op.UNSET)
                break
    return n_read, n_zoneless
