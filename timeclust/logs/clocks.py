"""Putting logs on one clock, so that twins can be found though one has the wrong time or no zone.

Each log is set by the first larger one that seems to hold its requests. The times are only for comparing: no log's
clock is known to be the right one, so views are stored as they were logged.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from timeclust.logs.duplicates import MOST_REFUSALS, time_spans
from timeclust.logs.pairing import SLACK, ViewKeys, as_index, paired, share_paired
from timeclust.logs.row_ranges import RowRanges, ranges_by_log, rows_of, size_of
from timeclust.logs.skews import likely_skews, skew_of_each
from timeclust.store.events import Events, Twin
from timeclust.store.hashes import mixed
from timeclust.store.record import Int32, Int64, distinct_rows, n_distinct


class CommonClock(NamedTuple):
    time: Int64  # Of each view.
    skews: dict[str, int]  # By how many seconds the logs of each name were last ahead of it.


def common_clock(events: Events, keys: ViewKeys, names: Sequence[str], since: int) -> CommonClock:
    """One clock for the views from this time on. `names` are those of the logs, less what rotation adds."""
    series = _series(events, keys, names, since)
    first, last, offset = np.array([(each.first, each.last, each.offset) for each in series]).reshape(-1, 3).T
    place_of = {each: place for place, each in enumerate(series)}
    for place, own in enumerate(series):
        # Logs that follow each other are not compared, since a script can do the same thing twice.
        starts, ends = own.span_of(first, last, offset)
        may_be_twin = (starts < own.last) & (ends > own.first)
        may_be_twin[[place_of[other] for other in own.twins]] = True
        for other in np.flatnonzero(may_be_twin[:place])[:MOST_REFUSALS]:
            if own.set_by(series[other]):
                break
    time = events.views.time
    if skewed := [each for each in series if np.any(each.skews)]:
        time = time.copy()
        for each in skewed:
            time[each.rows] = events.views.time[each.rows] - each.skews
    for each in series:
        # Twins refer to each other, which would keep the events alive.
        each.twins.clear()
    return CommonClock(time, dict.fromkeys(names, 0) | {each.name: each.last_skew for each in series})


class _Series:
    """The recent views of a log and of the files that it was rotated to."""

    def __init__(self, keys: ViewKeys, since: int, name: str, row_ranges: RowRanges, span: tuple[int, int]) -> None:
        self.view_keys = keys
        self.views = keys.events.views
        self.since = since
        self.name = name
        self.row_ranges = row_ranges
        self.first, self.last = span
        self.offset = 60 * int(self.views.offset[row_ranges[-1] - 1])  # Of its zone, in seconds.
        self.twins = dict[_Series, Twin]()
        self.skews: Int64 | int = 0  # Of each of `rows`.
        self.last_skew = 0

    @functools.cached_property
    def held(self) -> Int64:
        rows = rows_of(self.row_ranges)
        return rows[self.views.time[rows] >= self.since]

    @functools.cached_property
    def rows(self) -> Int64:
        """Those that bear this log's time. A stored view that two logs hold bears the fuller one's."""
        rows = self.held
        for other, twin in self.twins.items():
            if not twin.is_fuller:
                rows = rows[~np.isin(rows, other.held, kind="table")]
        return rows

    @functools.cached_property
    def keys_as_logged(self) -> Int64:
        return self.view_keys.of(self.rows, self.views.time)

    @functools.cached_property
    def index(self) -> Int64:
        """By the common clock. Only smaller logs ask for it, so this one has been set by then."""
        return as_index(self.keys_as_logged - self.skews)

    def span_of(self, first: Any, last: Any, offset: Any) -> tuple[Any, Any]:
        """The time that other logs cover, both in UTC and on the wall, since one of the two may have lost its zone."""
        return first + np.minimum(0, offset - self.offset), last + np.maximum(0, offset - self.offset)

    def set_by(self, other: "_Series") -> bool:
        """Find this log's skews from the other, if it seems to be a twin."""
        views = self.views
        keys = self.keys_as_logged
        twin = self.twins.get(other)
        is_evidence = ~np.isin(self.rows, other.held, kind="table")
        time = views.time[self.rows]
        start, end = self.span_of(other.first, other.last, other.offset)
        measured = is_evidence if twin else is_evidence & (time >= start) & (time <= end)
        kinds = mixed(*(column[self.rows[measured]] for column in (views.page, views.user, views.agent)))
        likely = likely_skews(keys[measured], kinds, other.index, [twin.skew + other.last_skew] if twin else [])
        if not likely:
            return False
        skews = skew_of_each(keys, is_evidence, other.index, likely)
        if not twin and not self._seems_twin(other, (keys - skews)[is_evidence], views.user[self.rows[is_evidence]]):
            return False
        self.skews = skews
        self.last_skew = int(skews[-1]) if len(skews) else likely[0]
        return True

    def _seems_twin(self, other: "_Series", keys: Int64, users: Int32) -> bool:
        other_keys = other.keys_as_logged - other.skews
        in_own, in_other = paired(keys, other_keys, SLACK)
        if share_paired(keys, other_keys, in_own) < 1 / 2:
            return False
        return not _is_replay(users[in_own], self.views.user[other.rows[in_other]])


def _series(events: Events, keys: ViewKeys, names: Sequence[str], since: int) -> list[_Series]:
    """The largest come first, since a proxy is that."""
    by_log = ranges_by_log(events)
    first, last = time_spans(events.views.time, by_log)
    logs_named = defaultdict[str, list[int]](list)
    for log in np.flatnonzero(last >= since).tolist():
        logs_named[names[log]].append(log)
    series = dict[str, _Series]()
    for name, logs in logs_named.items():
        row_ranges = [bound for log in logs for bound in by_log[log]]
        series[name] = _Series(keys, since, name, row_ranges, (int(first[logs].min()), int(last[logs].max())))
    for name, source in zip(names, events.sources, strict=False):
        if name in series:
            series[name].twins |= {series[other]: twin for other, twin in source.twins.items() if other in series}
    return sorted(series.values(), key=lambda each: -size_of(each.row_ranges))


def _is_replay(users: Int32, other_users: Int32) -> bool:
    """Whether each user's requests were made again by another. A proxy passes its users on, or hides them."""
    own, others, _ = distinct_rows(users, other_users)
    return n_distinct(own) == n_distinct(others) == len(own) and 2 * int(np.sum(own != others)) > len(own)
