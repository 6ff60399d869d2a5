"""Finding twins: logs that hold the same requests in other words.

A proxy's log and its back end's are twins, and so are a log and its masked copy. Their views agree in path and method,
and nearly in time. On a busy site many do so by chance, and as many still do when one log is moved by some seconds. So
logs are twins if one has nearly all the other's views, and chance cannot explain it.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.clocks import common_clock
from timeclust.logs.duplicates import MOST_REFUSALS, NewRows, Repeats, time_spans, variety
from timeclust.logs.inputs import live_name
from timeclust.logs.pairing import SLACK, SLOWEST, ViewKeys, as_index, has_code, is_near, paired
from timeclust.logs.row_ranges import moving, ranges_by_log, rows_of, size_of, with_ranges_changed
from timeclust.logs.skews import WIDEST_SKEW
from timeclust.store.events import DAY, LAST_TIME, Events, Twin
from timeclust.store.hashes import mixed
from timeclust.store.record import Floats, Int64, n_distinct

# Of the views that chance would leave without an equal, a twin lacks at most this share.
MOST_MISSING = 0.2
# The views that it has exceed chance by this many standard errors...
LEAST_SURPRISE = 6
# ...and have this much `variety`, which health checks lack.
LEAST_VARIETY = 3
# Fewer addresses than this may be one crawler's, over IPv4 and IPv6.
LEAST_USERS = 3
_SHIFTS = (-13, -7, 5, 11)  # In seconds. They are short, so that a rush of visitors is in what they measure too.
_MOST_PROBES = 4000
_MOST_GLANCED_AT = 200
_SCATTER = np.random.default_rng(0).integers(1 << 32, size=_MOST_PROBES)
# What must agree beside the path and method, from the strictest to the loosest.
_LIKENESSES = ("user", "agent", "")


def find_twins(events: Events, pieces: Sequence[NewRows]) -> tuple[Events, list[Repeats]]:
    """The rows that repeat earlier ones in other words, and the events with the earlier ones held in their place.

    The sources' `twins` are brought up to date in place.
    """
    with closing(_TwinFinder(events, pieces)) as finder:
        repeats = [each for piece in pieces for each in finder.repeats_in(piece)]
        repeats += finder.slow_repeats()
    twins_of = defaultdict[str, dict[str, Twin]](dict)
    for (name, other_name), twin in finder.known.items():
        twins_of[name][other_name] = twin
    for name, source in zip(finder.names, events.sources, strict=False):
        source.twins = twins_of[name]
    if not any(len(each.rows) for each in repeats):
        return events, repeats
    moved = np.sort(np.concatenate([each.rows for each in repeats]))
    return with_ranges_changed(events, moving(moved, finder.original[moved])), repeats


class _Trial(NamedTuple):
    """How some of one log's views fare in another."""

    rows: Int64
    found: NDArray[np.bool_]
    by_chance: Floats  # The share of the shifts at which each is found.
    weights: Floats
    page: Int64  # Numbered from 0.
    is_page_in_other: NDArray[np.bool_]

    def without_checks(self) -> NDArray[np.bool_]:
        """Leaves out what may be this log's own checks: the pages that the other lacks, and the most missed one."""
        most_missed = np.bincount(self.page[self.is_page_in_other & ~self.found], minlength=1).argmax()
        return self.is_page_in_other & (self.page != most_missed)

    def is_covered(self, views: NDArray[np.bool_]) -> bool:
        """Both by pages, so that health checks cannot decide it, and by these views, so that one crawler cannot."""
        return self._is_covered_by(self.weights) and self._is_covered_by(views.astype(np.float64))

    def _is_covered_by(self, weights: Floats) -> bool:
        return bool(weights @ ~self.found <= MOST_MISSING * (weights @ (1 - self.by_chance)))

    def surprise(self) -> float:
        """By how many standard errors more views are found than chance would find."""
        # One more hit and one more miss keep a few views from ruling chance out.
        chance = (len(_SHIFTS) * self.by_chance.sum() + 1) / (len(_SHIFTS) * len(self.rows) + 2)
        error = np.sqrt(chance * (1 - chance) * (self.weights @ self.weights))
        return float(self.weights @ (self.found - np.maximum(self.by_chance, chance)) / error)


