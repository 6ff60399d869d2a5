"""The table of visits: how each began and ended, where it came from, and which goals it reached."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.people.funnel import evidence_rows
from timeclust.people.public import Publicity
from timeclust.people.sources import sources_of
from timeclust.people.visits import visit_starts
from timeclust.runtime.sorting import occurring
from timeclust.store.events import (
    AGENT,
    MASKED_ADDRESS,
    NO_AGENT,
    PRIVATE_ADDRESS,
    UNTRUSTED_PROXY,
    Errors,
    Events,
    Evidence,
    Views,
)
from timeclust.store.record import Bytes, Int32, Int64, Strings
from timeclust.store.summary import (
    LACKS_ADDRESS,
    LACKS_AGENT,
    LACKS_EVIDENCE,
    GoalSteps,
    Hint,
    Progress,
    Reached,
    Summary,
    Visits,
)
from timeclust.summary import goals
from timeclust.summary.devices import devices_of
from timeclust.summary.page_names import Naming


class VisitContext(NamedTuple):
    """What visits need from the views that are not counted, taken before those are let go."""

    is_own: NDArray[np.bool_]  # Of each of the events' hosts.
    wanted: list[goals.GoalPages]
    requests: goals.Requests  # With users numbered as in the summary, or -1.
    errors: Errors  # Those that people met, with users numbered so too.
    publicity: Publicity  # Of those users.
    user_ids: Int32  # Each one's place among the events' users.


class VisitFindings(NamedTuple):
    """The fields of a `Summary` that come from its visits."""

    visits: Visits
    hosts: Strings
    own_hosts: list[str]
    public_hosts: list[str]
    goals: list[str]
    reached: Reached
    goal_steps: list[GoalSteps]
    progress: Progress
    notices: list[str]
    hints: list[Hint]


def list_visits(
    events: Events, views: Views, page: Int32, shown_pages: Strings, context: VisitContext
) -> VisitFindings:
    """The visits in `views`, which are sorted by user and time. `page` has the name that each is counted under."""
    bounds = np.append(np.flatnonzero(visit_starts(views.user, views.time)), len(views))
    first = bounds[:-1]
    last = bounds[1:] - 1
    start = views.time[first]
    host = views.referrer[first]
    is_used = occurring(host, len(events.hosts))
    host = (np.cumsum(is_used, dtype=np.int32) - 1)[host]
    used = np.flatnonzero(is_used)
    hosts = events.hosts[used].tolist()
    is_own = context.is_own[used]
    shown = Naming.of(map(context.publicity.host_with_placeholders, hosts))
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
        lacks=_lacks(events.evidence, context.user_ids[views.user[first]], start),
    )
    visit = goals.visit_of(context.requests, visits)
    requests = context.requests.take(visit >= 0)
    visit = visit[visit >= 0]
    names, reached, notices = goals.reach(context.wanted, requests, visit, context.errors)
    goal_steps, progress = goals.progress_of(context.wanted, requests, context.errors, len(context.user_ids))
    hints = [] if context.wanted else goals.candidates(events, requests, context.publicity, shown_pages)
    own = sorted(set(shown.names[shown.ids[is_own]]))
    public = context.publicity.public_hosts(shown.names, visits.user, visits.referrer)
    return VisitFindings(visits, shown.names, own, public, names, reached, goal_steps, progress, notices, hints)


def _lacks(evidence: Evidence, user: Int32, start: Int64) -> Bytes:
    """`Visits.lacks`, for the visits of these of the events' users."""
    lacks = np.zeros(len(evidence), np.uint8)
    lacks[evidence.signs & (AGENT | NO_AGENT) == 0] |= LACKS_AGENT
    lacks[evidence.signs & (PRIVATE_ADDRESS | MASKED_ADDRESS | UNTRUSTED_PROXY) != 0] |= LACKS_ADDRESS
    lacks[evidence.requests == 0] |= LACKS_EVIDENCE
    return lacks[evidence_rows(evidence, user, start)] if lacks.any() else np.zeros(len(user), np.uint8)


def listed_hosts(summary: Summary) -> NDArray[np.bool_]:
    """Marks the referrers that a report may name: the public hosts of other sites."""
    public = summary.public_hosts
    if public is None:
        publicity = Publicity(np.arange(len(summary.users), dtype=np.int32))
        public = publicity.public_hosts(summary.hosts, summary.visits.user, summary.visits.referrer)
    listed = set(public) - set(summary.own_hosts)
    return np.array([host in listed for host in summary.hosts.tolist()], bool)
