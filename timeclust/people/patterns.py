"""The operator's own patterns: shell wildcards or, after `re:`, regular expressions."""

import fnmatch
import glob
import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

from timeclust.errors import OptionError
from timeclust.logs.rules.users import read_address, user_name
from timeclust.store.events import split_page

Matcher = Callable[[str], object]


def text_matcher(pattern: str, flags: int = 0) -> Matcher:
    if not pattern.startswith("re:"):
        return re.compile(fnmatch.translate(pattern), flags).match
    try:
        return re.compile(pattern.removeprefix("re:"), flags).search
    except re.error as error:
        raise OptionError(f"{pattern} is not a regular expression: {error}") from None


def page_matcher(pattern: str, *, any_query: bool = False) -> Matcher:
    """Matches a page by its path, or by its site and path. With `any_query`, /forum.php matches /forum.php?t=7."""
    if not pattern.startswith("re:"):
        pattern = unquote(re.sub(r"^https?://", "", pattern)).removeprefix("www.")
    matches = text_matcher(pattern)

    def matches_whole(page: str) -> object:
        return matches(split_page(page)[1]) or matches(page.removeprefix("www."))

    return (lambda page: matches_whole(page) or matches_whole(page.partition("?")[0])) if any_query else matches_whole


def agent_matcher(pattern: str) -> Matcher:
    """Matches any part of an agent, in any case."""
    return text_matcher(pattern if pattern.startswith("re:") else f"*{pattern}*", re.IGNORECASE)


def user_matcher(pattern: str) -> Matcher:
    """Matches a user by name, or by an address or a network that they used."""
    with suppress(ValueError):
        network = ipaddress.ip_network(pattern, strict=False)
        lowest, highest = (read_address(str(network[end])) for end in (0, -1))
        first, last = lowest.number or 0, highest.number or 0

        def matches(user: str) -> bool:
            name = user.partition(" ")[0]
            start = read_address(name.removesuffix("/64")).number or -1
            if not name.endswith("/64"):
                return first <= start <= last
            # A numbered address within the /64 is another user.
            return name == user_name(lowest) if first == last else start > 0 and first - (1 << 64) < start <= last

        return matches
    return text_matcher(pattern, re.IGNORECASE)


def page_pattern(page: str) -> str:
    """The pattern for a page. A * in it stays a wildcard."""
    return page.replace("%", "%25").replace("[", "[[]")


def user_pattern(user: str) -> str:
    """The pattern for this user and no other."""
    return re.sub("^re:", "[r]e:", glob.escape(user))
