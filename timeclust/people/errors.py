"""The errors that people met, as opposed to those that robots brought on themselves."""

import functools
import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from timeclust.people.filters import Matcher, agent_matcher, matching, on_sites, page_matcher, user_matcher
from timeclust.people.funnel import Funnel, evidence_rows
from timeclust.people.options import PeopleOptions
from timeclust.people.urls import paths_of, without_queries
from timeclust.store.events import ASSET, GET, ICON, Errors
from timeclust.store.record import Int32, Strings
from timeclust.store.strings import taken

# nginx's status for a client that did not wait for the answer.
HUNG_UP = 499
# What browsers and their tools ask for though no page names it. Icons are not even stored.
_UNBIDDEN = re.compile(r"^/\.well-known/|\.map$|^/(?:browserconfig\.xml|autodiscover/.*|wpad\.dat)$", re.IGNORECASE)


def errors_of_people(funnel: Funnel, options: PeopleOptions) -> Errors:
    """The 4xx and 5xx that people met, within what the operator asked for. Problems and alarms both go by these."""
    events = funnel.events
    errors = events.errors
    day = evidence_rows(events.evidence, errors.user, errors.time)
    kept = _are_peoples(funnel, day) & (errors.status != HUNG_UP) & ~funnel.span.lacks(errors.time)
    if options.site:
        kept &= on_sites(events.error_urls, options.site)[errors.url]
    kept &= _wanted(user_matcher, options.include_user, options.exclude_user, events.users, errors.user)
    agent = events.evidence.agent[day]
    kept &= _wanted(agent_matcher, options.include_agent, options.exclude_agent, events.agents, agent)
    match_page = functools.partial(page_matcher, any_query=events.content_queries)
    kept &= _wanted(match_page, options.include_page, options.exclude_page, events.error_urls, errors.url)
    errors = errors.take(kept)
    return errors.take(~_are_unbidden(events.error_urls, errors.url))


def _are_peoples(funnel: Funnel, day: Int32) -> NDArray[np.bool_]:
    """Marks the errors whose user was a person on that `day`, which is a row of the evidence.

    Someone with no view may have come by a dead link, or while the site was down, or may be a scanner. Scanners bring
    4xx on themselves, so those count only from a browser, which asks for an icon or a style. They seldom cause a 5xx.
    """
    errors = funnel.events.errors
    evidence = funnel.events.evidence
    is_browser = evidence.signs[day] & (ASSET | ICON) != 0
    was_down = (errors.status >= 500) & (errors.method == GET)
    was_turned_away = (is_browser | was_down) & (evidence.probes[day] == 0) & (errors.is_asset == 0)
    return (funnel.robot_step[day] < 0) & ((funnel.views_per_user[errors.user] > 0) | was_turned_away)


def _are_unbidden(urls: Strings, ids: Int32) -> NDArray[np.bool_]:
    used, place = np.unique(ids, return_inverse=True)
    paths = without_queries(paths_of(taken(urls, used)))
    return np.array([_UNBIDDEN.search(path) is not None for path in paths], bool)[place]


def _wanted(
    matcher: Callable[[str], Matcher], include: Sequence[str], exclude: Sequence[str], strings: Strings, ids: Int32
) -> NDArray[np.bool_]:
    """Marks the ids whose strings the operator's patterns leave in."""
    if not (include or exclude):
        return np.ones(len(ids), bool)
    used, place = np.unique(ids, return_inverse=True)
    strings = taken(strings, used)
    is_wanted = ~matching(matcher, exclude, strings)
    if include:
        is_wanted &= matching(matcher, include, strings)
    return is_wanted[place]
