"""The options of `digest`."""

import os
import re
from dataclasses import dataclass

from timeclust.errors import OptionError
from timeclust.runtime.files import PathLike

FORMATS = ("text", "json")
PERIOD = re.compile(r"([1-9]\d{0,2})(d|w|mo)")


@dataclass
class DigestOptions:
    period: str = "1w"
    names: PathLike | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.period, str) and PERIOD.fullmatch(self.period)):
            raise OptionError(f"--period must be days, weeks or months, such as 1d, 1w or 1mo; got {self.period!r}")
        self.names = self.names and os.fspath(self.names)
