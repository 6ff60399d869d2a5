"""The digest of two spans of days that the operator chose. It tells all that differs, whether or not that is news."""

import numpy as np

from timeclust.changes import families
from timeclust.changes.audience import by_importance, onset_of, tell_event
from timeclust.changes.daily_users import DailyUsers, GroupNames
from timeclust.changes.detector import Detector
from timeclust.changes.fields import unlike_note
from timeclust.changes.finder import ChangeFinder, Event
from timeclust.changes.findings import Change, Digest
from timeclust.changes.hours import Days, LogHours
from timeclust.changes.outcome import outcome
from timeclust.changes.wording import dates, day_name, ends
from timeclust.errors import DataError, flag
from timeclust.runtime.messages import counted
from timeclust.store.clusters import Clusters


def require_covered(option: str, span: range, hours: LogHours) -> None:
    """Refuse a span of which the log has no whole day."""
    whole = hours.whole_days()
    if max(span.start, whole.start) >= min(span.stop, whole.stop):
        has = f"its whole days are {dates(ends(whole))}" if whole else "it has none at all"
        raise DataError(f"the log has no whole day in {flag(option)} {'..'.join(ends(span))}; {has}")


def compare_spans(
    hours: LogHours, clusters: Clusters | None, given: GroupNames, days: Days, period: range, baseline: range
) -> Digest:
    """What differs among the audience. The days between the spans are counted too, to date a change."""
    both = range(min(period.start, baseline.start), max(period.stop, baseline.stop))
    finder = None
    if len(days.within(period).days) and len(days.within(baseline).days):
        detector = Detector(DailyUsers(hours, clusters, given, days.within(both)), families.FAMILIES)
        finder = detector.compare(period, baseline)
    found = Digest(period=ends(period), baseline=None, note="", changes=[], earlier_gaps=[])
    if not finder:
        found.note = "There are too few comparable days to tell a change from chance."
        return found
    found.baseline = ends(finder.daily.days[finder.regression.is_before])
    found.note = _what_is_compared(finder, period, found.baseline)
    found.changes = [_told(finder, event, period, baseline) for event in by_importance(finder)]
    found.outcome = "" if found.changes else outcome(finder)
    return found


def _told(finder: ChangeFinder, event: Event, period: range, baseline: range) -> Change:
    """A change is dated only if it came at once, on the way from the baseline to the period."""
    if event.peak_day is None and period.start < baseline.start:
        change = tell_event(finder, event, "", period.start)
        change.since = None
        return change
    onset = onset_of(finder, event)
    change = tell_event(
        finder, event, "" if onset.is_gradual else f"That began around {day_name(onset.day)}.", onset.day
    )
    change.is_gradual = onset.is_gradual
    return change


def _what_is_compared(finder: ChangeFinder, period: range, baseline: list[str]) -> str:
    named = dates(ends(period))
    if n_left_out := len(period) - int(np.count_nonzero(finder.regression.is_after)):
        left_out = counted(n_left_out, "day")
        named += f", less {left_out} that had gaps or errors, or could not be compared like for like"
    n_before = counted(int(np.count_nonzero(finder.regression.is_before)), "day")
    return f"The period of {named}, against {n_before} of {dates(baseline)}. {unlike_note(finder.unlike)}".rstrip()
