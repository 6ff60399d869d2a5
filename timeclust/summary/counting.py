"""Counting views, readings and visits by user, page, window and frame.

What a summary keeps of the log's hours: the clock that they showed, and their counts of lines.
"""

from typing import Any

import numpy as np

from timeclust.logs.wrong_dates import LEAST_SILENCE, latest_possible
from timeclust.runtime import option_values
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.sorting import starts_of
from timeclust.runtime.zones import offsets_at
from timeclust.store.events import VISIT_GAP, Events, Views
from timeclust.store.hourly import HOUR, SERVER_ERRORS, Hourly
from timeclust.store.record import Int32, Int64, Singles
from timeclust.store.strings import locate
from timeclust.store.summary import Counts, Hours
from timeclust.summary.options import SummaryOptions
from timeclust.summary.page_names import Naming

# A long visit counts as this many pages, so that a proxy or a tester does not outweigh many readers.
MOST_PAGES_A_VISIT = 6


def count(user: Int32, time: Int64, page: Int32, window: Int32, frame: Int32) -> Counts:
    """The counts of views that are sorted by user and time."""
    n_users, n_pages, n_windows, n_frames = (int(each.max(initial=0)) + 1 for each in (user, page, window, frame))
    starts = starts_of(user, n_users)
    longest = int(np.diff(starts).max())
    counts = Counts.zeros(len(user))
    scratch = np.zeros(n_pages, np.int32), np.empty(longest, np.float32), np.empty(longest, np.int64)
    views = (time, page, window, frame)
    order = np.empty(longest, np.int32)
    return counts.take(slice(_count(starts, views, n_windows, n_frames, *scratch, order, tuple(counts.columns()))))


@inlined
def _begins_visit(time: Int64, view: int) -> bool:
    return view == 0 or time[view] - time[view - 1] > VISIT_GAP


@inlined
def _share_readings(time: Int64, page: Int32, in_visit: Int32, readings: Singles) -> None:
    """Each of one user's views gets its share of its visit's reading of its page."""
    start = 0
    while start < len(page):
        end = start
        n_pages = 0
        while end < len(page) and (end == start or not _begins_visit(time, end)):
            n_pages += in_visit[page[end]] == 0
            in_visit[page[end]] += 1
            end += 1
        for view in range(start, end):
            readings[view] = min(1.0, MOST_PAGES_A_VISIT / n_pages) / in_visit[page[view]]
        for view in range(start, end):
            in_visit[page[view]] = 0
        start = end


@inlined
def _sort(keys: Int64, order: Int32) -> None:
    """Shell's sort of both by the keys. For the few views that most users have, it is an insertion sort."""
    gap = len(keys)
    while gap > 1:
        gap = gap * 2 // 5 | 1 if gap > 12 else 1
        for at in range(gap, len(keys)):
            key = keys[at]
            view = order[at]
            place = at
            while place >= gap and keys[place - gap] > key:
                keys[place] = keys[place - gap]
                order[place] = order[place - gap]
                place -= gap
            keys[place] = key
            order[place] = view


@kernel
def _count(
    starts: Int64,
    views: tuple[Int64, Int32, Int32, Int32],
    n_windows: int,
    n_frames: int,
    in_visit: Int32,
    readings: Singles,
    keys: Int64,
    order: Int32,
    out: tuple[Any, ...],
) -> int:
    """Fill the columns of a zeroed `Counts`, and return its number of rows."""
    users, pages, windows, frames, n_views, n_readings, n_visits = out
    row = -1
    read = 0.0
    for user in range(len(starts) - 1):
        own = slice(starts[user], starts[user + 1])
        time = views[0][own]
        page = views[1][own]
        window = views[2][own]
        frame = views[3][own]
        _share_readings(time, page, in_visit, readings)
        for view in range(len(page)):
            keys[view] = (page[view] * n_windows + window[view]) * n_frames + frame[view]
            order[view] = view
        _sort(keys[: len(page)], order)
        for at, view in enumerate(order[: len(page)]):
            if at == 0 or keys[at] != keys[at - 1]:
                row = row + 1
                read = 0.0
                users[row] = user
                pages[row] = page[view]
                windows[row] = window[view]
                frames[row] = frame[view]
            # Summed in double precision, so that the order among equal keys cannot change a result.
            read += readings[view]
            n_readings[row] = read
            n_views[row] += 1
            n_visits[row] += _begins_visit(time, view)
    return row + 1


def hours_of(views: Views, tz: str | None) -> Hours:
    if not len(views):
        return Hours.zeros(0)
    first = int(views.time.min()) // HOUR
    hour = views.time // HOUR - first
    n_views = np.bincount(hour)
    offset = np.full(len(n_views), views.offset.min())
    used = np.flatnonzero(n_views)
    if tz:
        offset[used] = offsets_at((used + first) * HOUR, option_values.zone("tz", tz))
    elif offset[0] != views.offset.max():
        np.maximum.at(offset, hour, views.offset)
    return Hours((used + first).astype(np.int32), offset[used], n_views[used])


def hourly_of(events: Events, hours: Hours, names: Naming, options: SummaryOptions) -> Hourly:
    """The events' hourly counts within the summary's time, with each erring page under its counted name, if any."""
    if not len(hours):
        return Hourly()
    rows = events.hourly.rows
    logged = events.hourly.names
    # A site that is failing has lines after its last view. Much later ones are wrongly dated.
    last = hours.hour[-1] + (0 if options.until else 24 * LEAST_SILENCE)
    last = min(last, max(hours.hour[-1], latest_possible() // HOUR))
    rows = rows.take((rows.hour >= hours.hour[0]) & (rows.hour <= last))
    is_page = rows.kind == SERVER_ERRORS
    if is_page.any():
        counted_as = np.append(names.ids, -1)[locate(logged, events.pages)]
        rows.name[is_page] = len(logged) + 1 + counted_as[rows.name[is_page]]
    return Hourly.of(rows, [*logged.tolist(), "", *names.names])
