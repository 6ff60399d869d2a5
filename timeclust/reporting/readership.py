"""Which pages each group of users reads, and which of them set it apart."""

import itertools
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.topics import is_telling, topics_in, topics_of_pages
from timeclust.reporting.findings import PageMark
from timeclust.store.clusters import Clusters
from timeclust.store.record import Floats, Int32, Int64, Strings, distinct_rows, run_starts
from timeclust.store.summary import Summary
from timeclust.summary.page_names import are_leftovers

MOST_MARKS = 6


class Readership:
    """How many members of each group read each page, held sparsely. A group is a place in `ids`."""

    def __init__(self, member_ids: Int32, member: Int32, page: Int32, pages: Strings) -> None:
        """`member` and `page` have one entry for each member and page that they read."""
        sizes = np.bincount(member_ids)
        self.ids = np.flatnonzero(sizes)
        self.sizes = sizes[self.ids]
        self.member_ids = member_ids
        self.member = member
        self.page = page
        self.pages = pages
        self.is_leftovers = are_leftovers(pages)
        id_, read, self.readers = distinct_rows(member_ids[member], page)
        # Group × number of pages + page, sorted.
        self.cells = np.searchsorted(self.ids, id_) * len(pages) + read

    @classmethod
    def of_clusters(cls, clusters: Clusters) -> "Readership":
        counts = clusters.summary.counts
        first = run_starts(counts.user, counts.page)
        return cls(clusters.labels, counts.user[first], counts.page[first], clusters.summary.shown_pages)

    @classmethod
    def of_states(cls, clusters: Clusters) -> "Readership":
        """A user is a member of a state once for each window that they spent in it."""
        return cls(clusters.states.state, *state_readings(clusters), clusters.summary.shown_pages)

    @cached_property
    def overall(self) -> Floats:
        """The share of all members who read each page."""
        return np.bincount(self.cells % len(self.pages), self.readers, len(self.pages)) / self.sizes.sum()

    def shares(self, group: int) -> Floats:
        """The share of a group who read each page."""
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
        pages = np.flatnonzero(is_telling(shares, shares, others, size, n_others) & ~self.is_leftovers)
        excess = shares[pages] - self.overall[pages]
        return pages[np.argsort(-excess, kind="stable")][:most]

    def marks(self, group: int) -> list[PageMark]:
        """The first few telling pages."""
        return self._marks(self.shares(group), self.telling_pages(group, MOST_MARKS))

    def most_read(self, *groups: int) -> list[PageMark]:
        """The first few of the pages that most members of these groups read."""
        sizes = self.sizes[list(groups)]
        shares = sizes / sizes.sum() @ np.array([self.shares(group) for group in groups])
        return self._marks(shares, largest(np.where(self.is_leftovers, 0, shares), MOST_MARKS))

    def named(self, names: dict[int, str], member_ids: Int32) -> dict[int, list[PageMark]]:
        """For each id, the pages and folders that its name gives. `member_ids` may be those of another grouping."""
        topics, topics_of = topics_of_pages(self.pages.tolist())
        given = topics_in(names, topics)
        wanted = sorted(set(itertools.chain(*given.values())))
        holds = np.logical_or.reduce(topics_of == np.array(wanted, int)[:, None, None], axis=2)
        readers = dict(zip(wanted, self._readers_of(holds), strict=True))
        sizes = np.bincount(member_ids)

        def mark(id_: int, number: int) -> PageMark:
            share = float(np.count_nonzero(member_ids[readers[number]] == id_) / sizes[id_])
            overall = len(readers[number]) / len(member_ids)
            topic = topics[number]
            return PageMark(page=topic.path, share=share, lift=share / (overall or 1), is_folder=topic.is_folder)

        return {id_: [mark(id_, number) for number in numbers] for id_, numbers in given.items()}

    def leftovers(self) -> Floats:
        """The share of each group who read leftovers."""
        (readers,) = self._readers_of(self.is_leftovers[None])
        return np.bincount(self.member_ids[readers], minlength=self.ids[-1] + 1)[self.ids] / self.sizes

    def _readers_of(self, holds: NDArray[np.bool_]) -> list[Int32]:
        """For each row of marked pages, the members who read any of them."""
        from scipy.sparse import csr_array

        rows = np.flatnonzero(np.logical_or.reduce(holds)[self.page])
        shape = (len(self.pages), len(self.member_ids))
        read = csr_array(holds) @ csr_array((np.ones(len(rows), bool), (self.page[rows], self.member[rows])), shape)
        return [read.indices[start:stop] for start, stop in itertools.pairwise(read.indptr)]

    def _marks(self, shares: Floats, pages: Int64) -> list[PageMark]:
        return [
            PageMark(page=self.pages[page], share=float(shares[page]), lift=float(shares[page] / self.overall[page]))
            for page in pages
        ]


def largest(figures: Floats | Int64, most: int | None) -> Int64:
    """The places of the largest few that are not 0, in order."""
    return np.argsort(-figures, kind="stable")[: np.count_nonzero(figures)][:most]


def state_readings(clusters: Clusters) -> tuple[Int32, Int32]:
    """For each user's reading of a page in a window, its row of the states and its page."""
    counts = clusters.summary.counts
    states = clusters.states
    first = run_starts(counts.user, counts.page, counts.window)
    n_windows = np.int64(len(clusters.summary.windows))
    row = np.searchsorted(
        states.user * n_windows + states.window, counts.user[first] * n_windows + counts.window[first]
    )
    return row.astype(np.int32), counts.page[first]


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
