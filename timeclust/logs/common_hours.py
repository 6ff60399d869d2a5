"""Adding up counts by hour, so that the lines which two logs have in common count once."""

import numpy as np

from timeclust.logs.overlap import Side, share_in_both
from timeclust.store.events import Errors, Events
from timeclust.store.hourly import CLIENT_ERRORS, HOUR, LINES, SERVER_ERRORS, Hourly, HourRows
from timeclust.store.record import Int64, Strings
from timeclust.store.strings import Flags, locate, taken


def lines_not_in(events: Events, side: Side, common_errors: Errors, other: Events, other_side: Side) -> Hourly:
    """The counts of one side's events, less the lines that the other's have too.

    Errors that have rows of their own are known one by one. Other lines are in both as far as their hour's views and
    errors are.
    """
    hourly = events.hourly
    rows = hourly.rows
    known = np.minimum(rows.lines, _lines_like(hourly, _counts_of(common_errors, events.error_urls)))
    hours = rows.hour.astype(np.int64)
    other_hours = _by_other_clock(hours, side)
    moved = hourly.replace(rows=rows.replace(hour=other_hours.astype(np.int32)))
    unlisted = _lines_like(moved, other.hourly) - _lines_like(moved, _counts_of(other.errors, other.error_urls))
    share = share_in_both(
        hours, side.time // HOUR, side.in_both, other_hours, other_side.time // HOUR, _is_beside_common(hours, side)
    )
    common = known + np.rint(share * np.clip(unlisted, 0, rows.lines - known)).astype(np.int64)
    common = np.minimum(common, rows.lines)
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


def _by_other_clock(hours: Int64, side: Side) -> Int64:
    """The other side's hour that most of each hour is, going by the next request that both have."""
    times = side.time[side.in_both]
    if not len(times):
        return hours
    order = np.argsort(times, kind="stable")
    middles = hours * HOUR + HOUR // 2
    nearby = order[np.minimum(np.searchsorted(times[order], middles), len(order) - 1)]
    return (middles - times[nearby] + side.other_time[side.in_both][nearby]) // HOUR


def _is_beside_common(hours: Int64, side: Side) -> Flags:
    """Whether both have the request on either side of each hour's start, which decides for an hour that has none."""
    order = np.argsort(side.time, kind="stable")
    after = np.searchsorted(side.time[order], hours * HOUR)
    beside = np.pad(side.in_both[order], 1)
    return beside[after] | beside[after + 1]


def _lines_like(own: Hourly, other: Hourly) -> Int64:
    """For each row of `own`, the lines that `other` has of that hour, kind and name."""
    keys = own.rows.replace(name=locate(own.names, other.names)[own.rows.name]).keys()
    others = other.rows.keys()
    at = np.searchsorted(others, keys)
    return np.append(other.rows.lines, 0)[at] * (np.append(others, -1)[at] == keys)
