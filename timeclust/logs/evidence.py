"""Adding up the evidence beside the views, so that it is the same however the lines were split."""

from collections.abc import Callable
from typing import Any

import numpy as np

from timeclust.runtime.sorting import by_user_and, keep_in_place
from timeclust.runtime.workers import side_by_side
from timeclust.store.events import (
    DAY,
    LAST_TIME,
    NO_HOST,
    VISIT_GAP,
    Events,
    Evidence,
    Posts,
)
from timeclust.store.hashes import in_chunks, may_be_among, mixed
from timeclust.store.hourly import HOUR
from timeclust.store.record import Strings, run_starts
from timeclust.store.strings import locate

COUNTS = ("probes", "requests", "bytes")
_HALF = np.uint64(32)


def added_up(events: Events, jobs: int = 1) -> Events:
    """The events with one row wherever their tables are to have only one. Those tables are used up."""
    references = events.references
    fetches = events.fetches
    named = (references.referrer, references.referrer_path, references.by_asset)
    evidence, references = side_by_side(
        jobs,
        lambda: _sum_by_day(events.evidence, events.hosts),
        lambda: _first_in_half_hour(events.references, *named),
    )
    fetches = _first_in_half_hour(fetches, fetches.page, fetches.framed)
    return events.replace(evidence=evidence, posts=_distinct(events.posts), references=references, fetches=fetches)


def parted_at(events: Events, start: int) -> tuple[Events, Events]:
    """The events with only the evidence and hourly counts from before this time's day or hour, and with the rest."""

    def side(is_on_side: Callable[[np.ndarray, int], np.ndarray]) -> Events:
        return events.replace(
            evidence=events.evidence.take(is_on_side(events.evidence.day, start // DAY)),
            hourly=events.hourly.take(is_on_side(events.hourly.rows.hour, start // HOUR)),
            **{name: table.take(is_on_side(table.time, start)) for name, table in events.beside_views().items()},
        )

    return side(np.less), side(np.greater_equal)


def request_span(events: Events) -> tuple[int, int]:
    """The times of the earliest and latest requests that the events hold one by one."""
    times = [table.time for table in (events.views, *events.beside_views().values())]
    return min(int(each.min(initial=LAST_TIME)) for each in times), max(int(each.max(initial=0)) for each in times)


def _distinct(posts: Posts) -> Posts:
    posts = posts.take(np.lexsort(posts.columns()[::-1]))
    return posts.take(run_starts(*posts.columns()))


def _first_in_half_hour(table: Any, *columns: np.ndarray) -> Any:
    """Of a user's rows in one half hour that agree in these columns, only the earliest."""
    half_hour = in_chunks(table.time, lambda some: (some // VISIT_GAP).astype(np.int32))
    codes = mixed(table.user, half_hour, *columns)
    # The codes' high halves are enough to find the few rows that may repeat, and they sort in half the time.
    ordered = in_chunks(codes, lambda some: (some >> _HALF).astype(np.uint32))
    ordered.sort()
    twice = ordered[1:][ordered[1:] == ordered[:-1]].astype(np.uint64) << _HALF
    del ordered
    if not len(twice):
        return table
    rows = np.flatnonzero(may_be_among(codes, twice))
    rows = rows[np.lexsort((table.time[rows], codes[rows]))]
    kept = np.ones(len(table), bool)
    kept[rows] = run_starts(codes[rows])
    return keep_in_place(table, kept)


def _sum_by_day(evidence: Evidence, hosts: Strings) -> Evidence:
    evidence = by_user_and(evidence, "day", in_place=True)
    first = run_starts(evidence.user, evidence.day)
    if first.all():
        return evidence
    summed = evidence.take(first)
    repeats = evidence.take(~first)
    into = np.cumsum(first)[~first] - 1
    np.bitwise_or.at(summed.signs, into, repeats.signs)
    for name in COUNTS:
        np.add.at(getattr(summed, name), into, getattr(repeats, name))
    np.maximum.at(summed.network, into, repeats.network)
    np.maximum.at(summed.login, into, repeats.login)
    [no_host] = locate(Strings.of([NO_HOST]), hosts)
    fills = np.flatnonzero((summed.asset_referrer[into] == no_host) & (repeats.asset_referrer != no_host))
    fills = fills[run_starts(into[fills])]
    summed.asset_referrer[into[fills]] = repeats.asset_referrer[fills]
    return summed
