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
# Only a path can be posted to, so an event such as "Post created" is a name.
_GOAL = re.compile(rf"\s*(\w[\w .-]*?)\s*=\s*((?i:POST)(?:\s+(?={_PAGE_PATTERN})|(?=/)))?(\S.*?)\s*")
_OTHER_REQUEST = re.compile(r"POST$|(?:GET|HEAD|PUT|PATCH|DELETE)\s+/")


class GoalRule(NamedTuple):
    """One --goal: a name, and the pages to read or to post to."""

    name: str
    posted: bool
    pattern: str

    @classmethod
    def of(cls, text: str) -> "GoalRule":
        found = isinstance(text, str) and _GOAL.fullmatch(text)
        if not found or _OTHER_REQUEST.match(found[3]):
            raise OptionError(
                "--goal must be a name and a page pattern or an event, such as booked=/thanks*, bought=purchase "
                f"or 'signup=POST /user/register'; got {text!r}"
            )
        name, posted, pattern = found.groups()
        check_pattern("goal", pattern)
        return cls(name, bool(posted), pattern)

    @property
    def is_event(self) -> bool:
        """Whether the pattern is a bare name, which no page of a log can have."""
        return not re.match(_PAGE_PATTERN, self.pattern)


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
        "A page to reach, as in booked=/thanks*, or a form to send, as in 'signup=POST /register'.",
        "NAME=PATTERN",
        tidy=_goals,
        also=Mapping[str, str],
        check=lambda name, text: GoalRule.of(text),
    )

    def goal_rules(self) -> list[GoalRule]:
        return list(map(GoalRule.of, self.goal))
