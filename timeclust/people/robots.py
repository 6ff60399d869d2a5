"""The rules for robots that carry a browser's agent. Each is a line of the funnel."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.people.embedded import STEADY_SHARE, are_steady
from timeclust.people.forms import AllPosts
from timeclust.people.funnel import Funnel, evidence_rows
from timeclust.people.unconfirmed import Viewers
from timeclust.runtime.sorting import counts_of, occurring, order_by, user_and_time
from timeclust.store import events as signs
from timeclust.store.record import Int32, Int64, sum_by

Flags = NDArray[np.bool_]

# Nobody reads this many distinct pages in this many seconds.
BURST_PAGES = 30
BURST_SECONDS = 60
# It takes this many requests for known exploits to be a scanner.
PROBES = 3
# Nobody has this many posts refused in this many minutes.
REFUSED_POSTS = 60
REFUSED_MINUTES = 10
# A page's timer that posts, and keeps failing, waits at least this many seconds.
SHORTEST_TIMER = 4


class Suspects:
    """The users that rules are tried on. A test of days marks rows of the evidence, and one of users marks viewers."""

    def __init__(self, funnel: Funnel, posts: AllPosts) -> None:
        self.funnel = funnel
        self.posts = posts
        self.evidence = funnel.events.evidence
        self.n_users = len(funnel.events.users)
        self.counted = np.ones(len(self.evidence), bool)  # The days that no rule has taken.

    def fetched_robots_txt(self) -> Flags:
        """The days on which a user asked for robots.txt."""
        return self._showing(signs.ROBOTS_TXT)

    def sent_no_agent(self) -> Flags:
        """The days on which a user sent no agent, but only in a log where most users send one."""
        sent = self._users_showing(signs.AGENT)
        withheld = self._users_showing(signs.NO_AGENT)
        viewers = self.funnel.views_per_user > 0
        most_send_one = np.count_nonzero(sent & viewers) > np.count_nonzero(withheld & ~sent & viewers)
        return self._showing(signs.NO_AGENT) & ~self._showing(signs.AGENT) & most_send_one

    def read_in_a_burst(self) -> Flags:
        """The days on which a user read too many distinct pages in a minute."""
        views = self.funnel.views
        user = views.user
        time = views.time
        # Few users have that many views in a minute, and only theirs need their pages counted.
        first = slice(None, 1 - BURST_PAGES)
        last = slice(BURST_PAGES - 1, None)
        starts = np.flatnonzero(user[first] == user[last])
        is_quick = occurring(user[starts], self.n_users, time[last][starts] - time[starts] < BURST_SECONDS)
        rows = self.funnel.rows_of(is_quick)
        rows = rows[self.funnel.kept[rows]]
        bursts = np.zeros(len(self.evidence), bool)
        bursts[self.funnel.days_of(rows[burst_ends(user[rows], time[rows], views.page[rows])])] = True
        return bursts & ~self._showing(signs.FROM_TABLE)

    def probed(self) -> Flags:
        """The days on which a user asked for known exploits, if they did so often enough in all."""
        probes = np.bincount(self.evidence.user, self.evidence.probes, self.n_users)
        return (self.evidence.probes > 0) & (probes >= PROBES)[self.evidence.user]

    def posted_in_a_burst(self) -> Flags:
        """Refused posts, but for those of a timer, such as a heartbeat after its session has ended."""
        refused = self.posts.take(self.posts.status >= 400)
        bursts = np.zeros(len(self.evidence), bool)
        user = refused.user
        time = refused.time
        gaps = np.diff(refused.time)
        if len(refused) < REFUSED_POSTS:
            return bursts
        is_timed = are_steady(gaps) & (gaps[1:] >= SHORTEST_TIMER)
        has_timer = sum_by(user[2:], is_timed, self.n_users) >= STEADY_SHARE * np.bincount(user, minlength=self.n_users)
        first = slice(None, 1 - REFUSED_POSTS)
        last = slice(REFUSED_POSTS - 1, None)
        is_burst = (user[first] == user[last]) & (time[last] - time[first] <= 60 * REFUSED_MINUTES)
        day = evidence_rows(self.evidence, user, time)
        for end in (first, last):
            bursts[day[end][is_burst & ~has_timer[user[end]]]] = True
        return bursts

    @cached_property
    def viewers(self) -> Viewers:
        """What the tests of users go by. It is first asked for once the tests of days are done."""
        return Viewers(self.funnel, self.evidence.take(np.flatnonzero(self.counted)), self.posts)

    def drop_days(self, name: str, robot_days: Flags) -> None:
        """Drop the views of those days, and their users' other days too unless those look like a person's."""
        n_robot_days = self._per_user(robot_days)
        if n_robot_days.any():
            self.counted &= ~robot_days
            n_other_days = self._per_user(self.counted)
            person = self._users_showing(signs.ASSET | signs.SCRIPT | signs.REFERRER) | (n_other_days > n_robot_days)
            self.counted &= ((n_robot_days == 0) | person)[self.evidence.user]
        self.funnel.drop_days(name, ~self.counted)

    def drop_users(self, name: str, test: Callable[[Viewers], Flags]) -> None:
        """Drop the users whom the test marks."""
        robots = np.zeros(self.n_users, bool)
        if len(self.viewers.ids):
            robots[self.viewers.ids] = test(self.viewers)
        self.funnel.mark_robot_days(robots[self.evidence.user])
        self.funnel.drop_users(name, robots)

    def _showing(self, sign: int) -> Flags:
        return self.evidence.signs & sign != 0

    def _per_user(self, days: Flags) -> Int64:
        return counts_of(self.evidence.user, self.n_users, days & self.counted)

    def _users_showing(self, sign: int) -> Flags:
        return self._per_user(self._showing(sign)) > 0


class Rule(NamedTuple):
    """A rule has one test: of days, for what a robot did, or of users, for what a browser would have done."""

    name: str
    explanation: str
    of_days: Callable[[Suspects], Flags] | None = None
    of_users: Callable[[Viewers], Flags] | None = None


# In the order in which they apply. Those of days come first, since users are judged by the days that are left.
RULES = [
    Rule("fetched robots.txt", "read the rules for crawlers", of_days=Suspects.fetched_robots_txt),
    Rule("sent no agent", "named no browser", of_days=Suspects.sent_no_agent),
    Rule(f"{BURST_PAGES} pages in a minute", "faster than a person reads", of_days=Suspects.read_in_a_burst),
    Rule("probed for exploits", "looked for ways to break in", of_days=Suspects.probed),
    Rule(
        f"{REFUSED_POSTS} refused posts in {REFUSED_MINUTES} minutes",
        "tried a form again and again",
        of_days=Suspects.posted_in_a_burst,
    ),
    Rule("no assets, came to post a form", "form spammers and password guessers", of_users=Viewers.came_to_post),
    Rule("no assets, one of a pool", "swarms, fleets and prefetch proxies", of_users=Viewers.in_pools),
    Rule("a false referrer", "claimed links that no browser followed", of_users=Viewers.made_a_false_claim),
    Rule("no assets in many views", "read on and on with no image or style", of_users=Viewers.read_on_and_on),
    Rule("no assets, polled a page", "monitors that ask at steady intervals", of_users=Viewers.polled),
]


def drop_robots(funnel: Funnel, posts: AllPosts) -> None:
    """Apply each of RULES, as a step of the funnel."""
    suspects = Suspects(funnel, posts)
    for rule in RULES:
        if rule.of_days:
            suspects.drop_days(rule.name, rule.of_days(suspects))
        elif rule.of_users:
            suspects.drop_users(rule.name, rule.of_users)


def burst_ends(user: Int32, time: Int64, page: Int32) -> Int64:
    """The first and the last view of each minute in which a user read too many distinct pages, in no order.

    Views are sorted by user and time.
    """
    keys = user_and_time(user, time)
    # A view stands for its page until a minute has passed, or until the page's next view takes over.
    expiry = np.searchsorted(keys, keys + BURST_SECONDS)
    by_page = order_by(page)
    repeats = np.flatnonzero(np.diff(page[by_page]) == 0)
    expiry[by_page[repeats]] = np.minimum(expiry[by_page[repeats]], by_page[repeats + 1])
    n_pages = np.cumsum(1 - np.bincount(expiry, minlength=len(keys))[: len(keys)])
    last = np.flatnonzero(n_pages >= BURST_PAGES)
    first = np.searchsorted(keys, keys[last] - BURST_SECONDS, side="right")
    return np.append(first, last)
