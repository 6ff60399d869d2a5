"""The robot rules for users who fetch no asset. That alone is not enough: caches and text browsers do it too."""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.people.embedded import STEADY_SHARE, are_steady
from timeclust.people.own_hosts import own_hosts
from timeclust.people.selection import Selection
from timeclust.people.urls import sites_of, without_queries
from timeclust.store import events as signs
from timeclust.store.codes import mixed
from timeclust.store.events import DAY, NO_HOST, POST, UNKNOWN_HOST, Evidence
from timeclust.store.record import Int32, Int64, distinct_rows, run_starts
from timeclust.store.texts import numbered, taken

MANY_VIEWS, MANY_POLLS = 20, 100
FLEET_ADDRESSES, FLEET_SHARE = 10, 0.9
# A file that is not a web page asks for no assets, whoever reads it.
_DOCUMENT = re.compile(
    r"\.(?!s?html?$|xhtml$|php\d?$|as[hp]x?$|jsp$|cgi$|pl$|do$|cfm$)[a-z][a-z\d]{0,3}$", re.IGNORECASE
)

Flags = NDArray[np.bool_]


def drop_assetless(selection: Selection, evidence: Evidence) -> None:
    """Drop the users who fetch no asset and show another sign of a robot. `evidence` is of the days still counted."""
    users = _Viewers(selection, evidence)
    if not len(users.ids):
        return

    def drop(name: str, suspects: Flags, rule: Callable[[], Flags]) -> None:
        robots = np.zeros(len(selection.events.users), bool)
        robots[users.ids] = suspects & rule() if suspects.any() else False
        selection.drop_users(name, robots)

    suspect = users.showing(signs.ASSETS_LOGGED) & ~users.fetched
    suspect &= users.assets_are_usual if suspect.any() else False
    referred, n_views = users.showing(signs.REFERRER), selection.per_user()[users.ids]
    referrers_logged = (referred | users.showing(signs.NO_REFERRER)) & referred.any()
    unsought = referrers_logged & ~users.showing(signs.SEARCH_REFERRER)
    rules = {
        "no assets, no referrer": lambda: referrers_logged & ~referred,
        "no assets, came to post a form": lambda: users.posted & users.began_inside,
        f"no assets in {MANY_VIEWS} views": lambda: unsought & (n_views >= MANY_VIEWS),
        "no assets, agent of a fleet": lambda: users.in_agents_fleet,
        "no assets, pages of a fleet": lambda: users.in_pages_fleet,
    }
    for name, rule in rules.items():
        drop(name, suspect, rule)
    # A clock gives a monitor away even where nobody fetches assets.
    drop("no assets, polled a page", ~users.fetched & (n_views >= MANY_POLLS), lambda: users.polled)


