"""The errors that people met, as opposed to those that robots brought on themselves."""

import numpy as np

from timeclust.people.funnel import Funnel, evidence_rows
from timeclust.store.events import DAY, Errors, Events
from timeclust.store.hourly import HOUR
from timeclust.store.record import run_starts
from timeclust.store.strings import locate
from timeclust.store.summary import MetErrors
from timeclust.summary.page_names import Naming

# A person soon gives up. More errors in a day are from a page that retries, or from a robot that no rule caught.
MOST_A_DAY = 3


def errors_of_people(funnel: Funnel) -> Errors:
    """Each user's first few 4xx and 5xx of each day on which no rule took them for a robot.

    They need not have a view: while a site is down, nobody has.
    """
    errors = funnel.events.errors
    errors = errors.take(np.lexsort((errors.time, errors.status // 100, errors.user)))
    is_first = run_starts(errors.user, errors.status // 100, errors.time // DAY)
    n_earlier = np.arange(len(errors)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    errors = errors.take(n_earlier < MOST_A_DAY)
    return errors.take(~funnel.is_robots_day[evidence_rows(funnel.events.evidence, errors.user, errors.time)])


def met_errors(errors: Errors, events: Events, names: Naming) -> MetErrors:
    """These errors, with each page under the name that its views are counted by."""
    if not len(errors):
        return MetErrors.empty()
    counted_as = np.append(names.ids, -1)[locate(events.error_urls, events.pages)]
    return MetErrors(
        hour=(errors.time // HOUR).astype(np.int32),
        person=np.cumsum(run_starts(errors.user), dtype=np.int32) - 1,
        status=errors.status,
        page=counted_as[errors.url].astype(np.int32),
    )
