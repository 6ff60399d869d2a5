"""Trajectories as runs of one state, so that their size follows users' changes and not the number of windows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import inlined, kernel
from timeclust.store.clusters import ABSENT, States
from timeclust.store.record import Int32, Int64, Strings, ranges
from timeclust.store.string_table import Interner
from timeclust.trajectories.options import FILLING

# The columns of `Runs.cells`.
STATE = 0
END = 1


class Runs(NamedTuple):
    """Trajectory i is `cells[starts[i]:stops[i]]`, so a selection shares its source's cells."""

    starts: Int64
    stops: Int64
    present: Int32  # The number of windows in which each trajectory has a state.
    cells: Int32  # Each run's STATE, and the window before which it ENDs.
    n_windows: int

    @property
    def n_rows(self) -> int:
        return len(self.starts)

    @property
    def n_runs(self) -> Int64:
        return self.stops - self.starts

    def take(self, rows: NDArray[Any] | slice) -> "Runs":
        return self._replace(starts=self.starts[rows], stops=self.stops[rows], present=self.present[rows])

    def states(self) -> Int64:
        """The states that occur, sorted."""
        return np.flatnonzero(np.bincount(self.cells[ranges(self.starts, self.stops), STATE]))

    def states_and_lengths(self) -> tuple[Int32, Int32]:
        """Each run's state and number of windows, one trajectory after another."""
        cells = self.cells.take(ranges(self.starts, self.stops), axis=0)
        ends = cells[:, END]
        # A trajectory's last run ends at `n_windows`, and the next one's first begins at 0.
        return cells[:, STATE], ends - np.roll(ends, 1) % self.n_windows

    def table(self) -> Int32:
        """One row for each trajectory, with one state per window."""
        return np.repeat(*self.states_and_lengths()).reshape(self.n_rows, self.n_windows)


def runs_of(states: States, users: NDArray[Any], n_windows: int, distance: str) -> Runs:
    """These users' trajectories as `distance` compares them: with absences filled in, or as a state."""
    firsts, lasts = states.rows_of(users)
    bounds = np.zeros(len(users) + 1, np.int64)
    present = (lasts - firsts).astype(np.int32)
    cells = np.empty((2 * int(present.sum()) + len(users), 2), np.int32)
    filling = distance in FILLING
    _encode(states.window, states.state, firsts, lasts, n_windows, filling, distance == "nearest", bounds, cells)
    present = np.full_like(present, n_windows) if filling else present
    return Runs(bounds[:-1], bounds[1:], present, cells[: bounds[-1]], n_windows)


def distinct_runs(states: States, users: NDArray[Any], n_windows: int, distance: str) -> tuple[Runs, Int32]:
    """`runs_of` without repeats, in order of first appearance, and which of those each user has."""
    runs = runs_of(states, users, n_windows, distance)
    offsets = np.append(0, runs.stops) * runs.cells.strides[0]
    distinct = Interner().add(Strings(runs.cells.view(np.uint8).reshape(-1), offsets))
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(distinct), prepend=-1))
    return runs.take(firsts), distinct


@inlined
def _extend(cells: Int32, start: int, stop: int, state: int, end: int) -> int:
    """Continue the trajectory in `cells[start:stop]` with `state` up to the window `end`. Returns its new stop."""
    if end > (cells[stop - 1, END] if stop > start else 0):
        if stop == start or cells[stop - 1, STATE] != state:
            stop += 1
        cells[stop - 1, STATE] = state
        cells[stop - 1, END] = end
    return stop


@kernel
def _encode(
    window: Int32,
    state: Int32,
    firsts: Int64,
    lasts: Int64,
    n_windows: int,
    filling: bool,
    from_nearest: bool,
    bounds: Int64,
    cells: Int32,
) -> None:
    """When `filling`, an absence takes the state before it or, `from_nearest`, the one after it if that is nearer."""
    for user in range(len(firsts)):
        start = stop = bounds[user]
        for row in range(firsts[user], lasts[user]):
            end = window[row] + 1
            if not filling:
                stop = _extend(cells, start, stop, ABSENT, window[row])
            elif row + 1 == lasts[user]:
                end = n_windows
            else:
                end = (window[row] + window[row + 1]) // 2 + 1 if from_nearest else window[row + 1]
            stop = _extend(cells, start, stop, state[row], end)
        bounds[user + 1] = _extend(cells, start, stop, ABSENT, n_windows)
