"""The `summarize` stage: people's views, counted by user, page, window and frame."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError, flag
from timeclust.logs.merge import merge_once
from timeclust.logs.problems import coverage_notices
from timeclust.people.filters import select_people
from timeclust.people.funnel import Selection
from timeclust.people.hints import hints_about
from timeclust.people.public import Publicity
from timeclust.people.sources import search_engines
from timeclust.runtime.messages import counted, log
from timeclust.runtime.option_values import as_stored
from timeclust.runtime.workers import side_by_side
from timeclust.store.events import ASSET, FROM_TABLE, ICON, SCRIPT, Events, Source, Views
from timeclust.store.record import Bytes, Int32, Int64, Strings, run_starts
from timeclust.store.strings import taken
from timeclust.store.summary import Dropped, Embedded, Folding, Hint, Origin, Step, Summary
from timeclust.summary import page_names as naming
from timeclust.summary.categories import read_categories
from timeclust.summary.counting import count, hourly_of, hours_of
from timeclust.summary.goals import requests_for, wanted_by
from timeclust.summary.habits import study_visits
from timeclust.summary.options import SummaryOptions
from timeclust.summary.page_names import Naming
from timeclust.summary.periods import Calendar
from timeclust.summary.shown_names import hidden_pages_hint, name_codes, page_names
from timeclust.summary.visits import Traces, list_visits


def summarize(events: Events, options: SummaryOptions) -> Summary:
    return summarize_with_views(events, options)[0]


def summarize_with_views(
    events: Events, options: SummaryOptions, earlier_window: str | None = None, jobs: int = 1
) -> tuple[Summary, Views]:
    """The summary and the views that it counts, with its own users and the events' pages.

    `earlier_window` is what `--window auto` came to last time.
    """
    categories = read_categories(options.categories) if options.categories else None
    publicity = Publicity.of(events, options.min_page_users)
    selection = select_people(events, options, publicity, jobs=jobs)
    events = selection.events
    names = naming.own_names(events, options.merge_sites)
    if options.top_pages:
        page = names.ids[selection.views.page]
        n_views = np.bincount(page[selection.kept], minlength=len(names.names))
        selection.drop("outside --top-pages", _outside_top(n_views, options.top_pages)[page], by_page=True)
    people = people_in(selection, options, publicity)
    del selection
    views = people.views
    notices = list[str]()
    folding = Folding(_codes_of(names, views.page), categories.as_pairs() if categories else None)
    if categories:
        category_names, notices = categories.name(names.names.tolist(), any_query=events.content_queries)
        names = naming.in_order(naming.in_use(names.renamed(category_names), views.page))
        summary = summary_of(events, people, names, names.names, options, earlier_window, notices, jobs)
        return summary.replace(folding=folding), views
    min_users = options.min_page_users or naming.default_min_page_users(len(people.users))
    names = naming.without_lone_site(naming.fold(names, views.user, views.page, min_users), views.page)
    names = naming.in_order(naming.in_use(names, views.page))
    name = names.ids[views.page]
    searched = search_engines(events.hosts)[views.referrer]
    stored, shown, codes = page_names(names.names, views, name, searched, people.traces.publicity)
    hints = hidden_pages_hint(shown, name, publicity.fewest)
    del name, searched
    summary = summary_of(events, people, Naming(names.ids, stored), shown, options, earlier_window, notices, jobs)
    return summary.replace(folding=folding.replace(counted=codes), hints=summary.hints + hints), views


def _codes_of(names: Naming, page: Int32) -> Int64:
    """The sorted codes by which `names_like` knows these pages again."""
    seen = naming.in_use(naming.without_lone_site(names, page), page)
    codes = np.sort(name_codes(seen.names))
    return codes[run_starts(codes)]


class People(NamedTuple):
    """The views that are left to count, with their users numbered from 0."""

    views: Views
    users: Strings
    funnel: list[Step]
    notices: list[str]
    embedded: list[Embedded]
    hints: list[Hint]
    dropped: Dropped
    assetless: Bytes
    traces: Traces


def people_in(selection: Selection, options: SummaryOptions, publicity: Publicity) -> People:
    """Apply the limits on users, and take what is needed from the selection, which is used up."""
    selection.drop_users(f"fewer than {options.min_views} views", selection.per_user() < options.min_views)
    if options.top_users:
        selection.drop_users("outside --top-users", _outside_top(selection.per_user(), options.top_users))
    hints = hints_about(selection, merge_sites=options.merge_sites)
    dropped = selection.dropped()
    assetless = ~selection.users_showing(ASSET | SCRIPT | ICON | FROM_TABLE)
    wanted = wanted_by(options.goal_rules(), selection)
    requests = requests_for(wanted, selection)
    views = selection.remaining()
    users = _number_users(views)
    number = np.full(len(selection.events.users), -1, np.int32)
    number[users] = np.arange(len(users))
    requests = requests.replace(user=number[requests.user])
    traces = Traces(selection.referrers.is_own, wanted, requests, publicity.of_users(users))
    names = taken(selection.events.users, users)
    signs = assetless[users].astype(np.uint8)
    return People(views, names, selection.funnel, selection.notices, selection.embedded, hints, dropped, signs, traces)


def summary_of(
    events: Events,
    people: People,
    names: Naming,
    shown: Strings,
    options: SummaryOptions,
    earlier_window: str | None,
    notices: list[str],
    jobs: int = 1,
) -> Summary:
    """Count the people's views under these names, which reports are to give as `shown`."""
    views = people.views
    page = names.ids[people.views.page]
    calendar = Calendar(views.time, views.offset, options.tz)
    window_length = calendar.window_length(options.window, earlier_window)
    windows = calendar.windows(window_length)
    frames = calendar.frames(options.frame)
    counts, visited, (habit, halves), hours = side_by_side(
        jobs,
        lambda: count(views.user, views.time, page, windows.ids, frames.ids),
        lambda: list_visits(events, views, page, shown, people.traces),
        lambda: study_visits(views.user, views.time, page, frames.ids),
        lambda: hours_of(views, options.tz),
    )
    notices = people.notices + notices + visited.notices
    sources = [source.name for source in events.sources]
    for notice in notices:
        log.warning("%s", notice)
    origin = Origin(events.options, sources, events.lines, events.malformed, len(events.views), events.content_queries)
    return Summary(
        parents=events.ancestry(),
        origin=origin,
        options=as_stored(options),
        funnel=people.funnel,
        notices=events.notices + notices,
        period=calendar.days(),
        window_length=window_length,
        windows=windows.names,
        frames=frames.names,
        timeline=calendar.timeline(window_length, visited.visits.views),
        habit=habit,
        users=people.users,
        pages=names.names,
        shown_as=shown,
        counts=counts,
        halves=halves,
        embedded=people.embedded,
        hints=people.hints + visited.hints,
        dropped=people.dropped,
        assetless=people.assetless,
        visits=visited.visits,
        hosts=visited.hosts,
        own_hosts=visited.own_hosts,
        public_hosts=visited.public_hosts,
        goals=visited.goals,
        reached=visited.reached,
        viewed=page,
        hours=hours,
        hourly=hourly_of(events, hours, Naming(names.ids, shown), options),
    )


