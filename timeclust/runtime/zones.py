"""A time zone's offsets for many times at once."""

from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime import option_values

# Zones change their offset only on a quarter of an hour, so one look-up serves each quarter.
_QUARTER = 900


def wall_clock(times: NDArray[np.int64], logged_offsets: NDArray[np.int16], tz: str | None) -> NDArray[np.int64]:
    """Seconds since 1970 as the clock on the wall showed them."""
    offsets = logged_offsets if tz is None else offsets_at(times, option_values.zone("tz", tz))
    return np.maximum(times + 60 * offsets.astype(np.int32), 0)


def offsets_at(times: NDArray[np.int64], zone: tzinfo) -> NDArray[np.int16]:
    """Minutes east of UTC at these instants."""
    return _by_quarter(times, lambda time: datetime.fromtimestamp(time, zone))


def offsets_on_clock(times: NDArray[np.int64], zone: tzinfo) -> NDArray[np.int16]:
    """The same for wall-clock times. An hour that occurs twice is taken as the first."""
    return _by_quarter(times, lambda time: datetime(1970, 1, 1, tzinfo=zone) + timedelta(seconds=time))


def _by_quarter(times: NDArray[np.int64], moment: Callable[[int], datetime]) -> NDArray[np.int16]:
    if not len(times):
        return np.zeros(0, np.int16)
    first = int(times.min()) // _QUARTER
    quarters = times // _QUARTER - first
    offsets = np.zeros(quarters.max() + 1, np.int16)
    offsets[quarters] = 1
    for quarter in np.flatnonzero(offsets).tolist():
        offset = moment((first + quarter) * _QUARTER).utcoffset() or timedelta()
        offsets[quarter] = offset // timedelta(minutes=1)
    return offsets[quarters]
