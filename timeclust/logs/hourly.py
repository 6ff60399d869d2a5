"""Counting lines by hour, and adding such counts up so that a copy of a log adds nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from timeclust.logs.rules.agents import DECLARED_ROBOT
from timeclust.logs.rules.pages import KIND, PAGE
from timeclust.logs.scanner.scan import Rows
from timeclust.runtime.kernels import inlined, kernel
from timeclust.store.events import Events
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
from timeclust.store.record import Floats, Int32, Int64, Strings
from timeclust.store.texts import locate, taken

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
        rows, names = HourRows.concatenate(self.parts), list[str]()
        for strings, own in ((pages, rows.kind != ROBOTS), (agents, rows.kind == ROBOTS)):
            used, places = np.unique(rows.name[own], return_inverse=True)
            rows.name[own] = len(names) + places
            names += taken(strings, used).tolist()
        return Hourly.of(rows, names)


def total_once(parts: Sequence[Events], times: Int64, repeats: Int64) -> Hourly:
    """The parts' counts, less the lines that each has in common with those before it.

    `times` are those of all the parts' views in turn, and `repeats` the sorted rows of them that repeat earlier ones.
    """
    is_repeat = np.zeros(len(times), bool)
    is_repeat[repeats] = True
    counted, start = list[Hourly](), 0
    for part in parts:
        own, hourly = slice(start, start + len(part.views)), part.hourly
        if is_repeat[own].any():
            counted = [Hourly.total(counted)]
            earlier = times[:start][~is_repeat[:start]]
            share = _share_in_common(hourly.rows.hour, earlier // HOUR, times[own] // HOUR, is_repeat[own])
            rows = hourly.rows
            common = np.rint(share * np.minimum(rows.lines, _lines_like(hourly, counted[0]))).astype(np.int64)
            common_bytes = np.rint(rows.bytes * (common / rows.lines)).astype(np.int64)
            hourly = hourly.replace(rows=rows.replace(lines=rows.lines - common, bytes=rows.bytes - common_bytes))
        counted.append(hourly)
        start = own.stop
    return Hourly.total(counted)


def _share_in_common(hours: Int32, old: Int64, new: Int64, is_repeat: np.ndarray) -> Floats:
    """For each hour, the share of the lesser side's views that are in both. All of them, where one holds the other."""
    n_old, n_new, n_both = (
        np.bincount(each, minlength=int(hours.max(initial=0)) + 1)[hours] for each in (old, new, new[is_repeat])
    )
    # An hour without views, as when every request failed, goes with the views on either side of it.
    order = np.argsort(new, kind="stable")
    after, beside = np.searchsorted(new[order], hours), np.pad(is_repeat[order], 1)
    fewest = np.minimum(n_old, n_new)
    return np.where(fewest > 0, n_both / np.maximum(fewest, 1), beside[after] | beside[after + 1])


def _lines_like(own: Hourly, other: Hourly) -> Int64:
    """For each row of `own`, the lines that `other` has of that hour, kind and name."""
    keys = own.rows.replace(name=locate(own.names, other.names)[own.rows.name]).keys()
    others = other.rows.keys()
    at = np.searchsorted(others, keys)
    return np.append(other.rows.lines, 0)[at] * (np.append(others, -1)[at] == keys)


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
        time, status = int(row["time"]), row["status"]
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