class _TwinFinder:
    def __init__(self, events: Events, pieces: Sequence[NewRows]) -> None:
        self.events = events
        self.views = events.views
        self.keys = ViewKeys(events)
        self.names = [*(live_name(source.name) for source in events.sources), ""]
        first_new = min((piece.start for piece in pieces), default=0)
        self.since = int(self.views.time[first_new:].min(initial=LAST_TIME)) - DAY
        # Every time from here on is by the common clock. A log's own can be earlier or later, hence the margin.
        self.time, self.last_skew_of = common_clock(events, self.keys, self.names, self.since - 2 * WIDEST_SKEW)
        self.row_ranges = ranges_by_log(events)
        self.first, self.last = time_spans(self.time, self.row_ranges)
        self.first_row = np.array([min(each, default=0) for each in self.row_ranges])
        self.density = np.array(list(map(size_of, self.row_ranges))) / np.maximum(self.last - self.first, 1)
        # Under the names that rotation leaves alone, so that a new file is known from its first line.
        self.known = {
            (name, other_name): twin
            for name, source in zip(self.names, events.sources, strict=False)
            for other_name, twin in source.twins.items()
        }
        # Each piece, its twin, and a likeness that holds between them.
        self.proven: list[tuple[NewRows, int, str]] = []
        # Enough for the logs of one time, which are compared with each other before those of the next are.
        self._timeline = functools.lru_cache(4 * MOST_REFUSALS)(self._recent_views)
        self._index = functools.lru_cache(8 * MOST_REFUSALS)(self._sorted_keys)

    def close(self) -> None:
        """The caches refer back to the finder, which would keep it and the events alive."""
        del self._timeline, self._index

    @functools.cached_property
    def original(self) -> Int64:
        """For each row, the earlier one that it repeats, or else itself."""
        return np.arange(len(self.views))

    def repeats_in(self, piece: NewRows) -> Iterator[Repeats]:
        n_refusals = 0
        for other in self._partners(piece):
            repeats = list(self._repeats_of(piece, other))
            yield from repeats
            n_refusals += not repeats
            if n_refusals == MOST_REFUSALS:
                break
        yield from self._known_twins(piece)

    def slow_repeats(self) -> Iterator[Repeats]:
        """The slow requests. They are paired last, when no log has a nearer partner for either row."""
        if not self.proven:
            return
        is_paired = np.bincount(self.original, minlength=len(self.views)) > 1
        for piece, other, likeness in self.proven:
            # A log that was rewritten keeps its times.
            if self.names[piece.log] != self.names[other]:
                yield from self._merge(piece, other, likeness, SLOWEST, is_paired)

    def _known_twins(self, piece: NewRows) -> Iterator[Repeats]:
        """Repeats of no views for each known twin of the same time, since in an outage only errors are in common."""
        sources = self.events.sources
        if piece.log == len(sources) or not self.known:
            return
        own = sources[piece.log]
        nothing = np.zeros(0, np.int64)
        for other, source in enumerate(sources):
            twin = self.known.get((self.names[piece.log], self.names[other]))
            if not twin:
                continue
            first = own.first_time - twin.skew
            last = own.last_time - twin.skew
            if source.first_time - SLACK <= last and first <= source.last_time + SLACK:
                yield Repeats(piece, other, nothing, nothing, twin, (twin.skew,))

    def _partners(self, piece: NewRows) -> list[int]:
        """The logs with earlier rows from the time of this piece. The busiest come first, since a proxy is that."""
        if piece.start == piece.stop:
            return []
        start = max(self.first[piece.log], self.time[piece.start : piece.stop].min() - SLOWEST)
        overlaps = (self.first <= self.last[piece.log] + SLACK) & (self.last >= start - SLACK)
        overlaps &= self.first_row < piece.start
        overlaps[piece.log] = False
        logs = np.flatnonzero(overlaps)
        shared_time = np.minimum(self.last[logs], self.last[piece.log]) - np.maximum(self.first[logs], start)
        return logs[np.argsort(-self.density[logs] * shared_time, kind="stable")].tolist()

    def _repeats_of(self, piece: NewRows, other: int) -> Iterator[Repeats]:
        """Pair the piece with the other log under each likeness by which either is within the other."""
        names = (self.names[piece.log], self.names[other])
        was_known = names in self.known
        directions = [
            each for each in ((piece.log, other), (other, piece.log)) if was_known or self._may_be_within(*each)
        ]
        is_twin = False
        has_same_users = was_known and not self.known[names].is_renamed
        for likeness in _LIKENESSES:
            # Twins that agree on users have to show anew that what is left differs only in those.
            is_trusted = was_known and (likeness == "user" or not has_same_users)
            if any(self._is_within(*each, likeness, is_trusted=is_trusted) for each in directions):
                is_twin = True
                self.proven.append((piece, other, likeness))
                yield from self._merge(piece, other, likeness, SLACK)
        if was_known and not is_twin:
            del self.known[names]
            self.known.pop(names[::-1], None)

    def _only_touch(self, log: int, other: int) -> bool:
        """Whether they share too short a time for `_is_within` to judge by, as rotated files do."""
        return bool(self.last[[log, other]].min() - self.first[[log, other]].max() + 2 * SLACK < np.ptp(_SHIFTS))

    def _may_be_within(self, log: int, other: int) -> bool:
        """A quick look at one view of each of some pages, which settles most pairs of servers."""
        if self._only_touch(log, other):
            return False
        probes = self._probes(log, other, _MOST_GLANCED_AT)
        probes = probes[np.unique(self.views.page[probes], return_index=True)[1]]
        found = is_near(self._keys(probes, ""), self._index(other, ""))
        return 2 * int(found.sum()) >= len(probes)

    def _is_within(self, log: int, other: int, likeness: str, *, is_trusted: bool) -> bool:
        """Whether the other log has this one's views, in the time that it covers. Trust spares the proof."""
        probes = self._probes(log, other, _MOST_PROBES)
        index = self._index(other, likeness)
        if is_trusted:
            # A view at the very edge of the other log may be in the file before it, or not yet written.
            times = self.time[probes]
            inside = (times > self.first[other] + SLACK) & (times < self.last[other] - SLACK)
            trial = self._trial(probes[inside], index, log, other, likeness)
            return trial.is_covered(trial.without_checks())
        # What is already one row says nothing about the rest.
        others = self._rows(other)
        is_shared = np.isin(self.original[others], self.original[self._rows(log)], kind="table")
        if is_shared.any():
            probes = probes[~np.isin(self.original[probes], self.original[others[is_shared]], kind="table")]
            index = as_index(self._keys(others[~is_shared], likeness))
        trial = self._trial(probes, index, log, other, likeness)
        found = probes[trial.found]
        # Shifts say nothing of a moment that is shorter than they are, such as that in which a log is rotated.
        if variety(self.views, found) < LEAST_VARIETY or np.ptp(self.time[found]) < np.ptp(_SHIFTS):
            return False
        judged = trial.without_checks()
        if not trial.is_covered(judged) or trial.surprise() < LEAST_SURPRISE:
            return False
        # If only a crawler is left, what was taken for checks may be all the people of a site with one page.
        return trial.is_covered(trial.is_page_in_other) or self._are_of_many_users(probes[judged & trial.found], other)

    def _are_of_many_users(self, rows: Int64, other: int) -> bool:
        """Whether these views are several users' in either log, since one of the two may see only a proxy."""
        others = self._rows(other)
        equals = others[is_near(self._keys(others, ""), as_index(self._keys(rows, "")))]
        return any(n_distinct(self.views.user[each]) >= LEAST_USERS for each in (rows, equals))

    def _probes(self, log: int, other: int, most: int) -> Int64:
        """Some of a log's views, spread over the time that the other covers."""
        rows, times = self._timeline(log)
        start, stop = np.searchsorted(times, [self.first[other] - SLACK, self.last[other] + SLACK + 1])
        return _spread(rows[start:stop], most)

    def _trial(self, probes: Int64, index: Int64, log: int, other: int, likeness: str) -> _Trial:
        keys = self._keys(probes, likeness)
        # A shifted view wraps round, so that it stays within the time that both logs cover.
        start = max(self.first[log], self.first[other])
        length = max(1, min(self.last[log], self.last[other]) + 1 - start)
        since_start = self.time[probes] - start
        shifted = [keys - since_start + (since_start + shift) % length for shift in _SHIFTS]
        by_chance = np.mean([is_near(each, index) for each in shifted], axis=0)
        page = np.unique(self.views.page[probes], return_inverse=True)[1]
        is_page_in_other = has_code(self._keys(probes, ""), self._index(other, ""))
        return _Trial(probes, is_near(keys, index), by_chance, self._weights(probes, page), page, is_page_in_other)

    def _weights(self, rows: Int64, page: Int64) -> Floats:
        """Weights by which each page counts alike, and each of a page's users, however often they ask for it."""
        kinds = mixed(page, self.views.user[rows])
        _, firsts, kind, n_views = np.unique(kinds, return_index=True, return_inverse=True, return_counts=True)
        return 1 / (n_views[kind] * np.bincount(page[firsts])[page])

    def _merge(
        self, piece: NewRows, other: int, likeness: str, slack: int, is_spared: NDArray[np.bool_] | None = None
    ) -> Iterator[Repeats]:
        """Pair the piece's rows with the other log's earlier ones, leaving out the rows that both already hold."""
        all_own = self.original[self._rows(piece.log)]
        all_others = self.original[self._rows(other)]
        own = all_own[(all_own >= piece.start) & (all_own < piece.stop) & ~np.isin(all_own, all_others, kind="table")]
        if is_spared is not None:
            own = own[~is_spared[own]]
        taken = np.concatenate(
            [all_own, *(self.original[self._rows(log)] for log in self._neighbours(piece.log, other))]
        )
        others = all_others[(all_others < piece.start) & ~np.isin(all_others, taken, kind="table")]
        in_own, in_others = paired(self._keys(own, likeness), self._keys(others, likeness), slack)
        if not len(in_own):
            return
        rows = own[in_own]
        originals = others[in_others]
        self.original[rows] = originals
        skew = self.last_skew_of[self.names[piece.log]] - self.last_skew_of[self.names[other]]
        twin = replace(self._relation(piece.log, rows, other, originals), skew=skew)
        self._remember(piece.log, other, twin)
        self._remember(other, piece.log, Twin(twin.is_renamed, not twin.is_fuller, -skew))
        yield Repeats(piece, other, rows, originals, twin, self._skews_between(rows, originals))

    def _skews_between(self, rows: Int64, originals: Int64) -> tuple[int, ...]:
        own_skew, other_skew = (self.views.time[each] - self.time[each] for each in (rows, originals))
        skews, counts = np.unique(own_skew - other_skew, return_counts=True)
        return tuple(skews[np.argsort(-counts, kind="stable")].tolist())

    def _neighbours(self, log: int, other: int) -> list[int]:
        """The files that a log was rotated from or to. A request that one of them has paired is not this file's."""
        if self.names[log] == self.names[other]:
            return []
        ends_before = np.abs(self.first[log] - self.last) <= 2 * SLOWEST
        starts_after = np.abs(self.first - self.last[log]) <= 2 * SLOWEST
        return [
            each for each in np.flatnonzero(ends_before | starts_after).tolist() if self.names[each] == self.names[log]
        ]

    def _relation(self, log: int, rows: Int64, other: int, originals: Int64) -> Twin:
        """The fuller log tells more users apart, since a back end may see only its proxy, or else has more fields."""
        known = self.known.get((self.names[log], self.names[other]))
        is_renamed = bool(np.any(self.views.user[rows] != self.views.user[originals]))
        # One run may bring too few views to judge by, and a page must not change its spelling from run to run.
        if known and (known.is_renamed or not is_renamed):
            return known
        columns = (self.views.user, self.views.agent, self.views.referrer)
        own, others = ([n_distinct(column[each]) for column in columns] for each in (rows, originals))
        return Twin(is_renamed, is_fuller=own > others)

    def _remember(self, log: int, other: int, twin: Twin) -> None:
        name = self.names[log]
        other_name = self.names[other]
        if name and other_name and name != other_name:
            self.known[name, other_name] = twin

    def _recent_views(self, log: int) -> tuple[Int64, Int64]:
        """The rows and times of a log's views since a day before the first new one, in order of time."""
        rows = rows_of(self.row_ranges[log])
        times = self.time[rows]
        order = np.argsort(times, kind="stable")[np.count_nonzero(times < self.since) :]
        return rows[order], times[order]

    def _rows(self, log: int) -> Int64:
        return self._timeline(log)[0]

    def _sorted_keys(self, log: int, likeness: str) -> Int64:
        return as_index(self._keys(self._rows(log), likeness))

    def _keys(self, rows: Int64, likeness: str) -> Int64:
        return self.keys.of(rows, self.time, likeness)


def _spread(rows: Int64, most: int) -> Int64:
    """At most this many of the rows, from all over them, and at no regular step that a health check could share."""
    if len(rows) <= most:
        return rows
    bounds = np.arange(most + 1) * len(rows) // most
    return rows[bounds[:-1] + _SCATTER[:most] % np.diff(bounds)]
