"""The options of `summarize` that say whose views count."""

import re
from dataclasses import dataclass
from datetime import date, datetime

from timeclust.errors import OptionError, flag
from timeclust.runtime import option_values
from timeclust.runtime.options import Options, option

PATTERN_OPTIONS = [f"{verb}_{noun}" for noun in ("page", "agent", "user") for verb in ("include", "exclude")]
USER_OPTIONS = ("include_user", "exclude_user")


def moment(name: str, text: str | None) -> datetime | None:
    """The date or time that an option gives, if any."""
    try:
        return None if text is None else datetime.fromisoformat(str(text))
    except ValueError:
        raise OptionError(f"{flag(name)} must be a date such as 2025-03-12 or 2025-03-12T10:00; got {text!r}") from None


def check_pattern(name: str, pattern: str) -> None:
    """Refuse a pattern that starts with `re:` and is no regular expression."""
    try:
        re.compile(pattern.removeprefix("re:") if pattern.startswith("re:") else "")
    except re.error as error:
        raise OptionError(f"{flag(name)} {pattern} is not a regular expression: {error}") from None


def _date(about: str) -> str | None:
    return option(None, about, "DATE", check=moment, also=date, tidy=_as_text)


def _as_text(value: object) -> object:
    return value.isoformat() if isinstance(value, date) else value


def _patterns(about: str) -> tuple[str, ...]:
    return option((), about, "PATTERN", check=check_pattern)


@dataclass
class PeopleOptions(Options):
    tz: str | None = option(
        None,
        "The wall clock that frames and windows follow.",
        "ZONE",
        shown_default="as logged",
        check=option_values.zone,
    )
    since: str | None = _date("Count views from this date or time.")
    until: str | None = _date("Count views before this date or time.")
    keep_robots: bool = option(False, "Skip the behavioural robot rules.")
    keep_page: tuple[str, ...] = _patterns("A page, though it looks embedded.")
    site: tuple[str, ...] = option((), "Keep only this site.", "NAME", tidy=option_values.listed)
    include_page: tuple[str, ...] = _patterns("Keep only pages that match.")
    exclude_page: tuple[str, ...] = _patterns("Drop pages that match.")
    include_agent: tuple[str, ...] = _patterns("Keep only agents that match.")
    exclude_agent: tuple[str, ...] = _patterns("Drop agents that match.")
    include_user: tuple[str, ...] = _patterns("Keep only users that match.")
    exclude_user: tuple[str, ...] = _patterns("Drop users that match.")

    def __post_init__(self) -> None:
        super().__post_init__()
        since, until = (moment(name, getattr(self, name)) for name in ("since", "until"))
        if since and until and since.tzinfo == until.tzinfo and since >= until:
            raise OptionError(f"--since {self.since} is not before --until {self.until}")
