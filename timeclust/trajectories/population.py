"""The users who are meta-clustered, as vectors: exact where they are few, and by landmarks where they are many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.model.fit.algorithms import Problem, k_means, plain
from timeclust.model.rows import Rows
from timeclust.model.search import Search
from timeclust.runtime.ordering import order_by
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Floats, Int32, Int64
from timeclust.trajectories.medoids import Distances
from timeclust.trajectories.metric import Metric, as_compared
from timeclust.trajectories.vectors import Landmarks, collapse

# Past `most_exact` distinct trajectories, this many users are landmarks and centres are fitted on a sample.
MOST_EXACT, LANDMARKS, FITTED_USERS = 10_000, 256, 20_000
SCORED_USERS, MEDOID_USERS = 2000, 2000
# Medoids are sought among this many distinct trajectories or, past that, as many users.
PAIRED = 5000
_CELLS_AT_ONCE = 1 << 21


@dataclass
class Population:
    """The trajectories of the users who take part, with equal ones collapsed."""

    trajectories: NDArray[Any]
    metric: Metric
    search: Search
    most_exact: int = MOST_EXACT

    def __post_init__(self) -> None:
        self.first, self.distinct = collapse(as_compared(self.trajectories, self.metric.distance))
        # Of users whose trajectories compare as equal, the one who came most often stands for them.
        active = np.count_nonzero(self.trajectories, axis=1).astype(np.int32)
        order = order_by(active)
        self.first[self.distinct[order]] = order
        self.exact = len(self.first) <= self.most_exact

    def sample(self, size: int, purpose: int) -> Int64:
        return self.search.sample(len(self.trajectories), size, purpose)

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks.of(self.trajectories[self.sample(LANDMARKS, 10)], self.metric)

    @cached_property
    def scored(self) -> tuple[Int64, Problem]:
        """A sample of users for silhouettes. Landmarks rank each k as the full vectors do, at a bounded cost."""
        users = self.sample(SCORED_USERS, 11)
        few = len(self.first) <= LANDMARKS
        columns = Landmarks.of(self.trajectories, self.metric) if few else self.landmarks
        return users, k_means(columns.vectors(self.trajectories[users]))

    @property
    def standing_for_all(self) -> tuple[Int64, Int64]:
        """One user for each distinct trajectory, or else a sample, and how many each stands for."""
        users = self.first if self.exact else self.sample(FITTED_USERS, 12)
        return users, np.bincount(self.distinct) if self.exact else np.ones(len(users), np.int64)

    @cached_property
    def fitted(self) -> tuple[Int64, Problem]:
        """One user for each row that k-means runs on, and its problem."""
        users, weights = self.standing_for_all
        rows = self.trajectories[users]
        columns = Landmarks(rows, weights, self.metric) if self.exact else self.landmarks
        return users, k_means(columns.vectors(rows, self.search.jobs), weights.astype(float))

    def extend(self, labels: Int32) -> Int32:
        """Every user's label, from those of the fitted rows."""
        if self.exact:
            return labels[self.distinct]
        users, problem = self.fitted
        vectors, weights = problem.objective.aspects[0], problem.objective.weights
        distinct = self.trajectories[self.first]
        of_distinct = nearest_centres(distinct, self.landmarks, vectors, labels, weights, self.search.jobs)
        of_distinct[self.distinct[users]] = labels
        return of_distinct[self.distinct]

    @cached_property
    def pairwise(self) -> tuple[Int64, Distances]:
        """One user for each distinct trajectory, of all or of a sample, and the distances between those."""
        sampled = self.distinct if len(self.first) <= PAIRED else self.distinct[self.sample(PAIRED, 15)]
        distinct, weights = np.unique(sampled, return_counts=True)
        rows = self.trajectories[self.first[distinct]]
        return self.first[distinct], Distances(self.metric.between(rows, rows, self.search.jobs), weights.astype(float))

    def representative(self, members: Int64) -> int:
        """The member with the least total cost of edits to the others."""
        if not self.exact and len(members) > MEDOID_USERS:
            members = self.search.rng(13).choice(members, MEDOID_USERS, replace=False)
        distinct, weights = np.unique(self.distinct[members], return_counts=True)
        candidates = self.trajectories[self.first[distinct]]
        totals = np.einsum("rc,c->r", self.metric.edits(candidates, candidates, self.search.jobs), weights)
        return int(self.first[distinct[totals.argmin()]])


def nearest_centres(
    trajectories: NDArray[Any], columns: Landmarks, fitted: Rows, labels: Int32, weights: Floats, jobs: int
) -> Int32:
    """The label of each trajectory's nearest centre, among those of the `fitted` vectors."""
    centres = plain(fitted, weights).centres(labels, int(labels.max()) + 1)
    size = max(1, _CELLS_AT_ONCE // len(columns.weights))

    def nearest(start: int) -> Int32:
        return plain(columns.vectors(trajectories[start : start + size])).nearest(centres)[0]

    return np.concatenate(list(on_threads(nearest, range(0, len(trajectories), size), jobs)))
