"""What `summarize` writes: sparse counts, and the story of how the lines became them."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import flag
from timeclust.runtime.messages import counted
from timeclust.runtime.options import setting
from timeclust.store.events import LAST_TIME
from timeclust.store.hourly import LAST_HOUR, Hourly
from timeclust.store.record import (
    Bytes,
    Int16,
    Int32,
    Int64,
    Record,
    Result,
    Singles,
    Strings,
    Table,
    expect,
    expect_ids,
    is_sorted,
    ranges,
)

SOURCES = ("search", "social", "ads", "email", "ai", "referral", "internal", "direct", "unknown")
DEVICES = ("mobile", "tablet", "desktop", "unknown")


@dataclass(frozen=True)
class Step:
    """One line of the funnel. Within a unit, `remaining` is the last one's less `removed`, which may be negative."""

    name: str
    unit: str  # "lines", "views" or "users".
    removed: int
    remaining: int
    lines: int  # The lines of the log that still count after this step, whatever its unit.

    @property
    def opens(self) -> bool:
        """Whether this is the first step in its unit, which removes nothing."""
        return self.name in (self.unit, "lines read")


def line_steps(lines: int, dropped: dict[str, int]) -> list[Step]:
    """The funnel from lines to views."""
    steps = [Step("lines read", "lines", 0, lines, lines)]
    for reason, n_lines in dropped.items():
        lines -= n_lines
        steps.append(Step(reason, "lines", n_lines, lines, lines))
    return [*steps, Step("views", "views", 0, lines, lines)]


@dataclass(frozen=True)
class Origin:
    """What the events said about their logs."""

    options: dict[str, Any]
    sources: list[str]
    lines: int
    malformed: int
    views: int
    content_queries: bool = False


@dataclass(frozen=True)
class Hint:
    """Something about the log that its owner may want to act on."""

    text: str
    option: str | None = None
    setting: str | None = None  # The line for a settings file. It may name a user.

    @classmethod
    def to_set(cls, text: str, option: str, value: object) -> "Hint":
        return cls(text, flag(option), setting(option, value))

    def without_user(self) -> "Hint":
        return Hint.to_set(self.text, "exclude_user", ["USER"]) if self.option == "--exclude-user" else self


@dataclass(frozen=True)
class Embedded:
    """A URL that pages ask for by themselves."""

    page: str
    kind: str  # frame, script or poll.
    views: int
    users: int
    public: bool = True  # Whether a report may name it.


@dataclass(frozen=True)
class Timeline:
    """The clock that frames and windows follow, and the windows that the log does not cover."""

    zone: str
    part: list[str]  # The log starts, ends or falls silent within these...
    missing: list[str]  # ...and these, between its first and last, have no view.


@dataclass(frozen=True)
class Habit:
    """How far returning users keep their times from visit to visit."""

    score: float
    z: float
    users: int


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Table):
    """Views by user, page, window and frame, sorted in that order."""

    user: Int32
    page: Int32
    window: Int32
    frame: Int32
    views: Int32
    # A visit reads each of its pages once, and six at most. Its views of a page share that reading.
    readings: Singles
    visits: Int32  # Those that began with one of these views.

    @classmethod
    def without_visits(cls, user: Int32, page: Int32, window: Int32, frame: Int32, views: Int32) -> "Counts":
        return cls(user, page, window, frame, views, views.astype(np.float32), np.zeros_like(views))

    def of_users(self, users: NDArray[np.integer]) -> "Counts":
        """These users' counts, with each user's place among them as their number."""
        starts, ends = (np.searchsorted(self.user, users.astype(np.int32), side) for side in ("left", "right"))
        return self.take(ranges(starts, ends)).replace(user=np.arange(len(users), dtype=np.int32).repeat(ends - starts))


@dataclass(frozen=True, eq=False, repr=False)
class Halves(Table):
    """The views of a sample of returning users, whose visits are dealt in turn into halves 0 and 1."""

    user: Int32
    page: Int32
    frame: Int32
    half: Bytes


@dataclass(frozen=True, eq=False, repr=False)
class Visits(Table):
    """One row per visit, sorted by user and start. Its source, referrer and device are those of its first view."""

    user: Int32
    start: Int64  # Seconds since 1970, UTC.
    seconds: Int32  # From its first view to its last.
    views: Int32
    entry: Int32
    exit: Int32
    source: Bytes  # Of SOURCES.
    referrer: Int32  # Of `Summary.hosts`.
    device: Bytes  # Of DEVICES.


@dataclass(frozen=True, eq=False, repr=False)
class Reached(Table):
    """One row for each visit and goal that it reached, sorted so."""

    visit: Int32
    goal: Int32


@dataclass(frozen=True, eq=False, repr=False)
class Hours(Table):
    """One row for each hour in which a view counts, in order."""

    hour: Int32  # Since 1970, UTC.
    offset: Int16  # Minutes east of UTC on the clock that frames and windows follow.
    views: Int64


@dataclass(frozen=True, eq=False, repr=False)
class Dropped(Record):
    """The users who had views and have none left."""

    users: Strings = field(default_factory=lambda: Strings.of([]))
    step: Int32 = field(default_factory=lambda: np.zeros(0, np.int32))  # Of the funnel, which took their last view.


