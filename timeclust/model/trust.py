"""How far to trust the clusters: under resampling, against shuffled views, and on visits held out."""

from collections.abc import Callable

import numpy as np

from timeclust.model.choose.alpha import shuffled
from timeclust.model.fit.algorithms import Problem, Tables
from timeclust.model.fit.restarts import Search, fit, sample_rows
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Aspects
from timeclust.store.record import Floats, Int32
from timeclust.store.summary import Counts, Halves

RESAMPLES = 10
RESAMPLED_ROWS, RESAMPLED_VALUES = 4000, 200_000
FEWEST_RETURNING = 30
LEAST_HELD_OUT = 0.015

# Clusters other counts exactly as the real ones were, and gives their tables and labels.
Method = Callable[[Counts], tuple[Tables, Int32]]


def stability(problem: Problem, labels: Int32, search: Search) -> Floats:
    """Each cluster's mean Jaccard similarity to its best match among clusters fitted on resampled users."""
    k, rng = int(labels.max()) + 1, search.rng(4)
    rows = sample_rows(problem.objective, RESAMPLED_ROWS, RESAMPLED_VALUES, rng, least=max(300, 5 * k))
    # A cluster too small for the sample is still compared, through one of its members.
    first = np.full(k, -1)
    first[labels] = np.arange(len(labels))
    compared = np.union1d(rows, first)
    labels = labels[compared]
    space = problem.objective.take(compared).near(labels)

    def similarities(number: int) -> Floats:
        resample = problem.take(search.rng(5, number).choice(problem.objective.n_rows, len(rows)))
        centres = resample.objective.centres(fit(resample, k, search.brief()).labels, k)
        shared = np.bincount(labels * k + space.nearest(centres)[0], minlength=k * k).reshape(k, k)
        return (shared / (shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared)).max(axis=1)

    return np.mean(list(on_threads(similarities, range(RESAMPLES), search.jobs)), axis=0)


def against_chance(method: Method, views: Counts, search: Search) -> tuple[Aspects, Aspects]:
    """R² on the sampled views, and each aspect's when it alone is shuffled."""
    fake = shuffled(views, search.rng(6))
    versions = (views, views.replace(page=fake.page), views.replace(frame=fake.frame))
    real, no_pages, no_time = (tables.explained(labels) for tables, labels in on_threads(method, versions, search.jobs))
    return real, Aspects(no_pages.pages, no_time.time)


def held_out(method: Method, halves: Halves, k: int) -> Aspects | None:
    """R² on one half of each returning user's visits, of clusters fitted on the other half."""
    users, user = np.unique(halves.user, return_inverse=True)
    if len(users) < max(FEWEST_RETURNING, 3 * k):
        return None
    ones = np.ones(len(halves), np.int32)
    views = Counts(user.astype(np.int32), halves.page, ones - 1, halves.frame, ones)
    tables, labels = method(views.take(halves.half == 0))
    scores = Tables(views.take(halves.half == 1), tables.scale).explained(labels)
    # Any k groups explain about (k−1)/(n−1) by chance, so that is taken off.
    chance = (k - 1) / (len(users) - 1)
    return Aspects(*(max(0.0, (score - chance) / (1 - chance)) for score in (scores.pages, scores.time)))


def is_fleeting(held_out: Aspects | None, alpha: float) -> bool:
    """Links make one visit's pages go together on any site. If nothing carries over, that is all there is."""
    return held_out is not None and max(held_out.pages * (alpha > 0), held_out.time * (alpha < 1)) < LEAST_HELD_OUT
