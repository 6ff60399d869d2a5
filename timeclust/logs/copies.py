"""Finding the views that one log repeats from another, which it was copied, cut, joined or edited from.

Equal views prove little alone: a double click can reach two servers in one second. What tells two servers from two
copies is conflict: a stretch of time in which each log has views that the other lacks.
"""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.held import Held, holders, joined, rows_of, size_of, with_each_held
from timeclust.store.codes import mixed
from timeclust.store.events import Events, Views
from timeclust.store.record import Int64, Table, ranges, run_starts

# Two logs are copies where they have this many views in common for each conflict.
MATCHES_A_CONFLICT = 4
# A monitor's views can be in the log of every server, and comparing them all in pairs would be quadratic.
MOST_REFUSALS = 8
# Slow requests are logged late, so one server's lines can be out of order by this many seconds.
DISORDER = 60
_CLEARLY_APART = 20
_KEY_BITS = 30  # Of a key, below the 33 that a time needs.
_ROWS_AT_ONCE = 1 << 16


class Piece(NamedTuple):
    """A range of new rows, and their log's place among `holders`. Only new rows can be repeats."""

    log: int
    start: int
    stop: int


class Repeats(NamedTuple):
    piece: Piece
    of_log: int
    rows: Int64


def find_repeats(
    events: Events, pieces: Sequence[Piece], replaced: Collection[int] = ()
) -> tuple[Events, list[Repeats]]:
    """The rows that repeat earlier ones, and the events with the earlier ones held in their place.

    `pieces` are in order of row. `replaced` are the logs whose file now holds something else.
    """
    events, repeats = _Comparison(events, pieces, replaced, by_user=True).resolve()
    if replaced:
        # Masking the addresses in a log changes every view's user, and nothing else.
        events, rewritten = _Comparison(events, pieces, replaced, by_user=False).resolve()
        repeats += rewritten
    return events, repeats


@dataclass(frozen=True, eq=False, repr=False)
class _Entries(Table):
    """Views that may be in two logs, once for each log that holds them."""

    key: Int64  # Equal for equal views, and rising with their time.
    log: Int64
    place: Int64  # Among the log's views.
    suspect: Int64  # Its row's place in `_Comparison.suspects`.


