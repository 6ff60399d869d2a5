"""URLs that are known by their names to be for programs, and not pages."""

import re

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.rules.agents import is_search_engine
from timeclust.people.selection import Selection
from timeclust.store.events import split_page

_MACHINE_ENDPOINT = re.compile(
    r"""/(?:feeds?|rss2?|atom)(?:/(?:rss2?|atom))?/?$ | \.(?:rss|atom|rdf|json|xml|xml\.gz)$ | /sitemap[\w-]*\.txt$
    | [/_-]ajax(?:\.php|/|$) | /xmlrpc\.php | /wp-json(?:/|$) | /wp-cron\.php | ^/\.well-known/
    | ^/(?:graphql|socket\.io|sockjs|_next/(?:data|image)|cdn-cgi|_vercel|_nuxt|livewire)(?:/|$) | ^/api/v\d
    | ^/(?:healthz?|healthcheck|livez|readyz|metrics|server-status|nginx_status|(?:app-)?ads\.txt)$
    | ^/(?:beacon|collect|rum|ping|csp-report|[gj]/collect)/?$ | /(?:matomo|piwik|beacon)\.php$""",
    re.VERBOSE | re.IGNORECASE,
)
_UNDER_API = re.compile(r"^/api/(?!.*\.html?$).", re.IGNORECASE)
# A site's /api/ is its documentation if this share of the users there were sent by a search engine.
SOUGHT_SHARE = 0.05


def machine_endpoints(selection: Selection, pages: list[str]) -> NDArray[np.bool_]:
    """Marks each of the events' pages that is one."""
    paths = [split_page(page)[1].partition("?")[0] for page in pages]
    machine, api = (np.fromiter(map(bool, map(each.search, paths)), bool) for each in (_MACHINE_ENDPOINT, _UNDER_API))
    if not api.any():
        return machine
    views = selection.views.take(api[selection.views.page])
    searching = np.array([is_search_engine(b"//" + host) for host in selection.events.hosts.raw()], bool)
    n_sought, n_users = len(np.unique(views.user[searching[views.referrer]])), len(np.unique(views.user))
    return machine if n_sought >= max(2, SOUGHT_SHARE * n_users) else machine | api
