"""Which views are people's views of pages, within what the operator asked for.

The operator's patterns are shell wildcards or, after `re:`, regular expressions.
"""

import fnmatch
import functools
import glob
import ipaddress
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError, OptionError, flag
from timeclust.logs.options import PSEUDONYM
from timeclust.logs.rules.pages import site_name
from timeclust.logs.rules.users import read_address, user_name
from timeclust.logs.wrong_dates import LEAST_SILENCE, Span, latest_possible, stray_notices, true_span
from timeclust.people.embedded import find_embedded, unopened_prefetches
from timeclust.people.endpoints import machine_endpoints
from timeclust.people.forms import all_posts, automatic_urls
from timeclust.people.funnel import Funnel
from timeclust.people.options import PeopleOptions, moment
from timeclust.people.public import Publicity
from timeclust.people.robots import drop_robots
from timeclust.people.urls import sites_of, without_www
from timeclust.runtime.messages import log
from timeclust.runtime.zones import wall_clock
from timeclust.store.events import DAY, LAST_TIME, MACHINE_QUERY, UNREQUESTED, Events, Views, split_page
from timeclust.store.hourly import HOUR
from timeclust.store.record import Strings
from timeclust.store.strings import numbered
from timeclust.store.summary import Embedded

Matcher = Callable[[str], object]


def select_people(
    events: Events, options: PeopleOptions, publicity: Publicity, known: Sequence[Embedded] = (), jobs: int = 1
) -> Funnel:
    """Apply the filters and the robot rules, in the order of the funnel. `known` URLs are taken to be embedded."""
    funnel = Funnel(events, jobs)
    _require_pseudonyms(events, options)
    views = funnel.views
    only_tables = bool(len(events.users) and funnel.from_table.all())
    if options.since or options.until:
        funnel.drop("outside --since and --until", _outside_period(funnel, options))
    funnel.span = _within_period(_drop_wrongly_dated(funnel), funnel, options)
    if options.site:
        _require_a_site(events.pages, options.site)
        funnel.on_site = on_sites(events.pages, options.site)
        funnel.drop("other sites", ~funnel.on_site[views.page])

    # Find what is no page before the operator's patterns apply, since they may take the pages that embed the others.
    match_page = functools.partial(page_matcher, any_query=events.content_queries)
    wanted = matching(match_page, options.keep_page, events.pages)
    endpoints = machine_endpoints(funnel) & ~wanted
    machine = funnel.from_logs(endpoints[views.page] | (views.query == MACHINE_QUERY))
    wanted |= matching(match_page, options.include_page, events.pages)
    eligible = funnel.from_logs(funnel.kept & ~machine)
    embedded, funnel.embedded = find_embedded(funnel, eligible, wanted, known, publicity)
    if not only_tables:
        funnel.is_page = ~(endpoints | embedded)
        funnel.is_endpoint = endpoints
    posts = all_posts(funnel)
    funnel.is_form = ~automatic_urls(funnel, posts)

    _apply_patterns(funnel, options, "page", match_page, events.pages, views.page)
    _apply_patterns(funnel, options, "agent", agent_matcher, events.agents, views.agent)
    funnel.drop("machine endpoints", machine, by_page=True)
    funnel.drop("embedded in pages", funnel.from_logs(embedded[views.page]), by_page=True)
    funnel.drop("prefetched and not opened", unopened_prefetches(funnel, eligible & ~wanted[views.page]))

    funnel.count_users_from_here()
    # A table's ids are opaque, so their case counts.
    matcher = text_matcher if only_tables else user_matcher
    _apply_patterns(funnel, options, "user", matcher, events.users, views.user)
    if not (options.keep_robots or only_tables):
        drop_robots(funnel, posts)
    funnel.drop_second_addresses()
    return funnel


def text_matcher(pattern: str, flags: int = 0) -> Matcher:
    """Matches a whole text by wildcards, or any part of it by a regular expression."""
    if not pattern.startswith("re:"):
        return re.compile(fnmatch.translate(pattern), flags).match
    try:
        return re.compile(pattern.removeprefix("re:"), flags).search
    except re.error as error:
        raise OptionError(f"{pattern} is not a regular expression: {error}") from None


def page_matcher(pattern: str, *, any_query: bool = False) -> Matcher:
    """Matches a page by its path, or by its site and path. With `any_query`, /forum.php matches /forum.php?t=7."""
    if not pattern.startswith("re:"):
        pattern = unquote(re.sub(r"^https?://", "", pattern)).removeprefix("www.")
    matches = text_matcher(pattern)

    def matches_whole(page: str) -> object:
        return matches(split_page(page)[1]) or matches(page.removeprefix("www."))

    def matches_with_any_query(page: str) -> object:
        return matches_whole(page) or matches_whole(page.partition("?")[0])

    return matches_with_any_query if any_query else matches_whole


def agent_matcher(pattern: str) -> Matcher:
    """Matches any part of an agent, in any case."""
    return text_matcher(pattern if pattern.startswith("re:") else f"*{pattern}*", re.IGNORECASE)


def user_matcher(pattern: str) -> Matcher:
    """Matches a user by name, or by an address or a network that they used."""
    with suppress(ValueError):
        network = ipaddress.ip_network(pattern, strict=False)
        lowest, highest = (read_address(str(network[end])) for end in (0, -1))
        first = lowest.number or 0
        last = highest.number or 0

        def matches(user: str) -> bool:
            name = user.partition(" ")[0]
            start = read_address(name.removesuffix("/64")).number or -1
            if not name.endswith("/64"):
                return first <= start <= last
            # A numbered address within the /64 is another user.
            return name == user_name(lowest) if first == last else start > 0 and first - (1 << 64) < start <= last

        return matches
    return text_matcher(pattern, re.IGNORECASE)