class _Comparison:
    def __init__(self, events: Events, pieces: Sequence[Piece], replaced: Collection[int], *, by_user: bool) -> None:
        self.events, self.pieces, self.replaced, self.by_user = events, pieces, replaced, by_user
        self.held = holders(events)
        runs = _Runs.of(self.held)
        rows = _contested_rows(events.views.time, runs, [piece.log for piece in pieces])
        self.suspects, keys = _suspects(rows, _keys(events.views, rows, by_user), runs)
        self.original = np.arange(len(self.suspects))
        entries = runs.entries(self.suspects, keys)
        self.by_key = entries.take(np.argsort(entries.key, kind="stable"))
        self.by_log = self.by_key.take(np.argsort(self.by_key.log, kind="stable"))

    def resolve(self) -> tuple[Events, list[Repeats]]:
        repeats = [each for piece in self.pieces if len(self.suspects) for each in self._repeats_in(piece)]
        moved = self.original != np.arange(len(self.suspects))
        if not moved.any():
            return self.events, []
        return with_each_held(self.events, _moving(self.suspects[moved], self.suspects[self.original[moved]])), repeats

    def _repeats_in(self, piece: Piece) -> list[Repeats]:
        first_new, end = np.searchsorted(self.suspects, [piece.start, piece.stop])
        own, repeats, n_refusals = self._entries_of(piece.log), list[Repeats](), 0
        for other in self._partners(own.key[(own.suspect >= first_new) & (own.suspect < end)], first_new, piece.log):
            left, right = _common_keys(own, self._entries_of(other))
            left_rows, right_rows = self.original[left.suspect], self.original[right.suspect]
            in_left, in_right = _paired(left.key, left_rows, right.key, right_rows, first_new)
            rows, originals = left_rows[in_left], right_rows[in_right]
            is_new = (rows >= first_new) & (rows < end) & (originals < first_new)
            if not is_new.any():
                continue
            if self._are_copies(left.take(in_left), right.take(in_right), is_new, has_copied=bool(repeats)):
                self.original[rows[is_new]] = originals[is_new]
                repeats.append(Repeats(piece, other, self.suspects[rows[is_new]]))
            elif (n_refusals := n_refusals + 1) == MOST_REFUSALS:
                break
        return repeats

    def _entries_of(self, log: int) -> _Entries:
        return self.by_log.take(slice(*np.searchsorted(self.by_log.log, [log, log + 1])))

    def _partners(self, keys: Int64, first_new: int, log: int) -> list[int]:
        """The other logs that hold an earlier view with one of these keys, those with most first."""
        keys, entries = keys[run_starts(keys)], self.by_key
        equal = ranges(np.searchsorted(entries.key, keys), np.searchsorted(entries.key, keys, side="right"))
        counts = np.bincount(entries.log[equal[self.original[entries.suspect[equal]] < first_new]], minlength=1)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        return [other for other in order if other != log and (self.by_user or other in self.replaced)]

    def _are_copies(self, new: _Entries, old: _Entries, is_new: NDArray[np.bool_], *, has_copied: bool) -> bool:
        """Whether one log was copied from the other. `new` and `old` are their equal views, in pairs.

        `is_new` marks the pairs that are not yet one row, and `has_copied` says that this log has other repeats.
        """
        logs, n_matches = [self.held[side.log[0]] for side in (new, old)], len(new)
        sizes, spans = list(map(size_of, logs)), [(side.place.min(), side.place.max() + 1) for side in (new, old)]
        is_lone = np.ptp(new.key) == 0
        # Other users often read one page in one second, so without them it takes nearly all of the old log.
        if not self.by_user:
            # Where the rest matched with their users, a few more are chance, as beside a lost tail.
            is_chance = len(np.unique(new.key[is_new])) < (2 if is_new.all() else MATCHES_A_CONFLICT)
            if is_chance or np.count_nonzero(is_new) <= MATCHES_A_CONFLICT * (sizes[1] - n_matches):
                return False
        # One view in common is a true repeat on each side of a rotation, or a chance, unless more speaks for a copy.
        at_seam = self.events.views.time[logs[1][-1] - 1] == old.key[0] >> _KEY_BITS
        is_whole = sizes[1] == n_matches or (sizes[0] == n_matches and not at_seam)
        if is_lone and not (has_copied or is_whole or old.log[0] in self.replaced):
            return False
        # Real servers have so little in common that their views need not be looked at.
        if min(stop - start for start, stop in spans) > _CLEARLY_APART * n_matches:
            return False
        first, last = int(new.key.min()) >> _KEY_BITS, int(new.key.max()) >> _KEY_BITS
        bounds = [(0, start, stop, size) for (start, stop), size in zip(spans, sizes, strict=True)]
        conflicts = 0
        # Before, among and after the views in common.
        for part, parts in enumerate(zip(*map(itertools.pairwise, bounds), strict=True)):
            if all(start < stop for start, stop in parts):
                left, right = map(self._unmatched_times, logs, parts, (new.place, old.place))
                if part != 1:
                    conflicts += _interleaved(left, right, min(DISORDER, last - first))
                elif _has_one_break(new.place) and _has_one_break(old.place):
                    # Two files that were spliced from one log can each lack a different stretch of it.
                    conflicts += _interleaved(left, right, 0)
                else:
                    conflicts += min(_count_between(side, first, last) for side in (left, right))
        return MATCHES_A_CONFLICT * conflicts <= n_matches

    def _unmatched_times(self, held: Held, part: tuple[int, int], matched: Int64) -> Int64:
        rows, inside = rows_of(held)[slice(*part)], matched[(matched >= part[0]) & (matched < part[1])]
        return self.events.views.time[np.delete(rows, inside - part[0])]


