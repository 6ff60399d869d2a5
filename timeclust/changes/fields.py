"""What was not logged or stored is not zero: the fields that some days lack, and the changes which that could feign."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from timeclust.changes.hours import LogHours
from timeclust.changes.regression import Flags, Regression
from timeclust.people.urls import sites_of
from timeclust.store.events import UNKNOWN_HOST
from timeclust.store.hourly import LINES
from timeclust.store.record import Floats, Int64
from timeclust.store.summary import LACKS_ADDRESS, LACKS_AGENT, LACKS_EVIDENCE

# Days are recorded alike if their shares of visits with a field are this close. So small a difference cannot feign a
# ratio of LEAST_RATIO.
TOLERANCE = 0.15
_PAGES = ("section", "page", "state")


class Field(NamedTuple):
    """Something that a log can begin or cease to hold, as when its format changes or timeclust is upgraded."""

    name: str  # As in "Only some of these days have ...".
    lacking: Callable[[LogHours], Flags]  # Marks the visits that lack it.
    families: tuple[str, ...] = ()  # Those that it is needed for.
    exposes_robots: bool = False  # If so, days that lack it have more users.
    all_or_none: bool = False  # If so, some visits lack it on any site, and a day does only if nearly all do.


def _referrer(hours: LogHours) -> Flags:
    summary = hours.summary
    return np.array([host == UNKNOWN_HOST for host in summary.hosts.tolist()], bool)[summary.visits.referrer]


def _site(hours: LogHours) -> Flags:
    """Pages are named with their sites only where the log has several."""
    summary = hours.summary
    return (np.diff(sites_of(summary.pages).offsets) == 0)[summary.visits.entry]


def _forms(hours: LogHours) -> Flags:
    """Format version 1 stored neither forms nor counts by hour."""
    return hours.counts[LINES][hours.hour_of_visit] == 0


def _bit(bit: int) -> Callable[[LogHours], Flags]:
    return lambda hours: hours.summary.visits.lacks & bit != 0


FORMS = Field("forms", _forms, ("goal",))
EVIDENCE = Field("evidence", _bit(LACKS_EVIDENCE), _PAGES, exposes_robots=True)
FIELDS = (
    Field("referrers", _referrer, ("source", "referrer"), exposes_robots=True),
    Field("agents", _bit(LACKS_AGENT), exposes_robots=True),
    Field("sites' names", _site, (*_PAGES, "cluster", "goal"), all_or_none=True),
    Field(
        "users' own addresses",
        _bit(LACKS_ADDRESS),
        (*_PAGES, "cluster", "goal", "source", "referrer", "traffic"),
        all_or_none=True,
    ),
    FORMS,
    EVIDENCE,
)


class Unlike(NamedTuple):
    """A field that one side of a comparison has more of."""

    field: Field
    is_new: bool  # Whether that side is the period.

    def could_feign(self, family: str, *, rose: bool) -> bool:
        """Whether it could make a subject of this family seem to rise, or to fall."""
        return family in self.field.families or (self.field.exposes_robots and rose != self.is_new)


class Coverage:
    """The share of each day's visits that have each of `FIELDS`."""

    def __init__(self, hours: LogHours, days: Int64) -> None:
        self.visits = hours.by_day(hours.visits, days)
        self.shares = np.array([self._shares(field, hours, days) for field in FIELDS])

    def _shares(self, field: Field, hours: LogHours, days: Int64) -> Floats:
        lacking = hours.by_day(hours.visits_among(field.lacking(hours)), days)
        shares = 1 - lacking / np.maximum(self.visits, 1)
        return (shares > TOLERANCE).astype(float) if field.all_or_none else shares

    def like(self, chosen: Flags) -> Flags:
        """Marks the days that were recorded as most of the chosen ones were. A day with no visits is like any."""
        places = np.flatnonzero(chosen & (self.visits > 0))
        if not len(places):
            return np.ones(len(chosen), bool)
        # The median of them all could be the very day on which the format changed, which is like no other.
        halves = [self._like_median(half) for half in np.array_split(places, min(2, len(places)))]
        return max(halves, key=lambda is_alike: np.count_nonzero(is_alike[places]))

    def _like_median(self, places: Int64) -> Flags:
        usual = np.quantile(self.shares[:, places], 0.5, axis=1, method="higher")[:, None]
        # A quiet day's share is uncertain.
        slack = TOLERANCE + 3 * np.sqrt(usual * (1 - usual) / np.maximum(self.visits, 1))
        return (abs(self.shares - usual) <= slack).all(axis=0) | (self.visits == 0)

    def differences(self, regression: Regression) -> list[Unlike]:
        """The fields in which the two sides of a comparison differ."""
        gains = self._mean(regression.after) - self._mean(regression.before)
        return [Unlike(field, gain > 0) for field, gain in zip(FIELDS, gains, strict=True) if abs(gain) > TOLERANCE]

    def _mean(self, weights: Floats) -> Floats:
        weights = weights * (self.visits > 0)
        return self.shares @ weights / max(weights.sum(), 1e-9)


def unlike_note(differences: Sequence[Unlike]) -> str:
    """A sentence on the fields that only some days have."""
    if not differences:
        return ""
    fields = [unlike.field for unlike in differences]
    lead = f"Only some of these days have {' and '.join(field.name for field in fields)}"
    if EVIDENCE in fields or FORMS in fields:
        lead = "An earlier release, which kept less, stored some of these days"
    return f"{lead}, so a change that this could explain is not told."
