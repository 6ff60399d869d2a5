"""Finding the subjects that moved, so that one event is told once.

The clearest move is taken first. Its users are then set aside, and another subject must have moved without them.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.daily_users import DailyUsers
from timeclust.changes.families import CLUSTERS, GOALS, TRAFFIC, Subject
from timeclust.changes.fields import Unlike
from timeclust.changes.regression import Flags, Regression, Shift, goes_the_same_way
from timeclust.runtime.statistics import LEAST_RATIO
from timeclust.store.record import Floats, Int32

# However certain, a move of less than this share of the site's users is not worth a mail. Goals are exempt.
LEAST_SHARE = 0.02
# One day is news on its own at this ratio, and this many standard deviations. Bursts have far heavier tails than a
# normal distribution, so `least_z` would be too low.
SPIKE_RATIO = 10
SPIKE_Z = 6
# Two subjects tell of one event if the users whom they share make this much of the move of each.
SAME_EVENT = 2 / 3
# With this much, they are still told together, but each with its own figures.
RELATED = 1 / 4
MOST_EVENTS = 12

# A family's name, a subject's name and id, and whether it rose.
Move = tuple[str, str, int | None, bool]


@dataclass(eq=False)
class Event:
    """A subject that moved."""

    subject: Subject
    rose: bool
    peak_day: int | None = None  # Its place among the days, where the move was only a spike.
    with_it: list[Subject] = field(default_factory=list)  # Those whose move it accounts for, or shares in.

    @property
    def key(self) -> Move:
        """What it is known by in other comparisons."""
        return _move(self.subject, rose=self.rose)

    @property
    def keys(self) -> set[Move]:
        """Its own, and those of the subjects that are told with it."""
        return {_move(subject, rose=self.rose) for subject in (self.subject, *self.with_it)}


def _move(subject: Subject, *, rose: bool) -> Move:
    return subject.family.name, subject.name, subject.id, rose


class ChangeFinder:
    """The subjects that moved enough to be tested, and the user-days that no event has yet accounted for."""

    def __init__(
        self,
        daily: DailyUsers,
        subjects: list[Subject],
        table: Floats,
        regression: Regression,
        unlike: Sequence[Unlike],
    ) -> None:
        """`table` has each subject's users by day."""
        self.daily = daily
        self.regression = regression
        self.unlike = unlike
        self.is_unexplained = np.ones(len(daily), bool)
        self.site = Subject(TRAFFIC, "all users", daily.everyone)
        self.totals = daily.totals
        self.site_critical = regression.critical([TRAFFIC.risk])
        self.least_move = LEAST_SHARE * self.totals @ regression.before

        least = np.array([0 if subject.family is GOALS else self.least_move for subject in subjects])
        # Only a subject that is large enough to matter is tried, and only those share their family's risk.
        is_tried = np.maximum(table @ regression.before, table @ regression.after) > least
        unlogged = {family for each in unlike for family in each.field.families}
        is_tried &= np.array([subject.family.name not in unlogged for subject in subjects], bool)
        self.n_tried = Counter(subjects[row].family.name for row in np.flatnonzero(is_tried))
        self.groups = [subjects[row] for row in np.flatnonzero(is_tried) if subjects[row].family is CLUSTERS]
        rows = np.flatnonzero(is_tried & (abs(table @ regression.contrast) > least))

        # Each of these has an entry for each candidate.
        self.candidates = [subjects[row] for row in rows]
        self.critical = self.critical_for(self.candidates)
        self.is_goal = np.array([subject.family is GOALS for subject in self.candidates], bool)
        self.is_cluster = np.array([subject.family is CLUSTERS for subject in self.candidates], bool)
        self.whole_shift = regression.shift(table[rows])
        self.plain_shift = regression.plain_shift(table[rows])
        self._first_strength = self._strength(table[rows], self.totals)

    @cached_property
    def excess(self) -> Floats:
        """What each user-day adds to a move, in users a day."""
        return self.regression.contrast[self.daily.day]

    def critical_for(self, subjects: Sequence[Subject]) -> Floats:
        """The standard errors by which each of these subjects, which were tried, has to move."""
        return self.regression.critical([each.family.risk / self.n_tried[each.family.name] for each in subjects])

    def moves(self) -> set[Move]:
        """Every subject that moved, whether or not another accounts for it."""
        strength, is_spike = self._first_strength
        moved = [self._event(row, is_spike) for row in np.flatnonzero(strength).tolist()]
        return {event.key for event in (*moved, self._site_event(self.totals[None])) if event}

    @cached_property
    def events(self) -> list[Event]:
        """The events, the clearest first, and then any for the whole site. None could be feigned by a field."""
        events = self._joined(self._separate_events())
        self._add_site(events)
        return list(filter(self._is_real, events))

    def _add_site(self, events: list[Event]) -> None:
        """The whole site's move is an event if it holds without the others' users. If not, it comes with one."""
        site = self._site_event(self.totals[None])
        if not (site and self._is_real(site)):
            return
        alike = [event for event in events if event.rose == site.rose]
        if not alike or self._site_event(np.array([self.totals, self.daily.by_day(self.is_unexplained)])):
            events.append(site)
        elif site.peak_day is None:
            max(alike, key=self.size_of).with_it.append(self.site)

    def _separate_events(self) -> list[Event]:
        """The subjects that moved without the users of those before them."""
        events: list[Event] = []
        strength, is_spike = self._first_strength
        moved_goals = set(np.flatnonzero(self.is_goal & (strength > 0)).tolist())
        while strength.any() and len(events) < MOST_EVENTS:
            best = int(strength.argmax())
            named = self._named_for(best, strength)
            event = self._event(named, is_spike)
            for row in (best, named):
                self.is_unexplained[self.candidates[row].user_days] = False
            table = self.daily.table([self._unexplained(subject) for subject in self.candidates])
            strength, is_spike = self._strength(table, self.daily.by_day(self.is_unexplained))
            explained = {row for row in moved_goals if not strength[row]}
            moved_goals -= explained
            event.with_it = [self.candidates[row] for row in sorted(explained - {named})]
            events.append(event)
        return events

    def _joined(self, events: list[Event]) -> list[Event]:
        """The events, with each one that shares users or pages with a larger one told as part of that.

        People read several pages, so a page can still have moved without the users of a state or of another page.
        """
        wholes: list[Event] = []
        for event in sorted(events, key=self.size_of, reverse=True):
            whole = next((whole for whole in wholes if self._is_related(event, whole)), None)
            if whole is None:
                wholes.append(event)
                continue
            if not self._lies_in(event.subject.user_days, whole.subject.user_days):
                whole.with_it.append(event.subject)
            whole.with_it += event.with_it
        return [event for event in events if event in wholes]

    def _is_related(self, event: Event, whole: Event) -> bool:
        """Whether an event is much among the users of another of its sort, or the readers of that one's pages."""
        is_alike = (event.rose, event.peak_day) == (whole.rose, whole.peak_day)
        if not is_alike or GOALS in (event.subject.family, whole.subject.family):
            return False
        is_near = np.zeros(len(self.daily), bool)
        is_near[whole.subject.user_days] = True
        for row in np.flatnonzero(self._first_strength[0]):
            page = self.candidates[row]
            if page.family.kind == "page" and self._lies_in(page.user_days, whole.subject.user_days):
                is_near[page.user_days] = True
        return self._share_among(event.subject.user_days, np.flatnonzero(is_near)) >= RELATED

    def _event(self, row: int, is_spike: Flags) -> Event:
        if is_spike[row]:
            return self._burst(self.candidates[row], int(self.whole_shift.peak_day[row]))
        return Event(self.candidates[row], rose=bool(self.plain_shift[row] > 0))

    def _burst(self, subject: Subject, peak_day: int) -> Event:
        """A burst that has not halved by the period's end is a step that came late in it."""
        users = self.daily.by_day(subject.user_days)[self.regression.is_after]
        has_lasted = len(users) > 1 and 2 * users[-2:].min() >= users.max()
        return Event(subject, rose=True, peak_day=None if has_lasted else peak_day)

    def _is_real(self, event: Event) -> bool:
        return not any(each.could_feign(event.subject.family.name, rose=event.rose) for each in self.unlike)

    def move_of(self, user_days: NDArray[np.integer]) -> float:
        """How many more of these users a day of the period has than a day before it."""
        return float(self.excess[user_days].sum())

    def size_of(self, event: Event) -> float:
        """How far an event's subject moved, in users a day."""
        return abs(self.move_of(event.subject.user_days))

    def _unexplained(self, subject: Subject) -> Int32:
        return subject.user_days[self.is_unexplained[subject.user_days]]

    def _strength(self, table: Floats, totals: Floats) -> tuple[Floats, Flags]:
        """For each candidate, the evidence that it moved, or 0; and whether that rests on one day."""
        share = self.regression.shift(table, totals - table)
        own = self.regression.shift(table)
        # When one group grows, the others' shares fall though their users stay, so both must have moved.
        users_moved = goes_the_same_way(share, own.size) & (share.size * self.plain_shift > 0)
        # A slack week can hide a group's growth in the plain figures. Pages and sources are too many to allow for that.
        users_moved &= self.is_cluster | goes_the_same_way(share, self.plain_shift)
        is_shift = _is_news(share, self.critical) & users_moved
        is_spike = _is_spike(share) & _is_spike(own) & _is_spike(self.whole_shift) & ~is_shift
        strength = np.select([is_shift, is_spike], [np.sign(share.size) * (share.z + own.z), share.peak_z])
        # Subjects with the same users must tie, whatever the rounding of a matrix product.
        return strength.round(6), is_spike

    def _named_for(self, best: int, strength: Floats) -> int:
        """An owner thinks in goals and groups, so one of those is named where it tells the same as the best."""
        other = self._unexplained(self.candidates[best])
        same_way = self.plain_shift * self.plain_shift[best] > 0
        for row in np.flatnonzero((strength > 0) & same_way & (self.is_goal | self.is_cluster)).tolist():
            own = self._unexplained(self.candidates[row])
            is_whole = self._lies_in if self.is_goal[row] else self._moved_as_a_whole
            if row == best or (self._lies_in(other, own) and is_whole(own, other)):
                return row
        return best

    def _lies_in(self, user_days: Int32, others: Int32) -> bool:
        """Whether most of the move in `user_days` is among `others`."""
        return self._share_among(user_days, others) >= SAME_EVENT

    def _moved_as_a_whole(self, group: Int32, part: Int32) -> bool:
        """Whether a part is most of a group, or the rest moved with it. If not, the group only took its users in."""
        users = self.daily.by_day(group)
        rest = self.daily.by_day(np.setdiff1d(group, part, assume_unique=True))
        rose = self.move_of(group) > 0
        busier = self.regression.after if rose else self.regression.before
        if (users - rest) @ busier >= SAME_EVENT * users @ busier:
            return True
        size = self.regression.shift(rest[None], (self.totals - users)[None]).size[0]
        return bool((size if rose else -size) >= np.log(LEAST_RATIO))

    def _share_among(self, user_days: Int32, others: NDArray[np.integer]) -> float:
        """How much of the move in `user_days` is among `others`."""
        move = self.move_of(user_days)
        return self.move_of(user_days[np.isin(user_days, others, kind="table")]) / move if move else 1

    def _site_event(self, table: Floats) -> Event | None:
        """An event for the whole site, if every row of these counts by day moved as its traffic did."""
        shift = self.regression.shift(table)
        plain_shift = self.regression.plain_shift(self.totals)
        if (_is_news(shift, self.site_critical) & goes_the_same_way(shift, plain_shift)).all():
            return Event(self.site, rose=bool(plain_shift > 0))
        if _is_spike(shift).all():
            return self._burst(self.site, int(shift.peak_day[0]))
        return None


def _is_news(shift: Shift, critical: Floats) -> Flags:
    """Marks the shifts that are clear, and were not already there at the end of the baseline."""
    return shift.is_clear(critical) & goes_the_same_way(shift, shift.recent)


def _is_spike(shift: Shift) -> Flags:
    return (shift.peak >= np.log(SPIKE_RATIO)) & (shift.peak_z >= SPIKE_Z)
