"""The distance between two trajectories, and the choice of a way to compute it.

`--distance` says what becomes of absences, and the costs say what each edit counts for. The second paper's distance is
`Distance("edit")`: an absence is a state like any other, and each edit costs 1. edit_distance.py computes that.

Work is estimated beforehand, in nanoseconds of a typical core, to choose a kernel and the sizes of samples. It comes
from fixed rates and is never timed, so that no result depends on the machine.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from timeclust.errors import DataError, OptionError, TooLittleData
from timeclust.store.clusters import Costs, Metaclusters, Paths, States
from timeclust.store.record import Floats, Int64, Singles
from timeclust.trajectories.edit_distance import distances_between, levenshtein_matrix
from timeclust.trajectories.optimal_matching import Savings, matching_between
from timeclust.trajectories.options import require_indel
from timeclust.trajectories.run_matching import matching_by_runs
from timeclust.trajectories.runs import Runs, distinct_runs, runs_of

# The most trajectories that `edit_distances` takes.
LARGEST_MATRIX = 50_000
# A fit may spend this much work on its distances or, if that is more, WORK_PER_TRAJECTORY for each distinct one.
BUDGET = 6e9
WORK_PER_TRAJECTORY = 64e3
# A task that would take more work than this, which is ten minutes, is refused.
MOST_WORK = 6e11
# The work of one step of each kernel: optimal matching, the edit distance, and matching by runs.
_WORK_PER_CELL = 0.06
_WORK_PER_WORD = 0.6
_WORK_PER_BLOCK = 80
# Work is estimated from this many trajectories.
_ESTIMATED_FROM = 256
# Up to this many windows, the whole table is about as quick as even a few runs.
_SHORT = 128
# The most trajectories that are worked on at once.
_TILE = 1024


@dataclass(frozen=True)
class Distance:
    """A way to compare trajectories."""

    name: str  # One of DISTANCES.
    costs: Costs = field(default_factory=Costs.unit)

    @classmethod
    def of(cls, model: Metaclusters) -> "Distance":
        """The distance that these metaclusters were fitted with."""
        return cls(model.options["distance"], model.exemplars.costs)

    def matrix(self, paths: Paths, users: Int64) -> Any:
        """The distance between each two of these users."""
        runs = runs_of(paths.states, users, len(paths.windows), self.name)
        require_feasible(runs, runs, runs.n_rows / 2, self.costs.are_unit)
        return self.between(runs, runs) if self.name == "relative" else self.edits(runs, runs)

    def between(self, rows: Runs, columns: Runs, jobs: int = 1, scales: Floats | None = None) -> Singles:
        """The distance from each row to each column, times the column's scale."""
        table: Singles = self.edits(rows, columns, jobs, np.float32).astype(np.float32, copy=False)
        if scales is not None:
            table *= scales.astype(np.float32)
        if self.name == "relative":
            # A few rows at a time, so that the divisors take little memory.
            for start in range(0, rows.n_rows, _TILE):
                part = slice(start, start + _TILE)
                table[part] /= np.add.outer(rows.present[part], columns.present, dtype=np.float32)
        return table

    def edits(self, rows: Runs, columns: Runs, jobs: int = 1, dtype: DTypeLike = np.float64) -> Any:
        """The cost of the cheapest edits from each row to each column: whole numbers where each costs 1.

        Long trajectories are compared tile by tile, each by the kernel that is quicker for it. Both give the same bits.
        """
        if rows.n_windows <= _SHORT:
            return self._by_table(rows, columns, jobs, dtype)
        dtype = np.min_scalar_type(rows.n_windows) if self.costs.are_unit else dtype
        out = np.empty((rows.n_rows, columns.n_rows), dtype)
        mirror = rows is columns
        column_tiles = _tiles(columns)
        row_tiles = column_tiles if mirror else _tiles(rows)
        for number, (row_places, some_rows) in enumerate(row_tiles):
            for column_places, some_columns in column_tiles[number:] if mirror else column_tiles:
                tile = self._tile(some_rows, some_columns, jobs)
                out[np.ix_(row_places, column_places)] = tile
                if mirror:
                    out[np.ix_(column_places, row_places)] = tile.T
        return out

    def _tile(self, rows: Runs, columns: Runs, jobs: int) -> NDArray[Any]:
        if _work_by_runs(rows, columns).mean() < _work_by_table(rows.n_windows, self.costs.are_unit):
            return matching_by_runs(rows, columns, self._savings(rows, columns), jobs)
        # Columns are the lanes of vectors, which a few would leave half empty.
        if columns.n_rows < min(rows.n_rows, 32):
            return self._by_table(columns, rows, jobs, np.float64).T
        return self._by_table(rows, columns, jobs, np.float64)

    def _by_table(self, rows: Runs, columns: Runs, jobs: int, dtype: DTypeLike) -> NDArray[Any]:
        """Compare window by window: by the edit distance if every edit costs 1, or else by optimal matching."""
        texts = rows.table()
        patterns = texts if columns is rows else columns.table()
        if self.costs.are_unit:
            return distances_between(texts, patterns, jobs)
        return matching_between(texts, patterns, self._savings(rows, columns), jobs, dtype)

    def _savings(self, rows: Runs, columns: Runs) -> Savings:
        return Savings.of(self.costs, np.union1d(rows.states(), columns.states()), rows.n_windows)


