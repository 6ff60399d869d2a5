"""The table of visits: how each began and ended, where it came from, and which goals it reached."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.logins import logins_of
from timeclust.logs.rules.private import host_without_private_parts
from timeclust.people.selection import visit_starts
from timeclust.store.events import Events, Views, is_named
from timeclust.store.record import Int32, Strings
from timeclust.store.summary import Hint, Reached, Summary, Visits
from timeclust.summary import goals
from timeclust.summary.devices import devices_of
from timeclust.summary.naming import Naming, default_min_page_users, users_by_name
from timeclust.summary.sources import sources_of


class Traces(NamedTuple):
    """What visits need from the views that are not counted, taken before those are let go."""

    is_own: NDArray[np.bool_]  # Of each of the events' hosts.
    wanted: list[goals.Wanted]
    requests: goals.Requests  # With users numbered as in the summary, or -1.


class Visited(NamedTuple):
    visits: Visits
    hosts: Strings
    own_hosts: list[str]
    goals: list[str]
    reached: Reached
    notices: list[str]
    hints: list[Hint]


def list_visits(events: Events, views: Views, page: Int32, traces: Traces, min_users: int) -> Visited:
    """The visits in `views`, which are sorted by user and time. `page` has the name that each is counted under."""
    bounds = np.append(np.flatnonzero(visit_starts(views.user, views.time)), len(views))
    first, last = bounds[:-1], bounds[1:] - 1
    start, host = views.time[first], views.referrer[first]
    is_used = np.bincount(host, minlength=len(events.hosts)) > 0
    host, used = (np.cumsum(is_used, dtype=np.int32) - 1)[host], np.flatnonzero(is_used)
    hosts, is_own, logins = [events.hosts[each] for each in used.tolist()], traces.is_own[used], logins_of(events)
    shown = Naming.of(host_without_private_parts(each, logins) for each in hosts)
    visits = Visits(
        user=views.user[first],
        start=start,
        seconds=(views.time[last] - start).astype(np.int32),
        views=np.diff(bounds).astype(np.int32),
        entry=page[first],
        exit=page[last],
        source=sources_of(hosts, is_own, host, views.tag[first]),
        referrer=shown.ids[host],
        device=devices_of(events.agents, views.agent[first]),
    )
    visit = goals.visit_of(traces.requests, visits)
    requests, visit = traces.requests.take(visit >= 0), visit[visit >= 0]
    names, reached, notices = goals.reach(traces.wanted, requests, visit)
    hints = [] if names else goals.candidates(events, requests, visit, len(visits), min_users)
    own = sorted({shown.names[each] for each in shown.ids[is_own].tolist()})
    return Visited(visits, shown.names, own, names, reached, notices, hints)


def listed_hosts(summary: Summary) -> NDArray[np.bool_]:
    """The referrers that a report may name: other sites that sent as many users as a page needs."""
    visits, hosts = summary.visits, summary.hosts.tolist()
    fewest = summary.options.get("min_page_users") or default_min_page_users(len(summary.users))
    is_other = np.array([is_named(host) and host not in summary.own_hosts for host in hosts], bool)
    return is_other & (users_by_name(visits.user, visits.referrer, len(hosts)) >= fewest)
