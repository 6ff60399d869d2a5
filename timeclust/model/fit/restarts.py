"""Solving a problem for a given k: restarts on threads, and the best of them."""

from dataclasses import dataclass, replace

import numpy as np

from timeclust.model.fit.algorithms import Problem
from timeclust.model.fit.kmeans import assign, choose_seeds, lloyd
from timeclust.model.fit.objective import Objective
from timeclust.model.search import Search
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32, Int64

PAPER_SWEEPS = 10
MOST_SWEEPS = 100
TOLERANCE = 1e-5
# Restarts only have to find the right basin, which a sample of about this many rows and values shows.
RESTART_ROWS, RESTART_VALUES = 30_000, 4_000_000


@dataclass(frozen=True)
class Fit:
    initial_labels: Int32
    labels: Int32
    initial: float
    final: float


def sample_rows(space: Objective, most_rows: int, most_values: int, rng: np.random.Generator, least: int = 0) -> Int64:
    """All the rows, or as many as fit both bounds, in order."""
    n_values = sum(int(np.sum(rows.ends - rows.starts)) for rows in space.aspects)
    size = max(least, min(most_rows, space.n_rows * most_values // max(1, n_values)))
    if size >= space.n_rows:
        return np.arange(space.n_rows)
    return np.sort(rng.choice(space.n_rows, size, replace=False))


def fit(problem: Problem, k: int, search: Search) -> Fit:
    objective = problem.objective
    sample = sample_rows(objective, RESTART_ROWS, RESTART_VALUES, search.rng(k), least=200 * k)
    sampled = len(sample) < objective.n_rows and not problem.as_published
    small = problem.take(sample) if sampled else problem

    def restart(number: int) -> tuple[float, int, Int64, Int32, Int32]:
        start = small.starts[number % len(small.starts)]
        seeds = choose_seeds(start, k, search.init, search.rng(k, number + 1))
        initial = assign(start, start.as_centres(seeds))
        if problem.as_published:
            initial = lloyd(start, initial)
        if problem.as_published and search.init != "random":
            # Lloyd's method stops where single moves still gain, and that gain is not the other aspect's.
            initial = start.reassign(initial, MOST_SWEEPS, 0, relative=False)
        labels = _reassign(small, initial)
        return small.objective.value(labels), number, seeds, initial, labels

    final, number, seeds, initial, labels = min(on_threads(restart, range(search.restarts), search.jobs))
    if sampled:
        start = problem.starts[number % len(problem.starts)]
        initial = assign(start, start.as_centres(sample[seeds]))
        space = replace(small.objective.near(labels), aspects=objective.aspects, weights=objective.weights)
        labels = _reassign(problem, assign(space, small.objective.centres(labels, k)))
        final = objective.value(labels)
    return Fit(initial, labels, objective.value(initial), final)


def refit(problem: Problem, initial: Int32) -> Fit:
    """Carry on from labels that leave no cluster empty."""
    labels = _reassign(problem, initial)
    return Fit(initial, labels, problem.objective.value(initial), problem.objective.value(labels))


def _reassign(problem: Problem, labels: Int32) -> Int32:
    sweeps = PAPER_SWEEPS if problem.as_published else MOST_SWEEPS
    return problem.objective.reassign(labels, sweeps, TOLERANCE, relative=not problem.as_published)
