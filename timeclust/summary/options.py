"""The options of `summarize`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from timeclust.errors import OptionError, require_count
from timeclust.people.options import PeopleOptions
from timeclust.runtime.files import PathLike
from timeclust.runtime.settings import several

CYCLES = ("daypart", "hour", "weekday", "weekpart")
LENGTH = re.compile(r"([1-9]\d{0,3})(h|d|w|mo)")
PARTS = re.compile(r"parts:([1-9]\d{0,3})")
_GOAL = re.compile(r"\s*(\w[\w .-]*?)\s*=\s*((?i:POST)(?:\s+|(?=/)))?(re:.+?|[^\s/]*[/*].*?)\s*")


class GoalRule(NamedTuple):
    name: str
    posted: bool
    pattern: str

    @classmethod
    def of(cls, text: str) -> "GoalRule":
        if not (found := isinstance(text, str) and _GOAL.fullmatch(text)):
            raise OptionError(
                "--goal must be a name and a page pattern, such as booked=/booking/thanks* or "
                f"'signup=POST /user/register'; got {text!r}"
            )
        name, posted, pattern = found.groups()
        try:
            re.compile(pattern.removeprefix("re:") if pattern.startswith("re:") else "")
        except re.error as error:
            raise OptionError(f"--goal {name}: {pattern} is not a regular expression: {error}") from None
        return cls(name, bool(posted), pattern)


@dataclass
class SummaryOptions(PeopleOptions):
    frame: str = "daypart"
    window: str = "auto"
    min_views: int = 1
    min_page_users: int | None = None
    top_users: int | None = None
    top_pages: int | None = None
    categories: PathLike | None = None
    merge_sites: bool = False
    goal: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.frame in CYCLES or LENGTH.fullmatch(self.frame) or PARTS.fullmatch(self.frame)):
            raise OptionError(
                f"--frame must be one of {', '.join(CYCLES)}, a length such as 1h, 6d, 1w or 1mo, "
                f"or parts:N; got {self.frame!r}"
            )
        if not (self.window in ("auto", "none") or LENGTH.fullmatch(self.window)):
            raise OptionError(f"--window must be auto, none or a length such as 1h, 6d, 1w or 1mo; got {self.window!r}")
        require_count("min_views", self.min_views)
        for name in ("min_page_users", "top_users", "top_pages"):
            require_count(name, getattr(self, name), unless=[None])
        self.categories = self.categories and os.fspath(self.categories)
        if isinstance(self.goal, Mapping):
            self.goal = tuple(f"{name}={pattern}" for name, pattern in self.goal.items())
        self.goal = several(self.goal)
        self.goal_rules()

    def goal_rules(self) -> list[GoalRule]:
        return list(map(GoalRule.of, self.goal))
