"""What `summarize` writes: sparse counts, and the story of how the lines became them."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import flag
from timeclust.runtime.messages import counted
from timeclust.runtime.options import setting
from timeclust.store.events import HostId, PageId, Time, UserId
from timeclust.store.hourly import Hour, Hourly
from timeclust.store.problems import Problems, Robot
from timeclust.store.record import (
    Bytes,
    IdOf,
    Int16,
    Int32,
    Int64,
    OneFor,
    Record,
    Result,
    Singles,
    Sorted,
    Strings,
    Table,
    Within,
    expect,
    expect_ids,
    ranges,
    run_starts,
)

SOURCES = ("search", "social", "ads", "email", "ai", "referral", "internal", "direct", "unknown")
DEVICES = ("mobile", "tablet", "desktop", "unknown")
# Bits of `Visits.lacks`: the user's agent; their own address, in place of a proxy's; and what format version 3 began to
# store, which is their errors and the requests that confirm a view.
LACKS_AGENT = 1 << 0
LACKS_ADDRESS = 1 << 1
LACKS_EVIDENCE = 1 << 2

FrameId = Annotated[Int32, IdOf("frames")]
WindowId = Annotated[Int32, IdOf("windows")]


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
        """A hint whose remedy is to give an option this value."""
        return cls(text, flag(option), setting(option, value))

    def without_user(self) -> "Hint":
        """With a placeholder for any user that it names."""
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


class Counts(Table):
    """Views by user, page, window and frame, sorted in that order."""

    user: Annotated[UserId, Sorted()]
    page: PageId
    window: WindowId
    frame: FrameId
    views: Annotated[Int32, Within(1)]
    # A visit reads each of its pages once, and six at most. Its views of a page share that reading.
    readings: Singles
    visits: Annotated[Int32, Within(0)]  # Those that began with one of these views.

    @classmethod
    def without_visits(cls, user: Int32, page: Int32, window: Int32, frame: Int32, views: Int32) -> "Counts":
        """Counts that come from no log. Each view is a reading."""
        return cls(user, page, window, frame, views, views.astype(np.float32), np.zeros_like(views))

    def of_users(self, users: NDArray[np.integer]) -> "Counts":
        """These users' counts, with each user's place among them as their number."""
        users = users.astype(np.int32)
        starts = np.searchsorted(self.user, users)
        ends = np.searchsorted(self.user, users, side="right")
        return self.take(ranges(starts, ends)).replace(user=np.arange(len(users), dtype=np.int32).repeat(ends - starts))


class Halves(Table):
    """The views of a sample of returning users, whose visits are dealt in turn into halves 0 and 1."""

    user: UserId
    page: PageId
    frame: FrameId
    half: Bytes


class Visits(Table):
    """One row per visit, sorted by user and start. Its source, referrer and device are those of its first view."""

    user: Annotated[UserId, Sorted()]
    start: Time
    seconds: Int32  # From its first view to its last.
    views: Int32
    entry: PageId
    exit: PageId
    source: Annotated[Bytes, Within(0, len(SOURCES))]  # Of SOURCES.
    referrer: HostId
    device: Annotated[Bytes, Within(0, len(DEVICES))]  # Of DEVICES.
    lacks: Bytes  # What was not logged or stored for its user on that day.


class Reached(Table):
    """One row for each visit and goal that it reached, sorted so."""

    visit: Annotated[Int32, IdOf("visits"), Sorted()]
    goal: Annotated[Int32, IdOf("goals")]


@dataclass(frozen=True)
class GoalSteps:
    """One --goal: its name, and each step as it was given."""

    name: str
    patterns: list[str]
    n_unknown: int = 0  # The last so many, if one of them is a form and the views are a table's, which has none.


class Progress(Table):
    """One row for each --goal and each user who took its first step."""

    rule: Annotated[Int32, IdOf("goal_steps")]
    user: UserId
    n_steps: Annotated[Int32, Within(1)]  # Those that they took in order.
    has_failed: Bytes  # 1 if they went on to try the next, and met an error.


class Hours(Table):
    """One row for each hour in which a view counts, in order."""

    hour: Hour
    offset: Int16  # Minutes east of UTC on the clock that frames and windows follow.
    views: Int64


class MetErrors(Table):
    """The errors that people met: of each user's on one UTC day, the first few 4xx and the first few 5xx."""

    hour: Hour
    person: Int32  # It only tells them apart. Someone who met nothing but errors is not among the users.
    status: Int16
    is_page: Bytes  # 1 if it took the place of a view, and 0 for a form or an asset.
    page: Int32  # Its place in `pages`, or -1.


