"""The operator's own patterns: shell wildcards or, after `re:`, regular expressions."""

import fnmatch
import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import unquote

from timeclust.errors import DataError, OptionError
from timeclust.logs.rules.users import read_address
from timeclust.runtime.files import PathLike, written_lines
from timeclust.store.events import split_page

Matcher = Callable[[str], object]
UNCATEGORISED = "Other"
# A pattern, then a name. Spreadsheets part them with a tab, a comma or a semicolon, and may quote either.
_RULE = re.compile(r'(?:"([^"]+)"|([^\t]+?)(?= *\t)|(re:\S+)|([^\s,;]+))[\s,;]+"?([^\t]*?[^\s,;"])[\s,;"]*')


def text_matcher(pattern: str, flags: int = 0) -> Matcher:
    if not pattern.startswith("re:"):
        return re.compile(fnmatch.translate(pattern), flags).match
    try:
        return re.compile(pattern.removeprefix("re:"), flags).search
    except re.error as error:
        raise OptionError(f"{pattern} is not a regular expression: {error}") from None


def page_matcher(pattern: str) -> Matcher:
    """Matches a page by its path, or by its site and path."""
    if not pattern.startswith("re:"):
        pattern = unquote(re.sub(r"^https?://", "", pattern)).removeprefix("www.")
    matches = text_matcher(pattern)
    return lambda page: matches(split_page(page)[1]) or matches(page.removeprefix("www."))


def agent_matcher(pattern: str) -> Matcher:
    """Matches any part of an agent, in any case."""
    return text_matcher(pattern if pattern.startswith("re:") else f"*{pattern}*", re.IGNORECASE)


def user_matcher(pattern: str) -> Matcher:
    """Matches a user by name, or by a network that holds their address."""
    with suppress(ValueError):
        network = ipaddress.ip_network(pattern, strict=False)
        first, last = (read_address(str(network[end])).number or 0 for end in (0, -1))
        return lambda user: first <= (read_address(user.partition(" ")[0]).number or -1) <= last
    return text_matcher(pattern, re.IGNORECASE)


def read_categories(path: PathLike) -> Callable[[str], str]:
    """A function from a page to the name beside the first pattern in the file that matches it."""
    rules = [_read_rule(line, place) for place, line in written_lines(path)]
    if not rules:
        raise DataError(f"{path} holds no categories; expected lines such as `/forum/*  Forums`")
    return lambda page: next((name for matches, name in rules if matches(page)), UNCATEGORISED)


def _read_rule(line: str, place: str) -> tuple[Matcher, str]:
    found = _RULE.fullmatch(line)
    pattern = next(filter(None, found.groups())) if found else ""
    if not found or not re.search("^re:|[/*]", pattern):
        raise DataError(f"{place}: expected a pattern and a name, such as `/forum/*  Forums`; got {line!r}")
    try:
        return page_matcher(pattern), found[5]
    except OptionError as error:
        raise DataError(f"{place}: {error}") from None
