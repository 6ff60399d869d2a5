"""Spellings of a URL that mean the same page, or the same kind of page."""

import re

_ID = re.compile(
    r"(?<=/)(?:\d+|(?=[a-f-]*\d)[\da-f-]{8,}|(?=[a-z_]*\d)\w{16,})(?=(?:\.\w{1,5})?(?:[/?]|$))|(?<==)[^&]+",
    re.IGNORECASE,
)
_LAST_SLASH = re.compile(r"^([^/?]*/[^?]*[^/?])/(?=\?|$)")


def pattern_of(page: str) -> str:
    """The page with :id for each number, token and parameter's value."""
    return _ID.sub(":id", page) if len(page) < 2000 else page


def without_last_slash(page: str) -> str:
    """The home page keeps its own."""
    return _LAST_SLASH.sub(r"\1", page) if page.endswith("/") or "/?" in page else page
