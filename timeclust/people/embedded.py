"""URLs that pages ask for by themselves, learnt from when they are asked for: frames, scripts' endpoints and polls.

Nobody begins a visit at one. Every user counts the same, so that no monitor or flood can speak for a URL.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.logins import logins_of
from timeclust.logs.rules.private import without_private_parts
from timeclust.people.ids import patterns_of
from timeclust.people.selection import VISIT_GAP, Selection, visit_starts
from timeclust.people.urls import without_last_slashes, without_www
from timeclust.store.events import ASSET, POST, Views
from timeclust.store.record import Floats, Int32, Int64, Strings, run_starts, sum_by
from timeclust.store.summary import Embedded
from timeclust.store.texts import locate, numbered

Flags = NDArray[np.bool_]

FEWEST_USERS, MOST_ENTRIES = 8, 0.05
# A frame follows another page this soon, this often. Real pages seldom do so in over two thirds of their views.
QUICK_SECONDS, QUICK_SHARE = 3, 0.8
# A script's endpoint is posted to this often, and asked for this many times by a user.
POSTED_SHARE, MANY_REQUESTS = 0.4, 5
# A poll's interval is within this share of the one before, this often.
JITTER, STEADY_SHARE = 0.2, 0.6
SAMPLED_VIEWS = 1_000_000


class _Requests(NamedTuple):
    """Views in order of user and time, with a URL in place of each page."""

    user: Int32
    time: Int64
    url: Int32
    weight: Floats  # One over the number of the user's requests for that URL.
    n_users: Floats  # Of each URL.

    def share(self, flags: Flags) -> Floats:
        """Each URL's share of requests that are flagged, as a mean over its users."""
        return sum_by(self.url, self.weight * flags, len(self.n_users)) / np.maximum(1, self.n_users)

    def quick(self, is_page: Flags) -> Floats:
        """Each URL's share of requests that came soon after a request for another that `is_page`."""
        latest = np.maximum.accumulate(np.where(is_page[self.url], np.arange(len(self.url)), -1))
        before = np.append(-1, latest[:-1])
        soon = (self.user[before] == self.user) & (self.time - self.time[before] <= QUICK_SECONDS)
        return self.share(soon & (before >= 0) & (self.url[before] != self.url))


def find_embedded(
    selection: Selection, in_play: Flags, wanted: Flags, known: Sequence[Embedded]
) -> tuple[Flags, list[Embedded]]:
    """Marks each of the events' pages that is embedded and not `wanted`, and lists them by pattern."""
    url_of, names = numbered(patterns_of(without_last_slashes(without_www(selection.events.pages))))
    views, logins = selection.views, logins_of(selection.events)
    kinds = _kinds(views.take(_sampled(selection, in_play)), url_of, len(names))
    if known:
        urls = locate(Strings.of(each.page for each in known), names).tolist()
        kinds |= {url: each.kind for url, each in zip(urls, known, strict=True) if url >= 0}
    embedded = np.isin(url_of, list(kinds)) & ~wanted
    rows = np.flatnonzero(embedded[views.page] & in_play) if embedded.any() else np.zeros(0, int)
    url, user = url_of[views.page[rows]], views.user[rows]
    found = [
        Embedded(without_private_parts(names[each], logins), kinds[each], len(own), len(np.unique(own)))
        for each in np.unique(url).tolist()
        for own in [user[url == each]]
    ]
    return embedded, sorted(found, key=lambda each: (-each.views, each.page))


def _sampled(selection: Selection, in_play: Flags) -> Int64:
    """The views to learn from: those of a sample of the users who fetch assets or, if few do, of all users."""
    users = selection.users_showing(ASSET)
    if np.count_nonzero(users) < FEWEST_USERS:
        users[:] = True
    users &= np.arange(len(users)) % (1 + len(in_play) // SAMPLED_VIEWS) == 0
    return np.flatnonzero(in_play & users[selection.views.user])


def _kinds(views: Views, url_of: Int32, n_urls: int) -> dict[int, str]:
    """The URLs that are embedded, each with its kind: frame, script or poll."""
    if not len(views):
        return {}
    url = url_of[views.page]
    by_url = np.argsort(views.user.astype(np.int64) << 32 | url, kind="stable")
    firsts = np.flatnonzero(run_starts(views.user[by_url], url[by_url]))
    sizes, weight = np.diff(firsts, append=len(url)), np.empty(len(url))
    weight[by_url] = (1 / sizes).repeat(sizes)
    requests = _Requests(views.user, views.time, url, weight, sum_by(url, weight, n_urls).round())
    entering = visit_starts(views.user, views.time)
    inside = (requests.n_users >= FEWEST_USERS) & (requests.share(entering) < MOST_ENTRIES)
    # A page that reloads itself is entered in few of its requests, but by most of its users.
    inside &= 2 * np.bincount(url[run_starts(views.user)], minlength=n_urls) < requests.n_users
    if not inside.any():
        return {}
    is_busy = np.bincount(url, minlength=n_urls) >= MANY_REQUESTS * requests.n_users
    scripts = inside & is_busy & (requests.share(views.method == POST) >= POSTED_SHARE)
    by_url = by_url[inside[url[by_url]]]
    polls = inside & _are_polled(views.take(by_url), url[by_url], requests.n_users)
    frames = _are_frames(requests, inside, ~(scripts | polls), ~entering & run_starts(url))
    found = {"frame": frames, "script": scripts, "poll": polls}
    return {each: kind for kind, flags in found.items() for each in np.flatnonzero(flags).tolist()}


def _are_frames(requests: _Requests, inside: Flags, is_page: Flags, steps: Flags) -> Flags:
    """Marks the URLs that nearly always come within seconds of a page.

    A real page can come soon after a frame, so the suspects are judged again with frames not counted as pages.
    """
    quick = requests.quick(is_page)
    frames = suspects = inside & (quick >= QUICK_SHARE)
    # Where most steps to the other pages are quick too, the log's times are not those of people reading.
    others = requests.n_users * (is_page & ~suspects)
    if not suspects.any() or 2 * others @ quick >= others @ requests.share(steps):
        return np.zeros_like(suspects)
    for _ in range(2):
        frames = suspects & (requests.quick(is_page & ~frames) >= QUICK_SHARE)
    return frames


def _are_polled(views: Views, url: Int32, n_users: Floats) -> Flags:
    """Marks the URLs that many of their users ask for at steady intervals. Views are by user, URL and time."""
    gaps, run = np.diff(views.time), np.cumsum(run_starts(views.user, url)) - 1
    timed = (run[2:] == run[:-2]) & _within_visit(gaps)
    steady = (are_steady(gaps) & (views.page[2:] == views.page[1:-1]))[timed]
    run, url = run[2:][timed], url[2:][timed]
    weight = 1 / np.bincount(run)[run]
    n_staying = sum_by(url, weight, len(n_users)).round()
    is_steady = sum_by(url, weight * steady, len(n_users)) >= STEADY_SHARE * n_staying
    return is_steady & (n_staying >= np.maximum(FEWEST_USERS / 2, n_users / 4))


def are_steady(gaps: Int64) -> Flags:
    """Whether each interval but the first is about as long as the one before."""
    return (np.abs(np.diff(gaps)) <= np.maximum(1, JITTER * gaps[1:])) & _within_visit(gaps)


def _within_visit(gaps: Int64) -> Flags:
    short = (gaps > 0) & (gaps < VISIT_GAP)
    return short[1:] & short[:-1]