class _Runs(NamedTuple):
    """Every log's runs of rows, log by log."""

    log: Int64
    start: Int64
    stop: Int64

    @classmethod
    def of(cls, held: Sequence[Held]) -> "_Runs":
        bounds = np.array([bound for each in held for bound in each], np.int64)
        return cls(np.repeat(np.arange(len(held)), [len(each) // 2 for each in held]), bounds[0::2], bounds[1::2])

    def entries(self, rows: Int64, keys: Int64) -> _Entries:
        sizes, first, last = self.stop - self.start, np.searchsorted(rows, self.start), np.searchsorted(rows, self.stop)
        before = np.cumsum(sizes) - sizes
        before -= before[np.searchsorted(self.log, self.log)]
        run, suspect = np.repeat(np.arange(len(sizes)), last - first), ranges(first, last)
        return _Entries(keys[suspect], self.log[run], before[run] + rows[suspect] - self.start[run], suspect)


def _contested_rows(time: Int64, runs: _Runs, new_logs: list[int]) -> Int64:
    """The views from times that both a log with new views and some other log reach."""
    firsts = np.flatnonzero(run_starts(runs.log))
    if len(firsts) < 2:
        return np.zeros(0, np.int64)
    # `reduceat` stops short of its next index, which must itself be a row.
    bounds, last = np.column_stack([runs.start, runs.stop - 1]).ravel(), time[runs.stop - 1]
    begin, end = (
        extreme.reduceat(extreme(extreme.reduceat(time, bounds)[0::2], last), firsts)
        for extreme in (np.minimum, np.maximum)
    )
    edges, is_new = np.unique([begin, end + 1]), np.isin(runs.log[firsts], new_logs)
    contested = (_covering(edges, begin, end + 1) > 1) & (_covering(edges, begin[is_new], end[is_new] + 1) > 0)
    if not contested.any():
        return np.zeros(0, np.int64)
    rows = np.flatnonzero((time >= edges[contested][0]) & (time < edges[1:][contested[:-1]][-1]))
    return rows[_in_chunks(rows, lambda some: contested[np.searchsorted(edges, time[some], side="right") - 1])]


def _covering(points: Int64, starts: Int64, stops: Int64) -> Int64:
    """How many of the ranges each point lies in."""
    return np.searchsorted(np.sort(starts), points, "right") - np.searchsorted(np.sort(stops), points, "right")


def _in_chunks(values: Int64, function: Callable[[Int64], np.ndarray]) -> np.ndarray:
    """The same as `function(values)`, with temporary arrays that stay in the cache."""
    starts = range(0, max(1, len(values)), _ROWS_AT_ONCE)
    return np.concatenate([function(values[start : start + _ROWS_AT_ONCE]) for start in starts])


def _keys(views: Views, rows: Int64, by_user: bool) -> Int64:
    """A number for each row that equal views share. It leaves out referrers and tags, which version 1 lacks."""

    def keys_of(some: Int64) -> Int64:
        rest = mixed(views.page[some], views.agent[some], views.user[some] * np.int64(4 * by_user) + views.method[some])
        return views.time[some] << _KEY_BITS | (rest >> np.uint64(64 - _KEY_BITS)).astype(np.int64)

    return _in_chunks(rows, keys_of)


def _suspects(rows: Int64, keys: Int64, runs: _Runs) -> tuple[Int64, Int64]:
    """The rows that have an equal, or that two logs already hold, and their keys."""
    ordered = np.sort(keys)
    twice = np.append(ordered[1:][ordered[1:] == ordered[:-1]], np.iinfo(np.int64).max)
    del ordered
    chosen = _in_chunks(keys, lambda some: twice[np.searchsorted(twice, some)] == some)
    runs_overlap = np.any(np.sort(runs.start)[1:] < np.sort(runs.stop)[:-1])
    if runs_overlap and chosen.any():
        chosen |= _covering(rows, runs.start, runs.stop) > 1
    return rows[chosen], keys[chosen]


def _common_keys(left: _Entries, right: _Entries) -> tuple[_Entries, _Entries]:
    """The part of each that lies in the time that both reach."""
    reach = [max(left.key[0], right.key[0]), min(left.key[-1], right.key[-1]) + 1]
    return left.take(slice(*np.searchsorted(left.key, reach))), right.take(slice(*np.searchsorted(right.key, reach)))


def _paired(
    left_keys: Int64, left_rows: Int64, right_keys: Int64, right_rows: Int64, first_new: int
) -> tuple[Int64, Int64]:
    """Places of equal views, one to one: first the rows that both logs hold, then the left's new ones."""
    _, shared_left, shared_right = np.intersect1d(left_rows, right_rows, return_indices=True)
    left, right = np.delete(np.arange(len(left_keys)), shared_left), np.delete(np.arange(len(right_keys)), shared_right)
    left = left[np.lexsort((left_rows[left] < first_new, left_keys[left]))]
    keys, others = left_keys[left], right_keys[right]
    partner = np.searchsorted(others, keys) + np.arange(len(keys)) - np.searchsorted(keys, keys)
    found = partner < np.searchsorted(others, keys, side="right")
    return np.append(shared_left, left[found]), np.append(shared_right, right[partner[found]])


def _interleaved(left: Int64, right: Int64, disorder: int) -> int:
    """How many views each of two logs has, at the least, in the time that both reach."""
    first, last = max(left.min(), right.min()), min(left.max(), right.max())
    if min(left.max() - right.min(), right.max() - left.min()) < disorder:
        return 0
    counts = sorted(_count_between(times, first, last) for times in (left, right))
    # A few views that fall between two of the other log's conflict with it all the same.
    return counts[0] or min(1, counts[1])


def _has_one_break(places: Int64) -> bool:
    return np.count_nonzero(np.diff(np.sort(places)) > 1) == 1


def _count_between(times: Int64, first: int, last: int) -> int:
    return int(np.count_nonzero((times >= first) & (times <= last)))


def _moving(repeats: Int64, originals: Int64) -> Callable[[Held], Held]:
    """A change to what a log holds, which puts each repeat's original in its place."""

    def move(held: Held) -> Held:
        places = np.searchsorted(repeats, held)
        if np.array_equal(places[0::2], places[1::2]):
            return held
        rows = rows_of(held)
        at = np.minimum(np.searchsorted(repeats, rows), len(repeats) - 1)
        rows = np.where(repeats[at] == rows, originals[at], rows)
        return joined(np.column_stack([rows, rows + 1]))

    return move
