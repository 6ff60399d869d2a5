"""The options of `digest`."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

from timeclust.errors import OptionError, flag
from timeclust.runtime.files import PathLike
from timeclust.runtime.options import Options, option

DIGEST_FORMATS = ("text", "json")
PERIOD = re.compile(r"([1-9]\d{0,2})(d|w|mo)")
_SPAN = re.compile(r"(\d{4}-\d\d-\d\d)\.\.(\d{4}-\d\d-\d\d)")
_SPAN_EXAMPLE = "2025-03-10..2025-03-23"


def day_number(day: str) -> int:
    """A date's number of days from 1970."""
    return (date.fromisoformat(day) - date(1970, 1, 1)).days


def span_of(name: str, value: str) -> range:
    """The days of an option such as 2025-03-10..2025-03-23, with both ends."""
    if not (found := _SPAN.fullmatch(value)):
        raise OptionError(f"{flag(name)} must be a first and a last day, such as {_SPAN_EXAMPLE}; got {value!r}")
    try:
        first, last = map(day_number, found.groups())
    except ValueError:
        raise OptionError(f"{flag(name)} has a day that is not in the calendar; got {value!r}") from None
    if last < first:
        raise OptionError(f"{flag(name)} ends before it starts, so put the earlier day first; got {value!r}")
    return range(first, last + 1)


def require_apart(period: range, baseline: range, period_in_words: str) -> None:
    """Refuse spans that share a day."""
    if max(period.start, baseline.start) < min(period.stop, baseline.stop):
        raise OptionError(f"--baseline overlaps the period, {period_in_words}; give spans that share no day")


def _require_period(name: str, value: Any) -> None:
    if ".." in value:
        span_of(name, value)
    elif not PERIOD.fullmatch(value):
        raise OptionError(
            f"{flag(name)} must be days, weeks or months, such as 1d, 1w or 1mo, or a span such as {_SPAN_EXAMPLE}; "
            f"got {value!r}"
        )


@dataclass
class DigestOptions(Options):
    period: str = option(
        "1w",
        f"The last whole 1d, 1w, 2w or 1mo, or days such as {_SPAN_EXAMPLE}.",
        "LENGTH|SPAN",
        check=_require_period,
    )
    baseline: str | None = option(
        None, "The days to compare the period with.", "SPAN", shown_default="the days before it", check=span_of
    )
    names: PathLike | None = option(None, "Your own names for groups: an id and a name on each line.", "FILE")
    titles: PathLike | None = option(None, "Pages' titles: a table of URL or path, and title.", "FILE")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.period_days and self.baseline_days:
            require_apart(self.period_days, self.baseline_days, self.period)

    @property
    def period_days(self) -> range | None:
        """None if the period is a length."""
        return None if PERIOD.fullmatch(self.period) else span_of("period", self.period)

    @property
    def baseline_days(self) -> range | None:
        """None if no baseline was given."""
        return span_of("baseline", self.baseline) if self.baseline else None
