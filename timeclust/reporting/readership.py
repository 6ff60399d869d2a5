"""Which pages each group of users reads, and which of them set it apart."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timeclust.clustering.topics import is_telling
from timeclust.reporting.findings import PageMark
from timeclust.store.clusters import Clusters
from timeclust.store.record import Floats, Int32, Int64, Strings, distinct_rows, run_starts
from timeclust.store.summary import Summary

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
        """A user is a member of a state once for each window that they spent in it."""
        state, _, page = state_readings(clusters)
        return cls.of(clusters.states.state, state, page, clusters.summary.shown_pages)

    @cached_property
    def overall(self) -> Floats:
        """The share of all members who read each page."""
        return np.bincount(self.cells % len(self.pages), self.readers, len(self.pages)) / self.sizes.sum()

    def shares(self, group: int) -> Floats:
        """The share of a group who read each page. A group is a place in `ids`."""
        start, end = np.searchsorted(self.cells, [group * len(self.pages), (group + 1) * len(self.pages)])
        readers = np.bincount(self.cells[start:end] % len(self.pages), self.readers[start:end], len(self.pages))
        return readers / self.sizes[group]

    def telling_pages(self, group: int, most: int) -> Int64:
        """The pages that members read more than the rest do, beyond chance; the largest excess first."""
        size = self.sizes[group]
        n_others = self.sizes.sum() - size
        if not n_others:
            return np.zeros(0, np.int64)
        shares = self.shares(group)
        others = np.maximum(self.overall * self.sizes.sum() - shares * size, 0) / n_others
        # A member's figure for a page is 1 or 0, and so is its square.
        pages = np.flatnonzero(is_telling(shares, shares, others, size, n_others))
        excess = shares[pages] - self.overall[pages]
        return pages[np.argsort(-excess, kind="stable")][:most]

    def marks(self, group: int) -> list[PageMark]:
        """The first few telling pages."""
        return self._marks(group, self.telling_pages(group, MOST_MARKS))

    def most_read(self, group: int) -> list[PageMark]:
        """The first few of the pages that most members read."""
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
    """These users' views of these pages: rows of the first paper's PV table."""
    counts = summary.counts
    starts = np.searchsorted(counts.user, users.astype(np.int32), "left")
    ends = np.searchsorted(counts.user, users.astype(np.int32), "right")
    bounds = zip(starts, ends, strict=True)
    rows = [
        np.bincount(counts.page[start:end], counts.views[start:end], len(summary.pages))[pages] for start, end in bounds
    ]
    return np.array(rows, float).reshape(len(users), len(pages))


def evenly(items: Int64, most: int) -> Int64:
    """At most that many, spread from first to last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
