"""A summary's hours laid end to end, with the days and periods that they make."""

import sys
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.options import PERIOD
from timeclust.store.hourly import DAYS_FROM_MONDAY, HOUR, KINDS, LINES
from timeclust.store.record import Floats, Int64, sum_by
from timeclust.store.summary import Summary

# A first or last day is whole if the log lacks less than this share of a usual day's visits, or this number.
LACKING_SHARE = 0.05
LACKING_VISITS = 3
# A day is compared, by its other hours, if gaps and outages took at most this share of its usual visits.
MOST_LOST = 1 / 3


class Days(NamedTuple):
    """The days that can be compared."""

    days: Int64
    is_lost: NDArray[np.bool_]  # Of each of the log's hours: whether a gap or an outage kept visits out of it.

    def within(self, span: range) -> "Days":
        """Only those in this span."""
        return Days(self.days[(self.days >= span.start) & (self.days < span.stop)], self.is_lost)


class LogHours:
    """Each array has an entry for every hour from the log's first to its last. Days count from 1970."""

    def __init__(self, summary: Summary, titles: Mapping[str, str] | None = None) -> None:
        """`titles` are for the sentences that name the summary's pages."""
        self.summary = summary
        self.titles = titles or {}
        hours = summary.hours
        rows = summary.hourly.rows
        self.first = int(hours.hour[0])
        size = int(rows.hour.max(initial=hours.hour[-1])) + 1 - self.first
        every = self.first + np.arange(size)
        self.offset = hours.offset[np.searchsorted(hours.hour, every, side="right") - 1]
        self.minutes = 60 * every + self.offset
        # Where an hour straddles midnight, it goes with the day that has most of it.
        self.day, self.hour_of_day = np.divmod((self.minutes + 29) // 60, 24)
        self.hour_of_visit = self.place(summary.visits.start)
        self.visits = np.bincount(self.hour_of_visit, minlength=size)
        self.views = sum_by(hours.hour - self.first, hours.views, size)
        of_kind = [rows.take(rows.kind == kind) for kind in KINDS]
        self.counts = [sum_by(part.hour - self.first, part.lines, size) for part in of_kind]
        self.is_silent = self.counts[LINES] == 0
        self.is_silent[hours.hour - self.first] = False

    def __len__(self) -> int:
        return len(self.day)

    def place(self, times: Int64) -> Int64:
        """Each time's hour, counted from the first."""
        return times // HOUR - self.first

    def by_day(self, amounts: NDArray, days: Int64) -> Floats:
        """The total of the hours' amounts on each of these days."""
        first = self.day.min()
        return sum_by(self.day - first, amounts)[days - first]

    def visits_among(self, chosen: NDArray[np.bool_]) -> Int64:
        """How many of the chosen visits begin in each hour."""
        return self.visits if chosen.all() else np.bincount(self.hour_of_visit[chosen], minlength=len(self))

    def mostly_lack(self, bit: int) -> NDArray[np.bool_]:
        """Marks the hours in which most visits have this bit of `Visits.lacks`. One with none goes by those around."""
        lacking = self.visits_among(self.summary.visits.lacks & bit != 0)
        busy = np.flatnonzero(self.visits)
        return np.interp(np.arange(len(self)), busy, lacking[busy] / self.visits[busy]) >= 0.5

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
        usual = self._usual_visits()
        slack = max(LACKING_VISITS, LACKING_SHARE * usual.sum())
        early = usual[: self.hour_of_day[0]].sum()
        late = usual[self.hour_of_day[-1] + 1 :].sum()
        if early > slack:
            first += 1
        if late > slack:
            last -= 1
        return range(first, last + 1)

    def sound_days(self, lost: Iterable[slice]) -> Days:
        """The whole days, less those that the `lost` hours took too much of."""
        is_lost = np.zeros(len(self), bool)
        for hours in lost:
            is_lost[hours] = True
        usual = self._usual_visits()
        days = np.array(self.whole_days(), np.int64)
        due = self.by_day(is_lost * usual[self.hour_of_day], days)
        return Days(days[due <= MOST_LOST * usual.sum()], is_lost)

    def _usual_visits(self) -> Floats:
        """The visits in each hour of a usual day."""
        return sum_by(self.hour_of_day, self.visits, 24) / np.maximum(np.bincount(self.hour_of_day, minlength=24), 1)


def weekdays(days: Int64) -> Int64:
    """Monday is 0."""
    return (days + DAYS_FROM_MONDAY) % 7


def period_before(period: range, length: str) -> range:
    """The days of the period before this one: as many, unless the `length` is in months."""
    before = last_period(range(-sys.maxsize, period.start), length) if PERIOD.fullmatch(length) else None
    return before or range(period.start - len(period), period.start)


def last_period(days: range, period: str) -> range | None:
    """The last period that lies within these days. Periods count from 1970, as windows do."""
    count, unit = PERIOD.findall(period)[0]
    if unit == "mo":
        month = int(np.datetime64(days.stop, "D").astype("datetime64[M]").astype(int)) // int(count) * int(count)
        start, stop = np.array([month - int(count), month], "datetime64[M]").astype("datetime64[D]").astype(int)
    else:
        length = 7 * int(count) if unit == "w" else int(count)
        shift = DAYS_FROM_MONDAY if unit == "w" else 0
        stop = (days.stop + shift) // length * length - shift
        start = stop - length
    return range(start, stop) if start >= days.start else None
