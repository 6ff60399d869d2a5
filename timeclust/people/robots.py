"""The behavioural robot rules, for scanners and monitors that carry a browser's agent."""

import numpy as np
from numpy.typing import NDArray

from timeclust.people.assetless import drop_assetless
from timeclust.people.selection import Selection
from timeclust.runtime.kernels import kernel
from timeclust.store import events as signs
from timeclust.store.events import DAY
from timeclust.store.record import Int32, Int64

BURST_PAGES, BURST_SECONDS = 30, 60
PROBES = 3

Flags = NDArray[np.bool_]


def drop_robots(selection: Selection) -> None:
    """Apply each rule as a step of the funnel."""
    days = _Days(selection)
    evidence = days.evidence
    days.drop("fetched robots.txt", days.showing(signs.ROBOTS_TXT))

    sent, withheld = days.users_showing(signs.AGENT), days.users_showing(signs.NO_AGENT)
    viewers = selection.per_user() > 0
    most_send_one = np.count_nonzero(sent & viewers) > np.count_nonzero(withheld & ~sent & viewers)
    days.drop("sent no agent", days.showing(signs.NO_AGENT) & ~days.showing(signs.AGENT) & most_send_one)

    days.drop(f"{BURST_PAGES} pages in a minute", _burst_days(selection, days))
    probes = np.bincount(evidence.user, evidence.probes, days.n_users)
    days.drop("probed for exploits", (evidence.probes > 0) & (probes >= PROBES)[evidence.user])
    drop_assetless(selection, evidence.take(days.counted))


class _Days:
    """The evidence by user and day, and the day that each view belongs to."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self.evidence = selection, selection.events.evidence
        self.n_users = len(selection.events.users)
        self.of_view = np.zeros(len(selection.views), np.int32)
        views = selection.views
        _find_days(views.user, views.time, self.evidence.user, self.evidence.day, self.of_view)
        self.counted = np.ones(len(self.evidence), bool)

    def showing(self, sign: int) -> Flags:
        return self.evidence.signs & sign != 0

    def per_user(self, days: Flags) -> Int64:
        return np.bincount(self.evidence.user[days & self.counted], minlength=self.n_users)

    def users_showing(self, sign: int) -> Flags:
        return self.per_user(self.showing(sign)) > 0

    def drop(self, name: str, robot_days: Flags) -> None:
        """Drop the views of those days, and their users' other days too unless those look like a person's."""
        n_robot_days = self.per_user(robot_days)
        if n_robot_days.any():
            self.counted &= ~robot_days
            n_other_days = self.per_user(self.counted)
            person = self.users_showing(signs.ASSET | signs.REFERRER) | (n_other_days > n_robot_days)
            self.counted &= ((n_robot_days == 0) | person)[self.evidence.user]
        self.selection.drop(name, ~self.counted[self.of_view])


def _burst_days(selection: Selection, days: _Days) -> Flags:
    views, bursts = selection.views, np.zeros(len(days.evidence), bool)
    in_minute = np.zeros(len(selection.events.pages), np.int32)
    _find_bursts(np.flatnonzero(selection.kept), views.user, views.time, views.page, days.of_view, in_minute, bursts)
    return bursts & ~days.showing(signs.FROM_TABLE)


@kernel
def _find_days(user: Int32, time: Int64, day_user: Int32, day: Int32, out: Int32) -> None:
    at = 0
    for view in range(len(user)):
        while at < len(day) - 1 and (day_user[at], day[at]) < (user[view], time[view] // DAY):
            at += 1
        out[view] = at


@kernel
def _find_bursts(views: Int64, user: Int32, time: Int64, page: Int32, day: Int32, in_minute: Int32, out: Flags) -> None:
    """Slide a minute along each user's views, keeping count of the distinct pages in it."""
    oldest = distinct = 0
    for view in views:
        while user[views[oldest]] != user[view] or time[views[oldest]] <= time[view] - BURST_SECONDS:
            in_minute[page[views[oldest]]] -= 1
            distinct -= in_minute[page[views[oldest]]] == 0
            oldest += 1
        distinct += in_minute[page[view]] == 0
        in_minute[page[view]] += 1
        if distinct >= BURST_PAGES:
            out[day[view]] = out[day[views[oldest]]] = True
