"""Pages that were shown with no request of their own, and are known by what names them as referrer.

A browser shows a page that it has prefetched, that a search engine's proxy fetched for it, or that a single-page app
has loaded by script. Going back to a page is not another view.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.people.matching import Keyed, latest
from timeclust.people.referrers import CLOCK_SLACK, Referrers, paths_in
from timeclust.people.urls import sites_of, without_www
from timeclust.runtime.sorting import by_user_and, counts_of
from timeclust.store.events import ASSET, NO_QUERY, UNREQUESTED, VISIT_GAP, Events, Fetches, References, Views
from timeclust.store.hashes import Codes, may_be_among, mixed
from timeclust.store.record import Int32, Int64
from timeclust.store.strings import locate

Flags = NDArray[np.bool_]

# A tab can stay open, and name its page, for this long after the page was last viewed or named.
OPEN_TAB = 6 * 3600
# Fetches and references are kept once a half hour, so the last of them can be this old.
FETCH_AGE = 2 * VISIT_GAP
# A slow page is logged when it ends, which can be this long after its first assets.
SLOW_PAGE = 60
# Browsers keep a prefetched page for this long.
PREFETCH_LIFE = 300


class Unrequested(NamedTuple):
    """The views that no request logs."""

    views: Views  # In order of user and time. A source that is not known is the host `unknown`.
    asked_by: Int32  # The user who had just asked for that page with the same browser, or -1.


def unrequested_views(events: Events, views: Views, referrers: Referrers, unknown: int) -> Unrequested:
    """The views to add to `views`, which are sorted by user and time."""
    named = _unexplained(events, views, referrers)
    if not len(named):
        return _none()
    known = _KnownPages(events, referrers.path_of)
    page = known.named_by(named)
    named = named.take(page >= 0)
    page = page[page >= 0]
    if not len(named):
        return _none()

    wanted = Keyed(named.user, named.time, named.referrer_path)
    fetches = by_user_and(events.fetches.take(events.fetches.framed == 0), "time")
    fetch = latest(wanted, Keyed(fetches.user, fetches.time, referrers.path_of[fetches.page]))
    was_fetched = fetch.seconds_ago <= FETCH_AGE
    # A link or a script's call that begins a visit comes from a tab that was left open.
    in_visit = latest(Keyed.alike(named.user, named.time), Keyed.alike(views.user, views.time), -1)
    is_browser = np.isin(named.user, events.evidence.user[events.evidence.signs & ASSET != 0])
    is_shown = was_fetched | (named.by_asset > 0) | (is_browser & (in_visit.seconds_ago <= VISIT_GAP))

    last_viewed = latest(wanted, Keyed(views.user, views.time, referrers.path_of[views.page]), SLOW_PAGE)
    since_seen = np.minimum(last_viewed.seconds_ago, _since_named(wanted))
    is_new = since_seen > np.where(was_fetched, FETCH_AGE, OPEN_TAB)
    rows = np.flatnonzero(is_shown & is_new & ~_was_error_page(events, wanted))
    if not len(rows):
        return _none()

    shown = Views.zeros(len(rows))
    shown = shown.replace(user=named.user[rows], time=named.time[rows], offset=named.offset[rows], page=page[rows])
    shown.agent[:] = named.agent[rows]
    shown.referrer_path[:] = named.referrer_path[rows]
    shown.method[:] = UNREQUESTED
    shown.query[:] = NO_QUERY
    shown.referrer[:] = unknown
    asked_by = _take_source_from_others(shown, events, views, referrers, known.usual_spelling)
    own = was_fetched[rows]
    shown.referrer[own] = fetches.referrer[fetch.row[rows][own]]
    shown.tag[own] = fetches.tag[fetch.row[rows][own]]
    asked_by[own] = -1
    return Unrequested(shown, asked_by)


def _none() -> Unrequested:
    return Unrequested(Views.zeros(0), np.zeros(0, np.int32))


def _unexplained(events: Events, views: Views, referrers: Referrers) -> References:
    """All requests that name a page of the site which their user had not viewed in that visit."""
    links = views.take(np.flatnonzero((referrers.since_referrer > VISIT_GAP) & referrers.is_own[views.referrer]))
    names_another = links.referrer_path != referrers.path_of[links.page]
    links = links.take(referrers.has_path[links.referrer_path] & names_another)
    by_asset = np.zeros(len(links), np.uint8)
    of_links = References(
        links.user, links.time, links.offset, links.agent, links.referrer, links.referrer_path, by_asset
    )
    named = References.concatenate([referrers.unexplained, of_links])
    # Within one second the log's order is lost, so it must not matter.
    return named.take(np.lexsort((named.by_asset == 0, named.time, named.user)))


def _since_named(named: Keyed) -> Int64:
    """The seconds since the user's row before with the same key."""
    order = np.lexsort((named.key, named.user))
    user, time, key = (column[order] for column in named)
    seconds = np.full(len(order), OPEN_TAB + 1)
    follows = np.flatnonzero((user[1:] == user[:-1]) & (key[1:] == key[:-1])) + 1
    seconds[order[follows]] = time[follows] - time[follows - 1]
    return seconds


