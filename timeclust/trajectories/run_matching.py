"""Optimal matching run by run, in a time that follows the number of runs and not their length.

The table of savings in `optimal_matching` falls into blocks, one for each pair of runs, and within a block every cell
has the same gain. Along a block's side the saving rises in a few straight pieces, and its bottom and right sides
follow from its top and left ones. So only those pieces are kept. Gains are integers, which makes the result exact.
"""

from typing import NamedTuple

import numpy as np

from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32, Int64
from timeclust.trajectories.optimal_matching import Savings
from timeclust.trajectories.runs import END, STATE, Runs

_TASKS_A_JOB = 16
# A side is a list of points. Each has its place along the side, the saving there, and the slope that leads to it.
_PLACE = 0
_SAVED = 1
_SLOPE = 2


class _Work(NamedTuple):
    """One thread's gains and buffers."""

    row_of: Int32  # Each state's row of `gains`.
    gains: Int64
    whole_gain: int  # Of pairing a state with itself.
    points: Int64  # Room for three sides, and then for the one above each of a column's runs.
    tops: Int64  # The last point of each of those.


def matching_by_runs(rows: Runs, columns: Runs, savings: Savings, jobs: int = 1) -> Floats:
    """The cost from each of `rows` to each of `columns`."""
    out = np.zeros((rows.n_rows, columns.n_rows))
    length = rows.n_windows
    gains = (savings.table / savings.step).astype(np.int64)
    size = -(-rows.n_rows // (jobs * _TASKS_A_JOB))

    def fill(start: int) -> None:
        points = np.empty((5 * (length + 1), 3), np.int64)
        tops = np.empty(length, np.int64)
        work = _Work(savings.row_of, gains, int(gains[0, 0]), points, tops)
        _fill(rows, start, min(start + size, rows.n_rows), columns, rows is columns, work, out)

    list(on_threads(fill, range(0, rows.n_rows, size), jobs))
    out *= savings.step
    return out


@inlined
def _begin(points: Int64, first: int) -> int:
    """Start a side at `first`, and return that as its last point."""
    points[first, _PLACE] = 0
    points[first, _SAVED] = 0
    points[first, _SLOPE] = -1
    return first


@inlined
def _push(points: Int64, last: int, place: int, slope: int) -> int:
    """Continue a side at this slope up to `place`. Returns its last point."""
    if place > points[last, _PLACE]:
        saved = points[last, _SAVED] + slope * (place - points[last, _PLACE])
        last += slope != points[last, _SLOPE]
        points[last, _PLACE] = place
        points[last, _SAVED] = saved
        points[last, _SLOPE] = slope
    return last


@inlined
def _push_higher(
    points: Int64, last: int, start: int, end: int, lead: int, slope: int, other_slope: int
) -> tuple[int, int]:
    """Continue a side up to `end` along the higher of two lines: its own, and one that is `lead` lower at `start`.

    Returns its last point, and the lead that is left.
    """
    closing = other_slope - slope
    if lead >= closing * (end - start):
        return _push(points, last, end, slope), lead - closing * (end - start)
    if lead:
        steps = lead // closing
        last = _push(points, last, start + steps, slope)
        last = _push(points, last, start + steps + 1, other_slope - (lead - steps * closing))
    return _push(points, last, end, other_slope), 0


@inlined
def _bottom(points: Int64, top: int, top_last: int, left: int, left_last: int, gain: int, first: int) -> int:
    """Write a block's bottom side from `first` on, and return its last point. Swap top and left for its right side."""
    width = points[top_last, _PLACE]
    height = points[left_last, _PLACE]
    last = _begin(points, first)
    lead = 0
    place = 0
    # Paths from the left side: the further along the bottom they end, the higher up they can have begun.
    for point in range(left_last, left, -1):
        end = min(width, height - points[point - 1, _PLACE])
        last, lead = _push_higher(points, last, place, end, lead, 0, gain - points[point, _SLOPE])
        place = end
    # Paths from a piece of the top: they follow it or cross the block, whichever is steeper, and then do the other.
    for point in range(top + 1, top_last + 1):
        start = points[point - 1, _PLACE]
        stop = points[point, _PLACE]
        own = points[point, _SLOPE]
        steep = max(own, gain)
        gentle = min(own, gain)
        knee = stop if own > gain else start + height
        at_knee = points[point - 1, _SAVED] + steep * (knee - start) - points[left_last, _SAVED]
        # Once they overtake the earlier paths they stay ahead, so go back to where they are still behind.
        place = points[last, _PLACE]
        slope = 0
        while True:
            lead = points[last, _SAVED] - at_knee - (steep if place < knee else gentle) * (place - knee)
            if lead >= 0:
                break
            slope = points[last, _SLOPE]
            place = max(start, points[last - 1, _PLACE])
            last = _push(points, last - 1, place, slope)
        if place < knee:
            last, lead = _push_higher(points, last, place, min(width, knee), lead, slope, steep)
            place = min(width, knee)
        last, _ = _push_higher(points, last, place, min(width, stop + height), lead, slope, gentle)
    return last


@inlined
def _without_shifts(row: Int32, column: Int32, work: _Work) -> int:
    """The cost of pairing each window with the same one."""
    cost = down = across = place = 0
    while down < len(row):
        end = min(row[down, END], column[across, END])
        gain = work.gains[work.row_of[row[down, STATE]], work.row_of[column[across, STATE]]]
        cost = cost + (work.whole_gain - gain) * (end - place)
        place = end
        down = down + (row[down, END] == end)
        across = across + (column[across, END] == end)
    return cost


@inlined
def _cost(row: Int32, column: Int32, work: _Work) -> int:
    """The cost between two trajectories, block by block."""
    points = work.points
    tops = work.tops
    length = row[-1, END]
    # A shift by one window costs a deletion and an insertion, so the cheapest path keeps within this of the diagonal.
    reach = _without_shifts(row, column, work) // max(1, work.whole_gain)
    left = 0
    right = length + 1
    bottom = 2 * (length + 1)
    first_top = 3 * (length + 1)
    start = 0
    for across in range(len(column)):
        tops[across] = _push(points, _begin(points, first_top + start + across), column[across, END] - start, 0)
        start = column[across, END]
    above = near = 0
    for down in range(len(row)):
        below = row[down, END]
        gains = work.gains[work.row_of[row[down, STATE]]]
        left_last = _push(points, _begin(points, left), below - above, 0)
        while column[near, END] <= above - reach:
            near += 1
        across = near
        start = column[near - 1, END] if near else 0
        while start < min(length, below + reach):
            top = first_top + start + across
            top_last = tops[across]
            gain = gains[work.row_of[column[across, STATE]]]
            bottom_last = _bottom(points, top, top_last, left, left_last, gain, bottom)
            start = column[across, END]
            if start < min(length, below + reach):
                left_last = _bottom(points, left, left_last, top, top_last, gain, right)
                left, right = right, left
            for point in range(1, bottom_last - bottom + 1):
                for part in range(3):
                    points[top + point, part] = points[bottom + point, part]
            tops[across] = top + bottom_last - bottom
            across += 1
        above = below
    cost = work.whole_gain * length
    for across in range(len(column)):
        cost -= points[tops[across], _SAVED]
    return cost


@kernel
def _fill(rows: Runs, start: int, stop: int, columns: Runs, mirror: bool, work: _Work, out: Floats) -> None:
    for row in range(start, stop):
        own = rows.cells[rows.starts[row] : rows.stops[row]]
        for column in range(row if mirror else 0, out.shape[1]):
            out[row, column] = _cost(own, columns.cells[columns.starts[column] : columns.stops[column]], work)
            if mirror:
                out[column, row] = out[row, column]
