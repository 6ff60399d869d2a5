"""The digest: the last whole period against the days before it, and the incidents since it began."""

from collections.abc import Mapping

import numpy as np

from timeclust.changes.audience import Search, tell_events
from timeclust.changes.findings import Digest, day_name
from timeclust.changes.hours import Clock, last_period
from timeclust.changes.incidents import find_gaps, find_spikes, tell_spikes
from timeclust.changes.regression import Days
from timeclust.changes.subjects import Attendance
from timeclust.runtime.messages import counted
from timeclust.store.clusters import Clusters
from timeclust.store.record import Int64
from timeclust.store.summary import Summary

# The baseline is eight weeks, or three periods if that is more. It needs two weeks, less a lost day or two.
BASELINE_DAYS = 56
BASELINE_PERIODS = 3
FEWEST_DAYS = 12
_NOUNS = {"1d": "day", "1w": "week", "1mo": "month"}


def digest(summary: Summary, clusters: Clusters | None, period: str, given: Mapping[tuple[str, int], str]) -> Digest:
    """What changed in the last whole period. `given` are the operator's names for groups, by kind and id."""
    found = Digest(period=None, baseline=None, note="", changes=[], earlier_gaps=[])
    if not (len(summary.visits) and len(summary.hours)):
        found.note = "Too little history to compare: the summary holds no visits."
        return found
    clock = Clock(summary)
    noun = _NOUNS.get(period, f"{period} period")
    whole = clock.whole_days()
    last = last_period(whole, period)
    since = last.start if last else int(clock.day[0])
    gaps = find_gaps(clock)
    spikes = find_spikes(clock, since)
    if last:
        found.period = [day_name(last[0]), day_name(last[-1])]
        lost = [gap.hours for gap in gaps] + [spike.hours for spike in spikes if spike.disrupts]
        days = _sound_days(clock, whole, last, lost)
        found.note = _compare(found, summary, clusters, given, clock, days, last, noun)
    else:
        found.note = f"Too little history to compare: the log holds no whole {noun}."
    if sample := summary.origin.options.get("sample"):
        found.note += f" Users and visits are counted in a sample of {100 * sample:g}%; errors and robots in full."
    # Until periods can be compared, no earlier digest is likely to have been read.
    if since - whole.start < FEWEST_DAYS:
        since = int(clock.day[0])
    incidents = [gap.change(clock) for gap in gaps if clock.day[gap.hours.stop - 1] >= since]
    incidents += tell_spikes(
        [each for each in spikes if clock.day[each.hours.stop - 1] >= since], clock, summary.hourly
    )
    found.changes = sorted(
        incidents + found.changes, key=lambda change: change.kind == "robots" or change.subject == "4xx"
    )
    found.earlier_gaps = [gap.change(clock) for gap in gaps if clock.day[gap.hours.stop - 1] < since]
    return found


def _sound_days(clock: Clock, whole: range, last: range, lost: list[slice]) -> Int64:
    """The days to compare. One that lost any hour is left out whole, since groups keep different hours."""
    days = np.arange(max(whole.start, last.start - max(BASELINE_DAYS, BASELINE_PERIODS * len(last))), last.stop)
    days = days[~np.isin(days, [day for hours in lost for day in np.unique(clock.day[hours])])]
    # A weekday that the baseline lacks has nothing to be compared with.
    return days[np.isin(days % 7, days[days < last.start] % 7)]


def _compare(
    found: Digest,
    summary: Summary,
    clusters: Clusters | None,
    given: Mapping[tuple[str, int], str],
    clock: Clock,
    days: Int64,
    last: range,
    noun: str,
) -> str:
    """Add the baseline and the audience's changes to `found`, and say what was compared."""
    before = days[days < last.start]
    dates = " to ".join(dict.fromkeys(found.period or []))
    n_lost = len(last) - (len(days) - len(before))
    if len(before) < FEWEST_DAYS:
        have = counted(len(before), "whole day")
        return f"Too little history to compare: the {noun} of {dates} has {have} before it, and needs {FEWEST_DAYS}."
    if 2 * n_lost > len(last):
        return f"The {noun} of {dates} lost too much to gaps or errors to be compared."
    found.baseline = [day_name(before[0]), day_name(before[-1])]
    found.changes = tell_events(Search(Attendance(summary, clusters, given, clock, days), Days(days, last)))
    without = f", less {counted(n_lost, 'day')} with gaps or errors" * bool(n_lost)
    return f"The {noun} of {dates}{without}, against {len(before):,} days before it."