class _KnownPages:
    """The pages that a referrer can name. Only a page that somebody asked for has a known name.

    A referrer does not tell /a from /a/, or a host with www. from one without. The commonest spelling stands for all.
    """

    def __init__(self, events: Events, path_of: Int32) -> None:
        fetches = events.fetches
        n_pages = len(events.pages)
        n_framed = counts_of(fetches.page, n_pages, fetches.framed > 0)
        n_asked = counts_of(events.views.page, n_pages) + counts_of(fetches.page, n_pages) - n_framed
        self._any_host = len(events.hosts)
        sites = without_www(sites_of(events.pages))
        host_of = np.where(np.diff(sites.offsets) > 0, locate(sites, events.hosts), self._any_host)
        # A frame is the referrer of its own images.
        pages = np.flatnonzero((path_of >= 0) & (host_of >= 0) & (n_asked > n_framed)).astype(np.int32)

        keys = path_of[pages].astype(np.int64) << 32 | host_of[pages]
        # The shorter spelling wins a tie, since the pages' numbers depend on how the log was cut into files.
        order = np.lexsort((np.diff(events.pages.offsets)[pages], -n_asked[pages], keys))
        self._keys = np.append(keys[order], -1)
        self._pages = np.append(pages[order], np.int32(-1))
        self.usual_spelling = np.arange(n_pages, dtype=np.int32)  # Of each page.
        self.usual_spelling[pages] = self._pages[np.searchsorted(self._keys[:-1], keys)]

    def named_by(self, named: References) -> Int32:
        """The page that each reference names, or -1."""
        found = np.full(len(named), -1, np.int32)
        # A page whose site is not logged is on any of the site's hosts.
        for host in (self._any_host, named.referrer):
            wanted = named.referrer_path.astype(np.int64) << 32 | host
            at = np.searchsorted(self._keys[:-1], wanted)
            found = np.where(self._keys[at] == wanted, self._pages[at], found)
        return found


def _was_error_page(events: Events, named: Keyed) -> Flags:
    """An error page has assets too."""
    errors = by_user_and(events.errors, "time")
    failed = Keyed(errors.user, errors.time, paths_in(events, events.error_urls)[errors.url])
    return latest(named, failed, SLOW_PAGE).seconds_ago <= OPEN_TAB


def _take_source_from_others(
    shown: Views, events: Events, views: Views, referrers: Referrers, usual_spelling: Int32
) -> Int32:
    """Give each view the source of the request that fetched its page, if another address just made one.

    That is a prefetch proxy, or the same person's other address. Returns the user of each such view, or -1.
    """
    asked_by = np.full(len(shown), -1, np.int32)
    fetches = events.fetches.take(~referrers.is_own[events.fetches.referrer])
    rows, row = _just_before(shown, fetches, usual_spelling, by_agent=False)
    shown.referrer[rows] = fetches.referrer[row]
    shown.tag[rows] = fetches.tag[row]
    rows, row = _just_before(shown, views, usual_spelling, by_agent=True)
    shown.referrer[rows] = views.referrer[row]
    shown.tag[rows] = views.tag[row]
    asked_by[rows] = views.user[row]
    return asked_by


def _just_before(
    shown: Views, requests: Views | Fetches, usual_spelling: Int32, *, by_agent: bool
) -> tuple[Int64, Int64]:
    """The rows of `shown` whose page anyone asked for within a prefetch's life, and the last such request of each."""
    requests = requests.replace(page=usual_spelling[requests.page])

    def cells(table: Views | Fetches, shift: int) -> Codes:
        return mixed(table.page, (table.time + shift) // PREFETCH_LIFE)

    # Only the requests of those pages at about those times are worth sorting.
    close = np.concatenate([cells(shown, shift) for shift in (-PREFETCH_LIFE, 0, CLOCK_SLACK)])
    near = np.flatnonzero(may_be_among(cells(requests, 0), close))
    near = near[np.lexsort((requests.time[near], requests.page[near]))]
    order = np.lexsort((shown.time, shown.page))

    def by_page(table: Views | Fetches, rows: Int64) -> Keyed:
        agent = table.agent[rows] if by_agent and isinstance(table, Views) else np.zeros(len(rows), np.int32)
        return Keyed(table.page[rows], table.time[rows], agent)

    found = latest(by_page(shown, order), by_page(requests, near), CLOCK_SLACK)
    is_found = found.seconds_ago <= PREFETCH_LIFE
    return order[is_found], near[found.row[is_found]]
