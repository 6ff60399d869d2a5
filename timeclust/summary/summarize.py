"""The `summarize` stage: people's views, counted by user, page, window and frame."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError, flag
from timeclust.logs.merge import merge_once
from timeclust.logs.notices import coverage_notices
from timeclust.people.select import select_people
from timeclust.people.selection import Selection
from timeclust.runtime.messages import counted, log
from timeclust.runtime.settings import as_stored
from timeclust.store.events import Events, Source, Views
from timeclust.store.interning import select
from timeclust.store.record import Int32, Strings, run_starts
from timeclust.store.summary import Counts, Origin, Summary
from timeclust.summary import naming
from timeclust.summary.categories import read_categories
from timeclust.summary.naming import Naming
from timeclust.summary.options import SummaryOptions
from timeclust.summary.periods import Calendar
from timeclust.summary.visits import study_visits

_VIEWS_AT_ONCE = 1 << 15


def summarize(events: Events, options: SummaryOptions) -> Summary:
    categories = read_categories(options.categories) if options.categories else None
    selection = select_people(events, options)
    names = naming.own_names(events.pages.tolist(), options.merge_sites)
    _apply_limits(selection, names, options)
    funnel, notices, views = selection.funnel, selection.notices, selection.remaining()
    del selection
    users = _number_users(views)
    if categories:
        category_names, unmatched = categories.name(names.names)
        names, notices = names.renamed(category_names), notices + unmatched
    else:
        names = naming.fold(
            names, views.user, views.page, options.min_page_users or naming.default_min_page_users(len(users))
        )
        names = naming.in_use(naming.without_lone_site(names, views.page), views.page)
        names = naming.with_placeholders(names, events)
    names = naming.in_use(names, views.page)
    for notice in notices:
        log.warning("%s", notice)

    calendar = Calendar(views.time, views.offset, options.tz)
    window_length = calendar.window_length(options.window)
    page, windows, frames = (names.ids[views.page], calendar.windows(window_length), calendar.frames(options.frame))
    habit, halves = study_visits(views.user, views.time, page, frames.ids)
    return Summary(
        parents=events.ancestry(),
        origin=Origin(
            events.options,
            [source.name for source in events.sources],
            events.lines,
            events.malformed,
            len(events.views),
        ),
        options=as_stored(options),
        funnel=funnel,
        notices=events.notices + notices,
        period=calendar.days(),
        window_length=window_length,
        windows=windows.names,
        frames=frames.names,
        habit=habit,
        users=select(events.users, users),
        pages=Strings.of(names.names),
        counts=count(views.user, page, windows.ids, frames.ids),
        halves=halves,
    )


def combine(parts: Sequence[Events], names: Sequence[str]) -> Events:
    """Several events files as one, provided that they mean the same by a user and share no log."""
    for (left, left_name), (right, right_name) in itertools.combinations(zip(parts, names, strict=True), 2):
        for option in ("user_by", "keep_query", "pseudonymize"):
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


def count(user: Int32, page: Int32, window: Int32, frame: Int32) -> Counts:
    """Count the views that share all four. They are sorted by user, so a few users at a time sort in the cache."""
    widths = [int(column.max(initial=0)).bit_length() for column in (page, window, frame)]
    cuts = np.unique([*np.searchsorted(user, user[::_VIEWS_AT_ONCE]), len(user)])
    parts = []
    for start, end in itertools.pairwise(cuts):
        keys = (user[start:end] - user[start]).astype(np.int64)
        for column, width in zip((page, window, frame), widths, strict=True):
            keys = keys << width | column[start:end]
        keys, views = np.unique(keys, return_counts=True)
        columns = [views]
        for width in reversed(widths):
            columns.append(keys & (1 << width) - 1)
            keys >>= width
        parts.append(Counts(*(column.astype(np.int32) for column in reversed([*columns, keys + user[start]]))))
    return Counts.concatenate(parts)


def _overlap(left: Source, right: Source) -> bool:
    if left.offset == right.offset:
        return left.offset > 0 and left.end_mark == right.end_mark
    return min(left.offset, right.offset) > 0 and all(a == b for a, b in zip(left.marks, right.marks, strict=False))


def _apply_limits(selection: Selection, names: Naming, options: SummaryOptions) -> None:
    if options.top_pages:
        page = names.ids[selection.views.page]
        n_views = np.bincount(page[selection.kept], minlength=len(names.names))
        selection.drop("outside --top-pages", _outside_top(n_views, options.top_pages)[page])
    selection.drop_users(f"fewer than {options.min_views} views", selection.per_user() < options.min_views)
    if options.top_users:
        selection.drop_users("outside --top-users", _outside_top(selection.per_user(), options.top_users))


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