class _Viewers:
    """What is known of each user who has views in play."""

    def __init__(self, selection: Selection, evidence: Evidence) -> None:
        self.events, self.views, self.evidence = selection.events, selection.views, evidence
        self.rows, self.is_page = np.flatnonzero(selection.from_logs(selection.kept)), selection.is_page
        self.first = self.views.take(self.rows[run_starts(self.views.user[self.rows])])
        self.ids = self.first.user
        self.fetched = self.showing(signs.ASSET | signs.ICON)

    def among(self, users: Int32) -> Flags:
        flags = np.zeros(len(self.events.users), bool)
        flags[users] = True
        return flags[self.ids]

    def showing(self, sign: int) -> Flags:
        return self.among(self.evidence.user[self.evidence.signs & sign != 0])

    @cached_property
    def posted(self) -> Flags:
        """Whether they posted to a page. What browsers post to beacons and scripts does not count."""
        tables = self.events.posts, self.views.take(self.views.method == POST)
        return self.among(np.concatenate([each.user[self.is_page[each.page]] for each in tables]))

    @cached_property
    def polled(self) -> Flags:
        """Whether most of their views repeat the page before, at a steady interval."""
        user, page, time = (column[self.rows] for column in (self.views.user, self.views.page, self.views.time))
        repeats = (user[2:] == user[:-2]) & (page[2:] == page[1:-1]) & are_steady(np.diff(time))
        n_repeats, n_views = (np.bincount(each, minlength=len(self.events.users)) for each in (user[2:][repeats], user))
        return (n_repeats >= STEADY_SHARE * n_views)[self.ids]

    @cached_property
    def _own_hosts(self) -> Flags:
        return own_hosts(self.events, self.views)

    @cached_property
    def began_inside(self) -> Flags:
        """Whether their first view is a post, or claims to come from the site itself."""
        return self._own_hosts[self.first.referrer] | (self.first.method == POST)

    @cached_property
    def in_agents_fleet(self) -> Flags:
        return self._in_fleet(self.first.agent) & self.showing(signs.AGENT)

    @cached_property
    def in_pages_fleet(self) -> Flags:
        """Whether a fleet reads the same set of pages. Users who came by a link, or for a document, are excused."""
        no_link = self._own_hosts | np.isin(self.events.hosts.tolist(), [NO_HOST, UNKNOWN_HOST])
        in_fleet = self._in_fleet(self._page_set) & no_link[self.first.referrer]
        page_of, pages = numbered(without_queries(taken(self.events.pages, self.first.page[in_fleet])))
        in_fleet[in_fleet] = np.array([not _DOCUMENT.search(page) for page in pages], bool)[page_of]
        return in_fleet

    @cached_property
    def _page_set(self) -> Int64:
        """A number for each different set of pages that users read."""
        user, page, _ = distinct_rows(self.views.user[self.rows], self.views.page[self.rows])
        codes = np.add.reduceat(mixed(page + 1), np.flatnonzero(run_starts(user)))
        return np.unique(codes, return_inverse=True)[1]

    def _in_fleet(self, shared: NDArray[np.integer]) -> Flags:
        """Whether many users have this in common, and nearly all of them fetch no asset."""
        n_users, n_assetless = np.bincount(shared), np.bincount(shared, ~self.fetched)
        return ((n_users >= FLEET_ADDRESSES) & (n_assetless >= FLEET_SHARE * n_users))[shared]

    @cached_property
    def assets_are_usual(self) -> Flags:
        """Whether people fetch assets on the site of a user's first view, and did so on its day."""
        site = numbered(sites_of(self.events.pages))[0][self.first.page]
        fetched, referred, n_users = self.showing(signs.ASSET), self.showing(signs.REFERRER), np.bincount(site)

        def most_fetch(voters: Flags, fewest: float | np.ndarray) -> Flags:
            n_voters = np.bincount(site, voters)
            return (2 * np.bincount(site, fetched & voters) > n_voters) & (n_voters >= fewest)

        # Robots can outnumber people. So it is enough that most of a good number with a referrer fetch assets...
        on_site = most_fetch(np.ones(len(site), bool), 0) | most_fetch(
            referred, np.maximum(FLEET_ADDRESSES, n_users / 5)
        )
        if not on_site[site].all():
            # ...or most of the others, once an agent's fleet has no say and each set of pages has one.
            voters, others = np.zeros(len(site), bool), np.flatnonzero(~self.in_agents_fleet)
            voters[others[np.unique(self._page_set[others], return_index=True)[1]]] = True
            on_site |= most_fetch(voters, 2 * FLEET_ADDRESSES)
        # Assets can move to a CDN partway through a log.
        day, browsing = self.evidence.day, self.evidence.signs & signs.REFERRER != 0
        with_assets = np.bincount(day, browsing & (self.evidence.signs & signs.ASSET != 0))
        in_all = np.bincount(day, browsing)
        on_day = 4 * with_assets * in_all.sum() >= with_assets.sum() * in_all
        return on_site[site] & on_day[np.minimum(self.first.time // DAY, len(on_day) - 1)]
