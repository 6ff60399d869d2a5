"""Gaps in a log: silences that are not just quiet nights or weekends."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Int64

# Even on a day with half the usual traffic, chance leaves this many visits out once in 20,000 times.
LEAST_DUE = 20
_NEARBY = np.array([step for step in range(-8, 9) if step])


class Gap(NamedTuple):
    """Silent hours, and the visits that such hours usually have."""

    hours: slice
    due: float


def find_gaps(is_silent: NDArray[np.bool_], visits: Int64) -> list[Gap]:
    """The gaps, those in which most visits were due first. Both arrays have an entry for every hour of the log."""
    so_far = np.append(0, np.cumsum(visits))
    silences = (Gap(hours, _visits_due(hours, so_far)) for hours in runs(is_silent))
    return sorted((gap for gap in silences if gap.due >= LEAST_DUE), key=lambda gap: -gap.due)


def runs(flags: NDArray[np.bool_], bridged: int = 0) -> list[slice]:
    """The stretches of flagged hours. Those with at most `bridged` hours between them are one."""
    places = np.flatnonzero(flags)
    if not len(places):
        return []
    groups = np.split(places, np.flatnonzero(np.diff(places) > bridged + 1) + 1)
    return [slice(int(group[0]), int(group[-1]) + 1) for group in groups]


def _visits_due(hours: slice, so_far: Int64) -> float:
    """The median of the visits in the same hours of nearby weeks or, in a short log, of nearby days."""
    length = hours.stop - hours.start
    n_hours = len(so_far) - 1
    for cycle in (7 * 24, 24):
        starts = hours.start + cycle * _NEARBY
        starts = starts[(starts >= 0) & (starts + length <= n_hours) & (abs(starts - hours.start) >= length)]
        # One other week could itself have been odd.
        if len(starts) >= 2:
            return float(np.sort(so_far[starts + length] - so_far[starts])[(len(starts) - 1) // 2])
    # With nothing like it to go by, it must be longer than any night, in a log with enough visits to give a pace.
    if length >= 24 and so_far[-1] >= LEAST_DUE:
        return float(so_far[-1] * length / (n_hours - length))
    return 0.0
