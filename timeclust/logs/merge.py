"""Joining events."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.copies import Piece, find_repeats
from timeclust.logs.held import with_each_held, without_rows
from timeclust.logs.hourly import total_once
from timeclust.logs.logins import latest_of
from timeclust.runtime.ordering import by_user_and, renumber
from timeclust.store.events import Events, Evidence, Logins, Posts, Views
from timeclust.store.hourly import Hourly
from timeclust.store.interning import Interner
from timeclust.store.record import Int32, Int64, run_starts
from timeclust.store.texts import taken


def merge(parts: Sequence[Events]) -> Events:
    """The views of `parts`, one after the other, under the first one's options."""
    if len(parts) == 1:
        return parts[0]
    strings = {name: Interner() for name in ("users", "pages", "agents", "hosts")}
    views = Views.zeros(sum(len(part.views) for part in parts))
    evidence, posts, shifted, dropped, start = [], [], [], Counter[str](), 0
    for part in parts:
        place = views.take(slice(start, start + len(part.views)))
        for column, values in zip(place.columns(), part.views.columns(), strict=True):
            column[:] = values
        own = part.replace(views=place, evidence=part.evidence.copy(), posts=part.posts.copy())
        for name, columns in _id_columns(own).items():
            id_of = strings[name].add(getattr(part, name))
            for column in columns:
                translate(column, id_of)
        evidence.append(own.evidence)
        posts.append(own.posts)
        dropped.update(part.dropped)
        shifted.append(_shifted(part, start))
        start += len(place)
    return Events(
        options=parts[0].options,
        sources=[source for part in shifted for source in part.sources],
        unreadable=[seal for part in parts for seal in part.unreadable],
        dropped=dict(dropped),
        notices=list(dict.fromkeys(notice for part in parts for notice in part.notices)),
        users=strings["users"].strings(),
        pages=strings["pages"].strings(),
        agents=strings["agents"].strings(),
        hosts=strings["hosts"].strings(),
        posts=_distinct(Posts.concatenate(posts)),
        views=views,
        evidence=_sum_by_day(Evidence.concatenate(evidence)),
        logins=latest_of(Logins.concatenate([part.logins for part in parts])),
        logins_in_pages=sorted({login for part in parts for login in part.logins_in_pages}),
        unsourced=[bound for part in shifted for bound in part.unsourced],
        hourly=Hourly.total([part.hourly for part in parts]),
    )


def merge_once(parts: Sequence[Events]) -> tuple[Events, int]:
    """The same, less the views that one part repeats from an earlier one, and how many those were."""
    events, pieces = merge(parts), list[Piece]()
    log, start = len(parts[0].sources), len(parts[0].views)
    for part in parts[1:]:
        logs = [*range(log, log + len(part.sources)), *[len(events.sources)] * bool(part.unsourced)]
        pieces += [Piece(each, start, start + len(part.views)) for each in logs]
        log, start = log + len(part.sources), start + len(part.views)
    events, repeats = find_repeats(events, pieces)
    rows = np.sort(np.concatenate([np.zeros(0, np.int64), *(each.rows for each in repeats)]))
    return without_repeats(events, parts, rows), len(rows)


def without_repeats(merged: Events, parts: Sequence[Events], rows: Int64) -> Events:
    """The merged parts less these views, whose rows are given in order, and less their share of the hourly counts."""
    if not len(rows):
        return merged
    return without_rows(merged, rows).replace(hourly=total_once(parts, merged.views.time, rows))


def compact(events: Events) -> Events:
    """Drop the strings that no row uses. The id columns of `events` are renumbered in place."""
    strings = {
        name: taken(getattr(events, name), renumber(len(getattr(events, name)), *columns))
        for name, columns in _id_columns(events).items()
    }
    return events.replace(**strings, evidence=_sum_by_day(events.evidence), posts=_distinct(events.posts))


def _id_columns(events: Events) -> dict[str, list[Int32]]:
    """For each kind of string, the columns that refer to it."""
    views, evidence, posts = events.views, events.evidence, events.posts
    return {
        "users": [views.user, evidence.user, posts.user],
        "pages": [views.page, posts.page],
        "agents": [views.agent, evidence.agent],
        "hosts": [views.referrer, evidence.asset_referrer],
    }


def _distinct(posts: Posts) -> Posts:
    """The posts, sorted and each once, so that a copy of a log adds none."""
    posts = posts.take(np.lexsort(posts.columns()[::-1]))
    return posts.take(run_starts(*posts.columns()))


def translate(column: NDArray[Any], id_of: NDArray[Any]) -> None:
    if not np.array_equal(id_of, np.arange(len(id_of))):
        column[:] = id_of[column]


def _shifted(part: Events, n_rows: int) -> Events:
    return with_each_held(part, lambda held: [bound + n_rows for bound in held])


def _sum_by_day(evidence: Evidence) -> Evidence:
    evidence = by_user_and(evidence, "day")
    first = run_starts(evidence.user, evidence.day)
    if first.all():
        return evidence
    summed, repeats = evidence.take(first), np.flatnonzero(~first)
    into = repeats - np.arange(1, len(repeats) + 1)
    np.bitwise_or.at(summed.signs, into, evidence.signs[repeats])
    np.add.at(summed.probes, into, evidence.probes[repeats])
    return summed
