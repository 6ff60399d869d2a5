"""What a summary keeps of the log's hours: the clock that they showed, and their counts of lines."""

import numpy as np

from timeclust.logs.strays import LEAST_SILENCE, latest_possible
from timeclust.runtime import settings
from timeclust.runtime.zones import offsets_at
from timeclust.store.events import Events, Views
from timeclust.store.hourly import HOUR, SERVER_ERRORS, Hourly
from timeclust.store.summary import Hours
from timeclust.store.texts import locate
from timeclust.summary.naming import Naming
from timeclust.summary.options import SummaryOptions


def hours_of(views: Views, tz: str | None) -> Hours:
    if not len(views):
        return Hours.zeros(0)
    first = int(views.time.min()) // HOUR
    hour = views.time // HOUR - first
    n_views = np.bincount(hour)
    offset, used = np.full(len(n_views), views.offset.min()), np.flatnonzero(n_views)
    if tz:
        offset[used] = offsets_at((used + first) * HOUR, settings.zone("tz", tz))
    elif offset[0] != views.offset.max():
        np.maximum.at(offset, hour, views.offset)
    return Hours((used + first).astype(np.int32), offset[used], n_views[used])


def hourly_of(events: Events, hours: Hours, names: Naming, options: SummaryOptions) -> Hourly:
    """The events' hourly counts within the summary's time, with each erring page under its counted name, if any."""
    if not len(hours):
        return Hourly()
    rows, logged = events.hourly.rows, events.hourly.names
    # A site that is failing has lines after its last view. Much later ones are wrongly dated.
    last = hours.hour[-1] + (0 if options.until else 24 * LEAST_SILENCE)
    last = min(last, max(hours.hour[-1], latest_possible() // HOUR))
    rows = rows.take((rows.hour >= hours.hour[0]) & (rows.hour <= last))
    is_page = rows.kind == SERVER_ERRORS
    if is_page.any():
        counted_as = np.append(names.ids, -1)[locate(logged, events.pages)]
        rows.name[is_page] = len(logged) + 1 + counted_as[rows.name[is_page]]
    return Hourly.of(rows, [*logged.tolist(), "", *names.names])
