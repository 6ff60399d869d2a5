"""Optimal matching between trajectories of one length: the cheapest edits, where each has a cost of its own.

Deleting one trajectory and inserting the other costs a fixed amount, and pairing two states saves two indels less
their substitution. The table holds the greatest saving, which takes one addition a cell where the textbook's takes
three. A few trajectories are the patterns, one to each lane of a vector, and each other one in turn is the text.
Where the costs are round enough, savings are counted in 16 bits, which gives four times the lanes of doubles.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from timeclust.runtime.jit import kernel
from timeclust.runtime.simd import DEPTH, VECTOR, align
from timeclust.runtime.vectors import aligned_zeros
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Costs
from timeclust.store.record import Floats, Int32, Int64

_VECTORS_A_TASK = 4
_MOST_KEPT_LINES = 32


class _Texts(NamedTuple):
    """The texts in sorted order. Where one begins as the one before it did, the top of that table is reused."""

    rows: Int64  # Each one's row of the result.
    states: Int32  # Padded to whole steps of DEPTH, with a state that saves nothing.
    shared: Int64  # The steps that it has in common with the one before.
    lines: Int64  # Which line of the table holds the result of each number of steps.


class _Work(NamedTuple):
    """One thread's buffers, for one pattern in each lane."""

    gains: NDArray[Any]  # What pairing each state with each place of each pattern saves. The last is the padding.
    table: NDArray[Any]  # Line by place and lane.
    lanes: int
    unit: float  # What a 1 in those stands for.
    whole: float  # The cost where nothing is saved.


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

    def narrowed(self, length: int) -> tuple[NDArray[Any], float]:
        """The table in the narrower type that holds a sum of `length` savings exactly, and what a 1 in it saves."""
        steps = (self.table / self.step).astype(np.int64)
        common = max(1, int(np.gcd.reduce(steps, axis=None)))
        if length * (int(steps.max()) // common) <= np.iinfo(np.uint16).max:
            return (steps // common).astype(np.uint16), common * self.step
        return self.table, 1.0


def matching_between(
    rows: Int32, columns: Int32, savings: Savings, jobs: int = 1, dtype: DTypeLike = np.float64
) -> NDArray[Any]:
    """The cost from each of `rows` to each of `columns`."""
    out = np.zeros((len(rows), len(columns)), dtype)
    length = rows.shape[1]
    symmetric = rows is columns
    texts = _sorted(savings.row_of[rows], len(savings.table))
    saving_of, unit = savings.narrowed(length)
    lanes = VECTOR // saving_of.itemsize
    places = texts.rows if symmetric else np.arange(len(columns))
    size = lanes * min(_VECTORS_A_TASK, -(-len(places) // (jobs * lanes)))

    def fill(start: int) -> None:
        gains = aligned_zeros((len(saving_of) + 1, length * lanes), saving_of.dtype)
        by_lane = gains[:-1].reshape(len(saving_of), length, lanes)
        table = aligned_zeros((int(texts.lines.max()) + 1, length * lanes), saving_of.dtype)
        work = _Work(gains, table, lanes, unit, float(length * savings.table[0, 0]))
        for first in range(start, min(start + size, len(places)), lanes):
            own = places[first : first + lanes]
            by_lane[:, :, : len(own)] = saving_of.take(savings.row_of[columns[own].T], axis=1)
            _fill(texts, first if symmetric else 0, work, own, symmetric, out)

    list(on_threads(fill, range(0, len(places), size), jobs))
    return out


def _sorted(rows: Int32, padding: int) -> _Texts:
    """Sort the texts, and plan which lines of the table each can take over from the one before."""
    # Any order will do in which texts that begin alike are together, and whole rows sort soonest as bytes.
    narrow = rows.astype(np.min_scalar_type(padding), order="C")
    order = np.argsort(narrow.view(f"V{narrow[0].nbytes}")[:, 0])
    n_steps = -(-rows.shape[1] // DEPTH)
    states = np.full((len(rows), n_steps * DEPTH), padding, np.int32)
    states[:, : rows.shape[1]] = rows[order]
    differs = states[1:] != states[:-1]
    shared = np.append(0, np.where(differs.any(axis=1), differs.argmax(axis=1) // DEPTH, n_steps))
    shared -= shared % -(-n_steps // _MOST_KEPT_LINES)
    # A line that some text starts from is kept. The others overwrite one another.
    lines = np.zeros(n_steps + 1, np.int64)
    kept = np.unique(shared)
    lines[kept] = 1 + np.arange(len(kept))
    return _Texts(order, states, shared, lines)


@kernel
def _fill(texts: _Texts, first: int, work: _Work, columns: Int64, mirror: bool, out: Floats) -> None:
    """Write the cost from each text, from `first` on, to the patterns of `work`."""
    table = work.table
    saved = table[texts.lines[-1], table.shape[1] - work.lanes :]
    for text in range(first, len(texts.rows)):
        for step in range(texts.shared[text] if text > first else 0, len(texts.lines) - 1):
            states = texts.states[text, step * DEPTH :]
            align(table[texts.lines[step]], table[texts.lines[step + 1]], work.gains, states)
        row = texts.rows[text]
        if mirror:
            for lane in range(len(columns)):
                out[row, columns[lane]] = out[columns[lane], row] = work.whole - work.unit * saved[lane]
        else:
            # These columns are neighbours, and a loop that knows so is vectorised.
            costs = out[row, columns[0] :]
            for lane in range(len(columns)):
                costs[lane] = work.whole - work.unit * saved[lane]
