"""The errors that people met, as opposed to those that robots brought on themselves."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from timeclust.people.filters import Matcher, agent_matcher, matching, on_sites, page_matcher, user_matcher
from timeclust.people.funnel import Funnel, evidence_rows
from timeclust.people.options import PeopleOptions
from timeclust.store.events import Errors
from timeclust.store.record import Int32, Strings
from timeclust.store.strings import taken


def errors_of_people(funnel: Funnel, options: PeopleOptions) -> Errors:
    """The 4xx and 5xx of the days on which no rule took a user for a robot, within what the operator asked for.

    Their users need not have a view: while a site is down, nobody has.
    """
    events = funnel.events
    errors = events.errors
    day = evidence_rows(events.evidence, errors.user, errors.time)
    kept = (funnel.robot_step[day] < 0) & ~funnel.span.lacks(errors.time)
    if options.site:
        kept &= on_sites(events.error_urls, options.site)[errors.url]
    kept &= _wanted(user_matcher, options.include_user, options.exclude_user, events.users, errors.user)
    agent = events.evidence.agent[day]
    kept &= _wanted(agent_matcher, options.include_agent, options.exclude_agent, events.agents, agent)
    match_page = functools.partial(page_matcher, any_query=events.content_queries)
    kept &= _wanted(match_page, options.include_page, options.exclude_page, events.error_urls, errors.url)
    return errors.take(kept)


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
