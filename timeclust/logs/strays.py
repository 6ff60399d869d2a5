"""Views whose date must be wrong: a few, far from all the others, as when a server's clock was briefly off."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.messages import counted
from timeclust.store.events import DAY
from timeclust.store.record import Int64

# At each end of a log, one view in this many may be a stray, up to MOST_STRAYS.
VIEWS_A_STRAY, MOST_STRAYS = 10, 100
# They lie beyond a silence of this many days, which is also this many times the longest among the others.
LEAST_SILENCE, SILENCE_RATIO = 7, 3


class Span(NamedTuple):
    """The time that a log really covers, in whole UTC days."""

    start: int
    stop: int

    def lacks(self, times: Int64) -> NDArray[np.bool_]:
        return (times < self.start) | (times >= self.stop)


def true_span(times: Int64) -> Span:
    if not len(times):
        return Span(0, 0)
    first_day = int(times.min()) // DAY
    counts = np.bincount(times // DAY - first_day)
    days, few = np.flatnonzero(counts), min(MOST_STRAYS, len(times) // VIEWS_A_STRAY)
    first, last = np.searchsorted(np.cumsum(counts[days]), [few + 1, len(times) - few])
    silences = np.diff(days)
    breaks = np.flatnonzero(silences > max(LEAST_SILENCE, SILENCE_RATIO * silences[first:last].max(initial=0)))
    first, last = breaks[breaks < first].max(initial=-1) + 1, breaks[breaks >= last].min(initial=len(days) - 1)
    return Span(int(first_day + days[first]) * DAY, int(first_day + days[last] + 1) * DAY)


def stray_notices(strays: Int64) -> list[str]:
    if not len(strays):
        return []
    dates = np.unique(np.array([strays.min(), strays.max()]).astype("datetime64[s]").astype("datetime64[D]"))
    return [
        f"Left out as wrongly dated: {counted(len(strays), 'view')} far from the rest of the log, "
        f"on {' to '.join(map(str, dates))}. Check the server's clock; --since or --until can single them out."
    ]
