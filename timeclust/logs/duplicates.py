"""Finding the views that one log repeats from another, which it was copied, cut, joined or edited from.

Equal views prove little alone: a health check or a double click can reach two servers in one second. What tells two
servers from two copies is conflict: they take turns at having views that the other lacks.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from timeclust.logs.row_ranges import RowRanges, moving, ranges_by_log, rows_of, size_of, with_ranges_changed
from timeclust.store.events import LAST_TIME, Events, Twin, Views
from timeclust.store.hashes import in_chunks, mixed
from timeclust.store.record import Int64, Table, ranges, run_starts

# Two logs are copies where the views that they have in common have this much `variety` for each conflict.
VARIETY_A_CONFLICT = 2
# A monitor's views can be in the log of every server, and comparing them all in pairs would be quadratic.
MOST_REFUSALS = 8
# A line is written when its request ends, so the order of two views is unknown within so many seconds.
SLOW_REQUEST = 10
_KEY_BITS = 30  # Of a key, below the 33 that a time needs.


class NewRows(NamedTuple):
    """A range of new rows, and their log's place among `ranges_by_log`. Only new rows can be repeats."""

    log: int
    start: int
    stop: int
    part: int  # The place, among the events that were merged, of those that it came from.


class Repeats(NamedTuple):
    """Some rows of a piece, and for each the earlier row of another log that is the same request."""

    piece: NewRows
    of_log: int
    rows: Int64
    originals: Int64
    twin: Twin | None = None  # How the piece stands to that log, unless it repeats it word for word.
    skews: tuple[int, ...] = (0,)  # By how many seconds the piece's clock was ahead, the commonest first.


def find_copies(
    events: Events, pieces: Sequence[NewRows], replaced: Collection[int] = ()
) -> tuple[Events, list[Repeats]]:
    """The rows that repeat earlier ones, and the events with the earlier ones held in their place.

    `pieces` are in order of row. `replaced` are the logs whose file now holds something else.
    """
    return _Comparison(events, [piece for piece in pieces if piece.start < piece.stop], replaced).resolve()


def variety(views: Views, rows: Int64) -> int:
    """How much it says that another log has these views too: the number of their pages, or of one-off views if more.

    A health check asks for one page over and over, so any number of them from any number of addresses count as one.
    """
    kinds = mixed(views.user[rows], views.page[rows], views.agent[rows])
    distinct = np.unique(mixed(kinds, views.time[rows]), return_index=True)[1]
    n_times = np.unique(kinds[distinct], return_counts=True)[1]
    return max(len(np.unique(views.page[rows])), int(np.count_nonzero(n_times == 1)))


def time_spans(time: Int64, by_log: Sequence[RowRanges]) -> tuple[Int64, Int64]:
    """The time of each log's earliest view and of its latest. For a log with none, the earliest is the later."""
    runs = _RowRuns.of(by_log)
    first = np.full(len(by_log), LAST_TIME)
    last = np.full(len(by_log), -LAST_TIME)
    # `reduceat` stops short of its next index, which must itself be a row. In order, it passes each row about once.
    order = np.argsort(runs.start)
    ends = runs.stop[order] - 1
    bounds = np.column_stack([runs.start[order], ends]).ravel()
    for extreme, times in ((np.minimum, first), (np.maximum, last)):
        extreme.at(times, runs.log[order], extreme(extreme.reduceat(time, bounds)[0::2], time[ends]))
    return first, last


class _Entries(Table):
    """Views that may be in two logs, once for each log that holds them."""

    key: Int64  # Equal for equal views, and rising with their time.
    log: Int64
    place: Int64  # Among the log's views.
    suspect: Int64  # Its row's place in `_Comparison.suspects`.


