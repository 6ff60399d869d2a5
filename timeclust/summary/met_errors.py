"""The errors that people met, hour by hour, for the digest's alarms."""

import numpy as np

from timeclust.store.events import DAY, GET, Errors, Events
from timeclust.store.hourly import HOUR
from timeclust.store.record import run_starts
from timeclust.store.strings import locate
from timeclust.store.summary import MetErrors
from timeclust.summary.page_names import Naming

# A person soon gives up. More errors in a day are from a page that retries, or from a robot that no rule caught.
MOST_A_DAY = 3


def _first_few(errors: Errors) -> Errors:
    """Each user's first few 4xx and 5xx of each day."""
    errors = errors.take(np.lexsort((errors.time, errors.status // 100, errors.user)))
    is_first = run_starts(errors.user, errors.status // 100, errors.time // DAY)
    n_earlier = np.arange(len(errors)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    return errors.take(n_earlier < MOST_A_DAY)


def met_errors(errors: Errors, events: Events, names: Naming) -> MetErrors:
    """The first few of these errors, with each page under the name that its views are counted by."""
    if not len(errors):
        return MetErrors.empty()
    errors = _first_few(errors)
    counted_as = np.append(names.ids, -1)[locate(events.error_urls, events.pages)]
    return MetErrors(
        hour=(errors.time // HOUR).astype(np.int32),
        person=np.cumsum(run_starts(errors.user), dtype=np.int32) - 1,
        status=errors.status,
        is_page=((errors.method == GET) & (errors.is_asset == 0)).astype(np.uint8),
        page=counted_as[errors.url].astype(np.int32),
    )
