"""What pages ask for by themselves, where the log does not mark it: frames, scripts' endpoints, polls and prefetches.

Nobody begins a visit at such a URL. Every user counts the same, so that no monitor or flood can speak for one.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.people.funnel import Funnel, sample_of
from timeclust.people.public import Publicity
from timeclust.people.referrers import QUICK_SECONDS, Referrers
from timeclust.people.urls import are_documents, pattern_of, without_last_slashes, without_www
from timeclust.people.visits import visit_starts
from timeclust.runtime.statistics import TO_POLISH
from timeclust.store.events import ASSET, GET, MARKED_VIEW, NO_QUERY, POST, UNREQUESTED, VISIT_GAP, Views
from timeclust.store.record import Floats, Int32, Int64, Strings, distinct_rows, run_starts, sum_by
from timeclust.store.strings import locate, numbered, taken
from timeclust.store.summary import Embedded

Flags = NDArray[np.bool_]

# A URL is judged if it has this many users, and under this share of its requests begin a visit.
FEWEST_USERS = 8
MOST_ENTRIES = 0.05
# A frame follows another page at once, this often. Real pages seldom do so in over two thirds of their views.
QUICK_SHARE = 0.8
# So does a page that is always prefetched, but this share of its users then open it.
OPENED_SHARE = 0.1
# A fifth of a page's readers confirm it, or more, and next to none of an endpoint's users.
PAGE_SHARE = 0.2
ENDPOINT_SHARE = 0.02
# A browser prefetches a link within this many seconds of the page.
PREFETCH_SECONDS = 2
# Where referrers do not tell, a script's endpoint is posted to this often, and this many times by a user.
POSTED_SHARE = 0.4
MANY_REQUESTS = 5
# A poll's interval is within this share of the one before, this often.
JITTER = 0.2
STEADY_SHARE = 0.6
_DIGIT = re.compile("[0-9]")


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
    funnel: Funnel, eligible: Flags, wanted: Flags, known: Sequence[Embedded], publicity: Publicity
) -> tuple[Flags, list[Embedded]]:
    """Marks each of the events' pages that is embedded and not `wanted`, and lists them by pattern.

    It goes by the `eligible` views. The `known` URLs are embedded whatever those show.
    """
    views = funnel.views
    url_of, names = _urls(funnel.events.pages)
    kinds = _kinds(funnel, _sampled(funnel, eligible & (views.method != UNREQUESTED)), url_of, names)
    if known:
        urls = locate(Strings.of(entry.page for entry in known), names).tolist()
        kinds |= {url: entry.kind for url, entry in zip(urls, known, strict=True) if url >= 0}
    embedded = np.isin(url_of, list(kinds)) & ~wanted
    rows = np.flatnonzero(embedded[views.page] & eligible) if embedded.any() else np.zeros(0, int)
    url_of_row = url_of[views.page[rows]]
    user = views.user[rows]
    found = []
    for url in np.unique(url_of_row).tolist():
        users = user[url_of_row == url]
        name = publicity.with_placeholders(names[url])
        found.append(Embedded(name, kinds[url], len(users), len(np.unique(users)), publicity.are_many(users)))
    return embedded, sorted(found, key=lambda entry: (-entry.views, entry.page))


def unopened_prefetches(funnel: Funnel, eligible: Flags) -> Flags:
    """Marks the views that a browser made too soon after their referrer to be clicks, and never confirmed."""
    views = funnel.views
    referrers = funnel.referrers
    is_quick = referrers.since_referrer <= PREFETCH_SECONDS
    clicks = referrers.confirmed & (referrers.since_referrer <= VISIT_GAP) & eligible
    # Where most clicks are as quick, the log's times are not those of people reading.
    if 2 * np.count_nonzero(clicks & is_quick) >= np.count_nonzero(clicks):
        return np.zeros(len(views), bool)
    rows = np.flatnonzero(is_quick & ~referrers.confirmed & eligible)
    is_prefetch = np.zeros(len(views), bool)
    unmarked_browsers = funnel.users_showing(ASSET) & ~funnel.users_showing(MARKED_VIEW)
    is_prefetch[rows] = (views.method[rows] == GET) & unmarked_browsers[views.user[rows]]
    # A download is never confirmed.
    is_prefetch[rows] &= ~are_documents(taken(funnel.events.pages, views.page[rows]))
    return is_prefetch


def _urls(pages: Strings) -> tuple[Int32, Strings]:
    """Each page's URL, and the URLs. Pages that differ only in an id are one, but those that a word names are not."""
    pages = without_last_slashes(without_www(pages))
    return numbered(Strings.of(pattern_of(page) if _DIGIT.search(page) else page for page in pages))


def _sampled(funnel: Funnel, eligible: Flags) -> Int64:
    """The views to learn from: those of a sample of the users who fetch assets or, if few do, of all users."""
    users = funnel.users_showing(ASSET)
    if np.count_nonzero(users) < FEWEST_USERS:
        users[:] = True
    rows = funnel.rows_of(sample_of(users, TO_POLISH))
    return rows[eligible[rows]]


