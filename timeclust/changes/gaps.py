"""Silences in the log that are not quiet nights or weekends."""

from typing import NamedTuple

import numpy as np

from timeclust.changes.clock import Clock, runs
from timeclust.changes.findings import Change
from timeclust.changes.wording import amount, span
from timeclust.runtime.messages import counted
from timeclust.store.record import Int64

# Even on a day with half the usual traffic, chance leaves this many visits out once in 20,000 times.
LEAST_DUE = 20
_NEARBY = np.array([step for step in range(-8, 9) if step])


class Gap(NamedTuple):
    hours: slice
    due: float  # The visits that such hours usually have.

    def change(self, clock: Clock) -> Change:
        start, end = clock.moment(self.hours.start), clock.moment(self.hours.stop)
        text = (
            f"The log has no line {span(start, end)} ({counted(self.hours.stop - self.hours.start, 'hour')}), "
            f"when about {amount(self.due)} visits were due: the site was down, or its log is missing."
        )
        return Change(kind="gap", subject=f"{start}/{end}", before=self.due, after=0, text=text, start=start, end=end)


def find_gaps(clock: Clock) -> list[Gap]:
    """The log's gaps, those in which most visits were due first."""
    so_far = np.append(0, np.cumsum(clock.visits))
    silences = (Gap(hours, _due(hours, so_far)) for hours in runs(clock.is_silent))
    return sorted((each for each in silences if each.due >= LEAST_DUE), key=lambda each: -each.due)


def _due(hours: slice, so_far: Int64) -> float:
    """The visits in the same hours of nearby weeks or, in a short log, of nearby days."""
    length, n_hours = hours.stop - hours.start, len(so_far) - 1
    for cycle in (7 * 24, 24):
        starts = hours.start + cycle * _NEARBY
        starts = starts[(starts >= 0) & (starts + length <= n_hours) & (abs(starts - hours.start) >= length)]
        # One other week could itself have been odd.
        if len(starts) >= 2:
            return float(np.sort(so_far[starts + length] - so_far[starts])[(len(starts) - 1) // 2])
    # With nothing like it to go by, it must be longer than any night, in a log with enough visits to give a pace.
    return float(so_far[-1] * length / (n_hours - length)) if length >= 24 and so_far[-1] >= LEAST_DUE else 0.0
