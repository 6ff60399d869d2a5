"""The options of `summarize`."""

import os
import re
from dataclasses import dataclass

from timeclust.errors import OptionError, require_count
from timeclust.people.options import PeopleOptions
from timeclust.runtime.files import PathLike

CYCLES = ("daypart", "hour", "weekday", "weekpart")
LENGTH = re.compile(r"([1-9]\d{0,3})(h|d|w|mo)")
PARTS = re.compile(r"parts:([1-9]\d{0,3})")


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