def _kinds(funnel: Funnel, rows: Int64, url_of: Int32, names: Strings) -> dict[int, str]:
    """The URLs that these views show to be embedded, each with its kind: frame, script or poll."""
    if not len(rows):
        return {}
    views = funnel.views.take(rows)
    n_urls = len(names)
    url = url_of[views.page]
    by_url = np.argsort(views.user.astype(np.int64) << 32 | url, kind="stable")
    firsts = np.flatnonzero(run_starts(views.user[by_url], url[by_url]))
    sizes = np.diff(firsts, append=len(url))
    weight = np.empty(len(url))
    weight[by_url] = (1 / sizes).repeat(sizes)
    requests = _Requests(views.user, views.time, url, weight, sum_by(url, weight, n_urls).round())

    # Only a URL that is asked for inside visits can be embedded.
    entering = visit_starts(views.user, views.time)
    inside = (requests.n_users >= FEWEST_USERS) & (requests.share(entering) < MOST_ENTRIES)
    # A page that reloads itself is entered in few of its requests, but by most of its users.
    inside &= 2 * np.bincount(url[run_starts(views.user)], minlength=n_urls) < requests.n_users
    if not inside.any():
        return {}

    confirmed = funnel.referrers.confirmed[rows]
    confirming = np.logical_or.reduceat(confirmed[by_url], firsts)
    confirming_share = sum_by(url[by_url[firsts]], confirming, n_urls) / np.maximum(1, requests.n_users)
    may_be_call = inside & (confirming_share < PAGE_SHARE)

    is_busy = np.bincount(url, minlength=n_urls) >= MANY_REQUESTS * requests.n_users
    scripts = may_be_call & is_busy & (requests.share(views.method == POST) >= POSTED_SHARE)
    never_confirmed = inside & (confirming_share <= ENDPOINT_SHARE)
    never_confirmed[never_confirmed] = ~are_documents(taken(names, never_confirmed))
    calls = never_confirmed & _are_calls(requests, views, funnel.referrers)

    by_url = by_url[inside[url[by_url]]]
    polls = may_be_call & _are_polled(views.take(by_url), url[by_url], requests.n_users)

    may_be_frame = inside & (requests.share(funnel.referrers.opened_later[rows]) < OPENED_SHARE)
    frames = _are_frames(requests, may_be_frame, ~(scripts | calls | polls), ~entering & run_starts(url))
    found = {"script": scripts | calls, "frame": frames, "poll": polls}
    return {place: kind for kind, flags in found.items() for place in np.flatnonzero(flags).tolist()}


def _are_calls(requests: _Requests, views: Views, referrers: Referrers) -> Flags:
    """Marks the URLs that many users could have confirmed, and that are asked for as scripts ask.

    A page with nothing to fetch goes unconfirmed too, if its readers leave or go back. But they ask for it by a plain
    link, and at a person's pace.
    """
    gaps = np.diff(views.time)
    same_user = views.user[1:] == views.user[:-1]
    names_a_page = referrers.is_own[views.referrer] & referrers.has_path[views.referrer_path]
    had_chance = np.flatnonzero(same_user & (gaps <= VISIT_GAP) & names_a_page[1:])
    url, _, _ = distinct_rows(requests.url[had_chance], views.user[had_chance])
    is_quick = np.append(False, same_user & (gaps <= QUICK_SECONDS))
    is_scripted = is_quick | (views.method == POST) | (views.query != NO_QUERY)
    return (np.bincount(url, minlength=len(requests.n_users)) >= FEWEST_USERS) & (requests.share(is_scripted) > 0.5)


def _are_frames(requests: _Requests, inside: Flags, is_page: Flags, steps: Flags) -> Flags:
    """Marks the URLs that nearly always come within seconds of a page.

    A real page can come soon after a frame, so the suspects are judged again with frames not counted as pages.
    """
    quick = requests.quick(is_page)
    suspects = inside & (quick >= QUICK_SHARE)
    # Where most steps to the other pages are quick too, the log's times are not those of people reading.
    others = np.where(is_page & ~suspects, requests.n_users, 0)
    if not suspects.any() or 2 * others @ quick >= others @ requests.share(steps):
        return np.zeros_like(suspects)
    frames = suspects
    for _ in range(2):
        frames = suspects & (requests.quick(is_page & ~frames) >= QUICK_SHARE)
    return frames


def _are_polled(views: Views, url: Int32, n_users: Floats) -> Flags:
    """Marks the URLs that many of their users ask for at steady intervals. Views are by user, URL and time."""
    gaps = np.diff(views.time)
    run = np.cumsum(run_starts(views.user, url)) - 1
    timed = (run[2:] == run[:-2]) & _within_visit(gaps)
    steady = (are_steady(gaps) & (views.page[2:] == views.page[1:-1]))[timed]
    run = run[2:][timed]
    url = url[2:][timed]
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
