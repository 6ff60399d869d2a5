"""The options of `summarize` that say whose views count."""

from dataclasses import dataclass
from datetime import datetime

from timeclust.errors import OptionError, flag
from timeclust.runtime import settings

PATTERN_OPTIONS = [f"{verb}_{noun}" for noun in ("page", "agent", "user") for verb in ("include", "exclude")]


@dataclass
class PeopleOptions:
    tz: str | None = None
    since: str | None = None
    until: str | None = None
    keep_robots: bool = False
    keep_page: tuple[str, ...] = ()
    site: tuple[str, ...] = ()
    include_page: tuple[str, ...] = ()
    exclude_page: tuple[str, ...] = ()
    include_agent: tuple[str, ...] = ()
    exclude_agent: tuple[str, ...] = ()
    include_user: tuple[str, ...] = ()
    exclude_user: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.tz is not None:
            settings.zone("tz", self.tz)
        since, until = (moment(name, getattr(self, name)) for name in ("since", "until"))
        if since and until and since.tzinfo == until.tzinfo and since >= until:
            raise OptionError(f"--since {self.since} is not before --until {self.until}")
        self.site = settings.listed(self.site)
        for name in (*PATTERN_OPTIONS, "keep_page"):
            setattr(self, name, settings.several(getattr(self, name)))


def moment(option: str, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(str(text))
    except ValueError:
        raise OptionError(
            f"{flag(option)} must be a date such as 2025-03-12 or 2025-03-12T10:00; got {text!r}"
        ) from None
