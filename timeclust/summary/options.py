"""The options of `summarize`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from timeclust.errors import OptionError
from timeclust.people.options import PeopleOptions, check_pattern
from timeclust.runtime.files import PathLike
from timeclust.runtime.options import option

CYCLES = ("daypart", "hour", "weekday", "weekpart")
LENGTH = re.compile(r"([1-9]\d{0,3})(h|d|w|mo)")
PARTS = re.compile(r"parts:([1-9]\d{0,3})")
_PAGE_PATTERN = r"re:.|[^\s/]*[/*]"
_GOAL = re.compile(r"\s*(\w[\w .-]*?)\s*=\s*(\S.*?)\s*")
# Only a path can be posted to, so an event such as "Post created" is a name.
_STEP = re.compile(rf"((?i:POST)(?:\s+(?={_PAGE_PATTERN})|(?=/)))?(\S.*)")
_OTHER_REQUEST = re.compile(r"POST$|(?:GET|HEAD|PUT|PATCH|DELETE)\s+/")


class GoalStep(NamedTuple):
    """The pages to read, or to post to."""

    posted: bool
    pattern: str

    def __str__(self) -> str:
        return f"POST {self.pattern}" if self.posted else self.pattern

    @property
    def is_event(self) -> bool:
        """Whether the pattern is a bare name, which no page of a log can have."""
        return not re.match(_PAGE_PATTERN, self.pattern)


class GoalRule(NamedTuple):
    """One --goal: a name, and its steps. The last step is the goal itself."""

    name: str
    steps: list[GoalStep]

    @classmethod
    def of(cls, text: str) -> "GoalRule":
        found = isinstance(text, str) and _GOAL.fullmatch(text)
        steps = [_STEP.fullmatch(step) for step in _steps_in(found[2])] if found else []
        if not (found and all(step and not _OTHER_REQUEST.match(step[2]) for step in steps)):
            raise OptionError(
                "--goal must be a name and a page pattern or an event, such as booked=/thanks*, bought=purchase or "
                f"'signup=POST /user/register', or several steps, such as 'buy=/basket > POST /pay'; got {text!r}"
            )
        rule = cls(found[1], [GoalStep(bool(step[1]), step[2]) for step in steps if step])
        for step in rule.steps:
            check_pattern("goal", step.pattern)
        return rule


def _steps_in(text: str) -> list[str]:
    """A regular expression may hold a >, so beside one it takes spaces to part steps. [>] is the character itself."""
    return re.split(r"\s+>\s+" if "re:" in text else r"\s*(?<!\[)>\s*", text)


def _check_frame(name: str, frame: str) -> None:
    if not (frame in CYCLES or LENGTH.fullmatch(frame) or PARTS.fullmatch(frame)):
        raise OptionError(
            f"--frame must be one of {', '.join(CYCLES)}, a length such as 1h, 6d, 1w or 1mo, or parts:N; got {frame!r}"
        )


def _check_window(name: str, window: str) -> None:
    if not (window in ("auto", "none") or LENGTH.fullmatch(window)):
        raise OptionError(f"--window must be auto, none or a length such as 1h, 6d, 1w or 1mo; got {window!r}")


def _goals(value: Any) -> Any:
    return [f"{name}={pattern}" for name, pattern in value.items()] if isinstance(value, Mapping) else value


@dataclass
class SummaryOptions(PeopleOptions):
    frame: str = option(
        "daypart",
        "The time axis of a profile: daypart, hour, weekday, weekpart, a length such as 1d, or parts:N.",
        "FRAME",
        check=_check_frame,
        before="tz",
    )
    window: str = option(
        "auto",
        "The periods that are clustered on their own: a length such as 1w, auto or none.",
        "LENGTH",
        check=_check_window,
        before="tz",
    )
    min_views: int = option(1, "Drop users with fewer views.", "N", before="keep_robots")
    min_page_users: int | None = option(
        None,
        "Fold pages with fewer users into their folder.",
        "N",
        shown_default="1% of users, from 3 to 50",
        before="keep_robots",
    )
    top_users: int | None = option(None, "Then keep only the most active users.", "N", before="keep_robots")
    top_pages: int | None = option(None, "Keep only the most viewed pages.", "N", before="top_users")
    categories: PathLike | None = option(
        None, "Count categories in place of pages: a pattern and a name on each line.", "FILE", before="keep_robots"
    )
    merge_sites: bool = option(False, "Treat all sites as one.", before="include_page")
    goal: tuple[str, ...] = option(
        (),
        "A page to reach, as in booked=/thanks*, or a form to send, as in 'signup=POST /register'. Steps may lead up "
        "to it, as in 'buy=/basket > POST /pay'.",
        "NAME=PATTERN",
        tidy=_goals,
        also=Mapping[str, str],
        check=lambda name, text: GoalRule.of(text),
    )

    def goal_rules(self) -> list[GoalRule]:
        return list(map(GoalRule.of, self.goal))