class _Comparison:
    def __init__(self, events: Events, pieces: Sequence[NewRows], replaced: Collection[int]) -> None:
        self.events = events
        self.pieces = pieces
        self.replaced = replaced
        self.row_ranges = ranges_by_log(events)
        runs = _RowRuns.of(self.row_ranges)
        rows = _contested_rows(events.views.time, self.row_ranges, [piece.log for piece in pieces])
        self.suspects, keys = _suspects(rows, _keys(events.views, rows), runs)
        self.original = np.arange(len(self.suspects))
        entries = runs.entries(self.suspects, keys)
        self.by_key = entries.take(np.argsort(entries.key, kind="stable"))
        self.by_log = self.by_key.take(np.argsort(self.by_key.log, kind="stable"))

    def resolve(self) -> tuple[Events, list[Repeats]]:
        repeats = [each for piece in self.pieces if len(self.suspects) for each in self._repeats_in(piece)]
        moved = self.original != np.arange(len(self.suspects))
        if not moved.any():
            return self.events, []
        return with_ranges_changed(
            self.events, moving(self.suspects[moved], self.suspects[self.original[moved]])
        ), repeats

    def _repeats_in(self, piece: NewRows) -> list[Repeats]:
        first_new, end = np.searchsorted(self.suspects, [piece.start, piece.stop])
        own = self._entries_of(piece.log)
        repeats = list[Repeats]()
        n_refusals = 0
        for other in self._partners(own.key[(own.suspect >= first_new) & (own.suspect < end)], first_new, piece.log):
            left, right = _common_keys(own, self._entries_of(other))
            left_rows = self.original[left.suspect]
            right_rows = self.original[right.suspect]
            in_left, in_right = _paired(left.key, left_rows, right.key, right_rows, first_new)
            rows = left_rows[in_left]
            originals = right_rows[in_right]
            is_new = (rows >= first_new) & (rows < end) & (originals < first_new)
            if not is_new.any():
                continue
            is_expected = bool(repeats) or other in self.replaced
            if self._are_copies(left.take(in_left), right.take(in_right), is_expected=is_expected):
                self.original[rows[is_new]] = originals[is_new]
                repeats.append(Repeats(piece, other, self.suspects[rows[is_new]], self.suspects[originals[is_new]]))
            elif (n_refusals := n_refusals + 1) == MOST_REFUSALS:
                break
        return repeats

    def _entries_of(self, log: int) -> _Entries:
        return self.by_log.take(slice(*np.searchsorted(self.by_log.log, [log, log + 1])))

    def _partners(self, keys: Int64, first_new: int, log: int) -> list[int]:
        """The other logs that hold an earlier view with one of these keys, those with most first."""
        keys = keys[run_starts(keys)]
        entries = self.by_key
        equal = ranges(np.searchsorted(entries.key, keys), np.searchsorted(entries.key, keys, side="right"))
        counts = np.bincount(entries.log[equal[self.original[entries.suspect[equal]] < first_new]], minlength=1)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        return [other for other in order if other != log]

    def _are_copies(self, new: _Entries, old: _Entries, *, is_expected: bool) -> bool:
        """Whether one log was copied from the other. `new` and `old` are their equal views, in pairs.

        A copy `is_expected` where the new log has the old one's name, or is already known to repeat another.
        """
        if np.ptp(new.key) == 0 and not (is_expected or self._is_whole(new, old)):
            # One view in common is a double click, on two servers or on each side of a rotation.
            return False
        new_times = self._unmatched_times(new)
        old_times = self._unmatched_times(old)
        conflicts = sum(map(_turns, new_times, old_times))
        if is_expected:
            # An edit leaves a seam, where what it cut off is followed by what was written since.
            conflicts -= _turns_at_seam(old_times[-1], new_times[-1])
        return conflicts <= 0 or VARIETY_A_CONFLICT * conflicts <= variety(
            self.events.views, self.suspects[new.suspect]
        )

    def _is_whole(self, new: _Entries, old: _Entries) -> bool:
        """Whether these views are all that one log holds, unless that is a new log which starts as the old one ends."""
        old_rows = self.row_ranges[old.log[0]]
        follows = self.events.views.time[old_rows[-1] - 1] == old.key[0] >> _KEY_BITS
        return size_of(old_rows) == len(old) or (size_of(self.row_ranges[new.log[0]]) == len(new) and not follows)

    def _unmatched_times(self, matched: _Entries) -> list[Int64]:
        """The times of a log's other views: those before these in its file, those among them, and those after.

        Slow requests are logged late, so it takes the order of the lines to show that one log goes on from another.
        Files are joined in any order, so a view on one side in the file and on the other in time is left out.
        """
        times = self.events.views.time[rows_of(self.row_ranges[matched.log[0]])]
        start = matched.place.min()
        stop = matched.place.max() + 1
        before = times[:start]
        among = np.delete(times[start:stop], matched.place - start)
        after = times[stop:]
        shared = times[matched.place]
        return [before[before <= shared.max()], among, after[after >= shared.min()]]


