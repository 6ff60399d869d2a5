"""Each event among the audience as a change: its figures, its likeliest cause and its sentence."""

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.families import GOALS, Subject
from timeclust.changes.finder import ChangeFinder, Event
from timeclust.changes.findings import Change
from timeclust.changes.wording import amount, because, day_name
from timeclust.runtime.rates import rate
from timeclust.store.record import sum_by

# Below this share of its other level, a subject is new, or gone.
_NEXT_TO_NONE = 0.05


def audience_changes(finder: ChangeFinder) -> list[Change]:
    """A change for each event: goals first, and then by the number of users moved."""

    def importance(event: Event) -> tuple[bool, float]:
        return event.subject.family is not GOALS, -abs(finder.move_of(event.subject.user_days))

    return [_change(finder, event) for event in sorted(finder.events(), key=importance)]


def _change(finder: ChangeFinder, event: Event) -> Change:
    subject = event.subject
    family = subject.family
    users = finder.daily.by_day(subject.user_days)
    before = float(users @ finder.regression.before)
    after = float(users @ finder.regression.after)
    if event.peak_day is not None:
        day = day_name(finder.daily.days[event.peak_day])
        what = f"had {users[event.peak_day]:,} users on {day}, against {amount(before)} on a usual day"
    elif family is GOALS:
        what = f"was reached by {_rate_moved(finder, subject)} ({amount(after)} a day, from {amount(before)})"
    else:
        what = _users_moved(before, after)
    # Where all of a source's users went, none of them are the reason.
    cause = {} if family.implied and not after else _cause(finder, subject)
    lead = family.lead.format(family.words.get(subject.name, subject.name))
    text = f"{lead} {what}{because(cause, rose=after > before)}."
    for goal in event.goals:
        text += f' With it, "{goal.name}" was reached by {_rate_moved(finder, goal)}.'
    if family is GOALS:
        before, after = _rates(finder, subject)
    return Change(
        kind=family.kind,
        subject=subject.name,
        before=before,
        after=after,
        text=text,
        id=subject.id,
        cause=cause or None,
    )


def _users_moved(before: float, after: float) -> str:
    if not before:
        return f"is new, with {amount(after)} users a day"
    if before <= _NEXT_TO_NONE * after:
        return f"took off, with {amount(after)} users a day against {amount(before)}"
    if after <= _NEXT_TO_NONE * before:
        stopped = "all but stopped" if after else "stopped"
        return f"{stopped}, from {amount(before)} users a day to {amount(after)}"
    moved = "grew" if after > before else "fell"
    return f"{moved} from {amount(before)} to {amount(after)} users a day ({after / before - 1:+,.0%})"


def _rates(finder: ChangeFinder, goal: Subject) -> list[float]:
    """The share of a day's users who reached the goal, before and after."""
    users = finder.daily.by_day(goal.user_days)
    sides = (finder.regression.before, finder.regression.after)
    return [float(users @ weights / max(finder.totals @ weights, 1e-9)) for weights in sides]


def _rate_moved(finder: ChangeFinder, goal: Subject) -> str:
    before, after = _rates(finder, goal)
    return f"{rate(after)} of a day's users, {'up' if after > before else 'down'} from {rate(before)}"


def _cause(finder: ChangeFinder, subject: Subject) -> dict[str, str]:
    """The referrer, source and entry page that made most of a move.

    The site's main source makes most of any move, so a cause's share must be halfway from its usual one to all.
    """
    daily = finder.daily
    traits: dict[str, tuple[NDArray, list[str]]] = {
        "referrer": (daily.first_visit.referrer, daily.referrer_names),
        "source": (daily.first_visit.source, daily.source_names),
        "entry": (daily.first_visit.entry, daily.page_names),
    }
    cause = {}
    moved = finder.excess[subject.user_days]
    earlier = finder.regression.before[daily.day]
    for trait, (values, names) in traits.items():
        if trait in subject.family.implied or not moved.sum():
            continue
        shares = sum_by(values[subject.user_days], moved) / moved.sum()
        best = int(np.argmax(shares))
        usual = earlier[values == best].sum() / max(earlier.sum(), 1e-9)
        if names[best] not in ("", subject.name) and shares[best] >= (1 + usual) / 2:
            cause[trait] = names[best]
    return cause
