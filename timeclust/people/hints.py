"""Signs that what is counted is not what the site's owner would count, where only they can say."""

import ipaddress
import itertools
from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.rules.users import read_address
from timeclust.people.filters import user_pattern
from timeclust.people.funnel import Funnel, sample_of
from timeclust.people.urls import paths_of, sites_of, without_www
from timeclust.people.visits import visit_starts
from timeclust.runtime.statistics import TO_FIT
from timeclust.store.events import Events, Views
from timeclust.store.record import Int64, distinct_rows
from timeclust.store.strings import numbered, taken
from timeclust.store.summary import Hint

FEWEST_USERS = 15
FEWEST_VIEWS = 50
HEAVY_SHARE = 0.1  # Of all views, for one user.
MANY_AGENTS = 5  # For one address.
COMPARED_SITES = 8
# The larger of the networks that Cloudflare and Fastly publish for their edges.
_EDGES = [
    ipaddress.ip_network(network)
    for network in (
        *("104.16.0.0/13", "104.24.0.0/14", "108.162.192.0/18", "141.101.64.0/18", "162.158.0.0/15", "172.64.0.0/13"),
        *("173.245.48.0/20", "188.114.96.0/20", "198.41.128.0/17"),
        *("2400:cb00::/32", "2606:4700::/32", "2a06:98c0::/29"),
        *("140.248.0.0/16", "146.75.0.0/17", "151.101.0.0/16", "157.52.64.0/18", "167.82.0.0/17", "199.232.0.0/16"),
    )
]


def hints_about(funnel: Funnel, *, merge_sites: bool) -> list[Hint]:
    """Hints about the kept views: of one heavy user, of users who are a CDN's servers, and of twin sites."""
    events = funnel.events
    n_views = funnel.views_per_user
    if n_views.sum() < FEWEST_VIEWS:
        return []
    rows = funnel.rows_of(sample_of(n_views > 0, TO_FIT))
    views = funnel.views.take(rows[funnel.kept[rows]])
    hints = [_heavy_user(events, n_views)]
    if not funnel.from_table.any():
        hints.append(_edges(events, views, funnel.referrers.is_own))
    if not merge_sites:
        hints.append(_twin_sites(events, views))
    return [hint for hint in hints if hint]


def _heavy_user(events: Events, n_views: Int64) -> Hint | None:
    share = n_views.max() / n_views.sum()
    if share <= HEAVY_SHARE or np.count_nonzero(n_views) < FEWEST_USERS:
        return None
    text = f"One user made {share:.0%} of the views, as staff or a monitor would. `timeclust export counts` shows who."
    return Hint.to_set(text, "exclude_user", [user_pattern(events.users[n_views.argmax()])])


def _edges(events: Events, views: Views, is_own: NDArray[np.bool_]) -> Hint | None:
    """A hint if users look like a CDN's edge servers, which carry many agents and take over each other's visits."""
    if events.options.get("user_by") != "address" or not len(views):
        return None
    some = views.user[:: 1 + len(views) // 200].tolist()
    networks = [_edge_network(events.users[user]) for user in some]
    is_shared = np.bincount(distinct_rows(views.user, views.agent)[0]) >= MANY_AGENTS
    entering = visit_starts(views.user, views.time)
    shares = {
        "of views come from a CDN's own networks": np.mean(list(map(bool, networks))),
        f"of views come from addresses with {MANY_AGENTS} browsers or more": np.mean(is_shared[views.user]),
    }
    if len(np.unique(views.agent)) >= MANY_AGENTS:
        shares["of visits begin with a link from the site itself"] = is_own[views.referrer[entering]].mean()
    for sign, share in shares.items():
        if share > 0.5:
            return _edge_hint(f"Users look like a CDN's edge servers: {share:.0%} {sign}.", networks, events)
    return None


def _edge_hint(finding: str, networks: list[str | None], events: Events) -> Hint:
    # Only published networks are named: any other address may be a person's.
    found = set(filter(None, networks))
    trusted = set(events.options.get("trusted_proxy") or ())
    if found and found <= trusted:
        remedy = "Their lines lack the visitor's address. Log its header, and count from the day on which that began."
        return Hint.to_set(f"{finding} {remedy}", "since", "YYYY-MM-DD")
    remedy = "Log the header with the visitor's address."
    return Hint.to_set(f"{finding} {remedy}", "trusted_proxy", sorted(found) or ["NETWORK"])


def _edge_network(user: str) -> str | None:
    address = read_address(user.partition("/")[0])
    if address.number is None:
        return None
    ip_address = ipaddress.ip_address(address.name)
    return next((str(network) for network in _EDGES if ip_address in network), None)


def _twin_sites(events: Events, views: Views) -> Hint | None:
    """A hint if two sites have mostly the same paths."""
    pages, views_of = np.unique(views.page, return_counts=True)
    names = taken(events.pages, pages)
    logged = without_www(sites_of(names))
    if len(numbered(logged)[1]) < 2:
        return None
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for site, path, n_views in zip(logged, paths_of(names), views_of.tolist(), strict=True):
        # Every site has a home page.
        if path != "/":
            counts[site][path] += n_views
    sites = sorted(
        (site for site in counts if site and counts[site].total() >= FEWEST_VIEWS / 5),
        key=lambda site: -counts[site].total(),
    )
    for larger, smaller in itertools.combinations(sites[:COMPARED_SITES], 2):
        shared = [n_views for path, n_views in counts[smaller].items() if counts[larger][path]]
        if len(shared) >= 3 and sum(shared) >= 0.8 * counts[smaller].total():
            text = f"{larger} and {smaller} have the same paths, so they may be one site under two names."
            return Hint.to_set(text, "merge_sites", True)
    return None