def _tiles(runs: Runs) -> list[tuple[Int64, Runs]]:
    """Groups of trajectories whose numbers of runs are within a factor of four: their places, and themselves."""
    scale = np.frexp(runs.n_runs)[1] // 2
    tiles = []
    for value in np.unique(scale):
        group = np.flatnonzero(scale == value)
        tiles += [(part, runs.take(part)) for part in np.array_split(group, math.ceil(len(group) / _TILE))]
    return tiles


def edit_distances(trajectories: ArrayLike, substitution: ArrayLike | None, indel: float, jobs: int) -> NDArray[Any]:
    """The n x n matrix for an (n, length) array of non-negative integers, which index `substitution`."""
    table = np.asarray(trajectories)
    if table.ndim != 2 or (table.size and (table.dtype.kind not in "iub" or table.min() < 0)):
        raise DataError(f"expected an (n, length) array of non-negative integers; got {table.dtype} {table.shape}")
    if len(table) > LARGEST_MATRIX:
        raise DataError(f"a full matrix takes at most {LARGEST_MATRIX:,} trajectories; got {len(table):,}")
    require_indel("indel", indel)
    if substitution is None and indel == 1:
        return levenshtein_matrix(table, jobs)
    substitution = None if substitution is None else _checked(substitution, int(table.max(initial=0)))
    if not table.size:
        return np.zeros((len(table), len(table)))
    # States are numbered from 1, since none of them means absent.
    used, states = np.unique(table.astype(np.uint64), return_inverse=True)
    ids = np.arange(1, len(used) + 1, dtype=np.int32)
    costs = Costs.unit(indel) if substitution is None else Costs(ids, substitution[np.ix_(used, used)].ravel(), indel)
    runs, row = distinct_runs(
        States.of(ids[states].reshape(table.shape)), np.arange(len(table)), table.shape[1], "edit"
    )
    matrix = np.asarray(Distance("edit", costs).edits(runs, runs, jobs))
    return matrix if runs.n_rows == len(table) else matrix.take(row, axis=1).take(row, axis=0)


def _checked(substitution: ArrayLike, largest_state: int) -> Floats:
    """A caller's matrix of substitution costs, made exactly symmetric. An invalid one raises OptionError."""
    try:
        table = np.array(substitution, float)
    except (TypeError, ValueError) as error:
        raise OptionError(f"substitution must be a square matrix of numbers: {error}") from None
    if table.ndim != 2 or len(table) != table.shape[1] or len(table) <= largest_state:
        raise OptionError(
            f"substitution must be square, with a row for each state from 0 to {largest_state}; got {table.shape}"
        )
    if not (np.all(np.isfinite(table) & (table >= 0)) and np.allclose(table, table.T)) or table.diagonal().any():
        raise OptionError("substitution must be symmetric, with finite costs of 0 or more, and 0 on its diagonal")
    return (table + table.T) / 2


def _work_by_table(n_windows: int, are_unit: bool) -> float:
    """The work of one distance, window by window. Unit costs take 64 cells of the table in one word."""
    if are_unit:
        return n_windows * (_WORK_PER_WORD * math.ceil(n_windows / 64))
    return n_windows * (_WORK_PER_CELL * n_windows)


def _work_by_runs(rows: Runs, columns: Runs) -> Any:
    """The work of each distance between samples of these, run by run.

    Two users who are mostly absent are never far apart, so only the blocks near the diagonal are worked out.
    """
    rows = _sample(rows)
    columns = _sample(columns)
    down = rows.n_runs[:, None]
    across = columns.n_runs
    band = np.minimum(1, (rows.present[:, None] + columns.present) / rows.n_windows)
    return _WORK_PER_BLOCK * (band * down * across + (1 - band) * (down + across - 1))


def work_of_a_pair(rows: Runs, columns: Runs, are_unit: bool) -> float:
    """The mean work of one distance, by the quicker kernel."""
    return float(np.minimum(_work_by_runs(rows, columns), _work_by_table(rows.n_windows, are_unit)).mean())


def require_feasible(rows: Runs, columns: Runs, n_columns: float, are_unit: bool) -> None:
    """Refuse if the distances from each row to this many of the columns are past the limit."""
    work = work_of_a_pair(rows, columns, are_unit) * rows.n_rows * n_columns
    if work > MOST_WORK:
        remedy = "fewer users" if are_unit else "fewer users, or --costs unit, which is quicker"
        # TooLittleData lets `run` skip the stage and still report the clusters.
        raise TooLittleData(
            f"comparing {rows.n_rows:,} paths over {rows.n_windows:,} windows would take about {work / 6e10:,.0f} "
            f"minutes of one core, and the limit is {MOST_WORK / 6e10:.0f}; use a longer --window, or {remedy}"
        )


def _sample(runs: Runs) -> Runs:
    """Evenly spaced from the fewest runs to the most, since a few busy users can make most of the work."""
    step = math.ceil(runs.n_rows / _ESTIMATED_FROM)
    return runs.take(np.argsort(runs.n_runs, kind="stable")[step // 2 :: step])
