"""Telling a change once: the digest keeps no record of its mails, so it works out what the earlier ones found."""

from collections.abc import Iterator

from timeclust.changes.detector import FEWEST_DAYS, Detector
from timeclust.changes.finder import ChangeFinder, Event
from timeclust.changes.trends import comparisons, find_trends

# The baseline is eight weeks, or three periods if that is more.
BASELINE_DAYS = 56
BASELINE_PERIODS = 3
# So many earlier periods are gone over again.
MOST_REPEATED = 8


def baseline_of(period: range) -> range:
    """The days that a period is compared with."""
    return range(period.start - max(BASELINE_DAYS, BASELINE_PERIODS * len(period)), period.start)


def has_baseline(detector: Detector, period: range) -> bool:
    """Whether enough days come before a period."""
    return int((detector.days < period.start).sum()) >= FEWEST_DAYS


def compare_period(detector: Detector, period: range) -> ChangeFinder | None:
    """A period against its baseline. What had moved already by the end of that is no news."""
    if not has_baseline(detector, period):
        return None
    return detector.compare(period, baseline_of(period), n_recent=max(7, len(period)))


def was_told(detector: Detector, event: Event, period: range, since: int) -> bool:
    """Whether the digest of an earlier period that ended after the day `since` found this move."""
    finders = (compare_period(detector, earlier) for earlier in _earlier(period) if earlier.stop > since)
    return any(finder and event.key in finder.moves() for finder in finders)


def was_a_trend(detector: Detector, event: Event, period: range) -> bool:
    """Whether an earlier digest found this move among its trends."""
    n_later = detector.days[-1] + 1 - period.stop
    stops = (earlier.stop + n_later for earlier in _earlier(period) if has_baseline(detector, earlier))
    return any(event.keys & trend.event.keys for stop in stops for trend in find_trends(comparisons(detector, stop)))


def _earlier(period: range) -> Iterator[range]:
    for n_back in range(1, MOST_REPEATED + 1):
        yield range(period.start - n_back * len(period), period.stop - n_back * len(period))
