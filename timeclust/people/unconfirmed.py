"""The robot tests for users who do not behave as browsers do. That alone is never enough: a warm cache looks the same.

An asset such as an image is the strong sign of a browser. A script, an icon and a link that was followed are weak
signs, since robots fetch a form's script and forge referrers.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.rules.agents import is_text_browser
from timeclust.people.embedded import STEADY_SHARE, are_steady
from timeclust.people.endpoints import is_login
from timeclust.people.forms import AllPosts
from timeclust.people.funnel import Funnel
from timeclust.people.pools import NARROW, WIDE, Pools, cautious_rates
from timeclust.people.sources import search_engines
from timeclust.people.urls import are_documents, paths_of, sites_of, without_www
from timeclust.people.visits import visit_starts
from timeclust.runtime.sorting import counts_of, first_of_user, occurring
from timeclust.runtime.workers import side_by_side
from timeclust.store import events as signs
from timeclust.store.events import DAY, GET, NO_HOST, UNKNOWN_HOST, VISIT_GAP, Evidence
from timeclust.store.hashes import mixed
from timeclust.store.record import Floats, Int32, Int64, Strings, run_starts, sum_by
from timeclust.store.strings import locate, numbered, taken

Flags = NDArray[np.bool_]

SEVERAL_PAGES = 3
MANY_VIEWS = 20
MANY_POLLS = 100
# Nobody reads a form and fills it in within this many seconds.
HASTY_SECONDS = 10
# A page has nothing to fetch if this many users came to it by a link and left, and under this share loaded an asset.
BARE_USERS = 3
BARE_SHARE = 0.1
# The most that is expected of any kind of people, since some have warmer caches than others: that they load an asset,
# that they show any sign of a browser, and that they do so on one set of pages, which may have little to load.
CHANCE_OF_ASSETS = 0.9
CHANCE_OF_ANY_SIGN = 0.95
CHANCE_ON_ANY_PAGE = 0.6
# A site's pages send referrers if this share of the users who load assets ever do.
MOSTLY_REFERRED = 0.8

# How a user first came: by a link from elsewhere, by one on the site, with no referrer, or in a log without referrers.
BY_LINK, INSIDE, DIRECT, NOT_LOGGED = ARRIVALS = range(4)


class Viewers:
    """What is known of each user who has views left. The tests mark some of them, and `ids` are their users."""

    def __init__(self, funnel: Funnel, evidence: Evidence, posts: AllPosts) -> None:
        """`evidence` is of the days that still count."""
        self.funnel = funnel
        self.events = funnel.events
        self.views = funnel.views
        self.evidence = evidence
        self.posts = posts
        self.rows = np.flatnonzero(funnel.from_logs(funnel.kept))
        self.user = self.views.user[self.rows]
        self.page = self.views.page[self.rows]
        self.first = self.views.take(self.rows[run_starts(self.user)])
        self.ids = self.first.user
        self.loaded = self._showing(signs.ASSET)

    # The tests.

    def came_to_post(self) -> Flags:
        """Those who sent a form with no asset, and either made a false claim or are of a pool of such senders."""
        posts = self.posts
        is_form = np.append(self.funnel.is_form, True)[posts.page] & ~self._are_logins(posts)
        posted = self._among(posts.user, is_form)
        if not np.any(posted & ~self.loaded):
            return posted & ~self.loaded
        in_time = (posts.since_view >= HASTY_SECONDS) & (posts.since_view <= VISIT_GAP)
        is_hasty = ~self._among(posts.user, is_form & in_time)
        suspects = posted & ~(self.loaded | self._runs_pages | self._read_at_leisure) & self._should_load
        by_pool = Pools(self._arrival, self._chance, WIDE).robots(suspects, posted & self.loaded)
        return by_pool | (suspects & (is_hasty | (self._arrival == INSIDE)))

    def made_a_false_claim(self) -> Flags:
        """Those who claim to begin inside the site and show no sign of a browser, or who give one other site as the
        referrer of several pages and of their assets too.
        """
        began_inside = self._suspects & ~self._confirmed & (self._arrival == INSIDE)
        asset_referrer = np.full(len(self.events.users), -1, np.int32)
        asset_referrer[self.evidence.user] = self.evidence.asset_referrer
        has_one_referrer = (self._arrival == BY_LINK) & (asset_referrer[self.ids] == self.first.referrer)
        if has_one_referrer.any():
            references = self.events.references
            has_one_referrer &= ~self._among(self.user, self.views.referrer[self.rows] != asset_referrer[self.user])
            has_one_referrer &= ~self._among(references.user, self.funnel.referrers.is_own[references.referrer])
        return began_inside | (has_one_referrer & (self._page_counts >= SEVERAL_PAGES))

    def in_pools(self) -> Flags:
        """Those who share an address, a network, an agent, a set of pages or a lack of referrers with such a pool."""
        if not self._suspects.any():
            return self._suspects
        each_user = np.arange(len(self.ids))
        network = np.zeros(len(self.events.users), np.int32)
        network[self.evidence.user] = self.evidence.network
        # A network's users can share a cache, and without referrers nothing shows that they followed links.
        may_share_cache = (self._arrival == NOT_LOGGED) & (self._n_views > 1)
        networks, agents, page_sets, n_agents, confirmed = side_by_side(
            self.funnel.jobs,
            lambda: _numbered(network[self.ids], (network[self.ids] > 0) & ~may_share_cache),
            lambda: _numbered(self.first.agent, self._showing(signs.AGENT)),
            lambda: _numbered(self._page_set),
            # A prefetch proxy is a few addresses that stand for many browsers, so there each browser is a trial.
            lambda: self._count(self.user, first_of_user(self.user, self.views.agent[self.rows])),
            lambda: self._confirmed & self._still_kept,
        )
        without_referrer = np.where(self._arrival == DIRECT, 0, 1 + each_user)
        # Narrow pools come first, so that a wide one is judged without their robots.
        pools = [
            Pools(each_user, self._chance, NARROW, n_agents),
            Pools(self._by_arrival(networks), self._chance, NARROW, n_agents),
            Pools(self._by_arrival(page_sets), np.minimum(self._chance, CHANCE_ON_ANY_PAGE), WIDE),
            Pools(without_referrer, self._chance_of(self._confirmed, CHANCE_OF_ANY_SIGN), WIDE),
            Pools(self._by_arrival(agents), self._chance, NARROW),
        ]
        robots = self._in_fleet(agents)
        suspects = self._suspects & ~self._confirmed
        for pooling in pools:
            robots |= pooling.robots(suspects & ~robots, confirmed & ~robots)
        return robots

    def read_on_and_on(self) -> Flags:
        """Those with no asset in many views that no search engine led to, or in a few that name no referrer."""
        referred = self._showing(signs.REFERRER)
        suspects = self._suspects & self._fetched_nothing
        suspects &= referred | self._showing(signs.NO_REFERRER)
        if not (suspects.any() and referred.any()):
            return np.zeros(len(self.ids), bool)
        searched = self._among(self.user, search_engines(self.events.hosts)[self.views.referrer[self.rows]])
        robots = suspects & ~searched & (self._n_views >= MANY_VIEWS)
        # Under a policy of no referrers, people send none either.
        if np.count_nonzero(referred & self.loaded) > MOSTLY_REFERRED * np.count_nonzero(self.loaded):
            n_visits = self._count(self.user, visit_starts(self.user, self.views.time[self.rows]))
            robots |= suspects & ~referred & (self._n_views - n_visits >= SEVERAL_PAGES - 1)
        return robots

    def polled(self) -> Flags:
        """Those whose views mostly repeat one page at a steady interval. That shows even where assets are elsewhere."""
        suspects = self._fetched_nothing & (self._n_views >= MANY_POLLS)
        if not suspects.any():
            return suspects
        user = self.user
        page = self.page
        repeats = (user[2:] == user[:-2]) & (page[2:] == page[1:-1]) & are_steady(np.diff(self.views.time[self.rows]))
        return suspects & (self._count(user[2:][repeats]) >= STEADY_SHARE * self._n_views)

    # What they go by.

    @property
    def _n_views(self) -> Int64:
        return self.funnel.views_per_user[self.ids]

    @property
    def _still_kept(self) -> Flags:
        """Those whom no earlier test has taken."""
        return self._n_views > 0

    @property
    def _suspects(self) -> Flags:
        """Those who loaded no asset, though a person in their place most likely would have."""
        return self._still_kept & ~self.loaded & self._should_load & self._had_something_to_load

    @cached_property
    def _fetched_nothing(self) -> Flags:
        return ~self._showing(signs.ASSET | signs.SCRIPT | signs.ICON)

    @cached_property
    def _runs_pages(self) -> Flags:
        """Those who made the requests that pages make by themselves: for frames, scripts' calls and beacons."""
        funnel = self.funnel
        views = self.views
        is_embedded = (~funnel.is_page & ~funnel.is_endpoint)[views.page] & (views.method == GET)
        is_beacon = ~np.append(funnel.is_form, True)[self.posts.page]
        users = [views.user[is_embedded], self.posts.user[is_beacon], self.events.fetches.user]
        return self._among(np.concatenate(users))

    @cached_property
    def _read_at_leisure(self) -> Flags:
        """Those who stayed on two pages before following a link. A spammer goes straight to the form."""
        since = self.funnel.referrers.since_referrer[self.rows]
        is_slow = (since >= HASTY_SECONDS) & (since <= VISIT_GAP) & (self.views.method[self.rows] == GET)
        return self._count(self.user, is_slow & run_starts(self.page)) >= 2

    @cached_property
    def _confirmed(self) -> Flags:
        """Those with any sign of a browser, however weak."""
        referrers = self.funnel.referrers
        views = self.views
        moved_on = ~visit_starts(views.user, views.time) & run_starts(views.page)
        # Under a referrer policy, a bare origin is all that a link shows.
        by_bare_link = moved_on & referrers.is_own[views.referrer] & ~referrers.has_path[views.referrer_path]
        # Robots often give a URL as its own referrer.
        is_confirmed = referrers.confirmed & (views.referrer_path != referrers.path_of[views.page])
        followed_link = by_bare_link | (referrers.since_referrer <= VISIT_GAP)
        by_referrers = self._among(views.user, is_confirmed | followed_link)
        return ~self._fetched_nothing | self._runs_pages | by_referrers

    @cached_property
    def _arrival(self) -> Int64:
        """Of ARRIVALS."""
        referrer = self.first.referrer
        no_host, unknown_host = locate(Strings.of([NO_HOST, UNKNOWN_HOST]), self.events.hosts)
        kinds = {
            NOT_LOGGED: referrer == unknown_host,
            DIRECT: referrer == no_host,
            INSIDE: self.funnel.referrers.is_own[referrer],
        }
        return np.select(list(kinds.values()), list(kinds), BY_LINK)

    @cached_property
    def _chance(self) -> Floats:
        """That a person in each user's place loads an asset."""
        return self._chance_of(self.loaded, CHANCE_OF_ASSETS)

    def _chance_of(self, sign: Flags, most: float) -> Floats:
        """That a person on each user's site shows a sign. Robots only lower a rate, so it is the best of any kind's."""
        rates = [cautious_rates(self._site, sign, kind) for kind in self._likely_people]
        return np.minimum(most, np.max(rates, axis=0))[self._site]

    @cached_property
    def _site(self) -> Int32:
        return numbered(without_www(sites_of(self.events.pages)))[0][self.first.page]

    @cached_property
    def _likely_people(self) -> list[Flags]:
        """Kinds of user that are mostly people. Robots may outnumber them in one kind, but seldom in all."""
        n_pages = np.where(self._reads_web_pages, self._page_counts, 0)
        by_link = self._arrival == BY_LINK
        referred = self._showing(signs.REFERRER)
        return [by_link & (n_pages > 0), referred & (n_pages >= 2), n_pages >= 2, n_pages >= SEVERAL_PAGES]

    @cached_property
    def _came_while_assets_were_here(self) -> Flags:
        """Assets can move to a CDN partway through a log. Then people load them far less often than in other weeks."""
        everyone = np.zeros(len(self.ids), np.int32)
        kind = max(self._likely_people, key=lambda kind: cautious_rates(everyone, self.loaded, kind)[0])
        is_person = np.zeros(len(self.events.users), bool)
        is_person[self.ids[kind]] = True
        of_people = is_person[self.evidence.user]
        week = self.evidence.day // 7
        first_week = self.first.time // DAY // 7
        n_weeks = max(week.max(initial=0), first_week.max()) + 1
        n_days = counts_of(week, n_weeks, of_people)
        n_loading = counts_of(week, n_weeks, of_people & (self.evidence.signs & signs.ASSET != 0))
        return (4 * n_loading * n_days.sum() >= n_loading.sum() * n_days)[first_week]

    @cached_property
    def _should_load(self) -> Flags:
        """Those in whose place most people load an asset."""
        agents, place = np.unique(self.first.agent[~self.loaded], return_inverse=True)
        shows_images = np.ones(len(self.ids), bool)
        shows_images[~self.loaded] = ~np.fromiter(map(is_text_browser, taken(self.events.agents, agents)), bool)[place]
        return (self._chance > 0.5) & shows_images & self._came_while_assets_were_here

    @cached_property
    def _reads_web_pages(self) -> Flags:
        return self._among(self.user, ~self._is_document[self.page])

    @cached_property
    def _is_document(self) -> Flags:
        return are_documents(self.events.pages)

    @cached_property
    def _had_something_to_load(self) -> Flags:
        """Those who read more than documents, and pages with nothing to fetch from this server."""
        lone = (self._arrival == BY_LINK) & (self._page_counts == 1)
        n_lone = sum_by(self.first.page, lone, len(self.events.pages))
        n_loaded = sum_by(self.first.page, lone & self.loaded, len(self.events.pages))
        is_bare = (n_lone >= BARE_USERS) & (n_loaded < BARE_SHARE * n_lone) & ~self.funnel.referrers.loads_assets
        return self._among(self.user, ~(self._is_document | is_bare)[self.page])

    @cached_property
    def _distinct_pages(self) -> tuple[Int64, Int64]:
        """Where each user's pages start, among the distinct pages of each in turn, and those pages."""
        is_first = first_of_user(self.user, self.page)
        return np.flatnonzero(run_starts(self.user[is_first])), self.page[is_first]

    @cached_property
    def _page_counts(self) -> Int64:
        starts, pages = self._distinct_pages
        return np.diff(starts, append=len(pages))

    @cached_property
    def _page_set(self) -> NDArray[np.uint64]:
        """A number for the set of pages that each user read."""
        starts, pages = self._distinct_pages
        return np.add.reduceat(mixed(np.arange(len(self.events.pages), dtype=np.int32) + 1)[pages], starts)

    def _in_fleet(self, agent: Int64) -> Flags:
        """The users of an agent that seldom loads assets, even if they forge their links or read only documents."""
        is_fleet = sum_by(agent, Pools(agent, self._chance, WIDE).robots(self._suspects, self.loaded)) > 0
        is_fleet &= sum_by(agent, self._suspects & self._confirmed & ~self._runs_pages) >= sum_by(agent, self.loaded)
        return is_fleet[agent] & ~(self.loaded | self._runs_pages | self._showing(signs.ICON)) & self._should_load

    def _by_arrival(self, shared: Int64) -> Int64:
        """A pool for each value and way of arriving, so that robots take with them only the people who look alike."""
        return shared * len(ARRIVALS) + self._arrival

    def _are_logins(self, posts: AllPosts) -> Flags:
        """Marks the posts that logged someone in. A browser fills that form in at once."""
        rows = np.flatnonzero((posts.status >= 300) & (posts.status < 400))
        pages, place = np.unique(posts.page[rows], return_inverse=True)
        flags = np.zeros(len(posts), bool)
        flags[rows] = np.fromiter(map(is_login, paths_of(taken(self.events.pages, pages))), bool)[place]
        return flags

    def _count(self, users: Int32, counted: Flags | None = None) -> Int64:
        """How often each viewer is among these users, or among the `counted` ones."""
        return counts_of(users, len(self.events.users), counted)[self.ids]

    def _among(self, users: Int32, counted: Flags | None = None) -> Flags:
        """Marks the viewers who are among these users, or among the `counted` ones."""
        return occurring(users, len(self.events.users), counted)[self.ids]

    def _showing(self, sign: int) -> Flags:
        return self._among(self.evidence.user, self.evidence.signs & sign != 0)


def _numbered(values: NDArray[np.integer], is_known: Flags | bool = True) -> Int64:
    """A small number for each value. One that is not known is shared with no other."""
    distinct, numbers = np.unique(values, return_inverse=True)
    return np.where(is_known, numbers, len(distinct) + np.arange(len(values)))
