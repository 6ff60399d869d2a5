"""URLs that are known by their names to be for programs, or for logging in."""

import re

import numpy as np
from numpy.typing import NDArray

from timeclust.people.funnel import Selection
from timeclust.people.sources import search_engines
from timeclust.people.urls import paths_of, without_queries
from timeclust.store.strings import search

# Each pattern for a path, under the words of which a match holds one.
_ENDPOINTS = {
    "feed rss atom": r"/(?:feeds?|rss2?|atom)(?:/(?:rss2?|atom))?/?$",
    ".rss .atom .rdf .json .xml": r"\.(?:rss|atom|rdf|json|xml|xml\.gz)$",
    "/sitemap": r"/sitemap[\w-]*\.txt$",
    "ajax": r"[/_-]ajax(?:\.php|/|$)",
    "/xmlrpc /wp-": r"/xmlrpc\.php|/wp-json(?:/|$)|/wp-cron\.php",
    "/.well-known/ /api/v": r"^/(?:\.well-known/|api/v\d)",
    "/graphql /sock /_ /cdn-cgi /livewire": (
        r"^/(?:graphql|socket\.io|sockjs|_next/(?:data|image)|cdn-cgi|_vercel|_nuxt|livewire)(?:/|$)"
    ),
    "/health /livez /readyz /metrics status ads.txt": (
        r"^/(?:healthz?|healthcheck|livez|readyz|metrics|server-status|nginx_status|(?:app-)?ads\.txt)$"
    ),
    "/beacon /collect /rum /ping /csp-report": r"^/(?:beacon|collect|rum|ping|csp-report|[gj]/collect)/?$",
    "/matomo /piwik /beacon": r"/(?:matomo|piwik|beacon)\.php$",
}
_RULES = [(word, re.compile(pattern, re.IGNORECASE)) for words, pattern in _ENDPOINTS.items() for word in words.split()]
_UNDER_API = [("/api/", re.compile(r"^/api/(?!.*\.html?$).", re.IGNORECASE))]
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


def machine_endpoints(selection: Selection) -> NDArray[np.bool_]:
    """Marks those of the events' pages that are feeds, APIs, health checks, beacons and the like."""
    paths = without_queries(paths_of(selection.events.pages))
    machine, api = (search(paths, rules) >= 0 for rules in (_RULES, _UNDER_API))
    if not api.any():
        return machine
    views = selection.views.take(api[selection.views.page])
    searching = search_engines(selection.events.hosts)
    n_sought = len(np.unique(views.user[searching[views.referrer]]))
    n_users = len(np.unique(views.user))
    return machine if n_sought >= max(2, SOUGHT_SHARE * n_users) else machine | api
