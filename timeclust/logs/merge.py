"""Joining events."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import timeclust
from timeclust.logs.common_hours import lines_not_in
from timeclust.logs.duplicates import NewRows, Repeats, find_copies
from timeclust.logs.evidence import added_up, parted_at, request_span
from timeclust.logs.logins import latest_of
from timeclust.logs.overlap import Overlap, Side, less_known, less_repeated, rows_in_both, without_rows_beside
from timeclust.logs.row_ranges import with_ranges_changed, without_rows
from timeclust.logs.skews import WIDEST_SKEW
from timeclust.logs.twins import find_twins
from timeclust.runtime.sorting import renumber
from timeclust.runtime.workers import on_threads
from timeclust.store.events import DAY, LAST_TIME, STRING_FIELDS, Events, Logins, Views
from timeclust.store.hourly import Hourly
from timeclust.store.record import Int64, Strings
from timeclust.store.string_table import Interner
from timeclust.store.strings import taken


def merge(parts: Sequence[Events], jobs: int = 1) -> Events:
    """The views of `parts`, one after the other, under the first one's options."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.views) for part in parts)]).tolist()
    shifted = list(map(_shifted, parts, starts))
    dropped = Counter[str]()
    for part in parts:
        dropped.update(part.dropped)
    return added_up(_joined(parts, jobs)[0], jobs).replace(
        hourly=Hourly.total([part.hourly for part in parts]),
        sources=[source for part in shifted for source in part.sources],
        unreadable=[seal for part in parts for seal in part.unreadable],
        dropped=dict(dropped),
        notices=list(dict.fromkeys(notice for part in parts for notice in part.notices)),
        content_queries=any(part.content_queries for part in parts),
        logins=latest_of(Logins.concatenate([part.logins for part in parts])),
        logins_in_pages=sorted({login for part in parts for login in part.logins_in_pages}),
        unsourced=[bound for part in shifted for bound in part.unsourced],
        appended=any(part.appended for part in parts),
        made_by=timeclust.__version__,
    )


def merge_once(parts: Sequence[Events]) -> tuple[Events, int]:
    """The same, less the views that one part repeats from an earlier one, and how many those were."""
    events = merge(parts)
    pieces: list[NewRows] = []
    first_log = len(parts[0].sources)
    start = len(parts[0].views)
    for place, part in enumerate(parts[1:], 1):
        logs = list(range(first_log, first_log + len(part.sources)))
        if part.unsourced:
            logs.append(len(events.sources))
        pieces += [NewRows(log, start, start + len(part.views), place) for log in logs]
        first_log += len(part.sources)
        start += len(part.views)
    # Twins are noted in the sources, which `merge` has copied.
    events, repeats = find_repeats(events, pieces)
    return without_repeats(events, parts, repeats), sum(len(each.rows) for each in repeats)


def find_repeats(
    events: Events, pieces: Sequence[NewRows], replaced: Collection[int] = ()
) -> tuple[Events, list[Repeats]]:
    """The rows that repeat earlier ones, word for word or not, and the events with the earlier ones held instead."""
    events, copies = find_copies(events, pieces, replaced)
    events, twins = find_twins(events, pieces)
    return events, copies + twins


def without_repeats(merged: Events, parts: Sequence[Events], repeats: Sequence[Repeats]) -> Events:
    """The merged parts less these views, and less the other lines that go with them. `merged` is used up."""
    if not repeats:
        return merged
    views = merged.views
    is_repeat = np.zeros(len(views), bool)
    of_part = defaultdict[int, list[Repeats]](list)
    for each in repeats:
        is_repeat[each.rows] = True
        of_part[each.piece.part].append(each)
    starts = np.cumsum([0, *(len(part.views) for part in parts)])
    first, last = np.array([request_span(part) for part in parts]).T
    # What is too old for any later part to repeat is put by, so that each part is compared only with its own days.
    still_open = np.minimum.accumulate(first[::-1])[::-1] - DAY - WIDEST_SKEW
    reached = _twins_reached(merged, repeats, stored_until=int(last[0]))
    put_by: list[Events] = []
    counted: list[Events] = []
    for place, part in enumerate(_joined([part.replace(views=Views.zeros(0)) for part in parts])[1]):
        if not (counted and of_part[place]):
            counted.append(part)
            continue
        older, recent = parted_at(_evidence_of(counted), int(still_open[place]))
        put_by.append(older)
        old_rows = slice(starts[np.argmax(last[:place] >= still_open[place])], starts[place])
        new_rows = slice(starts[place], starts[place + 1])
        overlap = Overlap.of(views, is_repeat, old_rows, new_rows, of_part[place], reached[place])
        counted = _each_line_once(recent, part, overlap)
        _keep_fuller_words(views, of_part[place])
    known = _evidence_of(put_by + counted)
    merged = without_rows(merged, np.flatnonzero(is_repeat))
    return merged.replace(hourly=known.hourly, evidence=known.evidence, **known.beside_views())