class _RowRuns(NamedTuple):
    """Every log's runs of rows, log by log."""

    log: Int64
    start: Int64
    stop: Int64

    @classmethod
    def of(cls, by_log: Sequence[RowRanges]) -> "_RowRuns":
        bounds = np.array([bound for each in by_log for bound in each], np.int64)
        return cls(np.repeat(np.arange(len(by_log)), [len(each) // 2 for each in by_log]), bounds[0::2], bounds[1::2])

    def entries(self, rows: Int64, keys: Int64) -> _Entries:
        sizes = self.stop - self.start
        first = np.searchsorted(rows, self.start)
        last = np.searchsorted(rows, self.stop)
        before = np.cumsum(sizes) - sizes
        before -= before[np.searchsorted(self.log, self.log)]
        run = np.repeat(np.arange(len(sizes)), last - first)
        suspect = ranges(first, last)
        return _Entries(keys[suspect], self.log[run], before[run] + rows[suspect] - self.start[run], suspect)


def _contested_rows(time: Int64, by_log: Sequence[RowRanges], new_logs: list[int]) -> Int64:
    """The views from times that both a log with new views and some other log reach."""
    logs = [log for log, rows in enumerate(by_log) if rows]
    if len(logs) < 2:
        return np.zeros(0, np.int64)
    begin, end = time_spans(time, [by_log[log] for log in logs])
    edges = np.unique([begin, end + 1])
    is_new = np.isin(logs, new_logs)
    contested = (_covering(edges, begin, end + 1) > 1) & (_covering(edges, begin[is_new], end[is_new] + 1) > 0)
    if not contested.any():
        return np.zeros(0, np.int64)
    rows = np.flatnonzero((time >= edges[contested][0]) & (time < edges[1:][contested[:-1]][-1]))
    return rows[in_chunks(rows, lambda some: contested[np.searchsorted(edges, time[some], side="right") - 1])]


def _covering(points: Int64, starts: Int64, stops: Int64) -> Int64:
    """How many of the ranges each point lies in."""
    return np.searchsorted(np.sort(starts), points, "right") - np.searchsorted(np.sort(stops), points, "right")


def _keys(views: Views, rows: Int64) -> Int64:
    """A number for each row that equal views share. It leaves out referrers and tags, which version 1 lacks."""

    def keys_of(some: Int64) -> Int64:
        rest = mixed(views.page[some], views.agent[some], views.user[some] * np.int64(4) + views.method[some])
        return views.time[some] << _KEY_BITS | (rest >> np.uint64(64 - _KEY_BITS)).astype(np.int64)

    return in_chunks(rows, keys_of)


def _suspects(rows: Int64, keys: Int64, runs: _RowRuns) -> tuple[Int64, Int64]:
    """The rows that have an equal, or that two logs already hold, and their keys."""
    ordered = np.sort(keys)
    twice = np.append(ordered[1:][ordered[1:] == ordered[:-1]], np.iinfo(np.int64).max)
    del ordered
    chosen = in_chunks(keys, lambda some: twice[np.searchsorted(twice, some)] == some)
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
    left = np.delete(np.arange(len(left_keys)), shared_left)
    right = np.delete(np.arange(len(right_keys)), shared_right)
    left = left[np.lexsort((left_rows[left] < first_new, left_keys[left]))]
    keys = left_keys[left]
    others = right_keys[right]
    partner = np.searchsorted(others, keys) + np.arange(len(keys)) - np.searchsorted(keys, keys)
    found = partner < np.searchsorted(others, keys, side="right")
    return np.append(shared_left, left[found]), np.append(shared_right, right[partner[found]])


def _turns(left: Int64, right: Int64) -> int:
    """How often the next of two logs' views, in order of time, is the other log's."""
    if not (len(left) and len(right)):
        return 0
    # Where the order is unknown, the log that began first is taken to keep its head start.
    first, second = sorted((left, right), key=lambda times: (times.min(), times.max()))
    head_start = min(second.min() - first.min(), SLOW_REQUEST)
    in_order = np.sort(np.concatenate([2 * first, 2 * (second + head_start) + 1]))
    return int(np.count_nonzero(np.diff(in_order & 1)))


def _turns_at_seam(cut_off: Int64, since: Int64) -> int:
    """One, or all their turns if every view that was cut off can have been logged before the others."""
    is_one_seam = len(cut_off) and len(since) and cut_off.max() <= since.min() + SLOW_REQUEST
    return _turns(cut_off, since) if is_one_seam else 1
