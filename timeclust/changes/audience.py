"""Finding the subjects that moved, so that one event is told once.

The clearest move is told first. Its users are then set aside, and another subject must have moved without them.

Each event among the audience as a change: its figures, its likeliest cause and its sentence.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from timeclust.changes.findings import SOURCES, Change, amount, because, day_name, rate
from timeclust.changes.regression import Days, Shift
from timeclust.changes.subjects import Attendance, Flags, Subject
from timeclust.store.record import Floats, Int32, sum_by

# The chance of a false alarm that each family may take, shared among its subjects.
RISKS = {"goal": 0.006, "cluster": 0.012, "traffic": 0.001}
OTHER_RISK = 0.001
# However certain, a smaller move is not worth a mail: as a ratio, and as a share of the site's users.
LEAST_RATIO = 1.2
LEAST_SHARE = 0.02
# One day is news on its own at this ratio, and this many standard deviations.
SPIKE_RATIO = 10
SPIKE_Z = 6
# Two subjects tell of one event if the users whom they share make this much of the move of each.
SAME_EVENT = 2 / 3
MOST_EVENTS = 12
_LEAST = np.log(LEAST_RATIO)


@dataclass(eq=False)
class Event:
    """A subject that moved."""

    subject: int | None  # None for the whole site's traffic.
    calls: Int32
    peak_day: int | None = None  # Where it was only a spike.
    goals: list[int] = field(default_factory=list)  # Those whose move it accounts for.


class Search:
    """The subjects that are large enough to test, and the calls that no event has yet accounted for."""

    def __init__(self, attendance: Attendance, days: Days) -> None:
        self.attendance = attendance
        self.days = days
        self.left = np.ones(len(attendance.day), bool)
        self.totals = attendance.daily(self.left)
        self.excess = (days.after - days.before)[attendance.day]  # What each call adds to a move, in users a day.
        table = attendance.table(self.left, range(len(attendance.subjects)))
        families = np.array([subject.family for subject in attendance.subjects], str)
        # Only a subject that is large enough to matter is tried, and only those share the risk.
        least = np.where(families == "goal", 0, LEAST_SHARE * (self.totals @ days.before))
        tried = np.maximum(table @ days.before, table @ days.after) > least
        sizes = Counter(families[tried].tolist())
        self.subjects = np.flatnonzero(tried & (abs(table @ (days.after - days.before)) > least))
        self.needed = days.critical([RISKS.get(each, OTHER_RISK) / sizes[each] for each in families[self.subjects]])
        self.is_goal = families[self.subjects] == "goal"
        self.is_preferred = self.is_goal | (families[self.subjects] == "cluster")
        self.own = days.shift(table[self.subjects])
        self.plain = days.plain_shift(table[self.subjects])

    def events(self) -> list[Event]:
        events = list[Event]()
        strength, is_spike = self._strength()
        goals = set(np.flatnonzero(self.is_goal & (strength > 0)).tolist())
        while strength.any() and len(events) < MOST_EVENTS:
            best = int(strength.argmax())
            # An owner thinks in goals and groups, so one of those is named where it tells the same.
            preferred = np.flatnonzero((strength > 0) & self.is_preferred).tolist()
            told = next((each for each in preferred if each == best or self._same(each, best)), best)
            event = Event(int(self.subjects[told]), self._calls(told))
            event.peak_day = int(self.own.peak_day[told]) if is_spike[told] else None
            self.left[self._calls(best)] = self.left[event.calls] = False
            strength, is_spike = self._strength()
            explained = {each for each in goals if not strength[each]}
            goals -= explained
            event.goals = [int(self.subjects[each]) for each in sorted(explained - {told})]
            # A page can stand out first, and then prove to be part of a group that moved as a whole.
            for part in [each for each in events if self._is_part(each, event)]:
                events.remove(part)
                event.goals += part.goals
            events.append(event)
        return events + self._traffic()

    def _calls(self, place: int) -> Int32:
        return self.attendance.members[self.subjects[place]]

    def _strength(self) -> tuple[Floats, Flags]:
        """For each subject, the evidence that it moved, or 0; and whether that rests on one day."""
        table = self.attendance.table(self.left, self.subjects.tolist())
        share = self.days.shift(table, self.attendance.daily(self.left) - table)
        own = self.days.shift(table)
        # When one group grows, the others' shares fall though their users stay, so both must have moved.
        sign = np.sign(share.size)
        shifted = _shifted(share, self.needed) & (np.minimum(sign * own.size, sign * self.plain) >= _LEAST / 2)
        spiked = _spiked(share) & _spiked(own) & _spiked(self.own)
        return np.where(shifted, sign * (share.z + own.z), spiked * share.peak_z), spiked & ~shifted

    def _same(self, one: int, other: int) -> bool:
        """Whether two subjects moved through mostly the same calls."""
        sides = [calls[self.left[calls]] for calls in map(self._calls, (one, other))]
        return self._lies_in(sides[0], sides[1]) and self._lies_in(sides[1], sides[0])

    def _is_part(self, event: Event, whole: Event) -> bool:
        is_goal = event.subject in self.subjects[self.is_goal]
        same_way = self.excess[event.calls].sum() * self.excess[whole.calls].sum() > 0
        return not is_goal and same_way and self._lies_in(event.calls, whole.calls)

    def _lies_in(self, calls: Int32, others: Int32) -> bool:
        """Whether most of the move in `calls` is among `others`."""
        move, shared = (self.excess[each].sum() for each in (calls, np.intersect1d(calls, others, assume_unique=True)))
        return bool(shared * move >= SAME_EVENT * move**2)

    def _traffic(self) -> list[Event]:
        """An event for the whole site, if its traffic moved both with and without the events found so far."""
        shift = self.days.shift(np.array([self.totals, self.attendance.daily(self.left)]))
        every = np.arange(len(self.left), dtype=np.int32)
        agrees = np.sign(shift.size) * self.days.plain_shift(self.totals) >= _LEAST / 2
        if (_shifted(shift, self.days.critical([RISKS["traffic"]])) & agrees).all():
            return [Event(None, every)]
        return [Event(None, every, int(shift.peak_day[0]))] if _spiked(shift).all() else []


def _shifted(shift: Shift, needed: Floats) -> Flags:
    """Marks the shifts that are significant, large enough, and not already there at the end of the baseline."""
    is_new = np.sign(shift.size) * shift.recent >= _LEAST / 2
    return (abs(shift.z) >= needed) & (abs(shift.size) >= _LEAST) & is_new


def _spiked(shift: Shift) -> Flags:
    return (shift.peak >= np.log(SPIKE_RATIO)) & (shift.peak_z >= SPIKE_Z)


_KINDS = {"section": "page", "referrer": "source"}
_LEADS = {
    "traffic": "Traffic",
    "cluster": 'The group "{}"',
    "state": 'The state "{}"',
    "goal": 'The goal "{}"',
    "section": "The section {}",
    "page": "The page {}",
    "source": "Traffic from {}",
    "referrer": "Traffic from {}",
}
# What a family's own name says already.
_IMPLIED = {"source": {"source"}, "referrer": {"source", "referrer"}}
# Below this share of its other level, a subject is new, or gone.
_NEXT_TO_NONE = 0.05


def tell_events(search: Search) -> list[Change]:
    """A change for each event: goals first, and then by the number of users moved."""
    events = sorted(search.events(), key=lambda event: -abs(search.excess[event.calls].sum()))
    return sorted((_change(search, event) for event in events), key=lambda change: change.kind != "goal")


def _change(search: Search, event: Event) -> Change:
    attendance = search.attendance
    days = search.days
    subject = Subject("traffic", "all users") if event.subject is None else attendance.subjects[event.subject]
    daily = attendance.daily(event.calls)
    before = float(daily @ days.before)
    after = float(daily @ days.after)
    rose = after > before
    # Where all of a source's users went, none of them are the reason.
    cause = {} if not after and subject.family in _IMPLIED else _cause(search, event.calls, subject)
    text = _LEADS[subject.family].format(SOURCES[subject.name] if subject.family == "source" else subject.name)
    if event.peak_day is not None:
        text += f" had {daily[event.peak_day]:,} users on {day_name(days.days[event.peak_day])}"
        text += f", against {amount(before)} on a usual day"
    elif subject.family == "goal":
        text += f" was reached by {_rate_moved(search, event.calls)} ({amount(after)} a day, from {amount(before)})"
    elif before <= _NEXT_TO_NONE * after:
        text += f" {'took off' if before else 'is new'}, with {amount(after)} users a day"
        text += f" against {amount(before)}" * bool(before)
    elif after <= _NEXT_TO_NONE * before:
        text += f" {'all but ' * bool(after)}stopped, from {amount(before)} users a day to {amount(after)}"
    else:
        text += f" {'grew' if rose else 'fell'} from {amount(before)} to {amount(after)} users a day"
        text += f" ({after / before - 1:+,.0%})"
    text += because(cause, rose=rose) + "."
    for goal in event.goals:
        text += f' With it, "{attendance.subjects[goal].name}" was reached by '
        text += f"{_rate_moved(search, attendance.members[goal])}."
    if subject.family == "goal":
        before, after = _rates(search, event.calls)
    kind = _KINDS.get(subject.family, subject.family)
    return Change(
        kind=kind, subject=subject.name, before=before, after=after, text=text, id=subject.id, cause=cause or None
    )


def _rates(search: Search, calls: Int32) -> list[float]:
    daily = search.attendance.daily(calls)
    return [float(daily @ side / max(search.totals @ side, 1e-9)) for side in (search.days.before, search.days.after)]


def _rate_moved(search: Search, calls: Int32) -> str:
    before, after = _rates(search, calls)
    return f"{rate(after)} of a day's users, {'up' if after > before else 'down'} from {rate(before)}"


def _cause(search: Search, calls: Int32, subject: Subject) -> dict[str, str]:
    """The referrer, source and entry that made most of a move.

    The site's main source makes most of any move, so a cause's share must be halfway from its usual one to all.
    """
    attendance = search.attendance
    cause = {}
    moved = search.excess[calls]
    earlier = search.days.before[attendance.day]
    for trait, (values, names) in attendance.traits.items():
        if trait in _IMPLIED.get(subject.family, ()) or not moved.sum():
            continue
        shares = sum_by(values[calls], moved) / moved.sum()
        best = int(np.argmax(shares))
        usual = earlier[values == best].sum() / max(earlier.sum(), 1e-9)
        if names[best] not in ("", subject.name) and shares[best] >= (1 + usual) / 2:
            cause[trait] = names[best]
    return cause
