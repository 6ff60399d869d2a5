"""Randomness: a fit's settings, its random streams, and samples of users' views."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from timeclust.runtime.statistics import TO_DESCRIBE
from timeclust.store.record import Int64
from timeclust.store.summary import Counts, Halves, Summary

# A sample of users is thinned, or made smaller, to hold about this many views or counts.
MOST_SAMPLED_COUNTS = 200_000


class Stream(IntEnum):
    """What random numbers are drawn for. Changing a value changes every seed's results."""

    SILHOUETTE = 0
    CHOOSING_K = 1
    VIEWS = 2
    SHUFFLES_FOR_ALPHA = 3
    STABILITY = 4
    REFITS = 5
    SHUFFLES_FOR_CHANCE = 6
    FOLDS_FOR_K = 7
    SPLITS = 8
    GROWING = 9
    POLISHING = 10
    SCORING = 11
    FITTED_PATHS = 12
    NEW_SEEDS = 13
    JOURNEYS = 14
    OLD_AGAINST_NEW = 15
    FOLDS_FOR_OLD_AGAINST_NEW = 16
    # `metacluster` has other uses for some of these.
    LANDMARKS = POLISHING
    REPRESENTATIVES = NEW_SEEDS
    MEDOIDS = OLD_AGAINST_NEW


@dataclass(frozen=True)
class FitSettings:
    """How hard a fit tries, from which seed, and on how many threads."""

    restarts: int = 5
    seed: int = 0
    init: str = "k-means++"
    jobs: int = 1

    def rng(self, *stream: int) -> np.random.Generator:
        """The random numbers of one task, so that results do not depend on which thread ran it.

        A task is named by a `Stream`, or by k for the restarts of a fit, and then by any numbers of its own.
        """
        return np.random.default_rng([self.seed, *stream])

    def brief(self, restarts: int = 3) -> "FitSettings":
        """Few restarts on one thread, for one of many fits that are themselves spread over threads."""
        return replace(self, restarts=restarts, jobs=1)

    def reseeded(self, number: int) -> "FitSettings":
        """The same settings, with a seed of its own for each `number`."""
        return replace(self, seed=int(self.rng(Stream.NEW_SEEDS, number).integers(1 << 32)))

    def sample(self, n_rows: int, most: int, *stream: int) -> Int64:
        """All the rows, or that many of them, in order."""
        if n_rows <= most:
            return np.arange(n_rows)
        return np.sort(self.rng(*stream).choice(n_rows, most, replace=False))


def sample_views(counts: Counts, settings: FitSettings) -> Counts:
    """A sample of users' counts, with one row for each view. The heaviest users' are thinned to bound the cost."""
    users = settings.sample(int(counts.user[-1]) + 1, TO_DESCRIBE, Stream.VIEWS)
    counts = counts.of_users(users)
    kept = np.minimum(1, MOST_SAMPLED_COUNTS // len(users) / np.bincount(counts.user, counts.views))
    cell = np.arange(len(counts)).repeat(settings.rng(Stream.VIEWS, 1).binomial(counts.views, kept[counts.user]))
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


def halves_of(summary: Summary, settings: FitSettings) -> Halves:
    """Returning users' visits, dealt in turn. Counts that did not come from visits have their views dealt instead."""
    if summary.habit is not None:
        return summary.halves
    views = sample_views(summary.counts, settings)
    user = settings.sample(len(summary.users), TO_DESCRIBE, Stream.VIEWS)[views.user].astype(np.int32)
    return Halves(user, views.page, views.frame, (np.arange(len(views)) % 2).astype(np.uint8))
