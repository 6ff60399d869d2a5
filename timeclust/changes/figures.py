"""The plain figures that open a digest: a period's users, visits and goals, against another's.

Totals are compared only between spans of one length that the log covers whole. Otherwise the mean day is.
"""

from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from timeclust.changes.fields import FORMS, Coverage, Unlike
from timeclust.changes.findings import Figure, Figures
from timeclust.changes.hours import LogHours, weekdays
from timeclust.changes.incidents import Incident
from timeclust.changes.regression import Flags, Regression
from timeclust.changes.wording import amount, ends
from timeclust.runtime.messages import counted
from timeclust.store.record import Floats, Int64, n_distinct, run_starts


class Span(NamedTuple):
    """Some days, and what a sentence calls them."""

    days: range
    name: str  # Such as "the week of ..." for a period, and "in the week before" for the other.


class _Comparison:
    """The days of two spans that lost no hour, and how far they can be set against each other."""

    def __init__(self, hours: LogHours, losses: list[Incident], period: range, before: range) -> None:
        self.hours = hours
        self.period = period
        self.before = before
        self.day_of_visit = hours.day[hours.hour_of_visit]
        in_gaps = [day for loss in losses if loss.change.kind == "gap" for day in hours.day[loss.hours]]
        self.in_outages = [day for loss in losses if loss.change.kind != "gap" for day in hours.day[loss.hours]]
        self.logged = np.setdiff1d(np.array(hours.whole_days(), np.int64), in_gaps)
        whole = np.setdiff1d(self.logged, self.in_outages)
        self.days = whole[_within(whole, period) | _within(whole, before)]
        self.is_whole = len(self.days) == len(period) + len(before)
        self.by_totals = self.is_whole and len(period) == len(before)
        # A week that lacks its working days must not be set against one that has them.
        kind = np.zeros_like(self.days) if self.is_whole else weekdays(self.days)
        self.weights = Regression(_within(self.days, before), _within(self.days, period), kind)
        self.is_possible = bool(self.weights.is_after.any())
        self.unlike = Coverage(hours, self.days).differences(self.weights) if self.is_possible else []

    def figure(self, visits: NDArray[np.integer], *, of_users: bool, is_compared: bool) -> Figure:
        """The number of these visits, which are in order, or of their users."""
        user = self.hours.summary.visits.user[visits] if of_users else visits
        day = self.day_of_visit[visits]
        figure = Figure(count=n_distinct(user[_within(day, self.period)]))
        if not (is_compared and self.is_possible):
            return figure
        if self.by_totals:
            return msgspec.structs.replace(figure, before=n_distinct(user[_within(day, self.before)]))
        by_day = self._by_day(day[run_starts(user, day)])
        a_day = [float(by_day @ side) for side in (self.weights.after, self.weights.before)]
        return msgspec.structs.replace(figure, a_day=a_day[0], a_day_before=a_day[1])

    def _by_day(self, day: Int64) -> Floats:
        places = np.searchsorted(self.days, day[np.isin(day, self.days)])
        return np.bincount(places, minlength=len(self.days)).astype(float)


def _within(days: Int64, span: range) -> Flags:
    return (days >= span.start) & (days < span.stop)


def plain_figures(hours: LogHours, losses: list[Incident], period: Span, before: Span) -> Figures:
    """`losses` are the gaps and outages that kept visits out of the log."""
    comparison = _Comparison(hours, losses, period.days, before.days)
    everyone = np.arange(len(hours.summary.visits))
    is_alike = not any(map(_changes_totals, comparison.unlike))
    users = comparison.figure(everyone, of_users=True, is_compared=is_alike)
    visits = comparison.figure(everyone, of_users=False, is_compared=is_alike)
    return Figures(
        before=ends(before.days) if comparison.is_possible and is_alike else None,
        users=users,
        visits=visits,
        goals=_goals(comparison, is_alike),
        text=_told(comparison, users, visits, period, before),
    )


def _changes_totals(unlike: Unlike) -> bool:
    return unlike.field.exposes_robots or "traffic" in unlike.field.families


def _goals(comparison: _Comparison, is_alike: bool) -> dict[str, Figure]:
    """Each goal's users. Where forms were not stored, a goal that nobody seems to have reached is left out."""
    summary = comparison.hours.summary
    is_compared = is_alike and not any("goal" in unlike.field.families for unlike in comparison.unlike)
    lacks_forms = FORMS.lacking(comparison.hours)[_within(comparison.day_of_visit, comparison.period)].any()
    goals = {}
    for goal, name in enumerate(summary.goals):
        visits = summary.reached.visit[summary.reached.goal == goal]
        figure = comparison.figure(visits, of_users=True, is_compared=is_compared)
        if figure.count or not lacks_forms:
            goals[name] = msgspec.structs.replace(figure, text=_goal_told(name, figure))
    return goals


def _goal_told(name: str, figure: Figure) -> str:
    reached = f'{counted(figure.count, "user")} reached "{name}"'
    if figure.a_day is not None and figure.a_day_before is not None:
        return f"{reached} ({amount(figure.a_day)} a day, against {amount(figure.a_day_before)})."
    return f"{reached}." if figure.before is None else f"{reached} (against {figure.before:,})."


def _told(comparison: _Comparison, users: Figure, visits: Figure, period: Span, before: Span) -> str:
    lead = f"{period.name[0].upper()}{period.name[1:]} had {counted(users.count, 'user')}"
    n_visits = counted(visits.count, "visit")
    if users.before is not None and visits.before is not None:
        is_later = before.days.start > period.days.start
        users_moved = _moved(users.count, users.before, is_later)
        visits_moved = _moved(visits.count, visits.before, is_later)
        return f"{lead} ({users_moved} {before.name}) and {n_visits} ({visits_moved})."
    sentences = [f"{lead} and {n_visits}."]
    if np.count_nonzero(_within(comparison.logged, period.days)) < len(period.days):
        sentences.append("The log lacks part of it.")
    if any(int(day) in period.days for day in comparison.in_outages):
        sentences.append("The site was failing during it.")
    return " ".join([*sentences, _by_day_told(comparison, users, visits, before)])


def _moved(count: int, before: int, is_later: bool) -> str:
    """Such as "up 6% from 580". Nothing is up or down from a figure that `is_later`."""
    if is_later or not before or round(100 * count / before) == 100:
        return f"against {before:,}"
    return f"{'up' if count > before else 'down'} {abs(count / before - 1):,.0%} from {before:,}"


def _by_day_told(comparison: _Comparison, users: Figure, visits: Figure, before: Span) -> str:
    if not comparison.is_possible:
        return f"Too few days are whole to compare that with those {before.name}."
    if users.a_day is None:
        return f"The days {before.name} were logged or stored in another way, so they are not compared."
    means = [amount(mean or 0) for mean in (users.a_day, visits.a_day, users.a_day_before, visits.a_day_before)]
    day = "A day" if comparison.is_whole else "On the weekdays that are whole in both, a day"
    return f"{day} had {means[0]} users and {means[1]} visits, against {means[2]} and {means[3]} {before.name}."
