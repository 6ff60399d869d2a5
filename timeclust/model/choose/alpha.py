"""Whether pages and times are real aspects of this audience, or noise that clustering would carve up."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from timeclust.model.fit.algorithms import Tables, k_means
from timeclust.model.fit.objective import explained
from timeclust.model.fit.restarts import Search, fit
from timeclust.model.rows import Rows
from timeclust.store.summary import Counts, Summary

SAMPLE_USERS = 3000
SAMPLE_VIEWS = 200_000
LEAST_HABIT, LEAST_Z = 0.05, 3
TEST_K, LEAST_RATIO = 4, 1.1
SHUFFLES = 3


@dataclass(frozen=True)
class Structure:
    pages: bool
    time: bool

    @property
    def alpha(self) -> float:
        return 1.0 if not self.time else 0.5 if self.pages else 0.0


def sample_views(counts: Counts, search: Search) -> Counts:
    """One row per view, for a sample of users. The heaviest users' views are thinned to bound the cost."""
    rng, n_users = search.rng(2), int(counts.user[-1]) + 1
    users = np.sort(rng.choice(n_users, min(n_users, SAMPLE_USERS), replace=False)).astype(np.int32)
    starts, ends = np.searchsorted(counts.user, users), np.searchsorted(counts.user, users, side="right")
    sizes = ends - starts
    counts = counts.take(np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum()))
    user = np.repeat(np.arange(len(users), dtype=np.int32), sizes)
    kept = np.minimum(1, SAMPLE_VIEWS // len(users) / np.bincount(user, counts.views))
    counts = counts.replace(user=user).take(np.repeat(np.arange(len(counts)), rng.binomial(counts.views, kept[user])))
    return counts.replace(views=np.ones(len(counts), np.int32))


def shuffled(views: Counts, rng: np.random.Generator) -> Counts:
    """Each user keeps their number of views, and each page and frame its popularity."""
    return views.replace(page=rng.permutation(views.page), frame=rng.permutation(views.frame))


def pages_are_real(views: Counts, search: Search) -> bool:
    return _beats_chance(views, lambda tables: tables.pages, search)


def find_structure(summary: Summary, views: Counts, search: Search) -> Structure:
    pages = pages_are_real(views, search)
    if summary.habit is None:
        return Structure(pages, _beats_chance(views, lambda tables: tables.time, search))
    # One visit's views share a time, so shuffling single views would make any log's times look real.
    return Structure(pages, summary.habit.score >= LEAST_HABIT and summary.habit.z >= LEAST_Z)


def _beats_chance(views: Counts, aspect: Callable[[Tables], Rows], search: Search) -> bool:
    real = aspect(Tables(views, "profile"))
    fakes = [aspect(Tables(shuffled(views, search.rng(3, number)), "profile")) for number in range(SHUFFLES)]
    # With as many clusters as features, even shuffled views are explained almost whole.
    k = min(TEST_K, real.n_rows, real.n_features)
    score, *chance = (explained(rows, fit(k_means(rows), k, search.brief()).labels) for rows in (real, *fakes))
    # On few users chance itself varies, so the margin grows with its spread.
    return bool(
        score > 1e-9 and score >= max(LEAST_RATIO * np.mean(chance), np.mean(chance) + 3 * np.std(chance, ddof=1))
    )
