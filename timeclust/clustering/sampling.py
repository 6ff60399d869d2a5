"""The settings of a fit's search: restarts, threads and random numbers.

Single views of a sample of users, to shuffle or to deal into halves.
"""

from dataclasses import dataclass, replace

import numpy as np

from timeclust.store.record import Int64
from timeclust.store.summary import Counts, Halves, Summary


@dataclass(frozen=True)
class Search:
    restarts: int = 5
    seed: int = 0
    init: str = "k-means++"
    jobs: int = 1

    def rng(self, *purpose: int) -> np.random.Generator:
        """The random stream for one purpose. Each task has its own, so results do not depend on which thread ran it."""
        return np.random.default_rng([self.seed, *purpose])

    def brief(self, restarts: int = 3) -> "Search":
        """Few restarts on one thread, for one of many fits that are themselves spread over threads."""
        return replace(self, restarts=restarts, jobs=1)

    def reseeded(self, number: int) -> "Search":
        return replace(self, seed=int(self.rng(13, number).integers(1 << 32)))

    def sample(self, n_rows: int, most: int, *purpose: int) -> Int64:
        """All the rows, or that many of them, in order."""
        return np.sort(self.rng(*purpose).choice(n_rows, most, replace=False)) if most < n_rows else np.arange(n_rows)


SAMPLE_USERS = 3000
SAMPLE_VIEWS = 200_000


def sample_views(counts: Counts, search: Search) -> Counts:
    """A sample of users' counts, with one row for each view. The heaviest users' are thinned to bound the cost."""
    users = search.sample(int(counts.user[-1]) + 1, SAMPLE_USERS, 2)
    counts = counts.of_users(users)
    kept = np.minimum(1, SAMPLE_VIEWS // len(users) / np.bincount(counts.user, counts.views))
    cell = np.arange(len(counts)).repeat(search.rng(2, 1).binomial(counts.views, kept[counts.user]))
    views = counts.take(cell)
    number = np.arange(len(cell)) - np.searchsorted(cell, cell)
    return views.replace(
        views=np.ones(len(cell), np.int32),
        readings=(views.readings / views.views).astype(np.float32),
        visits=(number < views.visits).astype(np.int32),
    )


def shuffled(views: Counts, rng: np.random.Generator) -> Counts:
    """Shuffle pages and frames among the views. Each user, page and frame keeps its number of views."""
    return views.replace(page=rng.permutation(views.page), frame=rng.permutation(views.frame))


def halves_of(summary: Summary, search: Search) -> Halves:
    """Returning users' visits, dealt in turn. Counts that did not come from visits have their views dealt instead."""
    if summary.habit is not None:
        return summary.halves
    views = sample_views(summary.counts, search)
    user = search.sample(len(summary.users), SAMPLE_USERS, 2)[views.user].astype(np.int32)
    return Halves(user, views.page, views.frame, (np.arange(len(views)) % 2).astype(np.uint8))
