"""The candidate methods for recommending. Each is a weighted mixture of the same clues."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from timeclust.advice.groups import LIKELY_CLUSTERS, NO_GROUP, Grouping
from timeclust.advice.options import LIST_LENGTH
from timeclust.advice.top_pages import Cases, Library, Lists
from timeclust.advice.views import Flags, Trail
from timeclust.runtime.jit import kernel
from timeclust.runtime.workers import on_threads
from timeclust.store.events import DAY
from timeclust.store.record import Floats, Int32, Int64

# Counts come from at most this many of the latest views, which bounds the cost and follows a changing site.
LEARNT_VIEWS = 1_000_000
_NEARBY = 3

# Each clue: the lists that it reads, and how many views back its page is.
CLUES = {
    "popularity": ("popularity", 0),
    "frame": ("frame", 0),
    "cluster": ("cluster", 0),
    "metacluster": ("metacluster", 0),
    "next": ("next", 0),
    "next in folder": ("next in folder", 0),
    "next in cluster": ("next in cluster", 0),
    "next after pair": ("next after pair", 0),
    # A reader who goes back is not logged again, so the next page often follows an earlier one.
    **{f"next from {back} back": ("next", back) for back in (1, 2)},
    **{f"nearby {back} back": ("nearby", back) for back in range(3)},
}
_BY_CLUSTER = ("cluster", "next in cluster")
# A case has a slot for each clue, or one for each of its likely clusters.
_SLOTS = [
    (clue, kind, back, rank)
    for clue, (kind, back) in enumerate(CLUES.values())
    for rank in range(LIKELY_CLUSTERS if kind in _BY_CLUSTER else 1)
]


def mixture(weights: dict[str, float]) -> Floats:
    """A weight for each of CLUES. Popularity always has a little, to fill the places that the others leave empty."""
    return np.array([({"popularity": 1e-6} | weights).get(clue, 0.0) for clue in CLUES])


# Simplest first, which is the order in which ties are settled.
PLAIN_METHODS = {
    "popularity": mixture({"popularity": 1}),
    "next_page": mixture({"next": 1}),
    "co_visitation": mixture({f"nearby {back} back": 0.5**back for back in range(3)}),
    "cluster": mixture({"cluster": 1}),
    "metacluster": mixture({"metacluster": 1}),
}


@dataclass(frozen=True, eq=False)
class _Context:
    """What is known at each view of a trail, as the keys of each kind of list."""

    trail: Trail
    metacluster: Int32  # Each user's.

    def page(self, views: Int64, back: int) -> Int64:
        """The page that many views earlier in the same visit, or -1."""
        pages = np.empty(len(views), np.int64)
        _look_back(self.trail.views.page, self.trail.follows, views, back, pages)
        return pages

    def key(self, kind: str, views: Int64, cluster: Int32, back: int = 0) -> Int64:
        """Each view's key among the lists of that kind, or one below zero. `cluster` has an entry for each view."""
        if kind in ("frame", "cluster"):
            return (self.trail.frame[views] if kind == "frame" else cluster).astype(np.int64)
        if kind == "metacluster":
            return self.metacluster[self.trail.views.user[views]].astype(np.int64)
        if kind == "popularity":
            return np.zeros(len(views), np.int64)
        page = self.page(views, back)
        if kind == "next in folder":
            return self.trail.folder[page].astype(np.int64)
        if kind == "next in cluster":
            return page + cluster.astype(np.int64) * len(self.trail.pages)
        if kind == "next after pair":
            return page + (self.page(views, 1) + 1) * len(self.trail.pages)
        return page


