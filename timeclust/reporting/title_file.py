"""Reading a --titles file: a table of URL and title, as a CMS or a crawler exports it."""

import re
from collections.abc import Sequence

from timeclust.errors import DataError
from timeclust.runtime.files import PathLike
from timeclust.runtime.table_reader import read_cells

# Headings, less case and separators. The earlier are the likelier.
_URL_HEADINGS = ("url", "address", "permalink", "path", "page", "pageurl", "pagepath", "link", "loc", "uri", "slug")
_TITLE_HEADINGS = ("title", "title1", "pagetitle", "posttitle", "metatitle", "titletag", "seotitle")
_URL = re.compile(r"(?:https?://|/|[a-z\d-]+(?:\.[a-z\d-]+)+(?::\d+)?/)[^\t]*", re.IGNORECASE)
# Control characters, and those that turn the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Row = Sequence[str]


def read_titles(path: PathLike) -> list[tuple[str, str]]:
    """Each URL that has a title, and that title on one line."""
    try:
        header, rows = read_cells(path, _place_of_header)
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}") from error
    if any(map(_URL.fullmatch, header)):
        rows = [header, *rows]
        header = [""] * len(header)
    url = _url_column(header, rows, path)
    title = _title_column(header, rows, url, path)
    pairs = ((row[url], " ".join(_UNSAFE.sub(" ", row[title]).split())) for row in rows)
    return [pair for pair in pairs if all(pair)]


def _place_of_header(rows: list[list[str]]) -> int | None:
    """A row of known headings; or else the first row with a URL, or the one above if that could be its header."""
    for place, row in enumerate(rows):
        if _headed(row, _URL_HEADINGS) and _headed(row, _TITLE_HEADINGS):
            return place
        if any(map(_URL.fullmatch, row)) and sum(map(bool, row)) > 1:
            above = rows[place - 1] if place else []
            return place - 1 if sum(map(bool, above)) > 1 else place
    return None


def _headed(header: Row, headings: Sequence[str]) -> list[int]:
    """The places of the columns with these headings, in the order of those."""
    plain = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    return [plain.index(heading) for heading in headings if heading in plain]


def _holds_urls(rows: list[list[str]], place: int) -> bool:
    cells = [row[place] for row in rows if row[place]]
    return 2 * sum(1 for cell in cells if _URL.fullmatch(cell)) > len(cells)


def _url_column(header: Row, rows: list[list[str]], path: PathLike) -> int:
    """A column that looks like URLs, with a known heading if there is one. A heading alone will do for bare slugs."""
    named = _headed(header, _URL_HEADINGS)
    places = [place for place in [*named, *range(len(header))] if _holds_urls(rows, place)] + named
    if not places:
        raise DataError(f"{path} has no column of URLs or paths, such as /about; --titles needs one, and one of titles")
    return places[0]


def _title_column(header: Row, rows: list[list[str]], url: int, path: PathLike) -> int:
    """The column with a known heading, or else the only one of words."""
    if named := _headed(header, _TITLE_HEADINGS):
        return named[0]
    others = [place for place in range(len(header)) if place != url and not _holds_urls(rows, place)]
    wordy = [place for place in others if 2 * sum(_has_words(row[place]) for row in rows) > _n_filled(rows, place)]
    places = [place for place in wordy if "title" in header[place].lower()] or wordy
    if len(places) == 1:
        return places[0]
    found = ", ".join(header[place] or f"column {place + 1}" for place in places)
    what = f"several columns that could be the titles ({found})" if places else "no column of titles"
    raise DataError(f"{path} has {what}; give it a header that names the columns url and title")


def _has_words(cell: str) -> bool:
    """A number or a time has none, though a time may have a T and a Z."""
    return bool(re.search(r"[^\W\d_TZ]", cell))


def _n_filled(rows: list[list[str]], place: int) -> int:
    return sum(1 for row in rows if row[place])
