"""Finding the subjects that moved, so that one event is told once.

The clearest move is taken first. Its users are then set aside, and another subject must have moved without them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.daily_users import DailyUsers
from timeclust.changes.families import CLUSTERS, GOALS, TRAFFIC, Subject, subjects_of
from timeclust.changes.regression import Flags, Regression, Shift, goes_the_same_way
from timeclust.store.record import Floats, Int32, Int64

# However certain, a move of less than this share of the site's users is not worth a mail. Goals are exempt.
LEAST_SHARE = 0.02
# One day is news on its own at this ratio, and this many standard deviations. Bursts have far heavier tails than a
# normal distribution, so `least_z` would be too low.
SPIKE_RATIO = 10
SPIKE_Z = 6
# Two subjects tell of one event if the users whom they share make this much of the move of each.
SAME_EVENT = 2 / 3
MOST_EVENTS = 12


@dataclass(eq=False)
class Event:
    """A subject that moved."""

    subject: Subject
    peak_day: int | None = None  # Its place among the days, where the move was only a spike.
    goals: list[Subject] = field(default_factory=list)  # Those whose move it accounts for.


class ChangeFinder:
    """The subjects that moved enough to be tested, and the user-days that no event has yet accounted for."""

    def __init__(self, daily: DailyUsers, regression: Regression) -> None:
        self.daily = daily
        self.regression = regression
        self.is_unexplained = np.ones(len(daily), bool)
        self.totals = daily.by_day(daily.everyone)
        # What each user-day adds to a move, in users a day.
        self.excess = regression.contrast[daily.day]

        subjects = list(subjects_of(daily))
        table = self._table([subject.user_days for subject in subjects])
        site_size = self.totals @ regression.before
        least = np.array([0 if subject.family is GOALS else LEAST_SHARE * site_size for subject in subjects])
        # Only a subject that is large enough to matter is tried, and only those share their family's risk.
        is_tried = np.maximum(table @ regression.before, table @ regression.after) > least
        n_tried = Counter(subjects[row].family.name for row in np.flatnonzero(is_tried))
        rows = np.flatnonzero(is_tried & (abs(table @ regression.contrast) > least))

        # Each of these has an entry for each candidate.
        self.candidates = [subjects[row] for row in rows]
        families = [subject.family for subject in self.candidates]
        self.critical = regression.critical([family.risk / n_tried[family.name] for family in families])
        self.is_goal = np.array([family is GOALS for family in families], bool)
        self.is_cluster = np.array([family is CLUSTERS for family in families], bool)
        self.whole_shift = regression.shift(table[rows])
        self.plain_shift = regression.plain_shift(table[rows])

    def events(self) -> list[Event]:
        """The events, the clearest first, and then any for the whole site."""
        events: list[Event] = []
        strength, is_spike = self._strength()
        moved_goals = set(np.flatnonzero(self.is_goal & (strength > 0)).tolist())
        while strength.any() and len(events) < MOST_EVENTS:
            best = int(strength.argmax())
            named = self._named_for(best, strength)
            event = Event(self.candidates[named])
            if is_spike[named]:
                event.peak_day = int(self.whole_shift.peak_day[named])
            for row in (best, named):
                self.is_unexplained[self.candidates[row].user_days] = False
            strength, is_spike = self._strength()
            explained = {row for row in moved_goals if not strength[row]}
            moved_goals -= explained
            event.goals = [self.candidates[row] for row in sorted(explained - {named})]
            # A page can stand out first, and then prove to be part of a group that moved as a whole.
            for part in [earlier for earlier in events if self._is_part(earlier.subject, event.subject)]:
                events.remove(part)
                event.goals += part.goals
            events.append(event)
        return events + self._traffic()

    def move_of(self, user_days: NDArray[np.integer]) -> float:
        """How many more of these users a day of the period has than a day before it."""
        return float(self.excess[user_days].sum())

    def _table(self, rows: Sequence[Int32]) -> Int64:
        """A row of counts by day for each list of user-days."""
        return np.array([self.daily.by_day(row) for row in rows], np.int64).reshape(len(rows), len(self.totals))

    def _unexplained(self, subject: Subject) -> Int32:
        return subject.user_days[self.is_unexplained[subject.user_days]]

    def _strength(self) -> tuple[Floats, Flags]:
        """For each candidate, the evidence that it moved, or 0; and whether that rests on one day."""
        table = self._table([self._unexplained(subject) for subject in self.candidates])
        share = self.regression.shift(table, self.daily.by_day(self.is_unexplained) - table)
        own = self.regression.shift(table)
        # When one group grows, the others' shares fall though their users stay, so both must have moved.
        users_moved = goes_the_same_way(share, own.size) & goes_the_same_way(share, self.plain_shift)
        is_shift = _is_news(share, self.critical) & users_moved
        is_spike = _is_spike(share) & _is_spike(own) & _is_spike(self.whole_shift) & ~is_shift
        strength = np.select([is_shift, is_spike], [np.sign(share.size) * (share.z + own.z), share.peak_z])
        return strength, is_spike

    def _named_for(self, best: int, strength: Floats) -> int:
        """An owner thinks in goals and groups, so one of those is named where it tells the same as the best."""
        for row in np.flatnonzero((strength > 0) & (self.is_goal | self.is_cluster)).tolist():
            own = self._unexplained(self.candidates[row])
            other = self._unexplained(self.candidates[best])
            if row == best or (self._lies_in(own, other) and self._lies_in(other, own)):
                return row
        return best

    def _is_part(self, subject: Subject, whole: Subject) -> bool:
        same_way = self.move_of(subject.user_days) * self.move_of(whole.user_days) > 0
        return subject.family is not GOALS and same_way and self._lies_in(subject.user_days, whole.user_days)

    def _lies_in(self, user_days: Int32, others: Int32) -> bool:
        """Whether most of the move in `user_days` is among `others`."""
        move = self.move_of(user_days)
        shared = self.move_of(np.intersect1d(user_days, others, assume_unique=True))
        return shared * move >= SAME_EVENT * move**2

    def _traffic(self) -> list[Event]:
        """An event for the whole site, if its traffic moved both with and without the events found so far."""
        site = Subject(TRAFFIC, "all users", self.daily.everyone)
        shift = self.regression.shift(np.array([self.totals, self.daily.by_day(self.is_unexplained)]))
        is_news = _is_news(shift, self.regression.critical([TRAFFIC.risk]))
        if (is_news & goes_the_same_way(shift, self.regression.plain_shift(self.totals))).all():
            return [Event(site)]
        if _is_spike(shift).all():
            return [Event(site, int(shift.peak_day[0]))]
        return []


def _is_news(shift: Shift, critical: Floats) -> Flags:
    """Marks the shifts that are clear, and were not already there at the end of the baseline."""
    return shift.is_clear(critical) & goes_the_same_way(shift, shift.recent)


def _is_spike(shift: Shift) -> Flags:
    return (shift.peak >= np.log(SPIKE_RATIO)) & (shift.peak_z >= SPIKE_Z)
