"""Posts: which are forms that somebody sent, and which are beacons and calls that a page made by itself."""

import numpy as np
from numpy.typing import NDArray

from timeclust.people.funnel import Funnel
from timeclust.people.matching import Keyed, latest
from timeclust.people.urls import patterns_of
from timeclust.runtime.sorting import by_user_and
from timeclust.store.events import ASSET, POST, VISIT_GAP
from timeclust.store.record import Int16, Int32, Int64, Table, run_starts, sum_by
from timeclust.store.strings import locate, numbered, taken

Flags = NDArray[np.bool_]

NO_CONTENT = 204
# A page posts within this many seconds of being shown, or this many times in a visit...
AT_ONCE = 5
MANY_POSTS = 3
# ...or for this share of all users: the second, if the post gets no answer.
MOST_USERS = 0.8
MANY_USERS = 0.25
# With fewer users who load assets than this, every user's posts are learnt from.
FEWEST_BROWSERS = 8


class AllPosts(Table):
    """Every post, whatever its answer, in order of user and time."""

    user: Int32
    time: Int64
    page: Int32  # -1 for a URL that only ever failed.
    status: Int16  # 0 where it was not stored.
    since_view: Int32  # The seconds since its user was last shown a page, or NEVER.


def all_posts(funnel: Funnel) -> AllPosts:
    """The posts that redirected, were answered with a page, or were refused."""
    events = funnel.events
    views = funnel.views
    accepted = events.posts
    answered = views.take(np.flatnonzero(views.method == POST))
    refused = events.errors.take(events.errors.method == POST)
    refused_page = locate(events.error_urls, events.pages)[refused.url] if len(refused) else refused.url
    user = np.concatenate([accepted.user, answered.user, refused.user])
    posts = AllPosts(
        user=user,
        time=np.concatenate([accepted.time, answered.time, refused.time]),
        page=np.concatenate([accepted.page, answered.page, refused_page]),
        status=np.concatenate([accepted.status, np.full(len(answered), 200, np.int16), refused.status]),
        since_view=np.zeros_like(user),
    )
    if not len(posts):
        return posts
    posts = by_user_and(posts, "time")
    is_shown = funnel.is_page[views.page] & (views.method != POST)
    shown = Keyed(views.user, views.time, np.where(is_shown, np.int32(0), np.int32(-1)))
    # The page that a post redirects to is often logged in the post's own second.
    posted = Keyed.alike(posts.user, posts.time)
    before = latest(posted, shown, lead=-1).seconds_ago
    within = latest(posted, shown).seconds_ago
    is_redirect = ((posts.status >= 300) | (posts.status == 0)) & (before <= VISIT_GAP)
    return posts.replace(since_view=np.where(is_redirect, before, within))


def automatic_urls(funnel: Funnel, posts: AllPosts) -> Flags:
    """Marks those of the events' pages that browsers post to by themselves. URLs that differ in an id are one."""
    is_automatic = np.zeros(len(funnel.events.pages), bool)
    posts = posts.take((posts.page >= 0) & (posts.status < 400))
    if not len(posts):
        return is_automatic
    pages, place = np.unique(posts.page, return_inverse=True)
    url_of, urls = numbered(patterns_of(taken(funnel.events.pages, pages)))
    url = url_of[place]
    n_urls = len(urls)
    n_posts = np.bincount(url)
    is_unanswered = 2 * sum_by(url, posts.status == NO_CONTENT) > n_posts
    redirects = 2 * sum_by(url, posts.status >= 300) > n_posts

    # Spammers post at once too, so only browsers' posts are learnt from.
    browsers = funnel.users_showing(ASSET)
    if np.count_nonzero(browsers) < FEWEST_BROWSERS:
        browsers = funnel.views_per_user > 0
    rows = np.flatnonzero(browsers[posts.user])
    rows = rows[np.lexsort((url[rows], posts.user[rows]))]
    posts = posts.take(rows)
    url = url[rows]
    is_first = run_starts(posts.user, url)
    sender = np.cumsum(is_first) - 1  # One for each user and URL.
    n_visits = sum_by(sender, is_first | (np.diff(posts.time, prepend=0) > VISIT_GAP))
    n_sent = np.bincount(sender)
    n_at_once = sum_by(sender, posts.since_view <= AT_ONCE)
    by_itself = (2 * n_at_once > n_sent) | (n_sent >= MANY_POSTS * n_visits)

    n_users = np.bincount(url[is_first], minlength=n_urls)
    by_habit = 2 * sum_by(url[is_first], by_itself, n_urls) > n_users
    by_number = n_users >= np.where(is_unanswered, MANY_USERS, MOST_USERS) * np.count_nonzero(browsers)
    is_automatic_url = np.where(n_users > 0, (by_habit | by_number) & ~redirects, is_unanswered)
    is_automatic[pages] = is_automatic_url[url_of]
    return is_automatic
