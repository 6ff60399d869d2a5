"""The evidence that a log has in common with earlier ones, which must count once, as the views that it repeats do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.duplicates import Repeats
from timeclust.logs.evidence import COUNTS
from timeclust.logs.pairing import SLACK, SLOWEST, paired, path_codes, timed_keys
from timeclust.store.events import DAY, LAST_TIME, Errors, Events, Evidence, References, Twin, Views
from timeclust.store.hashes import mixed
from timeclust.store.record import Floats, Int32, Int64
from timeclust.store.strings import Flags, taken


class Side(NamedTuple):
    """Those requests of one side that are known one by one, and whether the other side has each too."""

    user: Int32
    time: Int64
    in_both: Flags

    def with_errors(self, errors: Errors, rows_in_both: Int64) -> "Side":
        in_both = np.zeros(len(errors), bool)
        in_both[rows_in_both] = True
        return Side(
            np.append(self.user, errors.user), np.append(self.time, errors.time), np.append(self.in_both, in_both)
        )

    def days(self) -> Int64:
        return self.time // DAY

    def user_days(self) -> Int64:
        return _user_days(self.user, self.days())


class Overlap(NamedTuple):
    """What some events have in common with those before them."""

    old: Side
    new: Side
    twin: Twin | None  # How the new stand to the old, unless they repeat them word for word.
    until: int  # No new line after this time is among the old.

    @classmethod
    def of(
        cls, views: Views, is_repeat: Flags, old: slice, new: slice, repeats: Sequence[Repeats], until: int
    ) -> "Overlap":
        """`new` are the rows that these repeats lie in, and `old` those that their originals do."""
        is_original = np.zeros(new.start - old.start, bool)
        for each in repeats:
            is_original[each.originals - old.start] = True
        is_counted = ~is_repeat[old]
        twins = [each.twin for each in repeats if each.twin]
        twin = Twin(
            is_renamed=any(each.is_renamed for each in twins),
            is_fuller=any(each.is_fuller for each in twins),
            skew=max((each.skew for each in twins), key=abs, default=0),
        )
        return cls(
            Side(views.user[old][is_counted], views.time[old][is_counted], is_original[is_counted]),
            Side(views.user[new], views.time[new], is_repeat[new]),
            twin if twins else None,
            until,
        )

    @property
    def is_renamed(self) -> bool:
        return bool(self.twin and self.twin.is_renamed)

    @property
    def skew(self) -> int:
        """How far apart the clocks of the two sides can be."""
        return abs(self.twin.skew) if self.twin else 0

    @property
    def slack(self) -> int:
        """How far apart one request's times can be. Without users to go by, far ones would pair by chance."""
        if not self.twin:
            return 0
        return self.skew + (SLACK if self.is_renamed else SLOWEST)

    def share(self, groups: Int64, of_old: Int64, of_new: Int64, otherwise: Floats | Flags | float) -> Floats:
        """For each group, such as an hour, the share of the lesser side's requests that are in both.

        `of_old` and `of_new` are the group of each request. A group that either side lacks has the share `otherwise`.
        """
        fewest = np.minimum(_count_among(groups, of_old), _count_among(groups, of_new))
        n_in_both = _count_among(groups, of_new[self.new.in_both])
        return np.where(fewest > 0, np.minimum(1, n_in_both / np.maximum(fewest, 1)), otherwise)


def less_common(old: Events, new: Events, in_both: dict[str, tuple[Int64, Int64]], overlap: Overlap) -> list[Events]:
    """Both events, with the evidence that they have in common left only in the fuller. They share their ids.

    `in_both` has what `rows_in_both` gives for each table.
    """
    is_fuller = bool(overlap.twin and overlap.twin.is_fuller)
    if is_fuller:
        old = _without(old, {name: rows for name, (rows, _) in in_both.items()})
    else:
        new = _without(new, {name: rows for name, (_, rows) in in_both.items()})
    if not overlap.is_renamed:
        new = new.replace(evidence=_less_known(new.evidence, old.evidence, overlap))
    elif is_fuller:
        old = old.replace(evidence=_less_repeated(old.evidence, overlap.old))
    else:
        new = new.replace(evidence=_less_repeated(new.evidence, overlap.new))
    return [old, new]


