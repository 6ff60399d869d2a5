"""The `summarize` stage: people's views, counted by user, page, window and frame."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.people.errors import errors_of_people
from timeclust.people.filters import select_people
from timeclust.people.funnel import Funnel
from timeclust.people.hints import hints_about
from timeclust.people.public import Publicity
from timeclust.people.sources import search_engines
from timeclust.runtime.messages import log
from timeclust.runtime.option_values import as_stored
from timeclust.runtime.workers import side_by_side
from timeclust.store.events import ASSET, FROM_TABLE, ICON, SCRIPT, Events, Views
from timeclust.store.problems import Robot
from timeclust.store.record import Bytes, Int32, Int64, Strings, run_starts
from timeclust.store.strings import taken
from timeclust.store.summary import Dropped, Embedded, Folding, Hint, Origin, Step, Summary
from timeclust.summary import page_names
from timeclust.summary.categories import read_categories
from timeclust.summary.counting import count
from timeclust.summary.goals import goal_pages, requests_for
from timeclust.summary.habits import habit_and_halves
from timeclust.summary.hours import hourly_of, hours_of
from timeclust.summary.met_errors import met_errors
from timeclust.summary.options import SummaryOptions
from timeclust.summary.page_names import Naming
from timeclust.summary.periods import Calendar
from timeclust.summary.problems import ErrorContext, Readers, error_context, evidence_since, problems_of
from timeclust.summary.robot_costs import robot_costs
from timeclust.summary.shown_names import hidden_pages_hint, name_codes, stored_and_shown
from timeclust.summary.visits import VisitContext, list_visits


def summarize(events: Events, options: SummaryOptions) -> Summary:
    """Keep the people's views of pages, and count them."""
    return summarize_with_views(events, options)[0]


def summarize_with_views(
    events: Events, options: SummaryOptions, earlier_window: str | None = None, jobs: int = 1
) -> tuple[Summary, Views]:
    """The summary and the views that it counts, with its own users and the events' pages.

    `earlier_window` is what `--window auto` came to last time.
    """
    categories = read_categories(options.categories) if options.categories else None
    publicity = Publicity.of(events, options.min_page_users)
    funnel = select_people(events, options, publicity, jobs=jobs)
    events = funnel.events
    names = page_names.own_names(events, options.merge_sites)
    if options.top_pages:
        page = names.ids[funnel.views.page]
        n_views = np.bincount(page[funnel.kept], minlength=len(names.names))
        funnel.drop("outside --top-pages", _outside_top(n_views, options.top_pages)[page], by_page=True)
    people = people_in(funnel, options, publicity)
    del funnel
    views = people.views

    folding = Folding(_codes_of(names, views.page), categories.as_pairs() if categories else None)
    if categories:
        category_names, notices = categories.name(names.names.tolist(), any_query=events.content_queries)
        names = page_names.in_order(page_names.in_use(names.renamed(category_names), views.page))
        summary = summary_of(events, people, names, names.names, options, earlier_window, notices, jobs)
        return summary.replace(folding=folding), views

    min_users = options.min_page_users or page_names.default_min_page_users(len(people.users))
    names = page_names.fold(names, views.user, views.page, min_users)
    names = page_names.without_lone_site(names, views.page)
    names = page_names.in_order(page_names.in_use(names, views.page))
    name = names.ids[views.page]
    searched = search_engines(events.hosts)[views.referrer]
    stored, shown, codes = stored_and_shown(names.names, views, name, searched, people.context.publicity)
    hints = hidden_pages_hint(shown, name, publicity.fewest)
    del name, searched
    summary = summary_of(events, people, Naming(names.ids, stored), shown, options, earlier_window, [], jobs)
    return summary.replace(folding=folding.replace(counted=codes), hints=summary.hints + hints), views


def _codes_of(names: Naming, page: Int32) -> Int64:
    """The sorted codes by which `names_like` knows these pages again."""
    seen = page_names.in_use(page_names.without_lone_site(names, page), page)
    codes = np.sort(name_codes(seen.names))
    return codes[run_starts(codes)]


class People(NamedTuple):
    """The views that are left to count, with their users numbered from 0."""

    views: Views
    users: Strings
    steps: list[Step]
    notices: list[str]
    embedded: list[Embedded]
    hints: list[Hint]
    dropped: Dropped
    assetless: Bytes
    errors: ErrorContext
    robots: list[Robot] | None
    evidence_since: str | None
    context: VisitContext


def people_in(funnel: Funnel, options: SummaryOptions, publicity: Publicity) -> People:
    """Apply the limits on users, and take what is needed from the funnel, which is used up."""
    funnel.drop_users(f"fewer than {options.min_views} views", funnel.views_per_user < options.min_views)
    if options.top_users:
        funnel.drop_users("outside --top-users", _outside_top(funnel.views_per_user, options.top_users))
    hints = hints_about(funnel, merge_sites=options.merge_sites)
    dropped = funnel.dropped()
    assetless = ~funnel.users_showing(ASSET | SCRIPT | ICON | FROM_TABLE)
    errors = errors_of_people(funnel, options)
    wanted = goal_pages(options.goal_rules(), funnel, errors)
    requests = requests_for(wanted, funnel)
    views = funnel.remaining()
    users = _number_users(views)
    number = np.full(len(funnel.events.users), -1, np.int32)
    number[users] = np.arange(len(users))
    requests = requests.replace(user=number[requests.user])
    failures = errors.replace(user=number[errors.user])
    context = VisitContext(funnel.referrers.is_own, wanted, requests, failures, publicity.of_users(users), users)
    return People(
        views=views,
        users=taken(funnel.events.users, users),
        steps=funnel.steps,
        notices=funnel.notices,
        embedded=funnel.embedded,
        hints=hints,
        dropped=dropped,
        assetless=assetless[users].astype(np.uint8),
        errors=error_context(funnel, errors, publicity),
        robots=robot_costs(funnel),
        evidence_since=evidence_since(funnel),
        context=context,
    )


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
    counts, visited, (habit, halves), hours, parents = side_by_side(
        jobs,
        lambda: count(views.user, views.time, page, windows.ids, frames.ids),
        lambda: list_visits(events, views, page, shown, people.context),
        lambda: habit_and_halves(views.user, views.time, page, frames.ids),
        lambda: hours_of(views, options.tz),
        events.ancestry,
    )
    readers = Readers(views, people.context.user_ids, shown, visited.public_hosts, options.merge_sites)
    notices = people.notices + notices + visited.notices
    sources = [source.name for source in events.sources]
    for notice in notices:
        log.warning("%s", notice)
    origin = Origin(events.options, sources, events.lines, events.malformed, len(events.views), events.content_queries)
    return Summary(
        parents=parents,
        origin=origin,
        options=as_stored(options),
        funnel=people.steps,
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
        met_errors=met_errors(people.errors.errors, events, names),
        problems=problems_of(events, people.errors, readers),
        robots=people.robots,
        evidence_since=people.evidence_since,
        goal_steps=visited.goal_steps,
        progress=visited.progress,
    )


def _outside_top(counts: NDArray[np.int64], top: int) -> NDArray[np.bool_]:
    """Marks all but the `top` largest counts."""
    outside = np.ones(len(counts), bool)
    outside[np.argsort(-counts, kind="stable")[:top]] = False
    return outside


def _number_users(views: Views) -> Int32:
    """Number the remaining users from 0, in place, and return the ids that they had."""
    first = run_starts(views.user)
    users = views.user[first]
    views.user[:] = np.cumsum(first, dtype=np.int32) - 1
    return users
