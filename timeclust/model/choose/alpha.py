"""α for `balanced`, whose product would split real groups on an aspect that is only noise."""

from collections.abc import Callable

import numpy as np

from timeclust.model.fit.algorithms import k_means
from timeclust.model.fit.objective import explained
from timeclust.model.fit.restarts import fit
from timeclust.model.rows import Rows
from timeclust.model.samples import sample_views, shuffled
from timeclust.model.search import Search
from timeclust.model.tables import Tables
from timeclust.store.summary import Counts, Summary

LEAST_HABIT, LEAST_Z = 0.05, 3
TEST_K, LEAST_RATIO = 4, 1.1
SHUFFLES = 3


def balanced_alpha(summary: Summary, search: Search) -> float:
    """Half where both aspects are real, and otherwise the real one alone, or pages if neither is."""
    views = sample_views(summary.counts, search)
    if summary.habit is None:
        keeps_times = _beats_chance(views, lambda tables: tables.time, search)
    else:
        # One visit's views share a time, so shuffling single views would make any log's times look real.
        keeps_times = summary.habit.score >= LEAST_HABIT and summary.habit.z >= LEAST_Z
    return 0.5 * _beats_chance(views, lambda tables: tables.pages, search) if keeps_times else 1.0


def _beats_chance(views: Counts, aspect: Callable[[Tables], Rows], search: Search) -> bool:
    """Whether k-means explains clearly more of an aspect than it does once the views are shuffled."""
    real = aspect(Tables(views, "profile"))
    fakes = [aspect(Tables(shuffled(views, search.rng(3, number)), "profile")) for number in range(SHUFFLES)]
    # With as many clusters as features, even shuffled views are explained almost whole.
    k = min(TEST_K, real.n_rows, real.n_features)
    score, *chance = (explained(rows, fit(k_means(rows), k, search.brief()).labels) for rows in (real, *fakes))
    # On few users chance itself varies, so the margin grows with its spread.
    return bool(
        score > 1e-9 and score >= max(LEAST_RATIO * np.mean(chance), np.mean(chance) + 3 * np.std(chance, ddof=1))
    )
