"""Silences in the log that are not quiet nights or weekends.

Hours with far more errors or robots than the site's bad hours usually have.
"""

from typing import NamedTuple

import numpy as np

from timeclust.changes.findings import Change, amount, rate, span
from timeclust.changes.hours import Clock, runs
from timeclust.runtime.messages import counted
from timeclust.store.hourly import CLIENT_ERRORS, LINES, ROBOTS, SERVER_ERRORS, Hourly
from timeclust.store.record import Floats, Int64, sum_by

# Even on a day with half the usual traffic, chance leaves this many visits out once in 20,000 times.
LEAST_DUE = 20
_NEARBY = np.array([step for step in range(-8, 9) if step])


class Gap(NamedTuple):
    hours: slice
    due: float  # The visits that such hours usually have.

    def change(self, clock: Clock) -> Change:
        start = clock.moment(self.hours.start)
        end = clock.moment(self.hours.stop)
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
    length = hours.stop - hours.start
    n_hours = len(so_far) - 1
    for cycle in (7 * 24, 24):
        starts = hours.start + cycle * _NEARBY
        starts = starts[(starts >= 0) & (starts + length <= n_hours) & (abs(starts - hours.start) >= length)]
        # One other week could itself have been odd.
        if len(starts) >= 2:
            return float(np.sort(so_far[starts + length] - so_far[starts])[(len(starts) - 1) // 2])
    # With nothing like it to go by, it must be longer than any night, in a log with enough visits to give a pace.
    return float(so_far[-1] * length / (n_hours - length)) if length >= 24 and so_far[-1] >= LEAST_DUE else 0.0


# An hour is in a spike with this many times the count of a bad hour, and the usual odds of such a line.
LEAST_FACTOR = 4
# With this many earlier days, a bad hour is the worst of one day in ten. With fewer, it is a usual day's worst.
ENOUGH_DAYS = 14
# Errors that take this share of the lines keep visits out of the log.
DISRUPTIVE = 0.2
BRIDGED_HOURS = 2


class _Sort(NamedTuple):
    kind: str
    subject: str
    what: str
    # To be worth telling, a spike needs this many lines, and this share of a usual day's.
    least_lines: int
    least_share: float


# Scanners and crawlers come and go on every site, so it takes far more of them.
_SORTS = {
    SERVER_ERRORS: _Sort("errors", "5xx", "server errors (5xx)", 10, 0.002),
    ROBOTS: _Sort("robots", "robots", "requests from robots", 300, 0.25),
    CLIENT_ERRORS: _Sort("errors", "4xx", "requests refused or not found (4xx)", 300, 0.25),
}


class Spike(NamedTuple):
    of: int  # The kind of line.
    hours: slice
    lines: int
    usual: float  # In as many hours.
    share: float  # Of all lines in these hours.

    @property
    def disrupts(self) -> bool:
        return self.of == SERVER_ERRORS and self.share >= DISRUPTIVE

    def meets(self, other: "Spike") -> bool:
        return self.hours.start < other.hours.stop and other.hours.start < self.hours.stop


def find_spikes(clock: Clock, first_day: int) -> list[Spike]:
    """Every spike, largest first. What is usual is learnt from the days before `first_day`, if there are enough."""
    known = clock.counts[LINES] > 0
    if not known.any():
        return []
    lines = clock.counts[LINES]
    day = np.unique(clock.day[known], return_inverse=True)[1]
    n_earlier = len(np.unique(clock.day[known & (clock.day < first_day)]))
    daily = sum_by(day, lines[known])
    spikes = []
    for of, sort in _SORTS.items():
        counts = clock.counts[of]
        peaks = np.zeros(len(daily))
        np.maximum.at(peaks, day, counts[known])
        bad = np.quantile(peaks[:n_earlier], 0.9) if n_earlier >= ENOUGH_DAYS else _middle(peaks, counts[known])
        is_high = counts > LEAST_FACTOR * max(bad, 1)
        calm = known & ~is_high
        usual = counts[calm].mean()
        odds = counts[calm].sum() / max((lines - counts)[calm].sum(), 1)
        # A busy day has more of everything.
        is_high &= counts >= LEAST_FACTOR * odds * (lines - counts)
        # At night, every request can fail without the count being high.
        is_mostly = (counts > 0) & (counts >= LEAST_FACTOR * max(odds, DISRUPTIVE) * (lines - counts))
        for hours in runs(is_high | is_mostly, BRIDGED_HOURS):
            total = int(counts[hours].sum())
            if is_high[hours].any() and total >= max(sort.least_lines, sort.least_share * np.median(daily)):
                length = hours.stop - hours.start
                spikes.append(Spike(of, hours, total, float(usual * length), float(total / lines[hours].sum())))
    return sorted(spikes, key=lambda each: -each.lines)


def _middle(peaks: Floats, hours: Floats) -> float:
    """A usual day's worst hour or, where there is only one day, its usual hour."""
    return float(np.quantile(peaks if len(peaks) > 1 else hours, 0.5, method="lower"))


def tell_spikes(spikes: list[Spike], clock: Clock, hourly: Hourly) -> list[Change]:
    """One change for each sort. A flood of robots that came with errors is told as their cause."""
    changes = []
    told = list[Spike]()
    floods = [each for each in spikes if each.of == ROBOTS]
    for of, sort in _SORTS.items():
        own = [each for each in spikes if each.of == of and not any(map(each.meets, told))]
        if not own:
            continue
        spike = own[0]
        others = own[1:]
        start = clock.moment(spike.hours.start)
        end = clock.moment(spike.hours.stop)
        usual = f"about {spike.usual:,.0f}" if spike.usual >= 0.5 else "none"
        text = f"{spike.lines:,} {sort.what} {span(start, end)}: {rate(spike.share)} of all requests"
        text += f", where {usual} would be usual."
        cause = {}
        if name := _culprit(spike, clock, hourly):
            cause["robot" if of == ROBOTS else "page"] = name
            text += f" Most were {'from' if of == ROBOTS else 'on'} {name}."
        if of == SERVER_ERRORS and (flood := next(filter(spike.meets, floods), None)):
            cause["robot"] = _culprit(flood, clock, hourly) or "robots"
            text += f" They came with a flood of {flood.lines:,} requests, mostly from {cause['robot']}."
            told.append(flood)
        if others:
            text += f" {counted(len(others), 'smaller spike')} had {sum(each.lines for each in others):,} more."
        told += own if of == ROBOTS else []
        change = Change(kind=sort.kind, subject=sort.subject, before=spike.usual, after=spike.lines, text=text)
        change.cause = cause or None
        change.start = start
        change.end = end
        changes.append(change)
    return changes


def _culprit(spike: Spike, clock: Clock, hourly: Hourly) -> str:
    """The page or robot that has most of a spike's lines, if one has."""
    rows = hourly.rows
    hour = hourly.rows.hour - clock.first
    rows = rows.take((rows.kind == spike.of) & (hour >= spike.hours.start) & (hour < spike.hours.stop))
    lines = sum_by(rows.name, rows.lines)
    return hourly.names[lines.argmax()] if 2 * lines.max() > spike.lines else ""
