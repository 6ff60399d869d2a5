"""Each event among the audience as a change: its figures, its likeliest cause and its sentence."""

import numpy as np

from timeclust.changes.findings import Change
from timeclust.changes.search import Event, Search
from timeclust.changes.subjects import Subject
from timeclust.changes.wording import SOURCES, amount, because, day_name, rate
from timeclust.store.record import Int32, sum_by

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
    attendance, days = search.attendance, search.days
    subject = Subject("traffic", "all users") if event.subject is None else attendance.subjects[event.subject]
    daily = attendance.daily(event.calls)
    before, after = float(daily @ days.before), float(daily @ days.after)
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
    attendance, cause, moved = search.attendance, {}, search.excess[calls]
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
