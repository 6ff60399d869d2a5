"""The options of `advise`."""

from dataclasses import dataclass

from timeclust.errors import OptionError
from timeclust.runtime.options import Options, option

# How many pages are remembered as following each page, so also the most that can be recommended.
LIST_LENGTH = 40


def _check_top(name: str, top: int) -> None:
    if top > LIST_LENGTH:
        raise OptionError(f"--top may be at most {LIST_LENGTH}; got {top}")


@dataclass
class AdviceOptions(Options):
    """How much advice to give."""

    top: int = option(5, "Pages to recommend to each user, and to prefetch after each page.", "N", check=_check_top)
    cache_pages: int = option(20, "The cache's budget, in pages.", "N")
