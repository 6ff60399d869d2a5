"""Views whose date must be wrong, as when a server's clock was off.

A log is cut into stretches at its long silences, and each stretch is right or wrong as a whole.
"""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.messages import counted
from timeclust.store.events import DAY
from timeclust.store.hourly import HOUR
from timeclust.store.record import Int64, run_starts

# A silence of more than this many days ends a stretch.
LEAST_SILENCE = 7
# The outskirts of a log hold under one view in this many, beyond a silence this many times the longest in the rest.
VIEWS_A_STRAY = 10
SILENCE_RATIO = 3
# No site is down for so many days, but a clock that has lost its setting starts again in 1970 or 2000.
LONGEST_OUTAGE = 10 * 365


class Span(NamedTuple):
    """The time that a log really covers."""

    start: int
    stop: int

    def lacks(self, times: Int64) -> NDArray[np.bool_]:
        return (times < self.start) | (times >= self.stop)

    def overlaps(self, periods: NDArray[np.integer], length: int) -> NDArray[np.bool_]:
        """Marks the hours or days, counted from 1970, of which it holds any part."""
        return (periods >= self.start // length) & (periods < -(-self.stop // length))


def latest_possible() -> int:
    """The time after which no line can be dated. It allows a day for a log whose zone is misjudged."""
    return int(time.time()) + DAY


def true_span(times: Int64, patience: int = HOUR) -> Span:
    """The span of the views that are rightly dated. `times` are in the order of the log.

    A site has come back from an outage once its views have carried on for `patience` seconds.
    """
    if not len(times):
        return Span(0, 0)
    stop = int(times.max()) + 1
    # Where every view is in the future, the clock that is wrong may be this computer's.
    if times.min() < latest_possible() < stop:
        stop = latest_possible()
        times = times[times < stop]
    first_day = int(times.min()) // DAY
    counts = np.bincount(times // DAY - first_day)
    days = first_day + np.flatnonzero(counts)
    right_days = _right_days(times, days, counts[counts > 0], patience)
    return Span(int(right_days[0]) * DAY, min(stop, int(right_days[-1] + 1) * DAY))


def _right_days(times: Int64, days: Int64, counts: Int64, patience: int) -> Int64:
    """Those of the log's days, which have these counts of views, that are in a rightly dated stretch."""
    begins = np.append(True, np.diff(days) > LEAST_SILENCE)
    if not begins[1:].any():
        return days
    stretch_of_day = np.cumsum(begins) - 1
    stretch = stretch_of_day[np.searchsorted(days, times // DAY)]
    runs = _Runs.of(times, stretch)
    # Old days have had their chance to carry on, and the newest may have only just begun.
    needed = np.full(np.count_nonzero(begins), DAY)
    needed[-1] = patience
    is_brief = runs.lengths_of_stretches() < needed
    is_wrong = runs.only_interrupt()[stretch_of_day] | (is_brief[stretch_of_day] & _on_outskirts(days, counts))
    if not is_wrong.all():
        days = days[~is_wrong]
    resets = np.flatnonzero(np.diff(days) > LONGEST_OUTAGE)
    return days[resets.max(initial=-1) + 1 :]


class _Runs(NamedTuple):
    """The runs of views in the log's order that lie in one stretch, each with its earliest and latest time."""

    stretch: Int64
    earliest: Int64
    latest: Int64

    @classmethod
    def of(cls, times: Int64, stretch: Int64) -> "_Runs":
        starts = np.flatnonzero(run_starts(stretch))
        return cls(stretch[starts], np.minimum.reduceat(times, starts), np.maximum.reduceat(times, starts))

    def lengths_of_stretches(self) -> Int64:
        order = np.argsort(self.stretch)
        starts = np.flatnonzero(run_starts(self.stretch[order]))
        return np.maximum.reduceat(self.latest[order], starts) - np.minimum.reduceat(self.earliest[order], starts)

    def only_interrupt(self) -> NDArray[np.bool_]:
        """Marks the stretches after each run of which the log goes on where it had left off."""
        pause = self.earliest[2:] - self.latest[:-2]
        length = (self.latest - self.earliest)[1:-1]
        interrupts = np.zeros(len(self.stretch), bool)
        interrupts[1:-1] = (pause > -HOUR) & (pause < length + LEAST_SILENCE * DAY)
        # Between two jumps of the clock it is the true days that seem to interrupt, but they last longer.
        length_around = (self.latest - self.earliest)[:-2] + (self.latest - self.earliest)[2:]
        interrupts[1:-1] &= length <= length_around
        return np.bincount(self.stretch, ~interrupts) == 0


def _on_outskirts(days: Int64, counts: Int64) -> NDArray[np.bool_]:
    """Marks the days at either end that hold few of the views, and lie beyond a silence unlike any in the rest."""
    n_views = counts.sum()
    few = n_views // VIEWS_A_STRAY
    first, last = np.searchsorted(np.cumsum(counts), [few + 1, n_views - few])
    silences = np.diff(days)
    usual = silences[first:last].max(initial=0)
    breaks = np.flatnonzero(silences > max(LEAST_SILENCE, SILENCE_RATIO * usual))
    start = breaks[breaks < first].max(initial=-1) + 1
    end = breaks[breaks >= last].min(initial=len(days) - 1)
    return (days < days[start]) | (days > days[end])


def stray_notices(strays: Int64) -> list[str]:
    if not len(strays):
        return []
    dates = np.unique(np.array([strays.min(), strays.max()]).astype("datetime64[s]").astype("datetime64[D]"))
    return [
        f"Left out as wrongly dated: {counted(len(strays), 'view')} far from the rest of the log, "
        f"on {' to '.join(map(str, dates))}. Check the server's clock; --since or --until can single them out."
    ]
