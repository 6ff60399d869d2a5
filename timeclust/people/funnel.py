"""The funnel: the views that the filters have kept so far, and the steps that say where the others went."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.wrong_dates import Span
from timeclust.people.matching import NEVER
from timeclust.people.referrers import Referrers
from timeclust.people.unrequested import unrequested_views
from timeclust.runtime.sorting import by_user_and, counts_of, keep_in_place, occurring, user_and_time
from timeclust.runtime.workers import side_by_side
from timeclust.store.events import DAY, FROM_TABLE, LAST_TIME, UNKNOWN_HOST, UNREQUESTED, Events, Evidence, Views
from timeclust.store.record import Int32, Int64, Strings, ranges
from timeclust.store.strings import joined, locate, taken
from timeclust.store.summary import Dropped, Embedded, Step, line_steps

ADDED = "shown without a request"


class Funnel:
    """The events' views, sorted by user and then time. Each `drop` is a step, and clears some of `kept`."""

    def __init__(self, events: Events, jobs: int = 1) -> None:
        events = with_unknown_host(events)
        self.events = events
        self.jobs = jobs
        self.views, references = side_by_side(
            jobs, lambda: by_user_and(events.views, "time"), lambda: by_user_and(events.references, "time")
        )
        self.referrers = Referrers.of(events, self.views, references, jobs)
        del references
        self.steps = line_steps(events.lines, events.dropped)
        self._add_unrequested()
        self.notices: list[str] = []
        self.embedded: list[Embedded] = []

        # Of each view.
        self.kept = np.ones(len(self.views), bool)
        self.may_reach_goal = self.kept.copy()  # It is kept, or was dropped only for its page.

        # Of each page.
        self.is_page = np.ones(len(events.pages), bool)  # Not a machine endpoint, and not embedded.
        self.is_endpoint = np.zeros(len(events.pages), bool)  # A machine endpoint, by its name.
        self.is_form = np.ones(len(events.pages), bool)  # Whether a post to it is a form that a person sent.
        self.on_site = np.ones(len(events.pages), bool)

        # Of each row of the evidence, which is one user's day: the step that took it for a robot's, or -1.
        self.robot_step = np.full(len(events.evidence), -1, np.int32)
        # The time in which requests other than views count.
        self.span = Span(0, LAST_TIME)

        # Of each user.
        self.views_per_user = counts_of(self.views.user, len(events.users))  # Those that are kept.
        self._user_starts = np.append(0, np.cumsum(self.views_per_user))
        self.from_table = self.users_showing(FROM_TABLE)  # Rules that need a server's evidence pass these users by.
        self._last_step = np.full(len(events.users), -1, np.int32)  # The last that took any of their views.

    def _add_unrequested(self) -> None:
        """Add the pages that were shown with no request. Each goes before any view of its second, which it led to."""
        views = self.views
        referrers = self.referrers
        [unknown] = locate(Strings.of([UNKNOWN_HOST]), self.events.hosts)
        added, self._asked_by = unrequested_views(self.events, views, referrers, unknown)
        if not len(added):
            return
        places = np.searchsorted(user_and_time(views.user, views.time), user_and_time(added.user, added.time))
        # A column at a time, so that each old one is let go before the next is made.
        columns = views.columns()
        del views, self.views
        self.views = Views(*(np.insert(columns.pop(0), places, column) for column in added.columns()))
        self.referrers = replace(
            referrers,
            confirmed=np.insert(referrers.confirmed, places, True),
            opened_later=np.insert(referrers.opened_later, places, False),
            since_referrer=np.insert(referrers.since_referrer, places, NEVER),
        )
        self.steps.append(Step(ADDED, "views", -len(added), len(self.views), len(self.views)))

    def drop_second_addresses(self) -> None:
        """Where one address asks for a page and another for its assets, the page counts once: for the first."""
        is_twice = (self._asked_by >= 0) & (self.views_per_user[self._asked_by] > 0)
        if is_twice.any():
            twice = np.zeros(len(self.views), bool)
            twice[self.views.method == UNREQUESTED] = is_twice
            self.drop("counted under another address", twice)

    def count_users_from_here(self) -> None:
        """Make the funnel's later steps count users in place of views."""
        self.steps.append(Step("users", "users", 0, self._n_users(), self.steps[-1].lines))

    def drop(self, name: str, views: NDArray[np.bool_], *, by_page: bool = False) -> None:
        """Drop the flagged views, as one step. Those that are dropped `by_page` can still reach a goal."""
        self._drop_rows(name, np.flatnonzero(views), by_page=by_page)

    def _drop_rows(self, name: str, rows: Int64, *, by_page: bool = False) -> None:
        if not by_page:
            self.may_reach_goal[rows] = False
        rows = rows[self.kept[rows]]
        last = self.steps[-1]
        users = self.views.user[rows]
        self.kept[rows] = False
        self._last_step[users] = len(self.steps)
        np.subtract.at(self.views_per_user, users, 1)
        n_views = int(self.views_per_user.sum())
        remaining = n_views if last.unit == "views" else self._n_users()
        self.steps.append(Step(name, last.unit, last.remaining - remaining, remaining, n_views))

    def from_logs(self, views: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The flagged views, less those of a table's users."""
        return views & ~self.from_table[self.views.user] if self.from_table.any() else views

    def drop_users(self, name: str, users: NDArray[np.bool_]) -> None:
        """Drop all views of the flagged users, as one step."""
        self._drop_rows(name, self.rows_of(users))

    def drop_days(self, name: str, days: NDArray[np.bool_]) -> None:
        """Drop all views of these rows of the evidence, as one step, and take the days for a robot's."""
        days = days & (self.robot_step < 0)
        self.mark_robot_days(days)
        rows = self.rows_of(occurring(self.events.evidence.user, len(self.events.users), days))
        self._drop_rows(name, rows[days[self.days_of(rows)]])

    def rows_of(self, users: NDArray[np.bool_]) -> Int64:
        """The rows of the flagged users' views, kept or not."""
        ids = np.flatnonzero(users)
        return ranges(self._user_starts[ids], self._user_starts[ids + 1])

    def days_of(self, rows: Int64) -> Int32:
        """The row of the evidence for each of these views."""
        return evidence_rows(self.events.evidence, self.views.user[rows], self.views.time[rows])

    def mark_robot_days(self, days: NDArray[np.bool_]) -> None:
        """Put these rows of the evidence down to the next step, unless an earlier one has them."""
        self.robot_step[days & (self.robot_step < 0)] = len(self.steps)

    def dropped(self) -> Dropped:
        """The users with no view left, and the step that took their last."""
        gone = np.flatnonzero((self._last_step >= 0) & (self.views_per_user == 0))
        return Dropped(taken(self.events.users, gone), self._last_step[gone])

    def users_showing(self, sign: int) -> NDArray[np.bool_]:
        """Marks the users who have any of these bits of `Evidence.signs`, on any day."""
        evidence = self.events.evidence
        return occurring(evidence.user, len(self.events.users), evidence.signs & sign != 0)

    def remaining(self) -> Views:
        """The kept views. They are moved up in place, to save a copy, so this is the funnel's last use."""
        return keep_in_place(self.views, self.kept)

    def _n_users(self) -> int:
        return int(np.count_nonzero(self.views_per_user))


def evidence_rows(evidence: Evidence, user: Int32, time: Int64) -> Int32:
    """The row of the evidence for each of some requests."""
    days = user_and_time(evidence.user, evidence.day)
    return np.searchsorted(days[:-1], user_and_time(user, time // DAY)).astype(np.int32)


def sample_of(users: NDArray[np.bool_], most: int) -> NDArray[np.bool_]:
    """Marks at most so many of the flagged users, evenly spaced among them."""
    ids = np.flatnonzero(users)
    sampled = np.zeros(len(users), bool)
    sampled[ids[:: max(1, math.ceil(len(ids) / most))]] = True
    return sampled


def with_unknown_host(events: Events) -> Events:
    """With UNKNOWN_HOST among the hosts, as the referrer of a view that no request logs."""
    unknown = Strings.of([UNKNOWN_HOST])
    return events if locate(unknown, events.hosts)[0] >= 0 else events.replace(hosts=joined(events.hosts, unknown))
