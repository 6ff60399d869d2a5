"""Joining events."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import timeclust
from timeclust.logs.copies import Piece, find_repeats
from timeclust.logs.evidence import added_up, less_known
from timeclust.logs.held import with_each_held, without_rows
from timeclust.logs.hourly import total_once
from timeclust.logs.logins import latest_of
from timeclust.runtime.ordering import renumber
from timeclust.store.events import STRING_NOUNS, Events, Logins, Views
from timeclust.store.hourly import Hourly
from timeclust.store.interning import Interner
from timeclust.store.record import Int64
from timeclust.store.texts import taken


def merge(parts: Sequence[Events]) -> Events:
    """The views of `parts`, one after the other, under the first one's options."""
    if len(parts) == 1:
        return parts[0]
    views = Views.concatenate([part.views for part in parts])
    starts = np.cumsum([0, *(len(part.views) for part in parts)]).tolist()
    own_views = [views.take(slice(start, stop)) for start, stop in itertools.pairwise(starts)]
    shifted = list(map(_shifted, parts, starts))
    dropped = Counter[str]()
    for part in parts:
        dropped.update(part.dropped)
    return _evidence_of(_with_shared_ids(parts, own_views)).replace(
        sources=[source for part in shifted for source in part.sources],
        unreadable=[seal for part in parts for seal in part.unreadable],
        dropped=dict(dropped),
        notices=list(dict.fromkeys(notice for part in parts for notice in part.notices)),
        views=views,
        content_queries=any(part.content_queries for part in parts),
        logins=latest_of(Logins.concatenate([part.logins for part in parts])),
        logins_in_pages=sorted({login for part in parts for login in part.logins_in_pages}),
        unsourced=[bound for part in shifted for bound in part.unsourced],
        hourly=Hourly.total([part.hourly for part in parts]),
        made_by=timeclust.__version__,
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
    """The merged parts less these views, whose rows are given in order, and less the evidence that goes with them."""
    if not len(rows):
        return merged
    starts = np.searchsorted(rows, np.cumsum([len(part.views) for part in parts]))
    once = _with_shared_ids(parts, [Views.zeros(0)] * len(parts))
    for place, repeats in enumerate(np.split(rows, starts[:-1])):
        if len(repeats):
            once[place] = less_known(once[place], once[:place], merged.views.time[repeats])
    known = _evidence_of(once)
    hourly = total_once(parts, merged.views.time, rows)
    return without_rows(merged, rows).replace(hourly=hourly, evidence=known.evidence, **known.beside_views())


def compact(events: Events, jobs: int = 1) -> Events:
    """Drop the strings that no row uses. The tables of `events` change in place."""
    strings = {
        name: taken(getattr(events, name), renumber(len(getattr(events, name)), *columns))
        for name, columns in events.id_columns().items()
    }
    return added_up(events.replace(**strings), jobs)


def _with_shared_ids(parts: Sequence[Events], own_views: Sequence[Views]) -> list[Events]:
    """Copies of the parts that share one set of strings. `own_views` stand for their views, and change in place."""
    interners = {name: Interner() for name in STRING_NOUNS}
    copies = []
    for part, views in zip(parts, own_views, strict=True):
        tables = {name: table.copy() for name, table in part.beside_views().items()}
        copies.append(part.replace(views=views, evidence=part.evidence.copy(), **tables))
        for name, columns in copies[-1].id_columns().items():
            id_of = interners[name].add(getattr(part, name))
            for column in columns:
                translate(column, id_of)
    strings = {name: interner.strings() for name, interner in interners.items()}
    return [copy.replace(**strings) for copy in copies]


def _evidence_of(parts: Sequence[Events]) -> Events:
    """The first of these parts, which share their ids, with the evidence of them all."""
    tables = {
        name: getattr(parts[0], name).concatenate([getattr(part, name) for part in parts])
        for name in ("evidence", *parts[0].beside_views())
    }
    return added_up(parts[0].replace(**tables))


def translate(column: NDArray[Any], id_of: NDArray[Any]) -> None:
    if not np.array_equal(id_of, np.arange(len(id_of))):
        column[:] = id_of[column]


def _shifted(part: Events, n_rows: int) -> Events:
    return with_each_held(part, lambda held: [bound + n_rows for bound in held])
