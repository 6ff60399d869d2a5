"""Solving a problem for a given k: restarts on threads, and the best of them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from timeclust.clustering.kmeans.objectives import Objective, Problem
from timeclust.clustering.kmeans.start import assign, choose_seeds, lloyd, merged
from timeclust.clustering.sampling import FitSettings
from timeclust.runtime.statistics import TO_FIT
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32, Int64

# The first paper stops after ten sweeps, or at a gain under TOLERANCE. The other algorithms' tolerance is relative.
PAPER_SWEEPS = 10
MOST_SWEEPS = 100
TOLERANCE = 1e-5
# Restarts only have to find the right basin, which a sample shows. It has about this many values at most.
RESTART_VALUES = 4_000_000
# Spare seeds are tried on one in THINNING of the sample's rows.
MOST_SPARE_SEEDS = 12
SPARE_SWEEPS = 3
THINNING = 3


@dataclass(frozen=True)
class Fit:
    """The labels and the objective's value, at the start of a fit and at its end."""

    initial_labels: Int32
    labels: Int32
    initial: float
    final: float


class _Restart(NamedTuple):
    """One restart's result. They sort best first."""

    value: float
    number: int
    seeds: Int64
    initial: Int32
    labels: Int32


def fit(problem: Problem, k: int, settings: FitSettings) -> Fit:
    """The best of several restarts, beside the labels that it began with."""
    best, labels = _best_restart(problem, k, settings)
    objective = problem.objective
    start = problem.starts[best.number % len(problem.starts)]
    initial = best.initial if len(best.initial) == len(labels) else assign(start, start.as_centres(best.seeds))
    return Fit(initial, labels, objective.value(initial), objective.value(labels))


def fitted_labels(problem: Problem, k: int, settings: FitSettings) -> Int32:
    """The labels of `fit` alone."""
    return _best_restart(problem, k, settings)[1]


def refit(problem: Problem, initial: Int32) -> Fit:
    """Carry on from labels that leave no cluster empty."""
    labels = _reassign(problem, initial)
    return Fit(initial, labels, problem.objective.value(initial), problem.objective.value(labels))


def sample_rows(space: Objective, most_rows: int, most_values: int, rng: np.random.Generator, least: int = 0) -> Int64:
    """All the rows, or as many as fit both bounds, in order."""
    n_values = sum(int(np.sum(rows.ends - rows.starts)) for rows in space.aspects)
    size = max(least, min(most_rows, space.n_rows * most_values // max(1, n_values)))
    if size >= space.n_rows:
        return np.arange(space.n_rows)
    return np.sort(rng.choice(space.n_rows, size, replace=False))


def _best_restart(problem: Problem, k: int, settings: FitSettings) -> tuple[_Restart, Int32]:
    """The best restart, whose labels may be those of a sample, and the labels of all rows that it leads to."""
    objective = problem.objective
    sample = sample_rows(objective, TO_FIT, RESTART_VALUES, settings.rng(k), least=200 * k)
    if len(sample) == objective.n_rows or problem.as_published:
        best = min(on_threads(partial(_restart, problem, k, settings), range(settings.restarts), settings.jobs))
        return best, best.labels
    small = problem.take(sample)
    restart = _restart
    if problem.spare_seeds and settings.init != "random":
        small = replace(small, objective=small.objective.packed())
        restart = _restart_with_spares
    best = min(on_threads(partial(restart, small, k, settings), range(settings.restarts), settings.jobs))
    space = replace(small.objective.linearised(best.labels), aspects=objective.aspects, weights=objective.weights)
    labels = _reassign(problem, assign(space, small.objective.centres(best.labels, k)))
    return best._replace(seeds=sample[best.seeds]), labels


def _restart(problem: Problem, k: int, settings: FitSettings, number: int) -> _Restart:
    """Choose seeds, run k-means from them if the paper does, and reassign."""
    start = problem.starts[number % len(problem.starts)]
    seeds = choose_seeds(start, k, settings.init, settings.rng(k, number + 1))
    initial = assign(start, start.as_centres(seeds))
    if problem.as_published:
        initial = lloyd(start, initial)
    if problem.as_published and settings.init != "random":
        # Lloyd's method stops where single moves still gain, and that gain is not the other aspect's.
        initial = start.reassign(initial, MOST_SWEEPS, 0, relative=False)
    labels = _reassign(problem, initial)
    return _Restart(problem.objective.value(labels), number, seeds, initial, labels)


def _restart_with_spares(problem: Problem, k: int, settings: FitSettings, number: int) -> _Restart:
    """Begin with more than k clusters on some of the rows, merge them down to k, and reassign all rows from there.

    Among sparse rows, k seeds nearly always miss some good clusters, and no single move can start one.
    """
    space = problem.objective
    few = space.take(np.arange(0, space.n_rows, THINNING)).packed()
    seeds = choose_seeds(few, k + min(k, MOST_SPARE_SEEDS), settings.init, settings.rng(k, number + 1))
    labels = few.reassign(assign(few, few.as_centres(seeds)), SPARE_SWEEPS, 0, relative=False)
    labels, kept = merged(few, labels, k)
    initial = assign(space, few.centres(labels, k))
    labels = _reassign(problem, initial)
    return _Restart(space.value(labels), number, seeds[kept] * THINNING, initial, labels)


def _reassign(problem: Problem, labels: Int32) -> Int32:
    sweeps = PAPER_SWEEPS if problem.as_published else MOST_SWEEPS
    return problem.objective.reassign(labels, sweeps, TOLERANCE, relative=not problem.as_published)
