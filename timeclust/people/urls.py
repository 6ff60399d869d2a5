"""The parts and spellings of pages. Each function takes all pages at once, since a log can hold a million."""

import re

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Int64, Strings
from timeclust.store.strings import sliced, taken

# A page of this many characters is its own pattern.
TOO_LONG = 2000

# An id here is whatever tells apart pages of one kind, such as an item's number. It need be no secret: those are found
# by `logs/rules/private_parts.py`.
_ID_SEGMENT = re.compile(
    r"""/(?: \d+                              # A number,
           | (?=[a-f-]*+\d) [\da-f-]{8,}+     # a hash or a UUID,
           | (?=[a-z_]*+\d) \w{16,}+          # or a long token with a digit,
        ) (?= (?:\.\w{1,5})? (?:[/?]|\Z) )    # with at most an extension after it.
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PARAMETER_VALUE = re.compile(r"=[^&]+")
_DOCUMENT = re.compile(
    r"\.(?!s?html?$|xhtml$|php\d?$|as[hpm]x?$|jsp$|cgi$|pl$|do$|cfm$)[a-z][a-z\d]{0,3}$", re.IGNORECASE
)


def sites_of(pages: Strings) -> Strings:
    """The first half of what `split_page` gives for each page."""
    site_ends, _ = _split(pages)
    return sliced(pages, pages.starts, site_ends)


def paths_of(pages: Strings) -> Strings:
    """The second half of what `split_page` gives for each page."""
    _, path_starts = _split(pages)
    return sliced(pages, path_starts, pages.ends)


def without_www(pages: Strings) -> Strings:
    """www.example.com/a becomes example.com/a."""
    starts = pages.starts.copy()
    starts[_have_at(pages, starts, b"www.")] += len("www.")
    return sliced(pages, starts, pages.ends)


def without_queries(pages: Strings) -> Strings:
    """/a?b becomes /a."""
    return sliced(pages, pages.starts, _find(pages, "?"))


def without_last_slashes(pages: Strings) -> Strings:
    """/a/ becomes /a, and /a/?b becomes /a?b. The home page keeps its slash."""
    last = _find(pages, "?") - 1
    is_needless = _have_at(pages, last, b"/")
    if not is_needless.any():
        return pages
    is_needless &= (_find(pages, "/") < last) & ~_have_at(pages, last - 1, b"/")
    if not is_needless.any():
        return pages
    return Strings(np.delete(pages.data, last[is_needless]), pages.offsets - np.append(0, np.cumsum(is_needless)))


def folders_of(pages: Strings) -> Strings:
    """What comes before each page's last slash."""
    slashes = np.append(-1, _places_of(pages, "/"))
    last = slashes[np.searchsorted(slashes, pages.ends) - 1]
    return sliced(pages, pages.starts, np.maximum(last, pages.starts))


def depth_of(pages: Strings) -> int:
    """The most slashes that any page has."""
    return int(np.diff(np.searchsorted(_places_of(pages, "/"), pages.offsets)).max(initial=0))


def folded_at(depth: int, pages: Strings) -> Strings:
    """At depth 1, /a/b/c becomes /a/*. A page that is not so deep stays as it is."""
    slash = _find(pages, "/", skip=depth)
    is_deeper = slash < _find(pages, "?")
    cut = sliced(pages, pages.starts, np.where(is_deeper, slash + 1, pages.ends))
    return Strings(np.insert(cut.data, cut.ends[is_deeper], ord("*")), cut.offsets + np.append(0, np.cumsum(is_deeper)))


def pattern_of(page: str) -> str:
    """The page with :id for each id and parameter's value: /item/12.html?q=a becomes /item/:id.html?q=:id."""
    if len(page) >= TOO_LONG:
        return page
    pattern = _ID_SEGMENT.sub("/:id", page)
    return _PARAMETER_VALUE.sub("=:id", pattern) if "=" in pattern else pattern


def patterns_of(pages: Strings) -> Strings:
    """`pattern_of` each page."""
    return Strings.of(map(pattern_of, pages))


def are_documents(pages: Strings) -> NDArray[np.bool_]:
    """Marks the files, such as PDFs, that are not web pages. They ask for no assets, and are never a referrer."""
    paths = without_queries(paths_of(pages))
    has_dot = _find(paths, ".") < paths.ends
    is_document = np.zeros(len(paths), bool)
    is_document[has_dot] = [bool(_DOCUMENT.search(path)) for path in taken(paths, has_dot)]
    return is_document


def _split(pages: Strings) -> tuple[Int64, Int64]:
    """Where each page's site ends in `pages.data`, and where its path or name starts."""
    # Most logs name no site.
    if _have_at(pages, pages.starts, b"/").all():
        return pages.starts, pages.starts
    slash = _find(pages, "/")
    colon = _find(pages, ": ")
    path_starts = np.where(slash < pages.ends, slash, pages.starts)
    has_name = colon < slash
    return np.where(has_name, colon, path_starts), np.where(has_name, colon + len(": "), path_starts)


def _find(pages: Strings, text: str, skip: int = 0) -> Int64:
    """Where `text` first stands in each page, after `skip` earlier matches, or else the page's end."""
    places = _places_of(pages, text)
    if not len(places):
        return pages.ends
    found = np.append(places, len(pages.data)).take(np.searchsorted(places, pages.starts) + skip, mode="clip")
    return np.where(found + len(text) <= pages.ends, found, pages.ends)


def _places_of(pages: Strings, text: str) -> Int64:
    """Every place in `pages.data` where this ASCII text starts."""
    places = np.flatnonzero(pages.data[: len(pages.data) - len(text) + 1] == ord(text[0]))
    for step in range(1, len(text)):
        places = places[pages.data[places + step] == ord(text[step])]
    return places


def _have_at(pages: Strings, places: Int64, text: bytes) -> NDArray[np.bool_]:
    """Marks the pages that have `text` at their own place in `pages.data`."""
    have = (places >= pages.starts) & (places + len(text) <= pages.ends)
    for step, byte in enumerate(text):
        if have.any():
            have &= pages.data.take(places + step, mode="clip") == byte
    return have
