"""What referrers show: which hosts are the site's own, and which views a browser confirmed.

A browser that shows a page goes on to name it as the referrer of its images, its scripts and the next page. A view is
*confirmed* when its user does so within the visit. A bare origin confirms nothing, since a referrer policy can cut
every referrer to that.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.referrer_paths import path_digests
from timeclust.people.matching import NEVER, Keyed, latest
from timeclust.people.sources import are_words, search_engines
from timeclust.people.urls import paths_of, sites_of, without_www
from timeclust.people.visits import visit_starts
from timeclust.runtime.sorting import counts_of, occurring
from timeclust.runtime.workers import side_by_side
from timeclust.store.events import FROM_TABLE, VISIT_GAP, Events, References, Views, is_named
from timeclust.store.record import Int32, Strings, run_starts
from timeclust.store.strings import locate, taken

Flags = NDArray[np.bool_]

# A server can log a page's first assets before the page itself.
CLOCK_SLACK = 2
# What a page asks for by itself comes within this many seconds.
QUICK_SECONDS = 3
# Of the users' days with an asset, a host of the site's own has at least this share.
LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Referrers:
    """The findings for views that are sorted by user and time."""

    is_own: Flags  # Of each host.
    path_of: Int32  # Of each page: its place in `Events.referrer_paths`, or -1.
    has_path: Flags  # Of each of those: false for a bare origin.
    loads_assets: Flags  # Of each page: whether an asset ever names it.
    confirmed: Flags  # Of each view...
    opened_later: Flags  # ...whether that came only after a while, as for a prefetch that is opened...
    since_referrer: Int32  # ...and the seconds since its user viewed the other page that it names, or NEVER.
    unexplained: References  # Those of the site's own that name a page which their user had not just viewed.

    @classmethod
    def of(cls, events: Events, views: Views, references: References, jobs: int) -> "Referrers":
        """`references` are sorted as `views` are."""
        path_of = paths_in(events, events.pages)
        has_path = np.diff(events.referrer_paths.offsets) > 0
        viewed = Keyed(views.user, views.time, path_of[views.page])
        # Robots often give a URL as its own referrer.
        names_itself = views.referrer_path == viewed.key
        of_views = Keyed(views.user, views.time, np.where(names_itself, -1, views.referrer_path))
        of_others = Keyed(references.user, references.time, references.referrer_path)
        by_view, by_other = side_by_side(
            jobs, lambda: latest(of_views, viewed), lambda: latest(of_others, viewed, CLOCK_SLACK)
        )

        with_path = has_path[views.referrer_path]
        links = with_path & ~names_itself
        n_hosts = len(events.hosts)
        n_given = counts_of(views.referrer, n_hosts, links) + counts_of(references.referrer, n_hosts)
        n_viewed = counts_of(views.referrer, n_hosts, links & (by_view.row >= 0))
        n_viewed += counts_of(references.referrer, n_hosts, by_other.row >= 0)
        is_own = _own_hosts(events, views, by_paths=2 * n_viewed > n_given)

        from_site = is_own[views.referrer]
        of_site = is_own[references.referrer]
        since_referrer = np.where(from_site, by_view.seconds_ago, NEVER)
        by_link = links & (since_referrer <= VISIT_GAP)
        by_request = of_site & (by_other.seconds_ago <= VISIT_GAP)
        confirmed = names_itself & with_path & from_site
        confirmed |= occurring(by_view.row, len(views), by_link) | occurring(by_other.row, len(views), by_request)

        by_asset = references.by_asset > 0
        is_late = by_other.seconds_ago > QUICK_SECONDS
        # A frame can poll, so only a link to what is itself confirmed counts.
        opened_later = occurring(by_view.row, len(views), by_link & confirmed & (since_referrer > QUICK_SECONDS))
        opened_later |= occurring(by_other.row, len(views), by_request & by_asset & is_late)
        opened_later &= ~occurring(by_other.row, len(views), by_request & by_asset & ~is_late)

        # A page that no referrer names has the path -1, and so gets the spare count.
        n_assets = counts_of(references.referrer_path, len(has_path) + 1, of_site & by_asset)
        return cls(
            is_own=is_own,
            path_of=path_of,
            has_path=has_path,
            loads_assets=n_assets[path_of] > 0,
            confirmed=confirmed,
            opened_later=opened_later,
            since_referrer=since_referrer,
            unexplained=references.take(np.flatnonzero(of_site & ~by_request)),
        )


def paths_in(events: Events, urls: Strings) -> Int32:
    """The place of each URL's path in `Events.referrer_paths`, or -1 if no referrer names it."""
    return locate(path_digests(paths_of(urls)), events.referrer_paths)


def _own_hosts(events: Events, views: Views, by_paths: Flags) -> Flags:
    """Marks the site's own hosts, whose name is often not logged.

    They are known `by_paths`: most of their referrers name a page that the same user had viewed here. Where a policy
    cuts the paths off, or the events were stored without them, they are the hosts that users name once they are here.
    """
    n_hosts = len(events.hosts)
    evidence = events.evidence
    named = np.fromiter(map(is_named, events.hosts.tolist()), bool)
    viewed_pages = taken(events.pages, occurring(views.page, len(events.pages)))
    is_logged = locate(events.hosts, without_www(sites_of(viewed_pages))) >= 0

    # Another site's readers fetch the images that it borrows, but view no page. A checker has one referrer for all.
    first = run_starts(views.user)
    came_from = np.full(len(events.users), -1, np.int32)
    came_from[views.user[first]] = views.referrer[first]
    has_moved_on = (came_from[evidence.user] >= 0) & (came_from[evidence.user] != evidence.asset_referrer)
    of_assets = counts_of(evidence.asset_referrer, n_hosts, has_moved_on & named[evidence.asset_referrer])
    if of_assets.any():
        by_use = of_assets >= LEAST_SHARE * of_assets.sum()
    else:
        entering = visit_starts(views.user, views.time)
        within = counts_of(views.referrer, n_hosts, ~entering & named[views.referrer])
        entries = counts_of(views.referrer, n_hosts, entering)
        by_use = (2 * within > within.sum()) & (within > entries)
    if np.any(evidence.signs & FROM_TABLE):
        # A table repeats a visit's source, such as newsletter, on each of its views.
        by_use &= ~np.fromiter(map(are_words, events.hosts.tolist()), bool)
    by_use[by_use] = ~search_engines(taken(events.hosts, by_use))
    return (is_logged | by_paths | by_use) & named
