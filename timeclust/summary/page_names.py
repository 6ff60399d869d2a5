"""The names that pages are counted under: their own, a category's, or a fold of rare ones."""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.people.urls import (
    depth_of,
    folded_at,
    paths_of,
    patterns_of,
    sites_of,
    without_last_slashes,
    without_www,
)
from timeclust.runtime.sorting import users_by_name
from timeclust.store.events import Events, split_page
from timeclust.store.record import Int32, Strings
from timeclust.store.strings import joined, locate, numbered, taken
from timeclust.summary.categories import UNCATEGORISED

DEEPEST_FOLD = 8
RARE_PAGES = "/*"


class Naming(NamedTuple):
    """A name for each of the events' pages: its place in `names`, which are distinct, or -1."""

    ids: Int32
    names: Strings

    @classmethod
    def of(cls, names: Iterable[str]) -> "Naming":
        """From a name for each page."""
        return cls(*numbered(names if isinstance(names, Strings) else Strings.of(names)))

    @classmethod
    def of_distinct(cls, names: Strings) -> "Naming":
        """From a name for each page, where no two are equal."""
        return cls(np.arange(len(names), dtype=np.int32), names)

    def renamed(self, names: Iterable[str]) -> "Naming":
        """With each name replaced. Names that become equal become one."""
        return self if names is self.names else self.then(Naming.of(names))

    def then(self, other: "Naming") -> "Naming":
        """With each name replaced by the one that `other` has for it."""
        return Naming(np.append(other.ids, np.int32(-1))[self.ids], other.names)

    def only(self, kept: NDArray[np.integer]) -> "Naming":
        """With these of its names, in this order. Other pages get -1."""
        place = np.full(len(self.names), -1, np.int32)
        place[kept] = np.arange(len(kept))
        return self.then(Naming(place, taken(self.names, kept)))


def are_leftovers(names: Iterable[str]) -> NDArray[np.bool_]:
    """Marks the names that are no place: the fold of all of a site's rare pages, and the pages in no category."""
    return np.array([name == UNCATEGORISED or split_page(name)[1] == RARE_PAGES for name in names], bool)


def default_min_page_users(n_users: int) -> int:
    """1% of the users, from 3 to 50."""
    return min(50, max(3, n_users // 100))


def own_names(events: Events, merge_sites: bool) -> Naming:
    """Each page's name before any folding. /a and /a/ are one page, under the spelling that has more views."""
    spellings = paths_of(events.pages) if merge_sites else without_www(events.pages)
    spelt = Naming.of_distinct(events.pages).renamed(spellings)
    if (bare := without_last_slashes(spelt.names)) is spelt.names:
        return spelt
    has_slash = np.diff(bare.offsets) < np.diff(spelt.names.offsets)
    twin = locate(taken(bare, has_slash), taken(bare, ~has_slash))
    slashed = np.flatnonzero(has_slash)[twin >= 0]
    plain = np.flatnonzero(~has_slash)[twin[twin >= 0]]
    if not len(slashed):
        return spelt
    better = np.arange(len(bare), dtype=np.int32)
    n_views = np.bincount(spelt.ids[events.views.page], minlength=len(bare))
    better[plain] = better[slashed] = np.where(n_views[slashed] > n_views[plain], slashed, plain)
    return in_use(spelt.then(Naming(better, spelt.names)), slice(None))


def folds(names: Strings) -> list[Callable[[Strings], Strings]]:
    """The steps by which these names are folded, in order."""
    depths = reversed(range(min(DEEPEST_FOLD + 1, depth_of(names))))
    return [patterns_of, *(functools.partial(folded_at, depth) for depth in depths), _all_rare]


def _all_rare(names: Strings) -> Strings:
    return taken(Strings.of([RARE_PAGES]), np.zeros(len(names), np.int32))


def fold(naming: Naming, user: Int32, page: Int32, min_users: int) -> Naming:
    """Fold each name with too few users into its pattern, then upward, until it has enough."""
    for coarser in folds(naming.names):
        name = naming.ids[page]
        n_users = users_by_name(user, name, len(naming.names))
        rare = (n_users > 0) & (n_users < min_users)
        if not rare.any():
            break
        # The names that stay come first, and then those that are folded.
        folded = Naming.of(joined(taken(naming.names, ~rare), coarser(taken(naming.names, rare))))
        ids = np.empty_like(folded.ids)
        ids[np.argsort(rare, kind="stable")] = folded.ids
        naming = naming.then(Naming(ids, folded.names))
        # A name that has enough users keeps them, so only the others' views need counting again.
        in_rare = rare[name]
        user = user[in_rare]
        page = page[in_rare]
    return naming


def without_lone_site(naming: Naming, page: Int32 | slice) -> Naming:
    """Without the site, if these pages have only one."""
    return naming if have_several_sites(naming, page) else naming.renamed(paths_of(naming.names))


def have_several_sites(naming: Naming, page: Int32 | slice) -> bool:
    """Whether these pages do. Some may have none: HAProxy logs it only on some lines."""
    used = _are_used(naming, page) & (locate(naming.names, Strings.of([RARE_PAGES])) < 0)
    sites = numbered(taken(sites_of(naming.names), used))[1]
    return bool(np.count_nonzero(np.diff(sites.offsets)) > 1)


def in_use(naming: Naming, page: Int32 | slice) -> Naming:
    """With only the names of these pages. Other pages get -1."""
    return naming.only(np.flatnonzero(_are_used(naming, page)))


def in_order(naming: Naming, first: NDArray[np.bool_] | None = None) -> Naming:
    """With its names in alphabetical order, or only those that are to come `first`."""
    first = np.ones(len(naming.names), bool) if first is None else first
    names = taken(naming.names, first).raw()
    order = np.flatnonzero(first)[sorted(range(len(names)), key=names.__getitem__)]
    return naming.only(np.append(order, np.flatnonzero(~first)))


def _are_used(naming: Naming, page: Int32 | slice) -> NDArray[np.bool_]:
    viewed = np.zeros(len(naming.ids), bool)
    used = np.zeros(len(naming.names), bool)
    viewed[page] = True
    used[naming.ids[viewed]] = True
    return used
