"""Optimal matching between trajectories of one length: the cheapest edits, where each has a cost of its own.

Deleting one trajectory and inserting the other costs a fixed amount, and pairing two states saves two indels less
their substitution. The table holds the greatest saving, which takes one addition a cell where the textbook's takes
three. A few trajectories are the patterns, one to each lane of a vector, and each other one in turn is the text.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from timeclust.runtime.kernels import kernel
from timeclust.runtime.machine import DEPTH, LANES, align
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32, Int64

_PATTERNS_A_TASK = 4 * LANES


class _Texts(NamedTuple):
    """In sorted order, where each begins much as the one before it did, so that the top of its table stands."""

    rows: Int64  # Each one's row of the result.
    states: Int32  # Padded to whole steps of DEPTH, with a state that saves nothing.
    shared: Int64  # The steps that it has in common with the one before.
    lines: Int64  # Which line of the table holds the result of each number of steps.


def matching_between(
    rows: Int32, columns: Int32, substitution: Floats, indel: float, jobs: int = 1, dtype: DTypeLike = np.float64
) -> NDArray[Any]:
    """The cost from each of `rows` to each of `columns`. Their states index `substitution`, which is symmetric."""
    out, length, symmetric = np.zeros((len(rows), len(columns)), dtype), rows.shape[1], rows is columns
    if not out.size or not length:
        return out
    # A dearer indel would go just as unused, and its savings would drown the costs in rounding.
    indel = min(indel, length * substitution.max())
    savings = np.ascontiguousarray(2.0 * indel - substitution)
    # Added up as the table does, so that equal trajectories come to exactly 0.
    whole = float(np.cumsum(np.full(length, 2.0 * indel))[-1])
    texts = _sorted(rows, len(savings))
    places = texts.rows if symmetric else np.arange(len(columns))

    def fill(start: int) -> None:
        gains, table = (_aligned(size, length * LANES) for size in (len(savings) + 1, int(texts.lines.max()) + 1))
        for first in range(start, min(start + _PATTERNS_A_TASK, len(places)), LANES):
            own = places[first : first + LANES]
            _lay_out(np.ascontiguousarray(columns[own]), savings, gains)
            _fill(texts, first if symmetric else 0, gains, table, whole, own, symmetric, out)

    list(on_threads(fill, range(0, len(places), _PATTERNS_A_TASK), jobs))
    return out


def _sorted(rows: Int32, padding: int) -> _Texts:
    order, n_steps = np.lexsort(rows.T[::-1]), -(-rows.shape[1] // DEPTH)
    states = np.full((len(rows), n_steps * DEPTH), padding, np.int32)
    states[:, : rows.shape[1]] = rows[order]
    shared = np.append(0, np.logical_and.accumulate(states[1:] == states[:-1], axis=1).sum(axis=1) // DEPTH)
    # A line that some text starts from is kept. The others overwrite one another.
    lines, kept = np.zeros(n_steps + 1, np.int64), np.unique(shared)
    lines[kept] = 1 + np.arange(len(kept))
    return _Texts(order, states, shared, lines)


def _aligned(n_lines: int, width: int) -> Floats:
    """Zeros, placed so that no vector straddles two cache lines."""
    room = np.zeros(n_lines * width + LANES)
    start = -room.ctypes.data // room.itemsize % LANES
    return room[start : start + n_lines * width].reshape(n_lines, width)


@kernel
def _lay_out(patterns: Int32, savings: Floats, gains: Floats) -> None:
    """For each state, what pairing it with each place of each pattern saves."""
    for state in range(len(savings)):
        for place in range(patterns.shape[1]):
            for lane in range(len(patterns)):
                gains[state, place * LANES + lane] = savings[state, patterns[lane, place]]


@kernel
def _fill(
    texts: _Texts, first: int, gains: Floats, table: Floats, whole: float, columns: Int64, mirror: bool, out: Floats
) -> None:
    saved = table[texts.lines[-1], table.shape[1] - LANES :]
    for text in range(first, len(texts.rows)):
        for step in range(texts.shared[text] if text > first else 0, len(texts.lines) - 1):
            align(table[texts.lines[step]], table[texts.lines[step + 1]], gains, texts.states[text, step * DEPTH :])
        for lane in range(len(columns)):
            out[texts.rows[text], columns[lane]] = whole - saved[lane]
            if mirror:
                out[columns[lane], texts.rows[text]] = whole - saved[lane]
