"""What distances will take to compute, estimated beforehand to choose a kernel and the sizes of samples.

Work is in nanoseconds of a typical core. It is worked out from fixed rates and never timed, so that no result depends
on the machine.
"""

from typing import Any

import numpy as np

from timeclust.errors import TooLittleData
from timeclust.trajectories.runs import Runs

# A fit may spend the budget on its distances or, if that is more, this much for each distinct trajectory.
BUDGET, A_TRAJECTORY = 6e9, 64e3
MOST_WORK = 6e11
_A_CELL, _A_WORD, _A_BLOCK = 0.06, 0.6, 80
_SAMPLED = 256


def by_table(n_windows: int, are_unit: bool) -> float:
    """The work of one distance, window by window. Unit costs take 64 cells of the table in one word."""
    return n_windows * (_A_WORD * -(-n_windows // 64) if are_unit else _A_CELL * n_windows)


def by_runs(rows: Runs, columns: Runs) -> Any:
    """The work of each distance between samples of these, run by run.

    Two users who are mostly absent are never far apart, so only the blocks near the diagonal are worked out.
    """
    rows, columns = _sample(rows), _sample(columns)
    down, across = rows.n_runs[:, None], columns.n_runs
    band = np.minimum(1, (rows.present[:, None] + columns.present) / rows.n_windows)
    return _A_BLOCK * (band * down * across + (1 - band) * (down + across - 1))


def of_a_pair(rows: Runs, columns: Runs, are_unit: bool) -> float:
    """The mean work of one distance, by the quicker kernel."""
    return float(np.minimum(by_runs(rows, columns), by_table(rows.n_windows, are_unit)).mean())


def require_feasible(rows: Runs, columns: Runs, n_columns: float, are_unit: bool) -> None:
    """Refuse if the distances from each row to this many of the columns are past the limit."""
    work = of_a_pair(rows, columns, are_unit) * rows.n_rows * n_columns
    if work > MOST_WORK:
        # This error, since `run` can skip the stage and still report the clusters.
        raise TooLittleData(
            f"comparing {rows.n_rows:,} paths over {rows.n_windows:,} windows would take about {work / 6e10:,.0f} "
            f"minutes of one core, and the limit is {MOST_WORK / 6e10:.0f}; use a longer --window, or fewer users"
            + ", or --costs unit, which is quicker"
            * (not are_unit)
        )


def _sample(runs: Runs) -> Runs:
    """Evenly spaced from the fewest runs to the most, since a few busy users can make most of the work."""
    step = -(-runs.n_rows // _SAMPLED)
    return runs.take(np.argsort(runs.n_runs, kind="stable")[step // 2 :: step])
