"""The figures on each cluster's card, for the reports and for `export clusters`.

What sets each group of users apart: its pages and its times.

An order for the clusters' cards in which those that read the same parts of the site sit together.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timeclust.clustering.names import frame_shares
from timeclust.people.filters import page_pattern
from timeclust.reporting.findings import MOST_DRAWN, Cluster, PageMark
from timeclust.reporting.names import GivenNames
from timeclust.runtime.statistics import stands_out
from timeclust.store.clusters import Clusters
from timeclust.store.record import Floats, Int32, Int64, Strings, distinct_rows, run_starts
from timeclust.store.summary import Hint, Summary
from timeclust.summary.page_names import DEEPEST_FOLD

MOST_MARKS = 6


@dataclass
class Readership:
    """How many members of each group read each page, held sparsely."""

    ids: Int64
    sizes: Int64
    pages: Strings
    cells: Int64  # group × number of pages + page, sorted.
    readers: Int64

    @classmethod
    def of(cls, member_ids: Int32, reader_ids: Int32, page: Int32, pages: Strings) -> "Readership":
        """`reader_ids` and `page` have one entry for each member and page that they read."""
        sizes = np.bincount(member_ids)
        ids = np.flatnonzero(sizes)
        id_, read, readers = distinct_rows(reader_ids, page)
        return cls(ids, sizes[ids], pages, np.searchsorted(ids, id_) * len(pages) + read, readers)

    @classmethod
    def of_clusters(cls, clusters: Clusters) -> "Readership":
        counts = clusters.summary.counts
        first = run_starts(counts.user, counts.page)
        return cls.of(
            clusters.labels, clusters.labels[counts.user[first]], counts.page[first], clusters.summary.shown_pages
        )

    @classmethod
    def of_states(cls, clusters: Clusters) -> "Readership":
        state, _, page = state_readings(clusters)
        return cls.of(clusters.states.state, state, page, clusters.summary.shown_pages)

    @cached_property
    def overall(self) -> Floats:
        return np.bincount(self.cells % len(self.pages), self.readers, len(self.pages)) / self.sizes.sum()

    def shares(self, group: int) -> Floats:
        start, end = np.searchsorted(self.cells, [group * len(self.pages), (group + 1) * len(self.pages)])
        return (
            np.bincount(self.cells[start:end] % len(self.pages), self.readers[start:end], len(self.pages))
            / self.sizes[group]
        )

    def telling_pages(self, group: int, most: int) -> Int64:
        """The pages that members read more than the rest do, beyond chance; the largest excess first."""
        size = self.sizes[group]
        n_others = self.sizes.sum() - size
        if not n_others:
            return np.zeros(0, np.int64)
        shares = self.shares(group)
        others = (self.overall * self.sizes.sum() - shares * size) / n_others
        variance = self.overall * (1 - self.overall) * (1 / size + 1 / n_others)
        pages = np.flatnonzero(stands_out(shares, others, len(self.pages), variance))
        excess = shares[pages] - self.overall[pages]
        return pages[np.argsort(-excess, kind="stable")][:most]

    def marks(self, group: int) -> list[PageMark]:
        return self._marks(group, self.telling_pages(group, MOST_MARKS))

    def most_read(self, group: int) -> list[PageMark]:
        shares = self.shares(group)
        return self._marks(group, np.argsort(-shares, kind="stable")[: min(MOST_MARKS, np.count_nonzero(shares))])

    def _marks(self, group: int, pages: Int64) -> list[PageMark]:
        shares = self.shares(group)
        return [
            PageMark(page=self.pages[page], share=float(shares[page]), lift=float(shares[page] / self.overall[page]))
            for page in pages
        ]


def state_readings(clusters: Clusters) -> tuple[Int32, Int32, Int32]:
    """The state, window and page of each user's reading of a page in a window."""
    counts = clusters.summary.counts
    states = clusters.states
    first = run_starts(counts.user, counts.page, counts.window)
    n_windows = np.int64(len(clusters.summary.windows))
    row = np.searchsorted(
        states.user * n_windows + states.window, counts.user[first] * n_windows + counts.window[first]
    )
    return states.state[row], counts.window[first], counts.page[first]


