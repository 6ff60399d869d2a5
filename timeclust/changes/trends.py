"""Trends: how the groups and the whole audience changed over the whole log, at once or little by little."""

from typing import NamedTuple

import msgspec

from timeclust.changes.audience import levels, onset_of, tell_event
from timeclust.changes.detector import Detector
from timeclust.changes.fields import unlike_note
from timeclust.changes.finder import ChangeFinder, Event, Move
from timeclust.changes.findings import Change
from timeclust.changes.outcome import outcome
from timeclust.changes.wording import dates, day_name, ends
from timeclust.runtime.statistics import LEAST_RATIO
from timeclust.store.record import Int64

# The latest half of the log is compared, and then ever shorter parts of it, down to this many days.
PARTS = (3, 6, 12, 24)
SHORTEST_PART = 14


class Trend(NamedTuple):
    """An event, and the comparison that shows it best."""

    finder: ChangeFinder
    event: Event

    @property
    def is_plain(self) -> bool:
        """Whether it lasted, and its own users moved by enough to matter, as the charts will show."""
        low, high = sorted(levels(self.finder, self.event.subject))
        return self.event.peak_day is None and high >= LEAST_RATIO * low


def comparisons(detector: Detector, stop: int) -> list[ChangeFinder]:
    """The comparisons of the days before `stop`, the halves first. Each sets the latest days against earlier ones."""
    spans = _spans(detector.days[detector.days < stop])
    found = (detector.compare(period, baseline) for period, baseline in spans)
    return list(filter(None, found))


def _spans(days: Int64) -> list[tuple[range, range]]:
    """A steady change is plainest against the log's first days, and a turn against the days just before."""

    def span(part: Int64) -> range:
        return range(part[0], part[-1] + 1)

    half = len(days) // 2
    spans = [(span(days[half:]), span(days[:half]))] if half else []
    for length in (len(days) // part for part in PARTS):
        if length >= SHORTEST_PART:
            latest = span(days[-length:])
            spans += [(latest, span(days[:length])), (latest, span(days[-4 * length : -length]))]
    return spans


def find_trends(finders: list[ChangeFinder]) -> list[Trend]:
    """One trend for each subject and direction, the largest first."""
    found = [Trend(finder, event) for finder in finders for event in finder.events]
    kept = []
    told: set[Move] = set()
    for trend in sorted(found, key=lambda trend: -trend.finder.size_of(trend.event)):
        if trend.is_plain and trend.event.key not in told:
            kept.append(trend)
            told |= trend.event.keys
    return kept


def tell_trend(detector: Detector, trend: Trend) -> Change:
    """A trend with its dates. A step is measured from the day on which it came."""
    step = _at_step(detector, trend)
    finder = step or trend.finder
    period, baseline = _compared_days(finder)
    when = f"That is {dates(ends(period))}, against {dates(ends(baseline))}."
    if step:
        when = f"That began around {day_name(period[0])}."
    change = tell_event(finder, trend.event, when, period[0])
    return msgspec.structs.replace(change, is_gradual=not step, period=ends(period), baseline=ends(baseline))


def _at_step(detector: Detector, trend: Trend) -> ChangeFinder | None:
    """The days since a trend came all at once against those before, if it did and they show it."""
    onset = onset_of(trend.finder, trend.event)
    if onset.is_gradual:
        return None
    period, baseline = _compared_days(trend.finder)
    split = detector.compare(range(onset.day, period[-1] + 1), range(baseline[0], onset.day))
    return split if split and trend.event.key in split.moves() else None


def no_trend(finders: list[ChangeFinder]) -> str:
    """What is known of a log that has no trend."""
    if not finders:
        return "The log has too few whole days to show a trend."
    period, baseline = _compared_days(finders[0])
    days, are = ("days", "are") if len(period) > 1 else ("day", "is")
    compared = f"The log's later {days}, {dates(ends(period))}, {are} compared with {dates(ends(baseline))}."
    return " ".join(filter(None, [compared, outcome(finders[0]), unlike_note(finders[0].unlike)]))


def _compared_days(finder: ChangeFinder) -> tuple[Int64, Int64]:
    days = finder.daily.days
    return days[finder.regression.is_after], days[finder.regression.is_before]
