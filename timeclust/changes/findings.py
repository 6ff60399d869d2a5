"""What a digest says, as plain data. Its JSON is the `Digest`."""

from datetime import date

from msgspec import Struct

SCHEMA_VERSION = 1
# The day on which a change began is known to within about this many.
DATE_ERROR = 2


class Change(Struct, omit_defaults=True, kw_only=True):
    """One finding of a digest, with its sentence."""

    kind: str  # That of its family, or of an incident: errors, robots or gap.
    subject: str
    # Users a day; a goal's rate; or, for an incident, the usual and the actual count in its hours.
    before: float
    after: float
    text: str
    id: int | None = None  # Of a cluster or state.
    cause: dict[str, str] | None = None  # Any of source, referrer, entry, page and robot.
    start: str | None = None  # Of an incident, on the report's clock.
    end: str | None = None
    since: str | None = None  # The day on which a change among the audience most likely began.
    is_burst: bool = False  # Whether it lasted only for that day...
    is_gradual: bool = False  # ...or had no clear beginning.
    period: list[str] | None = None  # The first and last day that a trend's `after` is of...
    baseline: list[str] | None = None  # ...and its `before`.
    users: int | None = None  # Those who met the errors.
    with_it: "list[Change] | None" = None  # What else its text tells, as part of the same event.

    def parts(self) -> "list[Change]":
        """Itself, and the changes that it tells with it."""
        return [self, *(self.with_it or [])]

    def is_among(self, others: "list[Change]") -> bool:
        """Whether one of these tells the same: a move the same way, of the same subject or from about the same day."""
        alike = [other for other in others if other.since and other.rose == self.rose]
        subjects = {(part.kind, part.subject) for other in alike for part in other.parts()}
        dated = [str(other.since) for other in alike if not (self.is_gradual or other.is_gradual)]
        days_apart = (date.fromisoformat(since) - date.fromisoformat(str(self.since)) for since in dated)
        return (self.kind, self.subject) in subjects or any(abs(apart.days) <= DATE_ERROR for apart in days_apart)

    @property
    def rose(self) -> bool:
        return self.after > self.before


class Figure(Struct, omit_defaults=True, kw_only=True):
    """A count in the period. It has `before`, or the two means, or neither if the spans cannot be compared."""

    count: int
    before: int | None = None
    a_day: float | None = None
    a_day_before: float | None = None
    text: str | None = None  # Of a goal.


class Figures(Struct, kw_only=True):
    """The size of the audience in the period, against the period before or the baseline that was given."""

    before: list[str] | None  # The first and last day of that, if it could be compared.
    users: Figure
    visits: Figure
    goals: dict[str, Figure]  # Users.
    text: str  # On users and visits.

    def in_words(self, most_goals: int | None = None) -> str:
        """The text, and then that of the first goals."""
        return " ".join([self.text, *(str(goal.text) for goal in list(self.goals.values())[:most_goals])])


class Problem(Struct):
    """One row of `export problems`, with its days."""

    status: int
    method: str
    page: str
    kind: str  # page, form or asset.
    users: int
    requests: int
    linked_from: str | None
    first: str
    last: str
    days: list[str]  # Those of `first` and `last`, on the report's clock.


class NewProblem(Problem, kw_only=True):
    """A problem that was first met or became news in the period. Its counts are the whole log's."""

    text: str
    is_news: bool  # Whether it is worth a mail.


class Digest(Struct, kw_only=True):
    """All that a digest says."""

    schema_version: int = SCHEMA_VERSION
    period: list[str] | None  # The first and last day of the period...
    baseline: list[str] | None  # ...and of those that it was compared with, if it could be.
    note: str  # What was compared, or why nothing was.
    changes: list[Change]  # Most important first.
    earlier_gaps: list[Change]  # Before the period, so no longer news. Longest first.
    earlier_spikes: list[Change] = []  # The same for errors and robots.
    outcome: str = ""  # If nothing changed among the audience: the figures, and what would have been seen.
    trends: list[Change] = []  # Over the whole log, news or not. Largest first.
    trends_outcome: str = ""  # As `outcome`, if there is no trend.
    rules_out_trend: bool = False  # Whether that states a size of change in all users that would have been found.
    figures: Figures | None = None  # None if there is no period.
    new_problems: list[NewProblem] | None = None  # None if no errors were stored before the period.