@dataclass(frozen=True, eq=False, repr=False)
class Folding(Record):
    """What it takes, beside `Summary.pages`, to count new views under the same names."""

    seen: Int64 = field(default_factory=lambda: np.zeros(0, np.int64))  # The code of each real page; empty if unknown.
    categories: list[tuple[str, str]] | None = None  # Each rule's pattern and name.
    # The code of each of `Summary.pages`, from before it took placeholders. Empty if that is unknown.
    counted: Int64 = field(default_factory=lambda: np.zeros(0, np.int64))


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Result):
    kind: ClassVar[str] = "summary"

    origin: Origin
    options: dict[str, Any]
    funnel: list[Step]
    notices: list[str]
    period: list[str]  # The first and last day with a view, on the wall clock.
    window_length: str  # What `--window` came to.
    windows: list[str]
    frames: list[str]
    habit: Habit | None  # None for counts that did not come from visits.
    users: Strings
    pages: Strings
    counts: Counts
    halves: Halves
    timeline: Timeline | None = None
    folding: Folding = field(default_factory=Folding)
    embedded: list[Embedded] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)
    dropped: Dropped = field(default_factory=Dropped)
    # For each user, 1 if they fetched no asset. Empty where the log cannot tell.
    assetless: Bytes = field(default_factory=lambda: np.zeros(0, np.uint8))
    visits: Visits = field(default_factory=lambda: Visits.zeros(0))  # Empty where the counts have no known visits.
    hosts: Strings = field(default_factory=lambda: Strings.of([]))  # As `Events.hosts`, less their private parts.
    own_hosts: list[str] = field(default_factory=list)  # Those of them that are the site itself.
    goals: list[str] = field(default_factory=list)
    reached: Reached = field(default_factory=lambda: Reached.zeros(0))
    viewed: Int32 = field(default_factory=lambda: np.zeros(0, np.int32))  # Each view's page, visit after visit.
    hours: Hours = field(default_factory=lambda: Hours.zeros(0))
    hourly: Hourly = field(default_factory=Hourly)  # Of all lines, with pages named as in `shown_pages`.
    shown_as: Strings = field(default_factory=lambda: Strings.of([]))  # As `shown_pages`; empty if they are `pages`.
    public_hosts: list[str] | None = None  # Those of `hosts` that a report may name. None if that was not stored.

    @property
    def shown_pages(self) -> Strings:
        """What reports, digests and groups' names call each of `pages`."""
        return self.shown_as if len(self.shown_as) else self.pages

    def matrix(self) -> Any:
        """Views as a `scipy.sparse.csr_array`, with a row for each of `users` and a column for each of `pages`."""
        from scipy.sparse import csr_array

        counts = self.counts
        shape = (len(self.users), len(self.pages))
        return csr_array((counts.views.astype(np.int64), (counts.user, counts.page)), shape)

    def _described(self) -> list[str]:
        visits = f" in {counted(len(self.visits), 'visit')}" * bool(len(self.visits))
        return [
            f"Summary: {counted(len(self.users), 'user')}, {counted(len(self.pages), 'page')}, "
            f"{counted(int(self.counts.views.sum()), 'view')}{visits}",
            f"  {' to '.join(self.period)}{', ' * bool(self.period)}{counted(len(self.windows), 'window')} "
            f"({self.window_length}), {counted(len(self.frames), 'frame')} ({self.options.get('frame')})",
        ]

    def essence(self) -> list[NDArray[Any]]:
        return [self.users.data, self.pages.data, *self.counts.columns()[:5]]

    def check(self) -> None:
        for table in (self.counts, self.halves):
            expect_ids(table.user, len(self.users), "user")
            expect_ids(table.page, len(self.pages), "page")
            expect_ids(table.frame, len(self.frames), "frame")
        expect_ids(self.counts.window, len(self.windows), "window")
        expect_ids(self.counts.views, 2**31, "count", lowest=1)
        expect(np.all(self.counts.readings > 0) and np.all(self.counts.visits >= 0), "a count is out of range")
        expect_ids(self.dropped.step, len(self.funnel), "step")
        expect(len(self.dropped.step) == len(self.dropped.users), "the dropped users do not match their steps")
        expect(len(self.assetless) in (0, len(self.users)), "the signs do not match the users")
        for n_names in (len(self.shown_as), len(self.folding.counted)):
            expect(n_names in (0, len(self.pages)), "the pages do not match their other names")
        self._check_visits()
        users = self.counts.user
        n_counted = np.count_nonzero(users[1:] != users[:-1]) + (len(users) > 0)
        expect(is_sorted(users) and n_counted == len(self.users), "the counts do not match the users")

    def _check_visits(self) -> None:
        visits = self.visits
        expect_ids(visits.user, len(self.users), "user")
        expect_ids(visits.start, LAST_TIME, "time")
        for pages in (visits.entry, visits.exit, self.viewed):
            expect_ids(pages, len(self.pages), "page")
        expect(len(self.viewed) in (0, visits.views.sum()), "the pages viewed do not match the visits")
        expect_ids(self.hours.hour, LAST_HOUR, "time")
        expect_ids(visits.source, len(SOURCES), "source")
        expect_ids(visits.referrer, len(self.hosts), "host")
        expect_ids(visits.device, len(DEVICES), "device")
        expect_ids(self.reached.visit, len(visits), "visit")
        expect_ids(self.reached.goal, len(self.goals), "goal")
        expect(is_sorted(visits.user) and is_sorted(self.reached.visit), "the visits are out of order")
