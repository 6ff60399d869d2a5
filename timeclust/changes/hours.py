"""A summary's hours laid end to end, with the days and periods that they make."""

import numpy as np

from timeclust.changes.options import PERIOD
from timeclust.store.hourly import HOUR, KINDS, LINES
from timeclust.store.record import Int64, sum_by
from timeclust.store.summary import Summary

# A first or last day is whole if the log lacks less than this share of a usual day's visits, or this number.
LACKING_SHARE = 0.05
LACKING_VISITS = 3
# 1 January 1970 was a Thursday, and weeks start on Monday.
_DAYS_FROM_MONDAY = 3


class LogHours:
    """Each array has an entry for every hour from the log's first to its last. Days count from 1970."""

    def __init__(self, summary: Summary) -> None:
        self.hourly = summary.hourly
        hours = summary.hours
        rows = summary.hourly.rows
        self.first = int(hours.hour[0])
        size = int(rows.hour.max(initial=hours.hour[-1])) + 1 - self.first
        every = self.first + np.arange(size)
        self.offset = hours.offset[np.searchsorted(hours.hour, every, side="right") - 1]
        self.minutes = 60 * every + self.offset
        # Where an hour straddles midnight, it goes with the day that has most of it.
        self.day, self.hour_of_day = np.divmod((self.minutes + 29) // 60, 24)
        self.visits = np.bincount(self.place(summary.visits.start), minlength=size)
        of_kind = [rows.take(rows.kind == kind) for kind in KINDS]
        self.counts = [sum_by(part.hour - self.first, part.lines, size) for part in of_kind]
        self.is_silent = self.counts[LINES] == 0
        self.is_silent[hours.hour - self.first] = False

    def __len__(self) -> int:
        return len(self.day)

    def place(self, times: Int64) -> Int64:
        """Each time's hour, counted from the first."""
        return times // HOUR - self.first

    def last_day(self, hours: slice) -> int:
        """The day on which these hours end."""
        return int(self.day[hours.stop - 1])

    def moment(self, place: int) -> str:
        """When an hour starts, or the one after the last."""
        within = min(place, len(self) - 1)
        return str(np.datetime64(int(self.minutes[within]) + 60 * (place - within), "m"))

    def whole_days(self) -> range:
        """The log's days, less a first or last one of which it misses too much."""
        first = int(self.day[0])
        last = int(self.day[-1])
        usual = sum_by(self.hour_of_day, self.visits, 24) / np.maximum(np.bincount(self.hour_of_day, minlength=24), 1)
        slack = max(LACKING_VISITS, LACKING_SHARE * usual.sum())
        early = usual[: self.hour_of_day[0]].sum()
        late = usual[self.hour_of_day[-1] + 1 :].sum()
        if early > slack:
            first += 1
        if late > slack:
            last -= 1
        return range(first, last + 1)


def last_period(days: range, period: str) -> range | None:
    """The last period that lies within these days. Periods count from 1970, as windows do."""
    count, unit = PERIOD.findall(period)[0]
    if unit == "mo":
        month = int(np.datetime64(days.stop, "D").astype("datetime64[M]").astype(int)) // int(count) * int(count)
        start, stop = np.array([month - int(count), month], "datetime64[M]").astype("datetime64[D]").astype(int)
    else:
        length = 7 * int(count) if unit == "w" else int(count)
        shift = _DAYS_FROM_MONDAY if unit == "w" else 0
        stop = (days.stop + shift) // length * length - shift
        start = stop - length
    return range(start, stop) if start >= days.start else None
