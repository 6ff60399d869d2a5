"""`--retain`: dropping what is older than the operator wants kept, and taking it back when they want more."""

from collections.abc import Collection

import numpy as np

from timeclust.logs.evidence import parted_at
from timeclust.logs.merge import compact, merge
from timeclust.logs.row_ranges import joined, without_rows
from timeclust.logs.wrong_dates import latest_possible, true_span
from timeclust.store.events import DAY, Events
from timeclust.store.hourly import HOUR

EXPIRED = "older than --retain"


def retention_start(events: Events, seconds: float) -> int:
    """The oldest time to keep, counted back from the newest view, or else line, that is not wrongly dated."""
    times = events.views.time if len(events.views) else events.hourly.rows.hour.astype(np.int64) * HOUR
    # What is dropped may be gone for good, so a site that comes back must first have carried on for a day.
    stop = min(latest_possible(), true_span(times, patience=DAY).stop)
    return int(times.max(initial=0, where=times < stop) - seconds)


def with_older(events: Events, whole: Events, start: int) -> Events:
    """The events, which `expire` has cut at the time `start`, with what `whole` holds from before that.

    `whole` is a new result of logs whose lines the events have already counted.
    """
    older = without_rows(whole, np.flatnonzero(whole.views.time >= start))
    n_back = min(len(older.views), events.dropped[EXPIRED])
    older, _ = parted_at(older, start)
    merged = merge([older, events])
    sources = merged.sources[len(older.sources) :]
    unsourced = merged.unsourced
    # A log that has grown between the two readings has another end, so its first line must do.
    by_start = {source.fingerprint: source for source in sources}
    by_end = {(source.fingerprint, source.end_mark): source for source in sources}
    for again in older.sources:
        if source := by_end.get((again.fingerprint, again.end_mark), by_start.get(again.fingerprint)):
            source.held = joined(again.held + source.held)
        else:
            unsourced = joined(again.held + unsourced)
    dropped = events.dropped | {EXPIRED: events.dropped[EXPIRED] - n_back}
    return merged.replace(
        options=events.options, sources=sources, unsourced=unsourced, unreadable=events.unreadable, dropped=dropped
    )


def expire(events: Events, start: int, present: Collection[str] = ()) -> Events:
    """Drop what came before the time `start`. A source with nothing later goes unless its fingerprint is `present`."""
    expired = np.flatnonzero(events.views.time < start)
    # `compact` renumbers in place, and these may be the caller's own views.
    events = without_rows(events, expired) if len(expired) else events.replace(views=events.views.copy())
    _, events = parted_at(events, start)
    return compact(
        events.replace(
            sources=[source for source in events.sources if source.last_time >= start or source.fingerprint in present],
            logins=events.logins.take(events.logins.day >= start // DAY),
            dropped=events.dropped | {EXPIRED: events.dropped.get(EXPIRED, 0) + len(expired)},
        )
    )
