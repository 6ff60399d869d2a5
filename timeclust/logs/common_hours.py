"""Adding up counts by hour, so that the lines which two logs have in common count once."""

import numpy as np

from timeclust.logs.overlap import Overlap
from timeclust.store.events import Errors, Events
from timeclust.store.hourly import CLIENT_ERRORS, HOUR, LINES, SERVER_ERRORS, Hourly, HourRows
from timeclust.store.record import Floats, Int64, Strings
from timeclust.store.strings import locate, taken


def lines_not_in(old: Events, new: Events, common_errors: Errors, overlap: Overlap) -> Hourly:
    """The new events' counts, less the lines that the old have too.

    Errors that have rows of their own are known one by one. Other lines are in both as far as their hour's views and
    errors are.
    """
    hourly = new.hourly
    rows = hourly.rows
    known = np.minimum(rows.lines, _lines_like(hourly, _counts_of(common_errors, new.error_urls)))
    unlisted = _lines_like(hourly, old.hourly) - _lines_like(hourly, _counts_of(old.errors, old.error_urls))
    share = _share_in_both(rows.hour.astype(np.int64), overlap)
    common = known + np.rint(share * np.clip(unlisted, 0, rows.lines - known)).astype(np.int64)
    common_bytes = np.rint(rows.bytes * (common / rows.lines)).astype(np.int64)
    return hourly.replace(rows=rows.replace(lines=rows.lines - common, bytes=rows.bytes - common_bytes))


def _counts_of(errors: Errors, urls: Strings) -> Hourly:
    """What these errors add to the counts by hour."""
    used, url = np.unique(errors.url, return_inverse=True)
    is_server_error = errors.status >= 500
    as_lines = HourRows.zeros(len(errors))
    as_lines.hour[:] = errors.time // HOUR
    as_lines.kind[:] = LINES
    as_lines.lines[:] = 1
    as_errors = as_lines.copy()
    as_errors.kind[:] = np.where(is_server_error, SERVER_ERRORS, CLIENT_ERRORS)
    as_errors.name[:] = np.where(is_server_error & (errors.is_asset == 0), url + 1, 0)
    return Hourly.of(HourRows.concatenate([as_lines, as_errors]), ["", *taken(urls, used).tolist()])


def _share_in_both(hours: Int64, overlap: Overlap) -> Floats:
    # An hour that has neither goes with the requests on either side of it.
    order = np.argsort(overlap.new.time, kind="stable")
    after = np.searchsorted(overlap.new.time[order], hours * HOUR)
    beside = np.pad(overlap.new.in_both[order], 1)
    return overlap.share(hours, overlap.old.time // HOUR, overlap.new.time // HOUR, beside[after] | beside[after + 1])


def _lines_like(own: Hourly, other: Hourly) -> Int64:
    """For each row of `own`, the lines that `other` has of that hour, kind and name."""
    keys = own.rows.replace(name=locate(own.names, other.names)[own.rows.name]).keys()
    others = other.rows.keys()
    at = np.searchsorted(others, keys)
    return np.append(other.rows.lines, 0)[at] * (np.append(others, -1)[at] == keys)
