"""Counting lines by hour."""

from typing import Any

import numpy as np

from timeclust.logs.rules.agents import DECLARED_ROBOT
from timeclust.logs.rules.pages import KIND, PAGE
from timeclust.logs.scanner.scan import Rows
from timeclust.runtime.jit import inlined, kernel
from timeclust.store.hourly import (
    CLIENT_ERRORS,
    HOUR,
    KIND_BITS,
    LINES,
    NAME_BITS,
    ROBOTS,
    SERVER_ERRORS,
    Hourly,
    HourRows,
)
from timeclust.store.record import Int32, Int64, Strings
from timeclust.store.strings import taken

_SLOTS = 1024
# The row of each recent key, and the rows' keys and amounts.
_Table = tuple[Int64, Int64, Int64]


class HourCounter:
    def __init__(self) -> None:
        self.parts: list[HourRows] = []
        self.keys = np.empty(0, np.int64)
        self.amounts = np.empty((0, 2), np.int64)  # Each key's lines and bytes.

    def add(self, rows: Rows, targets: Int32, agents: Int32) -> None:
        """`targets` and `agents` have a kind and a name's id for each of the batch's strings."""
        # A line is of three kinds at most. Spare rows take no memory until they are written.
        if len(self.keys) < 3 * len(rows) + 2:
            self.keys = np.empty(4 * len(rows) + 2, np.int64)
            self.amounts = np.empty((len(self.keys), 2), np.int64)
        size = _count(rows, targets, agents, (np.zeros(_SLOTS, np.int64), self.keys, self.amounts))
        self.parts.append(HourRows.summed(self.keys[1:size], *self.amounts[1:size].T))

    def hourly(self, pages: Strings, agents: Strings) -> Hourly:
        rows = HourRows.concatenate(self.parts)
        names = list[str]()
        for strings, own in ((pages, rows.kind != ROBOTS), (agents, rows.kind == ROBOTS)):
            used, places = np.unique(rows.name[own], return_inverse=True)
            rows.name[own] = len(names) + places
            names += taken(strings, used).tolist()
        return Hourly.of(rows, names)


@inlined
def _note(hour: int, kind: int, name: int, n_lines: int, n_bytes: int, table: _Table, size: int) -> int:
    """Add to a key's row, and return the number of rows. A key that the slots have forgotten takes a new one."""
    slots, keys, amounts = table
    key = (hour << KIND_BITS | kind) << NAME_BITS | name
    slot = (hour * 148 + name * 4 + kind) & (_SLOTS - 1)
    if keys[slots[slot]] != key:
        slots[slot] = size
        keys[size] = key
        amounts[size, 0] = amounts[size, 1] = 0
        size += 1
    amounts[slots[slot], 0] += n_lines
    amounts[slots[slot], 1] += n_bytes
    return size


@kernel
def _count(rows: Any, targets: Int32, agents: Int32, table: _Table) -> int:
    # Empty slots point at row 0, which matches no key.
    table[1][0] = -1
    size = 1
    # Nearly every line is in the hour of the one before, and is only counted here until the hour changes.
    hour = waiting_lines = waiting_bytes = 0
    for row in rows:
        if row["outcome"] < 0:
            continue
        time = int(row["time"])
        status = row["status"]
        if not hour * HOUR <= time < (hour + 1) * HOUR:
            size = _note(hour, LINES, 0, waiting_lines, waiting_bytes, table, size)
            hour = time // HOUR
            waiting_lines = waiting_bytes = 0
        waiting_lines += 1
        waiting_bytes += row["size"]
        if 500 <= status < 600:
            page = int(targets[row["target"], 1]) if targets[row["target"], 0] & KIND == PAGE else 0
            size = _note(hour, SERVER_ERRORS, page, 1, row["size"], table, size)
        elif 400 <= status < 500:
            size = _note(hour, CLIENT_ERRORS, 0, 1, row["size"], table, size)
        if row["agent"] >= 0 and agents[row["agent"], 0] == DECLARED_ROBOT:
            size = _note(hour, ROBOTS, int(agents[row["agent"], 1]), 1, row["size"], table, size)
    return _note(hour, LINES, 0, waiting_lines, waiting_bytes, table, size)
