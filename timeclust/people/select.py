"""Which views are people's views of pages, within what the operator asked for."""

import functools
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError, OptionError, flag
from timeclust.logs.options import PSEUDONYM
from timeclust.logs.rules.pages import site_name
from timeclust.logs.strays import stray_notices, true_span
from timeclust.people.embedded import find_embedded, unopened_prefetches
from timeclust.people.endpoints import machine_endpoints
from timeclust.people.forms import all_posts, automatic_urls
from timeclust.people.options import PeopleOptions, moment
from timeclust.people.patterns import Matcher, agent_matcher, page_matcher, text_matcher, user_matcher
from timeclust.people.public import Publicity
from timeclust.people.robots import drop_robots
from timeclust.people.selection import Selection
from timeclust.people.urls import sites_of, without_www
from timeclust.runtime.messages import log
from timeclust.runtime.zones import wall_clock
from timeclust.store.events import LAST_TIME, MACHINE_QUERY, Events
from timeclust.store.record import Strings
from timeclust.store.summary import Embedded
from timeclust.store.texts import numbered


def select_people(
    events: Events, options: PeopleOptions, publicity: Publicity, known: Sequence[Embedded] = (), jobs: int = 1
) -> Selection:
    """Apply the filters and the robot rules, in the order of the funnel. `known` URLs are taken to be embedded."""
    selection = Selection(events, jobs)
    _require_pseudonyms(events, options)
    views = selection.views
    only_tables = bool(len(events.users) and selection.from_table.all())
    if options.since or options.until:
        selection.drop("outside --since and --until", _outside_period(selection, options))
    _drop_strays(selection)
    if options.site:
        selection.on_site = _on_sites(events.pages, options.site)
        selection.drop("other sites", ~selection.on_site[views.page])
    match_page = functools.partial(page_matcher, any_query=events.content_queries)
    # Before the operator's patterns, which may take away the pages that embed the others.
    wanted = _matching(match_page, options.keep_page, events.pages)
    endpoints = machine_endpoints(selection) & ~wanted
    machine = selection.from_logs(endpoints[views.page] | (views.query == MACHINE_QUERY))
    wanted |= _matching(match_page, options.include_page, events.pages)
    in_play = selection.from_logs(selection.kept & ~machine)
    embedded, selection.embedded = find_embedded(selection, in_play, wanted, known, publicity)
    selection.is_page = ~(endpoints | embedded) | only_tables
    selection.is_endpoint = endpoints & (not only_tables)
    posts = all_posts(selection)
    selection.is_form = ~automatic_urls(selection, posts)
    _apply_patterns(selection, options, "page", match_page, events.pages, views.page)
    _apply_patterns(selection, options, "agent", agent_matcher, events.agents, views.agent)
    selection.drop("machine endpoints", machine, by_page=True)
    selection.drop("embedded in pages", selection.from_logs(embedded[views.page]), by_page=True)
    selection.drop("prefetched and not opened", unopened_prefetches(selection, in_play & ~wanted[views.page]))

    selection.count_users_from_here()
    # A table's ids are opaque, so their case counts.
    matcher = text_matcher if only_tables else user_matcher
    _apply_patterns(selection, options, "user", matcher, events.users, views.user)
    if not (options.keep_robots or only_tables):
        drop_robots(selection, posts)
    selection.drop_second_addresses()
    return selection


def _require_pseudonyms(events: Events, options: PeopleOptions) -> None:
    """Under --pseudonymize, refuse a user pattern that is no pseudonym: it would put an address into the files."""
    patterns = (*options.include_user, *options.exclude_user) if events.options.get("pseudonymize") else ()
    if not all(map(PSEUDONYM.fullmatch, patterns)):
        raise OptionError(
            "under --pseudonymize, a user pattern must be a pseudonym or, in `run`, one whole address or login"
        )


def _flags(values: Iterable[object]) -> NDArray[np.bool_]:
    return np.fromiter(map(bool, values), bool)


def _outside_period(selection: Selection, options: PeopleOptions) -> NDArray[np.bool_]:
    views = selection.views
    outside = np.zeros(len(views), bool)
    for name, beyond in (("since", np.less), ("until", np.greater_equal)):
        if bound := moment(name, getattr(options, name)):
            times = views.time if bound.tzinfo else wall_clock(views.time, views.offset, options.tz)
            outside |= beyond(times, bound.replace(tzinfo=bound.tzinfo or UTC).timestamp())
    return outside


def _drop_strays(selection: Selection) -> None:
    time = selection.views.time
    kept = selection.kept
    as_logged = selection.events.views.time
    if not kept.all():
        # --since and --until can single out what would otherwise be strays.
        first = time.min(initial=LAST_TIME, where=kept)
        last = time.max(initial=0, where=kept)
        as_logged = as_logged[(as_logged >= first) & (as_logged <= last)]
    strays = true_span(as_logged).lacks(time) & kept
    if strays.any():
        selection.drop("wrongly dated", strays)
        selection.notices += stray_notices(time[strays])


def _on_sites(pages: Strings, wanted: tuple[str, ...]) -> NDArray[np.bool_]:
    site_of, sites = numbered(without_www(sites_of(pages)))
    chosen = {site_name(site.encode(errors="replace")).removeprefix("www.") or site for site in wanted}
    if len(sites) and chosen.isdisjoint(sites):
        logged = ", ".join(sorted(set(sites) - {""})[:10]) or "no site"
        raise DataError(f"--site {', '.join(wanted)} matches no view; the log names {logged}")
    return _flags(site in chosen for site in sites)[site_of]


def _matching(matcher: Callable[[str], Matcher], patterns: Sequence[str], strings: Strings) -> NDArray[np.bool_]:
    if not (matchers := list(map(matcher, patterns))):
        return np.zeros(len(strings), bool)
    return _flags(any(matches(string) for matches in matchers) for string in strings.tolist())


def _apply_patterns(
    selection: Selection,
    options: PeopleOptions,
    noun: str,
    matcher: Callable[[str], Matcher],
    strings: Strings,
    ids: NDArray[np.int32],
) -> None:
    for verb in ("include", "exclude"):
        option = f"{verb}_{noun}"
        if patterns := getattr(options, option):
            matched = _matching(matcher, patterns, strings)
            if len(matched) and not matched.any():
                log.warning("%s matches no %s", flag(option), noun)
            selection.drop(flag(option), (matched if verb == "exclude" else ~matched)[ids], by_page=noun == "page")
