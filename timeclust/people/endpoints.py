"""URLs that are known by their names to be for programs, or for logging in."""

import re

import numpy as np
from numpy.typing import NDArray

from timeclust.people.funnel import Funnel
from timeclust.people.sources import search_engines
from timeclust.people.urls import paths_of, without_queries

# These three are for paths in lower case. An endpoint is known by how its path starts...
_ENDPOINT_START = re.compile(
    r"""/(?: \.well-known/ | api/v\d
           | (?:graphql|socket\.io|sockjs|_next/(?:data|image)|cdn-cgi|_vercel|_nuxt|livewire) (?:/|$)
           | (?:healthz?|healthcheck|livez|readyz|metrics|server-status|nginx_status|(?:app-)?ads\.txt) $
           | (?:beacon|collect|rum|ping|csp-report|[gj]/collect) /?$
        )""",
    re.VERBOSE,
)
# ...or by a part of it.
_ENDPOINT_PART = re.compile(
    r"""/(?: (?:feeds?|rss2?|atom) (?:/(?:rss2?|atom))? /?$
           | sitemap[\w-]*\.txt$
           | xmlrpc\.php | wp-json(?:/|$) | wp-cron\.php
           | (?:matomo|piwik|beacon)\.php$
        )
        | \.(?:rss|atom|rdf|json|xml|xml\.gz)$
        | ajax(?<=[/_-]ajax) (?:\.php|/|$)""",
    re.VERBOSE,
)
_UNDER_API = re.compile(r"/api/(?!.*\.html?$).")
# Where people log in, and what they see only then.
_LOGIN = re.compile(
    r"(?:^|[/=])(?:(?:wp-|user[-_]?)?(?:log|sign)[-_]?(?:in|on)|sessions?(?:/new)?$|auth|oauth2?|sso|saml|anmelden"
    r"|connexion|(?:forgot|lost|reset)[-_]?password|(?:wp-)?admin(?:istrator|istration|cp)?|back(?:end|office)|cpanel)"
    r"(?:$|[/?&;.])",
    re.IGNORECASE,
)
# A site's /api/ is its documentation if this share of the users there were sent by a search engine.
SOUGHT_SHARE = 0.05


def is_login(path: str) -> bool:
    """Whether a page is for logging in or for administration."""
    return _LOGIN.search(path) is not None


def machine_endpoints(funnel: Funnel) -> NDArray[np.bool_]:
    """Marks those of the events' pages that are feeds, APIs, health checks, beacons and the like."""
    paths = without_queries(paths_of(funnel.events.pages))
    machine = np.zeros(len(paths), bool)
    api = np.zeros(len(paths), bool)
    for page, path in enumerate(map(str.lower, paths)):
        if _ENDPOINT_START.match(path) or _ENDPOINT_PART.search(path):
            machine[page] = True
        if path.startswith("/api/") and _UNDER_API.match(path):
            api[page] = True
    if not api.any():
        return machine
    views = funnel.views.take(api[funnel.views.page])
    searching = search_engines(funnel.events.hosts)
    n_sought = len(np.unique(views.user[searching[views.referrer]]))
    n_users = len(np.unique(views.user))
    return machine if n_sought >= max(2, SOUGHT_SHARE * n_users) else machine | api
