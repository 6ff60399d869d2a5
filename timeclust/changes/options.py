"""The options of `digest`."""

import re
from dataclasses import dataclass
from typing import Any

from timeclust.errors import OptionError, flag
from timeclust.runtime.files import PathLike
from timeclust.runtime.options import Options, option

DIGEST_FORMATS = ("text", "json")
PERIOD = re.compile(r"([1-9]\d{0,2})(d|w|mo)")


def _require_period(name: str, value: Any) -> None:
    if not PERIOD.fullmatch(value):
        raise OptionError(f"{flag(name)} must be days, weeks or months, such as 1d, 1w or 1mo; got {value!r}")


@dataclass
class DigestOptions(Options):
    period: str = option("1w", "Such as 1d, 1w, 2w or 1mo.", "LENGTH", check=_require_period)
    names: PathLike | None = option(None, "Your own names for groups: an id and a name on each line.", "FILE")
    titles: PathLike | None = option(None, "Pages' titles: a table of URL or path, and title.", "FILE")
