"""The options of `summarize`."""

import os
import re
from dataclasses import dataclass
from datetime import datetime

from timeclust.errors import OptionError, flag, require_count
from timeclust.runtime import settings
from timeclust.runtime.files import PathLike

CYCLES = ("daypart", "hour", "weekday", "weekpart")
LENGTH = re.compile(r"([1-9]\d{0,3})(h|d|w|mo)")
PARTS = re.compile(r"parts:([1-9]\d{0,3})")
PATTERN_OPTIONS = [f"{verb}_{noun}" for noun in ("page", "agent", "user") for verb in ("include", "exclude")]


@dataclass
class SummaryOptions:
    frame: str = "daypart"
    window: str = "auto"
    tz: str | None = None
    since: str | None = None
    until: str | None = None
    min_views: int = 2
    min_page_users: int | None = None
    top_users: int | None = None
    top_pages: int | None = None
    categories: PathLike | None = None
    keep_robots: bool = False
    site: tuple[str, ...] = ()
    merge_sites: bool = False
    include_page: tuple[str, ...] = ()
    exclude_page: tuple[str, ...] = ()
    include_agent: tuple[str, ...] = ()
    exclude_agent: tuple[str, ...] = ()
    include_user: tuple[str, ...] = ()
    exclude_user: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (self.frame in CYCLES or LENGTH.fullmatch(self.frame) or PARTS.fullmatch(self.frame)):
            raise OptionError(
                f"--frame must be one of {', '.join(CYCLES)}, a length such as 1h, 6d, 1w or 1mo, "
                f"or parts:N; got {self.frame!r}"
            )
        if not (self.window in ("auto", "none") or LENGTH.fullmatch(self.window)):
            raise OptionError(f"--window must be auto, none or a length such as 1h, 6d, 1w or 1mo; got {self.window!r}")
        if self.tz is not None:
            settings.zone("tz", self.tz)
        since, until = (moment(name, getattr(self, name)) for name in ("since", "until"))
        if since and until and since.tzinfo == until.tzinfo and since >= until:
            raise OptionError(f"--since {self.since} is not before --until {self.until}")
        require_count("min_views", self.min_views)
        for name in ("min_page_users", "top_users", "top_pages"):
            require_count(name, getattr(self, name), unless=[None])
        self.categories = self.categories and os.fspath(self.categories)
        self.site = settings.listed(self.site)
        for name in PATTERN_OPTIONS:
            setattr(self, name, settings.several(getattr(self, name)))

    def for_people_already_chosen(self) -> "SummaryOptions":
        """The options that say how to count, without those that say whom."""
        return SummaryOptions(
            self.frame, self.window, self.tz, min_page_users=self.min_page_users, min_views=1, keep_robots=True
        )


def moment(option: str, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(str(text))
    except ValueError:
        raise OptionError(
            f"{flag(option)} must be a date such as 2025-03-12 or 2025-03-12T10:00; got {text!r}"
        ) from None
