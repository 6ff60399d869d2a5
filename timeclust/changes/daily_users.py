"""Who came on each of the days that can be compared."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.hours import Days, LogHours
from timeclust.store.clusters import ABSENT, Clusters
from timeclust.store.record import Floats, Int32, run_starts
from timeclust.store.summary import SOURCES
from timeclust.summary.page_names import are_leftovers
from timeclust.summary.periods import Calendar
from timeclust.summary.visits import listed_hosts

# Names for groups in place of their own, by kind and id.
GroupNames = Mapping[tuple[str, int], str]


class DailyUsers:
    """The user-days of the compared days, numbered from 0.

    A user-day is one user's visits of one day, so that nobody counts more than once a day. Its source, referrer and
    entry page are those of its first visit.
    """

    def __init__(self, hours: LogHours, clusters: Clusters | None, given_names: GroupNames, sound: Days) -> None:
        summary = hours.summary
        days = sound.days
        self.summary = summary
        # Clusters that mean nothing can have no news.
        self.clusters = clusters if clusters and clusters.trust.verdict != "none" else None
        self.given_names = given_names
        self.hours = hours
        self.days = days

        visits = summary.visits
        is_compared = np.isin(hours.day, days)
        day_of_hour = np.where(is_compared & ~sound.is_lost, np.searchsorted(days, hours.day), -1)
        day_of_visit = day_of_hour[hours.hour_of_visit]
        compared = np.flatnonzero(day_of_visit >= 0)
        is_first = run_starts(visits.user[compared], day_of_visit[compared])
        # Each user-day's first visit, its place among `days`, and its own number.
        first = compared[is_first]
        self.first_visit = visits.take(first)
        self.day = day_of_visit[first]
        self.everyone = np.arange(len(self.day), dtype=np.int32)
        self.hour_of_day = hours.hour_of_day.astype(np.uint8)[hours.hour_of_visit[first]]
        # For each day, which hours of the day it lost.
        self.lost_hours = np.zeros((len(days), 24))
        lost = np.flatnonzero(is_compared & sound.is_lost)
        self.lost_hours[np.searchsorted(days, hours.day[lost]), hours.hour_of_day[lost]] = 1
        self.totals = self.by_day(self.everyone)
        # Each visit's user-day, or -1 on a day that is not compared.
        self.of_visit = np.full(len(visits), -1, np.int32)
        self.of_visit[compared] = np.cumsum(is_first) - 1

        # A name is empty where it may not be shown, or is no one place.
        hosts = zip(summary.hosts.tolist(), listed_hosts(summary).tolist(), strict=True)
        self.referrer_names = [host if is_listed else "" for host, is_listed in hosts]
        self.source_names = ["" if source == "unknown" else source for source in SOURCES]
        self.page_names = np.where(are_leftovers(summary.shown_pages), "", summary.shown_pages[:]).tolist()

    def __len__(self) -> int:
        return len(self.day)

    @cached_property
    def of_view(self) -> Int32:
        """The user-day of each view in `summary.viewed`, or -1."""
        return self.of_visit.repeat(self.summary.visits.views)

    def by_day(self, user_days: NDArray) -> Floats:
        """How many of these user-days, given as numbers or as flags, each day has.

        A day that lost some hours is scaled up by what they usually hold of these users, since groups keep different
        hours. It is at most doubled, so that a few users are not made into many.
        """
        counts = np.bincount(self.day[user_days], minlength=len(self.days)).astype(float)
        if self.lost_hours.any() and counts.any():
            usual = np.bincount(self.hour_of_day[user_days], minlength=24) / counts.sum()
            counts /= np.maximum(1 - self.lost_hours @ usual, 0.5)
        return counts

    def table(self, rows: Sequence[Int32]) -> Floats:
        """A row of counts by day for each list of user-days."""
        return np.array([self.by_day(row) for row in rows]).reshape(len(rows), len(self.days))

    def states(self) -> NDArray[np.integer]:
        """Each user-day's state: its user's, in the window in which it began."""
        assert self.clusters
        summary = self.summary
        states = self.clusters.states
        start = self.first_visit.start
        windows = Calendar(start, self.hours.offset[self.hours.place(start)], None).windows(summary.window_length)
        place = {name: at for at, name in enumerate(summary.windows)}
        window = np.array([place.get(name, -1) for name in windows.names], np.int64)[windows.ids]
        keys = states.user.astype(np.int64) << 32 | states.window
        wanted = self.first_visit.user.astype(np.int64) << 32 | window
        row = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[row] == wanted, states.state[row], ABSENT)
