"""`--retain`: dropping what is older than the operator wants kept."""

import time
from collections.abc import Collection

import numpy as np

from timeclust.logs.held import without_rows
from timeclust.logs.merge import compact
from timeclust.logs.strays import true_span
from timeclust.store.events import DAY, Events
from timeclust.store.hourly import HOUR

EXPIRED = "older than --retain"


def retention_start(events: Events, seconds: float) -> int:
    """The oldest time to keep, counted back from the newest view, or else line, that is not wrongly dated."""
    times = events.views.time if len(events.views) else events.hourly.rows.hour.astype(np.int64) * HOUR
    return int(times.max(initial=0, where=times < min(time.time() + DAY, true_span(times).stop)) - seconds)


def expire(events: Events, start: int, present: Collection[str] = ()) -> Events:
    """Drop what came before the time `start`. A source with nothing later goes unless its fingerprint is `present`."""
    expired = np.flatnonzero(events.views.time < start)
    # `compact` renumbers in place, and these may be the caller's own views.
    events = without_rows(events, expired) if len(expired) else events.replace(views=events.views.copy())
    return compact(
        events.replace(
            sources=[source for source in events.sources if source.last_time >= start or source.fingerprint in present],
            evidence=events.evidence.take(events.evidence.day >= start // DAY),
            logins=events.logins.take(events.logins.day >= start // DAY),
            hourly=events.hourly.take(events.hourly.rows.hour >= start // HOUR),
            dropped=events.dropped | {EXPIRED: events.dropped.get(EXPIRED, 0) + len(expired)},
            **{name: table.take(table.time >= start) for name, table in events.beside_views().items()},
        )
    )
