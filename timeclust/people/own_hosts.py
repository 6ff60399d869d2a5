"""Which referrers are the site itself, whose name is often not logged."""

import numpy as np
from numpy.typing import NDArray

from timeclust.people.selection import visit_starts
from timeclust.people.urls import sites_of, without_www
from timeclust.store.events import Events, Views, is_named
from timeclust.store.texts import numbered

# Of the users' days with an asset, a host of the site's own has at least this share.
LEAST_SHARE = 0.05


def own_hosts(events: Events, views: Views) -> NDArray[np.bool_]:
    """Marks the hosts that are logged as sites, or that assets are referred from. `views` are by user and time.

    With no assets, it is the host that most views within a visit are referred from.
    """
    hosts, evidence = events.hosts.tolist(), events.evidence
    named = np.fromiter(map(is_named, hosts), bool)
    sites = set(numbered(without_www(sites_of(events.pages)))[1])
    own = np.array([host in sites for host in hosts], bool)
    # Another site's readers fetch the images that it borrows, but view no page.
    has_views = np.zeros(len(events.users), bool)
    has_views[views.user] = True
    counts = np.bincount(evidence.asset_referrer[has_views[evidence.user]], minlength=len(hosts)) * named
    if counts.any():
        return (own | (counts >= LEAST_SHARE * counts.sum())) & named
    entering = visit_starts(views.user, views.time)
    within, entries = (
        np.bincount(views.referrer[each], minlength=len(hosts)) * named for each in (~entering, entering)
    )
    return (own | ((2 * within > within.sum()) & (within > entries))) & named
