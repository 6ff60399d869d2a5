"""The columns that every chart over time shares, so that the same date is always in the same place."""

import math
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.reporting.findings import Findings
from timeclust.runtime.messages import shortened
from timeclust.store.clusters import ABSENT
from timeclust.store.record import Floats, Int64

MOST_COLUMNS = 120
LONGEST_TICK = 13
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Tick(NamedTuple):
    """A name along the axis, for the first of some columns."""

    name: str
    n_columns: int
    is_minor: bool  # Whether a narrow chart may leave it out, and give its room to the one before.


class TimeAxis:
    """A column for each window, missing ones too, or for a few neighbouring windows where there are many."""

    def __init__(self, findings: Findings) -> None:
        windows = findings.windows
        timeline = findings.audience.timeline if findings.audience else None
        self.window_length = findings.audience.window if findings.audience else ""
        self.names = sorted(windows + timeline.missing) if timeline and timeline.missing else windows
        self.starts = bin_starts(len(self.names), MOST_COLUMNS)
        self.width = len(self.starts)
        self.per_column = math.ceil(len(self.names) / self.width)
        self.is_binned = self.per_column > 1
        self.bar_width = 0.9 if self.width <= 60 else 1
        # Each window's place among the names, and its column.
        self.place = np.flatnonzero(np.isin(self.names, windows))
        self.column = self.place // self.per_column
        n_windows = np.bincount(self.column, minlength=self.width)
        is_part = np.bincount(self.column, np.isin(windows, timeline.part if timeline else []), self.width) > 0
        is_part |= n_windows < np.diff(self.starts, append=len(self.names))
        # The columns that the log covers only in part, those that it has no view in, and those within a weekend.
        self.part = np.flatnonzero(is_part & (n_windows > 0)).tolist()
        self.missing = np.flatnonzero(n_windows == 0).tolist()
        self.weekend = np.flatnonzero(self._is_weekend()).tolist()

    def _is_weekend(self) -> NDArray[np.bool_]:
        """A column of more than a day is never marked, since it would fall within only some weekends."""
        hours = {"1d": 24, **{f"{count}h": count for count in range(1, 25)}}.get(self.window_length)
        if not hours or hours * self.per_column > 24:
            return np.zeros(self.width, bool)
        return np.logical_and.reduceat(~np.is_busday([name[:10] for name in self.names]), self.starts)

    def heights(self, users: Sequence[int], out_of: Sequence[int] | None = None) -> Floats:
        """From users by window: their mean in each column, or their share of `out_of`."""
        whole = np.bincount(self.column, out_of, self.width)
        return np.bincount(self.column, users, self.width) / np.maximum(1, whole)

    def states(self, trajectories: list[list[int]]) -> Int64:
        """From states by window: a state in each column. Among neighbours, any state comes before an absence."""
        rows = np.full((len(trajectories), len(self.names)), ABSENT)
        rows[:, self.place] = trajectories
        return np.maximum.reduceat(rows, self.starts, axis=1)

    def labels(self) -> list[str]:
        """What each column stands for, such as "Sat 2025-03-08" or "2025-03-08 to 2025-03-10"."""
        if self.window_length == "1d" and not self.is_binned:
            return [f"{_DAYS[date.fromisoformat(name).weekday()]} {name}" for name in self.names]
        spans = (self.names[start : start + self.per_column] for start in self.starts)
        return [" to ".join(dict.fromkeys((span[0], span[-1]))) for span in spans]

    def ticks(self) -> list[Tick]:
        """A few evenly spaced names. A phone has room for every second one."""
        names = [shortened(name, LONGEST_TICK) for name in self.names[:: self.per_column]]
        step = math.ceil(self.width / (6 if max(map(len, names)) <= 10 else 4))
        if self.window_length == "1d" and not self.is_binned and step > 3:
            # Whole weeks, so that each name is of the same weekday.
            step = 7 * math.ceil(step / 7)
        ticks = []
        for count, start in enumerate(range(0, self.width, step)):
            n_left = self.width - start
            is_major = count == 0 or (count % 2 == 0 and n_left >= 2 * step)
            ticks.append(Tick(names[start], min(step, n_left), not is_major))
        return ticks


def bin_starts(n_columns: int, most: int) -> Int64:
    """Where each of at most that many equal bins of columns starts."""
    return np.arange(0, n_columns, math.ceil(n_columns / most))
