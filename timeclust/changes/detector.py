"""The one detector of change, which compares any two spans of days."""

from collections.abc import Sequence

import numpy as np

from timeclust.changes.daily_users import DailyUsers
from timeclust.changes.families import Family, subjects_of
from timeclust.changes.fields import Coverage
from timeclust.changes.finder import ChangeFinder
from timeclust.changes.regression import Flags, Regression, kinds_of_day

# Two weeks, less a lost day or two, are enough for a baseline.
FEWEST_DAYS = 12
# With one week on each side, a slope within the sides cannot be told from the weekdays.
DAYS_FOR_A_SLOPE = 21


class Detector:
    """The users of some families' subjects, day by day. They are counted once, for any number of comparisons."""

    def __init__(self, daily: DailyUsers, families: Sequence[Family]) -> None:
        self.daily = daily
        self.days = daily.days
        self.subjects = list(subjects_of(daily, families))
        self.table = daily.table([subject.user_days for subject in self.subjects])
        self.coverage = Coverage(daily.hours, daily.days)

    def compare(self, period: range, baseline: range, *, n_recent: int = 0) -> ChangeFinder | None:
        """What moved between two spans that do not overlap, or None if they have too few days to compare.

        With `n_recent`, a move must also hold against that many last days of the baseline, so that it is a step and
        no drift.
        """
        is_before = self._within(baseline)
        is_after = self._within(period)
        # Days that were recorded otherwise than the period are used only if there are not enough without them.
        is_alike = self.coverage.like(is_after)
        if np.count_nonzero(is_before & is_alike) >= FEWEST_DAYS:
            is_before &= is_alike
        is_after &= is_alike
        if not (is_before.any() and is_after.any()):
            return None
        is_used = is_before | is_after
        kind = np.full(len(self.days), -1)
        kind[is_used] = kinds_of_day(self.days[is_used])
        may_drift = not n_recent and int(is_used.sum()) >= DAYS_FOR_A_SLOPE
        regression = Regression(is_before, is_after, kind, n_recent, may_drift=may_drift)
        if not regression.is_possible:
            return None
        unlike = self.coverage.differences(regression)
        return ChangeFinder(self.daily, self.subjects, self.table, regression, unlike)

    def _within(self, span: range) -> Flags:
        return (self.days >= span.start) & (self.days < span.stop)
