"""Putting logs on one clock, so that twins can be found though one has the wrong time or no zone.

The largest log keeps its clock, and passes it on to those that seem to be its twins, and they to theirs. The times are
only for comparing: no log's clock is known to be the right one, so views are stored as they were logged.
"""

import functools
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from timeclust.logs.duplicates import time_spans
from timeclust.logs.pairing import SLACK, ViewKeys, as_index, paired, share_paired
from timeclust.logs.row_ranges import RowRanges, ranges_by_log, rows_of, size_of
from timeclust.logs.skews import likely_skews, skew_of_each
from timeclust.store.events import Events, Twin
from timeclust.store.hashes import mixed
from timeclust.store.record import Int32, Int64, distinct_rows, n_distinct
from timeclust.store.strings import Flags

# How many other logs a log is tried against, since trying many servers in pairs would be quadratic.
_MOST_TRIES = 8


class CommonClock(NamedTuple):
    time: Int64  # Of each view.
    last_skew_of: dict[str, int]  # By how many seconds the logs of each name were last ahead of it.


def common_clock(events: Events, keys: ViewKeys, names: Sequence[str], since: int) -> CommonClock:
    """One clock for the views from this time on. `names` are those of the logs, less what rotation adds."""
    series = _series(events, keys, names, since)
    _pass_clocks_on(series)
    time = events.views.time
    if skewed := [each for each in series if np.any(each.skew_of_view)]:
        time = time.copy()
        for each in skewed:
            time[each.own_rows] = events.views.time[each.own_rows] - each.skew_of_view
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
        self.skew_of_view: Int64 | int = 0  # For each of `own_rows`.
        self.last_skew = 0

    @functools.cached_property
    def all_rows(self) -> Int64:
        rows = rows_of(self.row_ranges)
        return rows[self.views.time[rows] >= self.since]

    @functools.cached_property
    def own_rows(self) -> Int64:
        """Those that bear this log's time. A stored view that two logs hold bears the fuller one's."""
        rows = self.all_rows
        for other, twin in self.twins.items():
            if not twin.is_fuller:
                rows = rows[~np.isin(rows, other.all_rows, kind="table")]
        return rows

    @functools.cached_property
    def keys(self) -> Int64:
        return self.view_keys.of(self.own_rows, self.views.time)

    def take_clock_from(self, other: "_Series", index: Int64) -> bool:
        """Find this log's skews, if the other seems to be its twin. `index` is of the other, by the common clock."""
        is_unshared = ~np.isin(self.own_rows, other.all_rows, kind="table")
        if twin := self.twins.get(other):
            candidates = self._likely_skews(is_unshared, index, [twin.skew + other.last_skew])
        else:
            candidates = self._likely_skews(is_unshared & self._is_in_time_of(other), index, [])
        if not candidates:
            return False
        skews = skew_of_each(self.keys, is_unshared, index, candidates)
        if not (twin or self._seems_twin(other, (self.keys - skews)[is_unshared], self.own_rows[is_unshared])):
            return False
        self.skew_of_view = skews
        self.last_skew = int(skews[-1]) if len(skews) else candidates[0]
        return True

    def _is_in_time_of(self, other: "_Series") -> Flags:
        """In UTC or on the wall, since one of the two logs may have lost its zone."""
        time = self.views.time[self.own_rows]
        zone_gap = other.offset - self.offset
        return (time >= other.first + min(0, zone_gap)) & (time <= other.last + max(0, zone_gap))

    def _likely_skews(self, is_measured: Flags, index: Int64, known: list[int]) -> list[int]:
        rows = self.own_rows[is_measured]
        kinds = mixed(self.views.page[rows], self.views.user[rows], self.views.agent[rows])
        return likely_skews(self.keys[is_measured], kinds, index, known)

    def _seems_twin(self, other: "_Series", keys: Int64, rows: Int64) -> bool:
        other_keys = other.keys - other.skew_of_view
        in_own, in_other = paired(keys, other_keys, SLACK)
        if share_paired(keys, other_keys, in_own) < 1 / 2:
            return False
        return not _is_replay(self.views.user[rows[in_own]], self.views.user[other.own_rows[in_other]])


def _pass_clocks_on(series: list[_Series]) -> None:
    """Logs that follow each other, in UTC and on the wall, are not compared, since a script can do a thing twice."""
    first, last, offset = np.array([(each.first, each.last, each.offset) for each in series]).reshape(-1, 3).T
    place_of = {each: place for place, each in enumerate(series)}
    is_unset = np.ones(len(series), bool)
    n_tries = np.zeros(len(series), int)

    def pass_on(giver: _Series) -> Iterator[_Series]:
        zone_gap = giver.offset - offset
        overlaps = (last > giver.first + np.minimum(0, zone_gap)) & (first < giver.last + np.maximum(0, zone_gap))
        may_be_twin = overlaps & (n_tries < _MOST_TRIES)
        may_be_twin[[place_of[twin] for twin in giver.twins]] = True
        places = np.flatnonzero(may_be_twin & is_unset)
        if not len(places):
            return
        n_tries[places] += 1
        index = as_index(giver.keys - giver.skew_of_view)
        for place in places.tolist():
            if series[place].take_clock_from(giver, index):
                is_unset[place] = False
                yield series[place]

    for place, largest in enumerate(series):
        givers = deque([largest] if is_unset[place] else [])
        is_unset[place] = False
        while givers:
            givers += pass_on(givers.popleft())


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
    is_one_to_one = n_distinct(own) == n_distinct(others) == len(own)
    most_differ = 2 * int(np.sum(own != others)) > len(own)
    return is_one_to_one and most_differ
