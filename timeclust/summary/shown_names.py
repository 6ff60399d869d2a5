"""The names under which pages are stored and shown, where they are not public. No two pages become one."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.people.public import Publicity
from timeclust.people.urls import without_last_slashes
from timeclust.store.events import LAST_TIME, Views
from timeclust.store.hashes import mixed, string_codes
from timeclust.store.record import Int32, Int64, Strings
from timeclust.store.summary import Hint
from timeclust.summary.page_names import RARE_PAGES, Naming, folds

Flags = NDArray[np.bool_]

HIDDEN_PAGE = ":page"


class PageNames(NamedTuple):
    """The forms of each counted name."""

    stored: Strings  # For the owner's tables and the model: with no secret, and the same in every run.
    shown: Strings  # For reports, which anyone may see.
    codes: Int64  # Of the real names.


def name_codes(names: Strings) -> Int64:
    """A number for each name, by which a model knows it without storing it. /a and /a/ have the same."""
    return string_codes(without_last_slashes(names))


def stored_and_shown(names: Strings, views: Views, name: Int32, searched: Flags, publicity: Publicity) -> PageNames:
    """`name` is the one that each view counts under, and `searched` marks the views that a search engine sent."""
    real = names.tolist()
    codes = name_codes(names)
    shown = public_forms(names, views.user, name, searched, publicity)
    stored = []
    for page, as_shown, code in zip(real, shown, mixed(codes).tolist(), strict=True):
        secretless = page if as_shown == page else publicity.with_placeholders(page)
        stored.append(page if secretless == page else f"{secretless} #{code >> 32:08x}")
    if shown != real:
        first_seen = np.full(len(real), LAST_TIME)
        np.minimum.at(first_seen, name, views.time)
        _number_namesakes(shown, real, np.lexsort((codes, first_seen)))
    return PageNames(Strings.of(stored), Strings.of(shown), codes)


def hidden_pages_hint(shown: Strings, name: Int32, fewest: int) -> list[Hint]:
    """A hint if most views are of pages that may not be named. `name` is the one that each view counts under."""
    is_hidden = np.array([HIDDEN_PAGE in page for page in shown], bool)
    if not is_hidden.any() or 2 * np.count_nonzero(is_hidden[name]) <= len(name):
        return []
    text = (
        f"Most views are of pages that are shown as {HIDDEN_PAGE}, since fewer than {fewest} people read each, and "
        "those who share a login are one. If this report is not to be shared, name them all."
    )
    return [Hint.to_set(text, "min_page_users", 1)]


def public_forms(
    names: Strings, user: Int32, name: Int32, searched: Flags, publicity: Publicity, known: Collection[str] = ()
) -> list[str]:
    """Each name if it is public, or else its pattern or nearest folder that is. The `known` ones are public already."""
    shown = dict[int, str]()
    level = Naming.of_distinct(names)
    for coarser in folds(names):
        at_level = level.ids[name]
        is_widely_read = publicity.widely_read(user, at_level, len(level.names))
        is_searched = np.bincount(at_level[searched], minlength=len(level.names)) > 0
        texts = level.names.tolist()
        is_known = np.array([text in known for text in texts], bool)
        is_widely_read |= is_known
        is_searched |= is_known
        for page, at in enumerate(level.ids.tolist()):
            if page not in shown and (text := publicity.shown(texts[at], is_widely_read[at], is_searched[at])):
                is_folder = texts[at] != names[page] and text.endswith("/*")
                shown[page] = text.removesuffix("*") + HIDDEN_PAGE if is_folder else text
        if len(shown) == len(names):
            break
        level = level.renamed(coarser(level.names))
    for page in set(range(len(names))) - set(shown):
        shown[page] = RARE_PAGES if names[page] == RARE_PAGES else f"/{HIDDEN_PAGE}"
    return [shown[page] for page in range(len(names))]


def _number_namesakes(shown: list[str], real: list[str], order: Int64) -> None:
    """Number the hidden pages that are shown alike, oldest first, so that a new page changes no other's number."""
    n_alike = Counter(shown)
    n_numbered = Counter[str]()
    for page in order.tolist():
        text = shown[page]
        if text != real[page] and n_alike[text] > 1:
            n_numbered[text] += 1
            shown[page] = f"{text} #{n_numbered[text]}"
