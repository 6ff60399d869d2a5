"""The evidence that a log has in common with earlier ones, which must count once, as the views that it repeats do."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.duplicates import Repeats
from timeclust.logs.evidence import COUNTS
from timeclust.logs.pairing import SLACK, SLOWEST, paired, path_codes, timed_keys
from timeclust.store.events import DAY, LAST_TIME, Errors, Events, Evidence, References, Twin, Views
from timeclust.store.hashes import mixed
from timeclust.store.record import Floats, Int32, Int64, Table
from timeclust.store.strings import Flags, taken


class Side(Table):
    """Those requests of one side that are known one by one, and whether the other side has each too."""

    user: Int32
    time: Int64
    in_both: Annotated[Flags, np.bool_]
    other_time: Int64  # When the other side has it, for those in both.

    @classmethod
    def of(cls, user: Int32, time: Int64, rows_in_both: Int64, other_times: Int64) -> "Side":
        side = cls(user, time, np.zeros(len(time), bool), np.zeros(len(time), np.int64))
        side.in_both[rows_in_both] = True
        side.other_time[rows_in_both] = other_times
        return side

    def with_errors(self, errors: Errors, rows_in_both: Int64, other_times: Int64) -> "Side":
        return Side.concatenate([self, Side.of(errors.user, errors.time, rows_in_both, other_times)])

    def days(self) -> Int64:
        return self.time // DAY

    def user_days(self) -> Int64:
        return _user_days(self.user, self.days())


class Overlap(NamedTuple):
    """What some events have in common with those before them."""

    old: Side
    new: Side
    twin: Twin | None  # How the new stand to the old, unless they repeat them word for word.
    skews: list[int]  # By how many seconds the new are ahead of the old. Those of most views come first.
    until: int  # No new line after this time, by the old events' clock, is among the old.

    @classmethod
    def of(
        cls, views: Views, is_repeat: Flags, old: slice, new: slice, repeats: Sequence[Repeats], until: int
    ) -> "Overlap":
        """`new` are the rows that these repeats lie in, and `old` those that their originals do."""
        rows = np.concatenate([each.rows for each in repeats])
        originals = np.concatenate([each.originals for each in repeats])
        old_side = Side.of(views.user[old], views.time[old], originals - old.start, views.time[rows])
        twins = [each.twin for each in repeats if each.twin]
        twin = Twin(any(each.is_renamed for each in twins), any(each.is_fuller for each in twins))
        largest_first = sorted(repeats, key=lambda each: -len(each.rows))
        return cls(
            old_side.take(~is_repeat[old]),
            Side.of(views.user[new], views.time[new], rows - new.start, views.time[originals]),
            twin if twins else None,
            list(dict.fromkeys(skew for each in largest_first for skew in each.skews)),
            until,
        )

    @property
    def is_renamed(self) -> bool:
        return bool(self.twin and self.twin.is_renamed)

    @property
    def slack(self) -> int:
        """How far apart one request's times can be. Without users to go by, far ones would pair by chance."""
        if not self.twin:
            return 0
        return SLACK if self.is_renamed else SLOWEST


def share_in_both(
    groups: Int64,
    of_own: Int64,
    in_both: Flags,
    other_groups: Int64,
    of_other: Int64,
    otherwise: Floats | Flags | float,
) -> Floats:
    """For each group, such as an hour, the share that is in both of the requests of the side that has fewer.

    `of_own` and `of_other` are the group of each request, and `other_groups` what the groups are by the other clock. A
    group that either side lacks has the share `otherwise`. Where the two sides' groups do not line up, a share can
    exceed 1, and so makes up for the other's group being the smaller.
    """
    fewest = np.minimum(_count_among(groups, of_own), _count_among(other_groups, of_other))
    n_in_both = _count_among(groups, of_own[in_both])
    return np.where(fewest > 0, n_in_both / np.maximum(fewest, 1), otherwise)


def rows_in_both(name: str, old: Events, new: Events, overlap: Overlap) -> tuple[Int64, Int64]:
    """The rows of one table beside the views that are the same requests: those of the old events, and of the new."""
    old_table = old.beside_views()[name]
    new_table = new.beside_views()[name]
    old_rows = new_rows = np.zeros(0, np.int64)
    for skew in overlap.skews:
        may_repeat = _free_rows(new_table.time - skew <= overlap.until + SLACK, new_rows)
        times = new_table.time[may_repeat] - skew
        first = times.min(initial=LAST_TIME) - SLOWEST
        last = times.max(initial=0) + SLOWEST
        near = _free_rows((old_table.time >= first) & (old_table.time <= last), old_rows)
        old_keys = _request_keys(old_table.take(near), new, overlap)
        new_keys = _request_keys(new_table.take(may_repeat), new, overlap)
        in_old, in_new = paired(old_keys, new_keys - skew, overlap.slack)
        old_rows = np.append(old_rows, near[in_old])
        new_rows = np.append(new_rows, may_repeat[in_new])
    return old_rows, new_rows


def without_rows_beside(events: Events, rows: dict[str, Int64]) -> Events:
    """The events less these rows of each table beside the views."""
    tables = events.beside_views()
    kept = {name: np.delete(np.arange(len(table)), rows[name]) for name, table in tables.items()}
    return events.replace(**{name: table.take(kept[name]) for name, table in tables.items()})


def _free_rows(is_wanted: Flags, taken_rows: Int64) -> Int64:
    is_wanted[taken_rows] = False
    return np.flatnonzero(is_wanted)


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


def less_known(evidence: Evidence, side: Side, other: Evidence, other_side: Side) -> Evidence:
    """One side's evidence, less what the other has of the same users' days, as far as their requests are in both."""
    rest = evidence.copy()
    days_ahead = side.days() - side.other_time // DAY
    # Where clocks differ, part of a day is another day by the other clock.
    for ahead in np.union1d(days_ahead[side.in_both], [0]).tolist():
        other_user_days, own, others = np.intersect1d(
            _user_days(evidence.user, evidence.day) - ahead, _user_days(other.user, other.day), return_indices=True
        )
        days = evidence.day[own].astype(np.int64)
        # A user who has no view or error that day goes with the day's other users.
        of_day = share_in_both(days, side.days(), side.in_both, days - ahead, other_side.days(), 0.0)
        in_both = side.in_both & (days_ahead == ahead)
        share = share_in_both(
            other_user_days + ahead, side.user_days(), in_both, other_user_days, other_side.user_days(), of_day
        )
        had_requests = rest.requests > 0
        for name in COUNTS:
            common = np.rint(share * np.minimum(getattr(evidence, name)[own], getattr(other, name)[others]))
            counts = getattr(rest, name)
            counts[own] -= np.minimum(counts[own], common).astype(counts.dtype)
        # A row with no requests left moves to the other log's day, so that its signs join that row.
        rest.day[had_requests & (rest.requests == 0)] -= ahead
    return rest


def less_repeated(evidence: Evidence, side: Side) -> Evidence:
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
