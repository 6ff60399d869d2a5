"""What `summarize` writes: sparse counts, and the story of how the lines became them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Bytes, Int32, Result, Strings, Table, expect, expect_ids, is_sorted


@dataclass(frozen=True)
class Step:
    """One line of the funnel. Within a unit, `remaining` is the last one's less `removed`."""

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


@dataclass(frozen=True, eq=False, repr=False)
class Halves(Table):
    """The views of a sample of returning users, whose visits are dealt in turn into halves 0 and 1."""

    user: Int32
    page: Int32
    frame: Int32
    half: Bytes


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

    def essence(self) -> list[NDArray[Any]]:
        return [self.users.data, self.pages.data, *self.counts.columns()]

    def check(self) -> None:
        for table in (self.counts, self.halves):
            expect_ids(table.user, len(self.users), "user")
            expect_ids(table.page, len(self.pages), "page")
            expect_ids(table.frame, len(self.frames), "frame")
        expect_ids(self.counts.window, len(self.windows), "window")
        expect_ids(self.counts.views, 2**31, "count", lowest=1)
        users = self.counts.user
        n_counted = np.count_nonzero(users[1:] != users[:-1]) + (len(users) > 0)
        expect(is_sorted(users) and n_counted == len(self.users), "the counts do not match the users")
