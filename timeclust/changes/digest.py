"""The digest: the last whole period against the days before it, and the incidents since it began."""

from collections.abc import Mapping

import numpy as np

from timeclust.changes.audience import audience_changes
from timeclust.changes.daily_users import DailyUsers
from timeclust.changes.finder import ChangeFinder
from timeclust.changes.findings import Change, Digest
from timeclust.changes.hours import LogHours, last_period
from timeclust.changes.incidents import FINDERS
from timeclust.changes.regression import Regression
from timeclust.changes.wording import day_name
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
    if not (len(summary.visits) and len(summary.hours)):
        note = "Too little history to compare: the summary holds no visits."
        return Digest(period=None, baseline=None, note=note, changes=[], earlier_gaps=[])
    hours = LogHours(summary)
    noun = _NOUNS.get(period, f"{period} period")
    whole = hours.whole_days()
    last = last_period(whole, period)
    log_start = int(hours.day[0])
    period_start = last.start if last else log_start
    # Until periods can be compared, no earlier digest is likely to have been read.
    news_start = period_start if period_start - whole.start >= FEWEST_DAYS else log_start
    incidents = [find(hours, period_start, news_start) for find in FINDERS]

    note = f"Too little history to compare: the log holds no whole {noun}."
    baseline = None
    moves: list[Change] = []
    if last:
        days = _sound_days(hours, whole, last, [lost for found in incidents for lost in found.lost])
        can_compare, note = _what_is_compared(days, last, noun)
        if can_compare:
            is_after = days >= last.start
            baseline = _ends(days[~is_after])
            regression = Regression(is_after, days % 7, n_recent=max(7, len(last)))
            moves = audience_changes(ChangeFinder(DailyUsers(summary, clusters, given, hours, days), regression))
    if sample := summary.origin.options.get("sample"):
        note += f" Users and visits are counted in a sample of {100 * sample:g}%; errors and robots in full."
    urgent = [change for found in incidents for change in found.urgent]
    minor = [change for found in incidents for change in found.minor]
    return Digest(
        period=_ends(last) if last else None,
        baseline=baseline,
        note=note,
        changes=urgent + moves + minor,
        earlier_gaps=[change for found in incidents for change in found.earlier],
    )


def _ends(days: range | Int64) -> list[str]:
    return [day_name(days[0]), day_name(days[-1])]


def _sound_days(hours: LogHours, whole: range, last: range, lost: list[slice]) -> Int64:
    """The days to compare. One that lost any hour is left out whole, since groups keep different hours."""
    days = np.arange(max(whole.start, last.start - max(BASELINE_DAYS, BASELINE_PERIODS * len(last))), last.stop)
    days = days[~np.isin(days, [day for stretch in lost for day in np.unique(hours.day[stretch])])]
    # A weekday that the baseline lacks has nothing to be compared with.
    return days[np.isin(days % 7, days[days < last.start] % 7)]


def _what_is_compared(days: Int64, last: range, noun: str) -> tuple[bool, str]:
    """Whether these days are enough for a comparison, and a note that says what is compared, or why nothing is."""
    n_before = int(np.count_nonzero(days < last.start))
    n_lost = len(last) - (len(days) - n_before)
    period = f"{noun} of {' to '.join(dict.fromkeys(_ends(last)))}"
    if n_before < FEWEST_DAYS:
        have = counted(n_before, "whole day")
        return False, f"Too little history to compare: the {period} has {have} before it, and needs {FEWEST_DAYS}."
    if 2 * n_lost > len(last):
        return False, f"The {period} lost too much to gaps or errors to be compared."
    if n_lost:
        period += f", less {counted(n_lost, 'day')} with gaps or errors"
    return True, f"The {period}, against {n_before:,} days before it."