def rows_in_both(name: str, old: Events, new: Events, overlap: Overlap) -> tuple[Int64, Int64]:
    """The rows of one table beside the views that are the same requests: those of the old events, and of the new."""
    old_table = old.beside_views()[name]
    new_table = new.beside_views()[name]
    may_repeat = np.flatnonzero(new_table.time <= overlap.until + overlap.skew + SLACK)
    new_table = new_table.take(may_repeat)
    first = new_table.time.min(initial=LAST_TIME)
    last = new_table.time.max(initial=0)
    reach = overlap.skew + SLOWEST
    near = np.flatnonzero((old_table.time >= first - reach) & (old_table.time <= last + reach))
    old_keys = _request_keys(old_table.take(near), new, overlap)
    new_keys = _request_keys(new_table, new, overlap)
    old_rows, new_rows = paired(old_keys, new_keys, overlap.slack)
    return near[old_rows], may_repeat[new_rows]


def _request_keys(table: Any, events: Events, overlap: Overlap) -> Int64:
    """Keys from what every format logs of a request."""
    columns: list[np.ndarray]
    if isinstance(table, Errors):
        columns = [path_codes(taken(events.error_urls, table.url)), table.status]
    elif isinstance(table, References):
        columns = [table.referrer_path, table.by_asset]
    else:
        columns = [path_codes(taken(events.pages, table.page))]
    if not overlap.is_renamed:
        columns.append(table.user)
    return timed_keys(mixed(*columns), table.time)


def _without(events: Events, rows: dict[str, Int64]) -> Events:
    tables = events.beside_views()
    kept = {name: np.delete(np.arange(len(table)), rows[name]) for name, table in tables.items()}
    return events.replace(**{name: table.take(kept[name]) for name, table in tables.items()})


def _less_known(new: Evidence, old: Evidence, overlap: Overlap) -> Evidence:
    """The new evidence, less what the old has of the same users' days, as far as their requests are in both."""
    user_days, own, other = np.intersect1d(
        _user_days(new.user, new.day), _user_days(old.user, old.day), return_indices=True
    )
    # A user who has no view or error that day goes with the day's other users.
    of_day = overlap.share(new.day[own].astype(np.int64), overlap.old.days(), overlap.new.days(), 0.0)
    share = overlap.share(user_days, overlap.old.user_days(), overlap.new.user_days(), of_day)
    new = new.copy()
    for name in COUNTS:
        counts = getattr(new, name)
        counts[own] -= np.rint(share * np.minimum(counts[own], getattr(old, name)[other])).astype(counts.dtype)
    return new


def _less_repeated(evidence: Evidence, side: Side) -> Evidence:
    """One side's evidence, less the share of it that the other side has under other users."""
    share = np.zeros(len(evidence))
    by_day = (evidence.day.astype(np.int64), side.days())
    by_user = (_user_days(evidence.user, evidence.day), side.user_days())
    # Again, the day decides only for a user who has no view or error in it.
    for groups, of_requests in (by_day, by_user):
        n_requests = _count_among(groups, of_requests)
        np.divide(_count_among(groups, of_requests[side.in_both]), n_requests, out=share, where=n_requests > 0)
    evidence = evidence.copy()
    for name in COUNTS:
        counts = getattr(evidence, name)
        counts -= np.rint(share * counts).astype(counts.dtype)
    return evidence.take(share < 1)


def _count_among(groups: Int64, values: Int64) -> Int64:
    """How many of the values equal each of the groups."""
    values = np.sort(values)
    return np.searchsorted(values, groups, side="right") - np.searchsorted(values, groups)


def _user_days(users: Int32, days: NDArray[np.integer]) -> Int64:
    return users.astype(np.int64) << 32 | days