def _twins_reached(merged: Events, repeats: Sequence[Repeats], stored_until: int) -> dict[int, int]:
    """For each part, the time up to which its twins are counted before it. Later lines alike are another server's."""
    part_of_log = {each.piece.log: each.piece.part for each in repeats}
    reached = defaultdict[int, int](int)
    for each in repeats:
        until = LAST_TIME
        if each.twin and each.of_log < len(merged.sources):
            until = merged.sources[each.of_log].last_time
            if part_of_log.get(each.of_log, 0) > each.piece.part:
                until = min(until, stored_until)
        reached[each.piece.part] = max(reached[each.piece.part], until)
    return reached


def _keep_fuller_words(views: Views, repeats: Sequence[Repeats]) -> None:
    """Write each repeat that says more than its original over it."""
    for each in repeats:
        if each.twin and each.twin.is_fuller:
            for column in views.columns():
                column[each.originals] = column[each.rows]


def _each_line_once(old: Events, new: Events, overlap: Overlap) -> list[Events]:
    """Both, with what they have in common beside their views left in only the fuller, or else in the old."""
    old_rows = dict[str, Int64]()
    new_rows = dict[str, Int64]()
    for name in new.beside_views():
        old_rows[name], new_rows[name] = rows_in_both(name, old, new, overlap)
    old_side = overlap.old.with_errors(old.errors, old_rows["errors"], new.errors.time[new_rows["errors"]])
    new_side = overlap.new.with_errors(new.errors, new_rows["errors"], old.errors.time[old_rows["errors"]])
    if overlap.twin and overlap.twin.is_fuller:
        return [_less_common(old, old_side, old_rows, new, new_side, is_renamed=overlap.is_renamed), new]
    return [old, _less_common(new, new_side, new_rows, old, old_side, is_renamed=overlap.is_renamed)]


def _less_common(
    events: Events, side: Side, rows: dict[str, Int64], other: Events, other_side: Side, *, is_renamed: bool
) -> Events:
    """The events less these rows beside their views, and less the counts that the other events have too."""
    hourly = lines_not_in(events, side, events.errors.take(rows["errors"]), other, other_side)
    if is_renamed:
        evidence = less_repeated(events.evidence, side)
    else:
        evidence = less_known(events.evidence, side, other.evidence, other_side)
    return without_rows_beside(events, rows).replace(hourly=hourly, evidence=evidence)


def compact(events: Events, jobs: int = 1) -> Events:
    """Drop the strings that no row uses. The tables of `events` change in place."""
    id_columns = events.id_columns()

    def in_use(name: str) -> Strings:
        return taken(getattr(events, name), renumber(len(getattr(events, name)), *id_columns[name]))

    strings = dict(zip(id_columns, on_threads(in_use, id_columns, jobs), strict=True))
    return added_up(events.replace(**strings), jobs)


def _joined(parts: Sequence[Events], jobs: int = 1) -> tuple[Events, list[Events]]:
    """The first part with the rows of them all, and each part as a slice of that. They share one set of strings."""

    def concatenated(name: str) -> Any:
        return getattr(parts[0], name).concatenate([getattr(part, name) for part in parts])

    names = ("views", "evidence", *parts[0].beside_views())
    tables = dict(zip(names, on_threads(concatenated, names, jobs), strict=True))
    starts = dict.fromkeys(names, 0)
    pieces = []
    for part in parts:
        stops = {name: start + len(getattr(part, name)) for name, start in starts.items()}
        pieces.append(part.replace(**{name: tables[name].take(slice(starts[name], stops[name])) for name in names}))
        starts = stops
    id_columns = [piece.id_columns() for piece in pieces]

    def shared(name: str) -> Strings:
        interner = Interner()
        for part, columns in zip(parts, id_columns, strict=True):
            id_of = interner.add(getattr(part, name))
            for column in columns[name]:
                translate(column, id_of)
        return interner.strings()

    strings = dict(zip(STRING_FIELDS, on_threads(shared, STRING_FIELDS, jobs), strict=True))
    return parts[0].replace(**tables, **strings), [piece.replace(**strings) for piece in pieces]


def _evidence_of(parts: Sequence[Events]) -> Events:
    """The first of these parts, which share their ids, with the evidence and hourly counts of them all."""
    tables = {
        name: getattr(parts[0], name).concatenate([getattr(part, name) for part in parts])
        for name in ("evidence", *parts[0].beside_views())
    }
    return added_up(parts[0].replace(hourly=Hourly.total([part.hourly for part in parts]), **tables))


def translate(column: NDArray[Any], id_of: NDArray[Any]) -> None:
    if not np.array_equal(id_of, np.arange(len(id_of))):
        column[:] = id_of.take(column)


def _shifted(part: Events, n_rows: int) -> Events:
    return with_ranges_changed(part, lambda bounds: [bound + n_rows for bound in bounds])