def combine(parts: Sequence[Events], names: Sequence[str]) -> Events:
    """Several events files as one, provided that they mean the same by a user and share no log."""
    for (left, left_name), (right, right_name) in itertools.combinations(zip(parts, names, strict=True), 2):
        for option in ("user_by", "keep_query", "pseudonymize", "sample"):
            if left.options[option] != right.options[option]:
                raise DataError(f"{left_name} and {right_name} were parsed with different {flag(option)}")
        by_fingerprint = {source.fingerprint: source for source in left.sources if source.fingerprint}
        for source in right.sources:
            if source.fingerprint in by_fingerprint and _overlap(source, by_fingerprint[source.fingerprint]):
                raise DataError(f"{left_name} and {right_name} hold the same lines, from {source.name}; give only one")
    if len(parts) == 1:
        return parts[0]
    events, n_repeats = merge_once(
        sorted(parts, key=lambda part: [(source.first_time, source.fingerprint) for source in part.sources])
    )
    outdated = {notice for part in parts for notice in coverage_notices(part)}
    notices = [notice for notice in events.notices if notice not in outdated] + coverage_notices(events)
    if n_repeats:
        notices.append(f"The events files have {counted(n_repeats, 'view')} in common; each is counted once.")
        log.warning("%s", notices[-1])
    return events.replace(notices=notices)


def _overlap(left: Source, right: Source) -> bool:
    """Whether two logs with one first line agree as far as both were read."""
    if left.offset == right.offset:
        return left.offset > 0 and left.end_mark == right.end_mark
    return min(left.offset, right.offset) > 0 and all(a == b for a, b in zip(left.marks, right.marks, strict=False))


def _outside_top(counts: NDArray[np.int64], top: int) -> NDArray[np.bool_]:
    outside = np.ones(len(counts), bool)
    outside[np.argsort(-counts, kind="stable")[:top]] = False
    return outside


def _number_users(views: Views) -> Int32:
    """Number the remaining users from 0, in place, and return the ids that they had."""
    first = run_starts(views.user)
    users = views.user[first]
    views.user[:] = np.cumsum(first, dtype=np.int32) - 1
    return users
