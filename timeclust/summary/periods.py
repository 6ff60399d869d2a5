"""Frames and windows: which period each view falls in, on the wall clock."""

from datetime import date, timedelta, timezone
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.sorting import counts_of
from timeclust.runtime.zones import wall_clock
from timeclust.store.events import DAY
from timeclust.store.hourly import DAYS_FROM_MONDAY, HOUR
from timeclust.store.record import Int16, Int32, Int64
from timeclust.store.summary import Timeline
from timeclust.summary.gaps import find_gaps
from timeclust.summary.options import LENGTH, PARTS

MOST_WINDOWS = 60
WHOLE_SHARE = 0.8
_VIEWS_AT_ONCE = 1 << 19

CYCLE_NAMES = {
    "daypart": ["night", "morning", "afternoon", "evening"],
    "hour": [f"{hour:02}:00" for hour in range(24)],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "weekpart": ["weekday", "weekend"],
}


class Periods(NamedTuple):
    """Each view's period, as its place in `names`."""

    ids: Int32
    names: list[str]


class Calendar:
    """Views by the hour that they fall in. Every frame and window but `parts` is made of whole hours."""

    def __init__(self, times: Int64, logged_offsets: Int16, tz: str | None) -> None:
        self.times = times
        self.offsets = logged_offsets
        self.tz = tz
        hours = np.empty(len(times), np.int32)
        for start in range(0, len(times), _VIEWS_AT_ONCE):
            some = slice(start, start + _VIEWS_AT_ONCE)
            hours[some] = wall_clock(times[some], logged_offsets[some], tz) // HOUR
        self.hours = np.flatnonzero(counts_of(hours, int(hours.max(initial=0)) + 1))
        place = np.zeros(self.hours.max(initial=0) + 1, np.int32)
        place[self.hours] = np.arange(len(self.hours))
        self.hour_of = place[hours]

    def days(self) -> list[str]:
        """The first and last day with a view."""
        return [str(_date(hour // 24)) for hour in (*self.hours[:1], *self.hours[-1:])]

    def frames(self, frame: str) -> Periods:
        """The periods that --frame asks for."""
        if parts := PARTS.fullmatch(frame):
            return self._parts(int(parts[1]))
        if frame not in CYCLE_NAMES:
            return self._lengths(frame)
        weekday = (self.hours // 24 + DAYS_FROM_MONDAY) % 7
        ids = {"daypart": self.hours % 24 // 6, "hour": self.hours % 24, "weekday": weekday, "weekpart": weekday // 5}
        return Periods(ids[frame].astype(np.int32)[self.hour_of], CYCLE_NAMES[frame])

    def windows(self, length: str) -> Periods:
        """The periods of this length that have a view."""
        if length == "none":
            return Periods(np.zeros(len(self.times), np.int32), ["all"])
        return self._lengths(length)

    def window_length(self, window: str, earlier: str | None = None) -> str:
        """What `window` comes to. Under `auto`, the `earlier` length stays while it is within a quarter of fitting."""
        if window != "auto":
            return window
        choices = [self._finest(scale) for scale in (1, 0.75, 1.25)]
        return earlier if earlier and earlier in choices else choices[0]

    def _finest(self, scale: float) -> str:
        brief = len(self.times) and np.ptp(self.times) <= scale * 2 * DAY
        lengths = ["1h", "1d", "1w", "1mo", "3mo"][0 if brief else 1 :]
        fitting = (length for length in lengths if len(np.unique(_starts(self.hours, length))) <= scale * MOST_WINDOWS)
        return next(fitting, "12mo")

    def timeline(self, length: str, visit_sizes: Int32) -> Timeline:
        """The windows that the log covers in part, or not at all. `visit_sizes` has each visit's views."""
        if length == "none" or not len(self.hours):
            return Timeline(self._zone(), [], [])
        count, unit = _split(length)
        margin = count * {"h": 1, "d": 24, "w": 7 * 24, "mo": 31 * 24}[unit]
        hours = np.arange(max(0, self.hours[0] - margin), self.hours[-1] + margin + 1)
        starts, window = np.unique(_starts(hours, length), return_inverse=True)
        first_views = np.cumsum(visit_sizes) - visit_sizes
        covered = np.bincount(window, self._logged(hours, first_views)) / np.bincount(window)
        seen = np.isin(starts, _starts(self.hours, length))
        # Against the usual window, since an office's site is silent at every weekend.
        usual = np.quantile(covered[seen][1:-1], 0.75) if seen.sum() > 3 else 1
        part = seen & (covered < WHOLE_SHARE * usual)
        missing = ~seen & (starts > starts[seen][0]) & (starts < starts[seen][-1])
        return Timeline(self._zone(), *([_name(at, unit) for at in starts[each].tolist()] for each in (part, missing)))

    def _logged(self, hours: Int64, first_views: Int64) -> NDArray[np.bool_]:
        """Whether each hour is within the log, and not in a gap. Its ends may be as quiet as a usual night."""
        first = self.hours[0]
        is_silent = ~np.isin(np.arange(first, self.hours[-1] + 1), self.hours)
        visits = np.bincount(self.hours[self.hour_of[first_views]] - first, minlength=len(is_silent))
        in_gap = np.zeros(len(hours), bool)
        silences = np.diff(self.hours) - 1
        for gap in find_gaps(is_silent, visits):
            start = first + gap.hours.start
            in_gap |= (hours >= start) & (hours < first + gap.hours.stop)
            silences[np.searchsorted(self.hours, start) - 1] = 0
        quiet = np.quantile(np.append(silences, 0), 0.95)
        return (hours >= self.hours[0] - quiet) & (hours <= self.hours[-1] + quiet) & ~in_gap

    def _zone(self) -> str:
        if self.tz or not len(self.offsets):
            return self.tz or "UTC"
        ends = dict.fromkeys((int(self.offsets.min()), int(self.offsets.max())))
        return " to ".join(str(timezone(timedelta(minutes=offset))) for offset in ends)

    def _lengths(self, length: str) -> Periods:
        starts, ids = np.unique(_starts(self.hours, length), return_inverse=True)
        names = [_name(start, _split(length)[1]) for start in starts.tolist()]
        return Periods(ids.astype(np.int32)[self.hour_of], names)

    def _parts(self, n_parts: int) -> Periods:
        elapsed = self.times - (self.times.min() if len(self.times) else 0)
        ids = elapsed * n_parts // (elapsed.max(initial=0) + 1)
        return Periods(ids.astype(np.int32), [f"part {part + 1:0{len(str(n_parts))}}" for part in range(n_parts)])


def _starts(hours: Int64, length: str) -> Int64:
    """Each hour's period, as its first unit. Periods count from 1970, so new data never shifts them."""
    count, unit = _split(length)
    days = hours // 24
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    units = {"h": hours, "d": days, "w": (days + DAYS_FROM_MONDAY) // 7, "mo": months}[unit]
    return units // count * count


def _split(length: str) -> tuple[int, str]:
    count, unit = LENGTH.findall(length)[0]
    return int(count), unit


def _date(days: int) -> date:
    return date(1970, 1, 1) + timedelta(days=int(days))


def _name(start: int, unit: str) -> str:
    if unit == "h":
        return f"{_date(start // 24)}T{start % 24:02}"
    if unit == "w":
        year, week, _ = _date(7 * start - DAYS_FROM_MONDAY).isocalendar()
        return f"{year}-W{week:02}"
    return str(_date(start)) if unit == "d" else f"{1970 + start // 12}-{start % 12 + 1:02}"
