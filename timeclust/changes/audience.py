"""Each event among the audience as a change: its figures, its date, its likeliest cause and its sentence."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from timeclust.changes.families import GOALS, Subject
from timeclust.changes.finder import ChangeFinder, Event
from timeclust.changes.findings import Change
from timeclust.changes.onset import Onset, find_onset
from timeclust.changes.regression import kinds_of_day
from timeclust.changes.wording import amount, because, day_name, within_sentence
from timeclust.runtime.rates import rate
from timeclust.runtime.statistics import LEAST_RATIO
from timeclust.store.record import sum_by

# Below this share of its other level, a subject is new, or gone.
_NEXT_TO_NONE = 0.05
# What usually brings this share of all users is the cause of nothing in particular.
_NEARLY_ALL = 0.9


def by_importance(finder: ChangeFinder) -> list[Event]:
    """The events: goals first, and then by the number of users moved."""

    def importance(event: Event) -> tuple[bool, float]:
        return event.subject.family is not GOALS, -finder.size_of(event)

    return sorted(finder.events, key=importance)


def onset_of(finder: ChangeFinder, event: Event) -> Onset:
    """When an event began, within the days that were compared and those between them."""
    daily = finder.daily
    if event.peak_day is not None:
        return Onset(int(daily.days[event.peak_day]), is_gradual=False)
    compared = np.flatnonzero(finder.regression.is_before | finder.regression.is_after)
    within = slice(compared[0], compared[-1] + 1)
    days = daily.days[within]
    users = daily.by_day(event.subject.user_days)[within]
    totals = daily.totals[within]
    logs = np.log(users + 0.5)
    if event.subject is not finder.site:
        logs -= np.log(totals - users + 0.5)
    return find_onset(days, kinds_of_day(days), logs, rose=event.rose)


def tell_event(finder: ChangeFinder, event: Event, when: str, since: int) -> Change:
    """An event with all that came with it. `when` is the sentence that dates it."""
    subject = event.subject
    change = _figures(finder, subject)
    if event.peak_day is not None:
        users = finder.daily.by_day(subject.user_days)
        usual = amount(users @ finder.regression.before)
        what = f"had {users[event.peak_day]:,.0f} users on {day_name(since)}, against {usual} on a usual day"
        when = ""
    else:
        what = _moved(finder, subject)
    # Where all of a source's users went, none of them are the reason.
    cause = {} if subject.family.implied and not change.after else _cause(finder, subject)
    lead = ", mostly" if event.rose else "; the loss is mostly in visits"
    if looks_back(finder) and event.peak_day is None:
        lead = "; the difference is mostly in visits"
    sentences = [f"{subject.title} {what}{because(lead, cause, finder.daily.hours.titles)}.", when]
    if event.with_it:
        others = "; ".join(f"{within_sentence(other.title)} {_moved(finder, other)}" for other in event.with_it)
        sentences.append(f"With it, {others}.")
    return msgspec.structs.replace(
        change,
        text=" ".join(filter(None, sentences)),
        cause=cause or None,
        since=day_name(since),
        is_burst=event.peak_day is not None,
        with_it=[_figures(finder, other) for other in event.with_it] or None,
    )


def _figures(finder: ChangeFinder, subject: Subject) -> Change:
    before, after = _rates(finder, subject) if subject.family is GOALS else levels(finder, subject)
    text = f"{subject.title} {_moved(finder, subject)}."
    return Change(kind=subject.family.kind, subject=subject.name, before=before, after=after, text=text, id=subject.id)


def levels(finder: ChangeFinder, subject: Subject) -> tuple[float, float]:
    """A subject's users a day, before and after."""
    users = finder.daily.by_day(subject.user_days)
    return float(users @ finder.regression.before), float(users @ finder.regression.after)


def _rates(finder: ChangeFinder, subject: Subject) -> tuple[float, float]:
    """A subject's share of a day's users, before and after."""
    before, after = np.divide(levels(finder, subject), np.maximum(levels(finder, finder.site), 1e-9)).tolist()
    return before, after


def _moved(finder: ChangeFinder, subject: Subject) -> str:
    if looks_back(finder):
        return _differed(finder, subject)
    before, after = levels(finder, subject)
    if subject.family is not GOALS:
        return _users_moved(before, after) + _share_moved(finder, subject)
    was, now = _rates(finder, subject)
    rates = f"{rate(now)} of a day's users, {'up' if now > was else 'down'} from {rate(was)}"
    return f"was reached by {rates} ({amount(after)} a day, from {amount(before)})"


def looks_back(finder: ChangeFinder) -> bool:
    """Whether the baseline is later than the period, so that words such as "grew" would tell it backwards."""
    return bool(finder.regression.is_after.argmax() < finder.regression.is_before.argmax())


def _differed(finder: ChangeFinder, subject: Subject) -> str:
    """The period's figures against those of a later baseline."""
    later, own = map(amount, levels(finder, subject))
    later_share, own_share = map(rate, _rates(finder, subject))
    if subject.family is GOALS:
        return (
            f"was reached by {own_share} of a day's users, against {later_share} later ({own} a day, against {later})"
        )
    shares = f" ({own_share} of all users, against {later_share})" if _share_moved(finder, subject) else ""
    return f"had {own} users a day, against {later} later{shares}"


def _share_moved(finder: ChangeFinder, subject: Subject) -> str:
    """A subject's share, where a busy or slack time for the whole site hides the move in its own users."""
    before, after = levels(finder, subject)
    if subject is finder.site or max(before, after) >= LEAST_RATIO * min(before, after):
        return ""
    was, now = _rates(finder, subject)
    return f", and from {rate(was)} to {rate(now)} of all users"


def _users_moved(before: float, after: float) -> str:
    if not before:
        return f"is new, with {amount(after)} users a day"
    if before <= _NEXT_TO_NONE * after:
        return f"took off, with an average of {amount(after)} users a day against {amount(before)}"
    if after <= _NEXT_TO_NONE * before:
        stopped = "all but stopped" if after else "stopped"
        return f"{stopped}, from {amount(before)} users a day to {amount(after)}"
    moved = "grew" if after > before else "fell"
    return f"{moved} from {amount(before)} to {amount(after)} users a day ({after / before - 1:+,.0%})"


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
        if names[best] not in ("", subject.name) and shares[best] >= (1 + usual) / 2 and usual < _NEARLY_ALL:
            cause[trait] = names[best]
    return cause