class Recommender:
    """The lists that the clues read, counted from `trail` alone. Given `weights`, it serves only that mixture."""

    def __init__(
        self, trail: Trail, grouping: Grouping, allowed: Flags, jobs: int, weights: Floats | None = None
    ) -> None:
        self.grouping = grouping
        self.allowed = allowed
        self.slots = [slot for slot in _SLOTS if weights is None or weights[slot[0]] > 0]
        kinds = list(dict.fromkeys(kind for _, kind, _, _ in self.slots))
        self.by_cluster = any(kind in _BY_CLUSTER for kind in kinds)
        if len(trail) > LEARNT_VIEWS:
            trail = trail.take(trail.views.time >= np.partition(trail.views.time, -LEARNT_VIEWS)[-LEARNT_VIEWS])
        cluster = grouping.of_views(trail, jobs) if self.by_cluster else np.full(len(trail), NO_GROUP, np.int32)
        examples = _examples(_Context(trail, grouping.metacluster), cluster)
        counted = on_threads(lambda kind: Lists.count(*examples[kind](), allowed, LIST_LENGTH), kinds, jobs)
        self.lists = dict(zip(kinds, counted, strict=True))
        self.library = Library.of(list(self.lists.values()))

    def cases(self, trail: Trail, views: Int64) -> Cases:
        """The lists that apply just after each of these views."""
        context = _Context(trail, self.grouping.metacluster)
        shape = (len(views), len(self.slots))
        sizes = [len(lists.keys) for lists in self.lists.values()]
        first_row = dict(zip(self.lists, np.cumsum([0, *sizes]).tolist(), strict=False))
        table = np.empty(shape, np.int32)
        shares = np.ones(shape, np.float32)
        clusters, chances = self.grouping.after(trail, views if self.by_cluster else views[:0])
        for slot, (_, kind, back, rank) in enumerate(self.slots):
            table[:, slot] = self.lists[kind].find(context.key(kind, views, clusters[:, rank], back), first_row[kind])
            if kind in _BY_CLUSTER:
                shares[:, slot] = chances[:, rank]
        clues = np.array([clue for clue, *_ in self.slots])
        return Cases(trail.views.user, trail.views.page, views, table, shares, clues)


def _examples(context: _Context, cluster: Int32) -> dict[str, Callable[[], tuple[Int64, Int32]]]:
    """For each kind of list, how to get the keys and pages to count."""
    trail = context.trail
    page = context.trail.views.page
    new = np.flatnonzero(trail.is_new)
    new_steps = np.flatnonzero(trail.is_new & trail.follows)

    def at(kind: str, views: Int64, before: int = 0) -> tuple[Int64, Int32]:
        return context.key(kind, views - before, cluster[views]), page[views]

    def moved_on() -> Int64:
        """The views of pages that were new to a user half a day or more after they first came."""
        came = trail.views.time[trail.user_starts[:-1]].repeat(np.diff(trail.user_starts))
        return np.flatnonzero(trail.is_new & (trail.views.time >= came + DAY // 2))

    def nearby() -> tuple[Int64, Int32]:
        keys = np.empty(2 * _NEARBY * len(new_steps), np.int64)
        pages = np.empty(2 * _NEARBY * len(new_steps), np.int32)
        n_pairs = _pair_nearby(page, trail.follows, new_steps, keys, pages)
        return keys[:n_pairs], pages[:n_pairs]

    return {
        "popularity": lambda: at("popularity", new),
        "frame": lambda: at("frame", new_steps),
        "cluster": lambda: at("cluster", new),
        "metacluster": lambda: at("metacluster", moved_on()),
        "next": lambda: at("next", np.flatnonzero(trail.follows), before=1),
        "next in folder": lambda: at("next in folder", new_steps, before=1),
        "next in cluster": lambda: at("next in cluster", new_steps, before=1),
        "next after pair": lambda: at("next after pair", new_steps, before=1),
        "nearby": nearby,
    }


@kernel
def _look_back(page: Int32, follows: Flags, views: Int64, back: int, out: Int64) -> None:
    for at, view in enumerate(views):
        in_visit = True
        for step in range(back):
            in_visit &= follows[max(view - step, 0)]
        out[at] = page[view - back] if in_visit else -1


@kernel
def _pair_nearby(page: Int32, follows: Flags, views: Int64, keys: Int64, pages: Int32) -> int:
    """Pair each view's page, both ways round, with the few before it in its visit. Return the number of pairs."""
    n_pairs = 0
    for view in views:
        earlier = view
        while view - earlier < _NEARBY and follows[earlier]:
            earlier -= 1
            keys[n_pairs] = pages[n_pairs + 1] = page[earlier]
            pages[n_pairs] = keys[n_pairs + 1] = page[view]
            n_pairs += 2
    return n_pairs