def page_pattern(page: str) -> str:
    """The pattern for a page. A * in it stays a wildcard."""
    return page.replace("%", "%25").replace("[", "[[]")


def user_pattern(user: str) -> str:
    """The pattern for this user and no other."""
    return re.sub("^re:", "[r]e:", glob.escape(user))


def _require_pseudonyms(events: Events, options: PeopleOptions) -> None:
    """Under --pseudonymize, refuse a user pattern that is no pseudonym: it would put an address into the files."""
    patterns = (*options.include_user, *options.exclude_user) if events.options.get("pseudonymize") else ()
    if not all(map(PSEUDONYM.fullmatch, patterns)):
        raise OptionError(
            "under --pseudonymize, a user pattern must be a pseudonym or, in `run`, one whole address or login"
        )


def _flags(values: Iterable[object]) -> NDArray[np.bool_]:
    return np.fromiter(map(bool, values), bool)


def _outside_period(funnel: Funnel, options: PeopleOptions) -> NDArray[np.bool_]:
    views = funnel.views
    outside = np.zeros(len(views), bool)
    for name, beyond in (("since", np.less), ("until", np.greater_equal)):
        if bound := moment(name, getattr(options, name)):
            times = views.time if bound.tzinfo else wall_clock(views.time, views.offset, options.tz)
            outside |= beyond(times, bound.replace(tzinfo=bound.tzinfo or UTC).timestamp())
    return outside


def _within_period(span: Span, funnel: Funnel, options: PeopleOptions) -> Span:
    """The time for requests that are not views. A site that is down has them before and after all its views."""
    start = span.start - LEAST_SILENCE * DAY
    stop = max(span.stop, min(span.stop + LEAST_SILENCE * DAY, latest_possible()))
    if since := moment("since", options.since):
        start = max(start, _instant(since, funnel.views, options.tz))
    if until := moment("until", options.until):
        stop = min(stop, _instant(until, funnel.views, options.tz))
    return Span(start, stop)


def _instant(bound: datetime, views: Views, tz: str | None) -> int:
    """A bound in UTC. One with no zone is on the clock of the view that is nearest to it."""
    time = int(bound.replace(tzinfo=bound.tzinfo or UTC).timestamp())
    if bound.tzinfo or not len(views):
        return time
    nearest = views.take(np.abs(views.time - time).argmin(axis=0, keepdims=True))
    return time - int(wall_clock(nearest.time, nearest.offset, tz)[0] - nearest.time[0])


def _drop_wrongly_dated(funnel: Funnel) -> Span:
    """Drop the strays, and return the span of the rest."""
    time = funnel.views.time
    kept = funnel.kept
    as_logged = funnel.events.views.time
    if not kept.all():
        # --since and --until can single out what would otherwise be strays.
        first = time.min(initial=LAST_TIME, where=kept)
        last = time.max(initial=0, where=kept)
        as_logged = as_logged[(as_logged >= first) & (as_logged <= last)]
    # A site that is down, or that only robots know of, has lines and no views.
    span = true_span(as_logged if len(as_logged) else _ends_of_hours(funnel.events))
    strays = span.lacks(time) & kept
    # A page that was shown with no request may come after the log's last view.
    unrequested = np.flatnonzero(strays & (funnel.views.method == UNREQUESTED))
    strays[unrequested] = span.lacks(time[unrequested] - DAY)
    if strays.any():
        funnel.drop("wrongly dated", strays)
        funnel.notices += stray_notices(time[strays])
    return span


def _ends_of_hours(events: Events) -> NDArray[np.int64]:
    """The last second of each hour that has a line."""
    return np.unique(events.hourly.rows.hour).astype(np.int64) * HOUR + HOUR - 1


def _site_names(wanted: tuple[str, ...]) -> set[str]:
    return {site_name(site.encode(errors="replace")).removeprefix("www.") or site for site in wanted}


def _require_a_site(pages: Strings, wanted: tuple[str, ...]) -> None:
    sites = numbered(without_www(sites_of(pages)))[1]
    if len(sites) and _site_names(wanted).isdisjoint(sites):
        logged = ", ".join(sorted(set(sites) - {""})[:10]) or "no site"
        raise DataError(f"--site {', '.join(wanted)} matches no view; the log names {logged}")


def on_sites(pages: Strings, wanted: tuple[str, ...]) -> NDArray[np.bool_]:
    """Marks the pages that are on any of these sites."""
    site_of, sites = numbered(without_www(sites_of(pages)))
    chosen = _site_names(wanted)
    return _flags(site in chosen for site in sites)[site_of]


def matching(matcher: Callable[[str], Matcher], patterns: Sequence[str], strings: Strings) -> NDArray[np.bool_]:
    """Marks the strings that any of the patterns matches."""
    if not (matchers := list(map(matcher, patterns))):
        return np.zeros(len(strings), bool)
    return _flags(any(matches(string) for matches in matchers) for string in strings.tolist())


def _apply_patterns(
    funnel: Funnel,
    options: PeopleOptions,
    noun: str,
    matcher: Callable[[str], Matcher],
    strings: Strings,
    ids: NDArray[np.int32],
) -> None:
    """Apply --include-NOUN and --exclude-NOUN. `ids` has each view's place in `strings`."""
    for verb in ("include", "exclude"):
        option = f"{verb}_{noun}"
        if patterns := getattr(options, option):
            matched = matching(matcher, patterns, strings)
            if len(matched) and not matched.any():
                log.warning("%s matches no %s", flag(option), noun)
            unwanted = matched if verb == "exclude" else ~matched
            funnel.drop(flag(option), unwanted[ids], by_page=noun == "page")