class Dropped(Record):
    """The users who had views and have none left."""

    users: Strings = field(default_factory=Strings.empty)
    # The step that took each one's last view.
    step: Annotated[Int32, IdOf("funnel"), OneFor("users")] = field(default_factory=lambda: np.zeros(0, np.int32))


class Folding(Record):
    """What it takes, beside `Summary.pages`, to count new views under the same names."""

    seen: Int64 = field(default_factory=lambda: np.zeros(0, np.int64))  # The code of each real page; empty if unknown.
    categories: list[tuple[str, str]] | None = None  # Each rule's pattern and name.
    # The code of each of `Summary.pages`, from before it took placeholders. Empty if that is unknown.
    counted: Annotated[Int64, OneFor("pages", or_empty=True)] = field(default_factory=lambda: np.zeros(0, np.int64))


class Summary(Result):
    """People's views, counted by user, page, window and frame, with their visits."""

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
    assetless: Annotated[Bytes, OneFor("users", or_empty=True)] = field(default_factory=lambda: np.zeros(0, np.uint8))
    visits: Visits = field(default_factory=Visits.empty)  # Empty where the counts have no known visits.
    hosts: Strings = field(default_factory=Strings.empty)  # As `Events.hosts`, less their private parts.
    own_hosts: list[str] = field(default_factory=list)  # Those of them that are the site itself.
    goals: list[str] = field(default_factory=list)
    reached: Reached = field(default_factory=Reached.empty)
    viewed: PageId = field(default_factory=lambda: np.zeros(0, np.int32))  # Each view's page, visit after visit.
    hours: Hours = field(default_factory=Hours.empty)
    hourly: Hourly = field(default_factory=Hourly)  # Of all lines, with pages named as in `shown_pages`.
    met_errors: MetErrors = field(default_factory=MetErrors.empty)
    problems: Problems = field(default_factory=Problems)
    robots: list[Robot] | None = None  # None where no counts of a server's lines were stored.
    # The first day on which errors and undeclared robots were stored, if earlier ones lack them. None if all do.
    evidence_since: str | None = None
    goal_steps: list[GoalSteps] = field(default_factory=list)
    progress: Progress = field(default_factory=Progress.empty)
    shown_as: Strings = field(default_factory=Strings.empty)  # As `shown_pages`; empty if they are `pages`.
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
        size = [counted(len(self.users), "user"), counted(len(self.pages), "page")]
        size.append(counted(int(self.counts.views.sum()), "view"))
        visits = f" in {counted(len(self.visits), 'visit')}" if len(self.visits) else ""
        times = [" to ".join(self.period)] if self.period else []
        times.append(f"{counted(len(self.windows), 'window')} ({self.window_length})")
        times.append(f"{counted(len(self.frames), 'frame')} ({self.options.get('frame')})")
        return [f"Summary: {', '.join(size)}{visits}", f"  {', '.join(times)}"]

    def essence(self) -> list[NDArray[Any]]:
        return [self.users.data, self.pages.data, *self.counts.columns()[:5]]

    def _check_undeclared(self) -> None:
        expect(np.all(self.counts.readings > 0), "a count is out of range")
        expect(np.count_nonzero(run_starts(self.counts.user)) == len(self.users), "the counts do not match the users")
        expect(len(self.shown_as) in (0, len(self.pages)), "the pages do not match their other names")
        expect_ids(self.met_errors.page + 1, len(self.pages) + 1, "error's page")
        n_steps = np.array([len(goal.patterns) for goal in self.goal_steps], int)
        expect(np.all(self.progress.n_steps <= n_steps[self.progress.rule]), "a user took more steps than there are")
        expect(len(self.viewed) in (0, self.visits.views.sum()), "the pages viewed do not match the visits")
