"""The names that pages are counted under: their own, a category's, or a fold of rare ones."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from timeclust.logs.logins import logins_of
from timeclust.logs.rules.private import without_private_parts
from timeclust.people.urls import pattern_of, without_last_slash
from timeclust.runtime.kernels import kernel
from timeclust.store.events import Events, split_page
from timeclust.store.record import Int32, Int64

DEEPEST_FOLD = 8
RARE_PAGES = "/*"


class Naming(NamedTuple):
    """A name for each of the events' pages."""

    ids: Int32
    names: list[str]

    @classmethod
    def of(cls, names: Iterable[str]) -> "Naming":
        distinct: dict[str, int] = {}
        return cls(np.fromiter((distinct.setdefault(name, len(distinct)) for name in names), np.int32), list(distinct))

    def renamed(self, names: Iterable[str]) -> "Naming":
        """With each name replaced. Names that become equal become one, and -1 stays."""
        new = Naming.of(names)
        return Naming(np.append(new.ids, np.int32(-1))[self.ids], new.names)


def default_min_page_users(n_users: int) -> int:
    return min(50, max(3, n_users // 100))


def own_names(events: Events, merge_sites: bool) -> Naming:
    """/a and /a/ are one page, under the spelling that has more views."""
    pages = events.pages.tolist()
    spelt = Naming.of(split_page(page)[1] if merge_sites else page.removeprefix("www.") for page in pages)
    place = {name: at for at, name in enumerate(spelt.names)}
    pairs = [(name, other) for name in spelt.names if (other := without_last_slash(name)) != name and other in place]
    if not pairs:
        return spelt
    n_views = np.bincount(spelt.ids[events.views.page], minlength=len(place))
    better = dict(sorted(pair, key=lambda name: n_views[place[name]]) for pair in pairs)
    return spelt.renamed(better.get(name, name) for name in spelt.names)


def users_by_name(user: Int32, name: Int32, n_names: int) -> Int64:
    """How many distinct users each name has, from views that are sorted by user."""
    counts = np.zeros(n_names, np.int64)
    _count_users(user, name, np.full(n_names, -1, np.int32), counts)
    return counts


def folds() -> list[Callable[[str], str]]:
    """The steps by which a name is folded, in order."""
    return [pattern_of, *map(_folder_at, range(DEEPEST_FOLD, -1, -1)), lambda name: RARE_PAGES]


def fold(naming: Naming, user: Int32, page: Int32, min_users: int) -> Naming:
    """Fold each name with too few users into its pattern, then upward, until it has enough."""
    for coarser in folds():
        name = naming.ids[page]
        n_users = users_by_name(user, name, len(naming.names))
        rare = (n_users > 0) & (n_users < min_users)
        if not rare.any():
            break
        naming = naming.renamed(
            coarser(each) if too_few else each for each, too_few in zip(naming.names, rare.tolist(), strict=True)
        )
        # A name that has enough users keeps them, so only the others' views need counting again.
        in_rare = rare[name]
        user, page = user[in_rare], page[in_rare]
    return naming


def with_placeholders(naming: Naming, events: Events) -> Naming:
    logins = logins_of(events)
    return naming.renamed(without_private_parts(name, logins) for name in naming.names)


def without_lone_site(naming: Naming, page: Int32) -> Naming:
    """Where the names in use show one site, leave it out. HAProxy, for one, names it only on some lines."""
    used = np.flatnonzero(np.bincount(naming.ids[page], minlength=1))
    sites = {split_page(naming.names[name])[0] for name in used if naming.names[name] != RARE_PAGES}
    return naming.renamed(split_page(name)[1] for name in naming.names) if len(sites - {""}) <= 1 else naming


def in_use(naming: Naming, page: Int32) -> Naming:
    """Only the names that these views have, in alphabetical order. Other pages get -1."""
    used = np.flatnonzero(np.bincount(naming.ids[page], minlength=1)).tolist()
    used.sort(key=naming.names.__getitem__)
    place = np.full(len(naming.names) + 1, -1, np.int32)
    place[used] = np.arange(len(used))
    return Naming(place[naming.ids], [naming.names[name] for name in used])


def _folder_at(depth: int) -> Callable[[str], str]:
    def folder(name: str) -> str:
        parts = name.partition("?")[0].split("/", depth + 1)
        return "/".join([*parts[:-1], "*"]) if len(parts) > depth + 1 else name

    return folder


@kernel
def _count_users(user: Int32, name: Int32, last_user: Int32, counts: Int64) -> None:
    for view in range(len(user)):
        counts[name[view]] += last_user[name[view]] != user[view]
        last_user[name[view]] = user[view]
