"""Spikes: hours with far more errors or robots than the site's bad hours usually have."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from timeclust.changes.findings import Change
from timeclust.changes.hours import LogHours
from timeclust.changes.wording import span
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import rate
from timeclust.store.hourly import CLIENT_ERRORS, LINES, ROBOTS, SERVER_ERRORS
from timeclust.store.record import Floats, sum_by
from timeclust.summary.gaps import runs

# An hour is in a spike with this many times the count of a bad hour, and the usual odds of such a line.
LEAST_FACTOR = 4
# With this many earlier days, a bad hour is the worst of one day in ten. With fewer, it is a usual day's worst.
ENOUGH_DAYS = 14
# Errors that take this share of the lines keep visits out of the log.
DISRUPTIVE = 0.2
BRIDGED_HOURS = 2


class SpikeKind(NamedTuple):
    """A kind of line whose spikes are told."""

    lines: int  # Which of the counts by hour.
    kind: str  # As the JSON calls it...
    subject: str
    what: str  # ...and as a sentence does.
    # To be worth telling, a spike needs this many lines, and this share of a usual day's.
    least_lines: int
    least_share: float
    is_urgent: bool = False  # Whether it is told before the audience's changes.


# Scanners and crawlers come and go on every site, so it takes far more of them.
SPIKE_KINDS = (
    SpikeKind(SERVER_ERRORS, "errors", "5xx", "server errors (5xx)", 10, 0.002, is_urgent=True),
    SpikeKind(ROBOTS, "robots", "robots", "requests from robots", 300, 0.25),
    SpikeKind(CLIENT_ERRORS, "errors", "4xx", "requests refused or not found (4xx)", 300, 0.25),
)


class Spike(NamedTuple):
    """A stretch of hours with far too many lines of one kind."""

    of: int  # Which of the counts by hour.
    hours: slice
    lines: int
    usual: float  # In as many hours.
    share: float  # Of all lines in these hours.

    @property
    def disrupts(self) -> bool:
        """Whether so many requests failed that visits are missing from the log."""
        return self.of == SERVER_ERRORS and self.share >= DISRUPTIVE

    def meets(self, other: "Spike") -> bool:
        """Whether the two have an hour in common."""
        return self.hours.start < other.hours.stop and other.hours.start < self.hours.stop


def find_spikes(hours: LogHours, first_day: int) -> list[Spike]:
    """Every spike, largest first. What is usual is learnt from the days before `first_day`, if there are enough."""
    known = hours.counts[LINES] > 0
    if not known.any():
        return []
    lines = hours.counts[LINES]
    day = np.unique(hours.day[known], return_inverse=True)[1]
    n_earlier = len(np.unique(hours.day[known & (hours.day < first_day)]))
    daily = sum_by(day, lines[known])
    spikes = []
    for kind in SPIKE_KINDS:
        counts = hours.counts[kind.lines]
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
        for stretch in runs(is_high | is_mostly, BRIDGED_HOURS):
            total = int(counts[stretch].sum())
            if is_high[stretch].any() and total >= max(kind.least_lines, kind.least_share * np.median(daily)):
                length = stretch.stop - stretch.start
                spikes.append(
                    Spike(kind.lines, stretch, total, float(usual * length), float(total / lines[stretch].sum()))
                )
    return sorted(spikes, key=lambda spike: -spike.lines)


def _middle(peaks: Floats, hours: Floats) -> float:
    """A usual day's worst hour or, where there is only one day, its usual hour."""
    return float(np.quantile(peaks if len(peaks) > 1 else hours, 0.5, method="lower"))


def tell_spikes(spikes: list[Spike], hours: LogHours) -> Iterator[tuple[SpikeKind, Change]]:
    """One change for each kind. A flood of robots that came with errors is told as their cause."""
    floods = [spike for spike in spikes if spike.of == ROBOTS]
    told_floods: list[Spike] = []
    for kind in SPIKE_KINDS:
        own = [spike for spike in spikes if spike.of == kind.lines and not any(map(spike.meets, told_floods))]
        if not own:
            continue
        flood = next(filter(own[0].meets, floods), None) if kind.lines == SERVER_ERRORS else None
        yield kind, _change(kind, own, flood, hours)
        if flood:
            told_floods.append(flood)
        if kind.lines == ROBOTS:
            told_floods += own


def _change(kind: SpikeKind, spikes: list[Spike], flood: Spike | None, hours: LogHours) -> Change:
    """The largest of these spikes in full, and the others in a line."""
    spike, *smaller = spikes
    start = hours.moment(spike.hours.start)
    end = hours.moment(spike.hours.stop)
    usual = f"about {spike.usual:,.0f}" if spike.usual >= 0.5 else "none"
    text = f"{spike.lines:,} {kind.what} {span(start, end)}: {rate(spike.share)} of all requests"
    text += f", where {usual} would be usual."
    cause = {}
    name = _culprit(spike, hours)
    if name and spike.of == ROBOTS:
        cause["robot"] = name
        text += f" Most were from {name}."
    elif name:
        cause["page"] = name
        text += f" Most were on {name}."
    if flood:
        cause["robot"] = _culprit(flood, hours) or "robots"
        text += f" They came with a flood of {flood.lines:,} requests, mostly from {cause['robot']}."
    if smaller:
        text += f" {counted(len(smaller), 'smaller spike')} had {sum(other.lines for other in smaller):,} more."
    return Change(
        kind=kind.kind,
        subject=kind.subject,
        before=spike.usual,
        after=spike.lines,
        text=text,
        cause=cause or None,
        start=start,
        end=end,
    )


def _culprit(spike: Spike, hours: LogHours) -> str:
    """The page or robot that has most of a spike's lines, if one has."""
    rows = hours.hourly.rows
    hour = rows.hour - hours.first
    rows = rows.take((rows.kind == spike.of) & (hour >= spike.hours.start) & (hour < spike.hours.stop))
    lines = sum_by(rows.name, rows.lines)
    return hours.hourly.names[lines.argmax()] if 2 * lines.max() > spike.lines else ""
