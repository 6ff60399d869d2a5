"""The candidate methods for recommending. Each is a weighted mixture of the same clues."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from timeclust.advice.groups import LIKELY_CLUSTERS, Grouping
from timeclust.advice.lists import Cases, Library, Lists
from timeclust.advice.options import LIST_LENGTH
from timeclust.advice.trail import Flags, Trail
from timeclust.runtime.workers import on_threads
from timeclust.store.events import DAY
from timeclust.store.record import Floats, Int32, Int64, run_starts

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
    """Popularity fills any places that the clues leave empty."""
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
        in_visit = np.ones(len(views), bool)
        for step in range(back):
            in_visit &= self.trail.follows[np.maximum(views - step, 0)]
        return np.where(in_visit, self.trail.views.page[np.maximum(views - back, 0)], -1).astype(np.int64)

    def key(self, kind: str, views: Int64, cluster: Int32, back: int = 0) -> Int64:
        """`cluster` has one for each of `views`. A key below zero has no list."""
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
    """Counts what followed what in `trail`, and nowhere else."""

    def __init__(self, trail: Trail, grouping: Grouping, allowed: Flags, jobs: int) -> None:
        self.grouping, self.allowed = grouping, allowed
        if len(trail) > LEARNT_VIEWS:
            trail = trail.take(trail.views.time >= np.partition(trail.views.time, -LEARNT_VIEWS)[-LEARNT_VIEWS])
        examples = _examples(_Context(trail, grouping.metacluster), grouping.of_views(trail))

        def count(kind: str) -> Lists:
            key, page = examples[kind]()
            return Lists.count(key[key >= 0], page[key >= 0], allowed, LIST_LENGTH)

        self.lists = dict(zip(examples, on_threads(count, examples, jobs), strict=True))
        self.library = Library.of(list(self.lists.values()))

    def cases(self, trail: Trail, views: Int64) -> Cases:
        context, (clusters, chances) = _Context(trail, self.grouping.metacluster), self.grouping.after(trail, views)
        sizes = [len(lists.keys) for lists in self.lists.values()]
        first_row = dict(zip(self.lists, np.cumsum([0, *sizes]).tolist(), strict=False))
        table, shares = np.empty((len(views), len(_SLOTS)), np.int32), np.ones((len(views), len(_SLOTS)), np.float32)
        for slot, (_, kind, back, rank) in enumerate(_SLOTS):
            rows = self.lists[kind].find(context.key(kind, views, clusters[:, rank], back))
            table[:, slot] = np.where(rows >= 0, rows + first_row[kind], -1)
            if kind in _BY_CLUSTER:
                shares[:, slot] = chances[:, rank]
        clues = np.array([clue for clue, *_ in _SLOTS])
        return Cases(trail.views.user, trail.views.page, views, table, shares, clues)


def _examples(context: _Context, cluster: Int32) -> dict[str, Callable[[], tuple[Int64, Int32]]]:
    """For each kind of list, how to get the keys and pages to count."""
    trail, page = context.trail, context.trail.views.page
    new, steps = np.flatnonzero(trail.is_new), np.flatnonzero(trail.follows)
    new_steps = np.flatnonzero(trail.is_new & trail.follows)
    first = run_starts(trail.views.user)
    # What a user moved on to is what was new to them half a day or more after they first came.
    later = trail.views.time >= trail.views.time[first][np.cumsum(first) - 1] + DAY // 2
    moved_on = np.flatnonzero(trail.is_new & later)

    def at(kind: str, views: Int64, before: int = 0) -> Callable[[], tuple[Int64, Int32]]:
        return lambda: (context.key(kind, views - before, cluster[views]), page[views])

    def nearby() -> tuple[Int64, Int32]:
        earlier = np.concatenate([context.page(new_steps, back) for back in range(1, _NEARBY + 1)])
        earlier, after = earlier[earlier >= 0], np.tile(page[new_steps], _NEARBY)[earlier >= 0]
        return np.concatenate([earlier, after]), np.concatenate([after, earlier]).astype(np.int32)

    return {
        "popularity": at("popularity", new),
        "frame": at("frame", new_steps),
        "cluster": at("cluster", new),
        "metacluster": at("metacluster", moved_on),
        "next": at("next", steps, before=1),
        "next in folder": at("next in folder", new_steps, before=1),
        "next in cluster": at("next in cluster", new_steps, before=1),
        "next after pair": at("next after pair", new_steps, before=1),
        "nearby": nearby,
    }
