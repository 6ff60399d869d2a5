"""Optimal matching between trajectories of one length: the cheapest edits, where each has a cost of its own.

Deleting one trajectory and inserting the other costs a fixed amount, and pairing two states saves two indels less
their substitution. The table holds the greatest saving, which takes one addition a cell where the textbook's takes
three. A few trajectories are the patterns, one to each lane of a vector, and each other one in turn is the text.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from timeclust.runtime.jit import kernel
from timeclust.runtime.simd import DEPTH, LANES, align
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Costs
from timeclust.store.record import Floats, Int32, Int64

_PATTERNS_A_TASK = 4 * LANES
_MOST_KEPT_LINES = 32


class _Texts(NamedTuple):
    """The texts in sorted order. Where one begins as the one before it did, the top of that table is reused."""

    rows: Int64  # Each one's row of the result.
    states: Int32  # Padded to whole steps of DEPTH, with a state that saves nothing.
    shared: Int64  # The steps that it has in common with the one before.
    lines: Int64  # Which line of the table holds the result of each number of steps.


class Savings(NamedTuple):
    """What pairing two states saves, against deleting one and inserting the other."""

    row_of: Int32  # Each state's row and column of the table.
    table: Floats
    step: float  # Each saving is a multiple of this power of two, so that sums are exact in any order.

    @classmethod
    def of(cls, costs: Costs, states: Int64, n_windows: int) -> "Savings":
        substitution = costs.among(states)
        row_of = np.zeros(states[-1] + 1, np.int32)
        row_of[states] = np.arange(len(states))
        # A dearer indel would go just as unused, and its savings would drown the costs in rounding.
        indel = min(costs.indel, n_windows * substitution.max())
        step = math.ulp(2.0 * indel * n_windows) * 2
        return cls(row_of, np.round(np.maximum(0.0, 2.0 * indel - substitution) / step) * step, step)


def matching_between(
    rows: Int32, columns: Int32, savings: Savings, jobs: int = 1, dtype: DTypeLike = np.float64
) -> NDArray[Any]:
    """The cost from each of `rows` to each of `columns`."""
    out = np.zeros((len(rows), len(columns)), dtype)
    length = rows.shape[1]
    symmetric = rows is columns
    texts = _sorted(savings.row_of[rows], len(savings.table))
    whole = float(length * savings.table[0, 0])
    places = texts.rows if symmetric else np.arange(len(columns))
    size = min(_PATTERNS_A_TASK, LANES * -(-len(places) // (jobs * LANES)))

    def fill(start: int) -> None:
        # What pairing each state with each place of each pattern saves. The last state is the padding.
        gains = _aligned(len(savings.table) + 1, length * LANES)
        by_lane = gains[:-1].reshape(len(savings.table), length, LANES)
        table = _aligned(int(texts.lines.max()) + 1, length * LANES)
        for first in range(start, min(start + size, len(places)), LANES):
            own = places[first : first + LANES]
            by_lane[:, :, : len(own)] = savings.table.take(savings.row_of[columns[own].T], axis=1)
            _fill(texts, first if symmetric else 0, gains, table, whole, own, symmetric, out)

    list(on_threads(fill, range(0, len(places), size), jobs))
    return out


def _sorted(rows: Int32, padding: int) -> _Texts:
    """Sort the texts, and plan which lines of the table each can take over from the one before."""
    order = np.lexsort(rows.T[::-1])
    n_steps = -(-rows.shape[1] // DEPTH)
    states = np.full((len(rows), n_steps * DEPTH), padding, np.int32)
    states[:, : rows.shape[1]] = rows[order]
    shared = np.append(0, np.logical_and.accumulate(states[1:] == states[:-1], axis=1).sum(axis=1) // DEPTH)
    shared -= shared % -(-n_steps // _MOST_KEPT_LINES)
    # A line that some text starts from is kept. The others overwrite one another.
    lines = np.zeros(n_steps + 1, np.int64)
    kept = np.unique(shared)
    lines[kept] = 1 + np.arange(len(kept))
    return _Texts(order, states, shared, lines)


def _aligned(n_lines: int, width: int) -> Floats:
    """Zeros, placed so that no vector straddles two cache lines."""
    room = np.zeros(n_lines * width + LANES)
    start = -room.ctypes.data // room.itemsize % LANES
    return room[start : start + n_lines * width].reshape(n_lines, width)


@kernel
def _fill(
    texts: _Texts, first: int, gains: Floats, table: Floats, whole: float, columns: Int64, mirror: bool, out: Floats
) -> None:
    """Write the cost from each text, from `first` on, to the patterns of `gains`: `whole` less the best saving."""
    saved = table[texts.lines[-1], table.shape[1] - LANES :]
    for text in range(first, len(texts.rows)):
        for step in range(texts.shared[text] if text > first else 0, len(texts.lines) - 1):
            align(table[texts.lines[step]], table[texts.lines[step + 1]], gains, texts.states[text, step * DEPTH :])
        for lane in range(len(columns)):
            out[texts.rows[text], columns[lane]] = whole - saved[lane]
            if mirror:
                out[columns[lane], texts.rows[text]] = whole - saved[lane]
