"""The candidate methods for recommending pages.

A signal is one source of suggestions, such as the pages that usually come next. A method is a weight for each signal.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from timeclust.advice.groups import LIKELY_CLUSTERS, NO_GROUP, Grouping
from timeclust.advice.options import LIST_LENGTH
from timeclust.advice.top_pages import Cases, JoinedLists, TopPages
from timeclust.advice.views import Flags, UserViews
from timeclust.runtime.workers import on_threads
from timeclust.store.events import DAY
from timeclust.store.record import Floats, Int32, Int64

# Counts come from at most this many of the latest views, which bounds the cost and follows a changing site.
LEARNT_VIEWS = 1_000_000
_NEARBY = 3

# Each signal: the kind of list that it reads, and how many views back its page is.
SIGNALS = {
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


class _Slot(NamedTuple):
    """A place for one list in a case. A signal has one slot, or one for each of the user's likely clusters."""

    signal: int
    kind: str
    back: int
    cluster_rank: int


_SLOTS = [
    _Slot(signal, kind, back, cluster_rank)
    for signal, (kind, back) in enumerate(SIGNALS.values())
    for cluster_rank in range(LIKELY_CLUSTERS if kind in _BY_CLUSTER else 1)
]


def mixture(weights: dict[str, float]) -> Floats:
    """A weight for each of SIGNALS. Popularity always has a little, to fill the places that the others leave empty."""
    return np.array([({"popularity": 1e-6} | weights).get(signal, 0.0) for signal in SIGNALS])


# Simplest first, which is the order in which ties are settled.
PLAIN_METHODS = {
    "popularity": mixture({"popularity": 1}),
    "next_page": mixture({"next": 1}),
    "co_visitation": mixture({f"nearby {back} back": 0.5**back for back in range(3)}),
    "cluster": mixture({"cluster": 1}),
    "metacluster": mixture({"metacluster": 1}),
}


class Recommender:
    """The lists that the signals read, counted from `views` alone. Given `weights`, it serves only that mixture."""

    def __init__(
        self, views: UserViews, grouping: Grouping, allowed: Flags, jobs: int, weights: Floats | None = None
    ) -> None:
        self.grouping = grouping
        self.allowed = allowed
        self.slots = [slot for slot in _SLOTS if weights is None or weights[slot.signal] > 0]
        kinds = list(dict.fromkeys(slot.kind for slot in self.slots))
        self.by_cluster = any(kind in _BY_CLUSTER for kind in kinds)
        if len(views) > LEARNT_VIEWS:
            views = views.take(views.time >= np.partition(views.time, -LEARNT_VIEWS)[-LEARNT_VIEWS])
        cluster = grouping.of_views(views, jobs) if self.by_cluster else np.full(len(views), NO_GROUP, np.int32)
        examples = _examples(_Keys(views, grouping.metacluster), cluster)
        counted = on_threads(lambda kind: TopPages.count(*examples[kind](), allowed, LIST_LENGTH), kinds, jobs)
        self.top_pages = dict(zip(kinds, counted, strict=True))
        self.joined = JoinedLists.of(list(self.top_pages.values()))

    def cases(self, views: UserViews, rows: Int64) -> Cases:
        """The lists that apply just after each of these rows of `views`."""
        keys = _Keys(views, self.grouping.metacluster)
        sizes = [len(top.keys) for top in self.top_pages.values()]
        first_list = dict(zip(self.top_pages, np.cumsum([0, *sizes[:-1]]).tolist(), strict=True))
        lists = np.empty((len(rows), len(self.slots)), np.int32)
        shares = np.ones(lists.shape, np.float32)
        clusters, chances = self.grouping.after(views, rows if self.by_cluster else rows[:0])
        for column, slot in enumerate(self.slots):
            key = keys.at(slot.kind, rows, clusters[:, slot.cluster_rank], slot.back)
            lists[:, column] = self.top_pages[slot.kind].find(key, first_list[slot.kind])
            if slot.kind in _BY_CLUSTER:
                shares[:, column] = chances[:, slot.cluster_rank]
        return Cases(views.user, views.page, rows, lists, shares, np.array([slot.signal for slot in self.slots]))


@dataclass(frozen=True, eq=False)
class _Keys:
    """What is known at each view, as the key of each kind of list."""

    views: UserViews
    metacluster: Int32  # Each user's.

    def at(self, kind: str, rows: Int64, cluster: Int32, back: int = 0) -> Int64:
        """Each row's key among the lists of that kind, or a negative number. `cluster` has an entry for each row."""
        views = self.views
        if kind == "popularity":
            return np.zeros(len(rows), np.int64)
        if kind == "frame":
            return views.frame[rows].astype(np.int64)
        if kind == "cluster":
            return cluster.astype(np.int64)
        if kind == "metacluster":
            return self.metacluster[views.user[rows]].astype(np.int64)
        page = self._page(rows, back)
        if kind == "next in folder":
            return views.folder[page].astype(np.int64)
        if kind == "next in cluster":
            return page + cluster.astype(np.int64) * len(views.pages)
        if kind == "next after pair":
            return page + (self._page(rows, 1) + 1) * len(views.pages)
        return page

    def _page(self, rows: Int64, back: int) -> Int64:
        """The page that many views earlier in the same visit, or -1."""
        page = self.views.page.take(rows - back, mode="clip").astype(np.int64)
        for step in range(back):
            page = np.where(self.views.follows.take(rows - step, mode="clip"), page, -1)
        return page


def _examples(keys: _Keys, cluster: Int32) -> dict[str, Callable[[], tuple[Int64 | Int32, Int32]]]:
    """For each kind of list, a function that gives the keys and pages to count."""
    views = keys.views
    new = np.flatnonzero(views.is_new)
    new_steps = np.flatnonzero(views.is_new & views.follows)

    def at(kind: str, rows: Int64, before: int = 0) -> tuple[Int64, Int32]:
        return keys.at(kind, rows - before, cluster[rows]), views.page[rows]

    return {
        "popularity": lambda: at("popularity", new),
        "frame": lambda: at("frame", new_steps),
        "cluster": lambda: at("cluster", new),
        "metacluster": lambda: at("metacluster", _later_discoveries(views)),
        "next": lambda: at("next", np.flatnonzero(views.follows), before=1),
        "next in folder": lambda: at("next in folder", new_steps, before=1),
        "next in cluster": lambda: at("next in cluster", new_steps, before=1),
        "next after pair": lambda: at("next after pair", new_steps, before=1),
        "nearby": lambda: _nearby_pairs(views, new_steps),
    }


def _later_discoveries(views: UserViews) -> Int64:
    """The rows of pages that were new to a user half a day or more after they first came."""
    first_came = views.time[views.user_starts[:-1]].repeat(np.diff(views.user_starts))
    return np.flatnonzero(views.is_new & (views.time >= first_came + DAY // 2))


def _nearby_pairs(views: UserViews, rows: Int64) -> tuple[Int32, Int32]:
    """Each row's page paired, both ways round, with the few before it in its visit."""
    earlier = []
    later = []
    for back in range(1, _NEARBY + 1):
        rows = rows[views.follows[rows - back + 1]]
        earlier.append(views.page[rows - back])
        later.append(views.page[rows])
    return np.concatenate(earlier + later), np.concatenate(later + earlier)