def page_vectors(summary: Summary, users: Int64, pages: Int64) -> Floats:
    """These users' rows of PV, at these pages."""
    counts = summary.counts
    bounds = zip(
        *(np.searchsorted(counts.user, users.astype(np.int32), side) for side in ("left", "right")), strict=True
    )
    rows = [
        np.bincount(counts.page[start:end], counts.views[start:end], len(summary.pages))[pages] for start, end in bounds
    ]
    return np.array(rows, float).reshape(len(users), len(pages))


def evenly(items: Int64, most: int) -> Int64:
    """At most that many, spread from first to last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]


# A cluster may be robots if this many members, and this share of them, fetch no asset where most others do.
FEWEST_ASSETLESS = 10
MOSTLY = 0.8


def cluster_cards(clusters: Clusters, readership: Readership, given: GivenNames, show_users: bool) -> list[Cluster]:
    summary = clusters.summary
    labels = clusters.labels
    ids = readership.ids
    rhythms = frame_shares(summary.counts, np.searchsorted(ids, labels), len(ids), len(summary.frames))
    views = np.bincount(labels[summary.counts.user], summary.counts.views)
    return [
        Cluster(
            id=id_,
            name=given.get(("cluster", id_)) or clusters.groups.names[id_],
            size=int(readership.sizes[group]),
            share=float(readership.sizes[group] / len(labels)),
            pages=readership.marks(group),
            top_pages=readership.most_read(group),
            view_share=float(views[id_] / views.sum()),
            stability=clusters.trust.stability[id_],
            when=clusters.groups.times.get(id_, "no particular time"),
            frames=dict(zip(summary.frames, rhythms[group].tolist(), strict=True)),
            users=[summary.users[user] for user in np.flatnonzero(labels == id_)] if show_users else None,
        )
        for group, id_ in enumerate(ids.tolist())
    ]


def assetless_hints(clusters: Clusters, cards: list[Cluster]) -> list[Hint]:
    assetless = clusters.summary.assetless
    counts = np.bincount(clusters.labels, assetless).astype(int) if len(assetless) else None
    suspects = [
        card for card in cards if counts is not None and counts[card.id] >= max(FEWEST_ASSETLESS, MOSTLY * card.size)
    ]
    others = ~np.isin(clusters.labels, [card.id for card in suspects])
    if counts is None or 2 * assetless[others].sum() >= others.sum():
        return []
    return [
        Hint.to_set(
            f'{counts[card.id]:,} of the {card.size:,} users in cluster {card.id}, "{card.name}", fetched no image, '
            "style or script, as most others did. They may be robots, or readers of a file or a bare page.",
            "exclude_page",
            _own_pages(card, clusters.summary) or ["PATTERN"],
        )
        for card in suspects
    ]


def _own_pages(card: Cluster, summary: Summary) -> list[str]:
    """Patterns for the pages that few others read. A category or a fold, as a pattern, would take others."""
    pages = [mark.page for mark in card.pages if mark.lift * card.share >= MOSTLY and not re.search("[*:]", mark.page)]
    return [] if summary.options.get("categories") else list(map(page_pattern, pages))


def related_order(cards: list[Cluster]) -> list[int]:
    """The ids, with related clusters together: the leaves of an average-linkage tree, its larger branches first."""
    drawn = cards[:MOST_DRAWN]
    if len(drawn) < 2:
        return [card.id for card in cards]
    from scipy.cluster.hierarchy import linkage

    weights = [_folders(card) for card in drawn]
    folders = sorted(set().union(*weights))
    vectors = np.array([[own[folder] for folder in folders] for own in weights])
    # Row i of the linkage joins two earlier branches into branch number len(drawn) + i.
    branches = [[card] for card in drawn]
    for pair in linkage(vectors, "average", "cosine")[:, :2].astype(int):
        first, second = sorted((branches[place] for place in pair), key=lambda branch: (-branch[0].size, branch[0].id))
        branches.append(first + second)
    return [card.id for card in branches[-1] + cards[MOST_DRAWN:]]


def _folders(cluster: Cluster) -> Counter[str]:
    """Weights for its most read pages and the folders above them, as deep as pages are folded."""
    weights: Counter[str] = Counter()
    for mark in cluster.top_pages:
        parts = mark.page.strip("/*").split("/", DEEPEST_FOLD)
        weights.update(dict.fromkeys(("/".join(parts[: depth + 1]) for depth in range(len(parts))), mark.share))
    return weights
