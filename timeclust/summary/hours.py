"""What a summary keeps of the log's hours: the clock that they showed, and their counts of lines."""

import numpy as np

from timeclust.logs.wrong_dates import LEAST_SILENCE, latest_possible
from timeclust.runtime import option_values
from timeclust.runtime.zones import offsets_at
from timeclust.store.events import Events, Views
from timeclust.store.hourly import HOUR, SERVER_ERRORS, Hourly
from timeclust.store.strings import locate
from timeclust.store.summary import Hours
from timeclust.summary.options import SummaryOptions
from timeclust.summary.page_names import Naming


def hours_of(views: Views, tz: str | None) -> Hours:
    """Each hour that has a view, with its number of views and its offset from UTC."""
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
