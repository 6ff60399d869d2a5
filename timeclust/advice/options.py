"""The options of `advise`."""

from dataclasses import dataclass

from timeclust.errors import OptionError, require_count

# How many pages are remembered as following each page, so also the most that can be recommended.
LIST_LENGTH = 40


@dataclass
class AdviceOptions:
    top: int = 5
    cache_pages: int = 20

    def __post_init__(self) -> None:
        require_count("top", self.top)
        require_count("cache_pages", self.cache_pages)
        if self.top > LIST_LENGTH:
            raise OptionError(f"--top may be at most {LIST_LENGTH}; got {self.top}")
