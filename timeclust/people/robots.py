"""The behavioural robot rules, for scanners and monitors that carry a browser's agent."""

import numpy as np
from numpy.typing import NDArray

from timeclust.people.selection import Selection
from timeclust.runtime.kernels import kernel
from timeclust.store import events as signs
from timeclust.store.events import DAY, Evidence, split_page
from timeclust.store.interning import Interner
from timeclust.store.record import Int32, Int64, Strings, run_starts

BURST_PAGES, BURST_SECONDS = 30, 60
PROBES = 3
MANY_VIEWS = 20
FLEET_ADDRESSES, FLEET_SHARE = 10, 0.9

Flags = NDArray[np.bool_]


def drop_robots(selection: Selection) -> None:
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
    _drop_assetless(selection, days)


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
        """Drop those days, and the rest of each such user's unless they show a person at the same address."""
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
    return bursts


def _drop_assetless(selection: Selection, days: _Days) -> None:
    """Fetching no asset is not enough: caches and text browsers do that too."""
    n_views = selection.per_user()
    referred = days.users_showing(signs.REFERRER)
    fetched = days.users_showing(signs.ASSET | signs.ICON)
    suspect = ~fetched & days.users_showing(signs.ASSETS_LOGGED) & _assets_are_usual(selection, days, referred)
    referrers_logged = (referred | days.users_showing(signs.NO_REFERRER)) & referred[n_views > 0].any()

    selection.drop_users("no assets, no referrer", suspect & referrers_logged & ~referred)
    unsought = referrers_logged & ~days.users_showing(signs.SEARCH_REFERRER)
    selection.drop_users(f"no assets in {MANY_VIEWS} views", suspect & unsought & (n_views >= MANY_VIEWS))
    selection.drop_users("no assets, agent of a fleet", suspect & _in_fleet(days.evidence, n_views > 0, fetched))


def _assets_are_usual(selection: Selection, days: _Days, referred: Flags) -> Flags:
    """Whether most users fetch assets on the site of a user's first view, and did so on its day."""
    first = np.flatnonzero(selection.kept)
    first = first[run_starts(selection.views.user[first])]
    users = selection.views.user[first]
    fetched, referred = days.users_showing(signs.ASSET)[users], referred[users]
    sites = Interner().add(Strings.of(split_page(page)[0] for page in selection.events.pages.tolist()))
    site = sites[selection.views.page[first]]
    n_users, n_referred = np.bincount(site), np.bincount(site, referred)
    # Scanners can outnumber people, so it is enough that most of a good number with a referrer fetch assets.
    among_referred = (2 * np.bincount(site, fetched & referred) > n_referred) & (
        n_referred >= np.maximum(10, n_users / 5)
    )
    on_site = (2 * np.bincount(site, fetched) > n_users) | among_referred
    # Assets can move to a CDN partway through a log.
    day, browsing = days.evidence.day, days.showing(signs.REFERRER)
    with_assets, in_all = np.bincount(day, browsing & days.showing(signs.ASSET)), np.bincount(day, browsing)
    on_day = 4 * with_assets * in_all.sum() >= with_assets.sum() * in_all

    usual = np.zeros(days.n_users, bool)
    usual[users] = on_site[site] & on_day[day[days.of_view[first]]]
    return usual


def _in_fleet(evidence: Evidence, viewers: Flags, fetched: Flags) -> Flags:
    """Users whose agent is shared by many addresses, nearly all of which fetch no asset."""
    rows = np.flatnonzero((evidence.signs & signs.AGENT != 0) & viewers[evidence.user])
    rows = rows[run_starts(evidence.user[rows])]
    users, agents = evidence.user[rows], evidence.agent[rows]
    addresses, assetless = np.bincount(agents), np.bincount(agents, ~fetched[users])
    in_fleet = np.zeros(len(viewers), bool)
    in_fleet[users] = ((addresses >= FLEET_ADDRESSES) & (assetless >= FLEET_SHARE * addresses))[agents]
    return in_fleet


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
