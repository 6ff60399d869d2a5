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
from timeclust.store.clusters import Exemplars
from timeclust.store.record import Floats, Int32, Int64
from timeclust.trajectories.edit_distance import distances_between
from timeclust.trajectories.vectors import Landmarks, as_compared, collapse

# Past `most_exact` distinct trajectories, this many users are landmarks and centres are fitted on a sample.
MOST_EXACT, LANDMARKS, FITTED_USERS = 10_000, 256, 20_000
SCORED_USERS, MEDOID_USERS = 2000, 2000
_CELLS_AT_ONCE = 1 << 21


@dataclass
class Population:
    """The trajectories of the users who take part, with equal ones collapsed."""

    trajectories: NDArray[Any]
    distance: str
    search: Search
    most_exact: int = MOST_EXACT

    def __post_init__(self) -> None:
        self.first, self.distinct = collapse(as_compared(self.trajectories, self.distance))
        # Of users whose trajectories compare as equal, the one who came most often stands for them.
        active = np.count_nonzero(self.trajectories, axis=1).astype(np.int32)
        order = order_by(active)
        self.first[self.distinct[order]] = order
        self.exact = len(self.first) <= self.most_exact

    def sample(self, size: int, purpose: int) -> Int64:
        return self.search.sample(len(self.trajectories), size, purpose)

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks.of(self.trajectories[self.sample(LANDMARKS, 10)], self.distance)

    @cached_property
    def scored(self) -> tuple[Int64, Problem]:
        """A sample of users for silhouettes. Landmarks rank each k as the full vectors do, at a bounded cost."""
        users = self.sample(SCORED_USERS, 11)
        few = len(self.first) <= LANDMARKS
        columns = Landmarks.of(self.trajectories, self.distance) if few else self.landmarks
        return users, k_means(columns.vectors(self.trajectories[users]))

    @cached_property
    def fitted(self) -> tuple[Int64, Problem]:
        """One user for each row that k-means runs on, and its problem."""
        if not self.exact:
            users = self.sample(FITTED_USERS, 12)
            return users, k_means(self.landmarks.vectors(self.trajectories[users], self.search.jobs))
        everyone = Landmarks(self.trajectories[self.first], np.bincount(self.distinct), self.distance)
        return self.first, k_means(
            everyone.vectors(everyone.trajectories, self.search.jobs), everyone.weights.astype(float)
        )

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

    def exemplars(self, labels: Int32, names: dict[int, str], windows: list[str]) -> Exemplars:
        """What it takes to place other trajectories as these were. `labels` has one for every user."""
        users = self.first if self.exact else self.sample(FITTED_USERS, 12)
        weights = np.bincount(self.distinct) if self.exact else np.ones(len(users), np.int64)
        landmarks = self.trajectories[self.sample(0 if self.exact else LANDMARKS, 10)]
        tables = [table.astype(np.int32).ravel() for table in (self.trajectories[users], landmarks)]
        return Exemplars(windows, names, tables[0], labels[users], weights, tables[1])

    def representative(self, members: Int64) -> int:
        """The member with the least total edit distance to the others."""
        if not self.exact and len(members) > MEDOID_USERS:
            members = self.search.rng(13).choice(members, MEDOID_USERS, replace=False)
        distinct, weights = np.unique(self.distinct[members], return_counts=True)
        candidates = as_compared(self.trajectories[self.first[distinct]], self.distance)
        totals = np.einsum("rc,c->r", distances_between(candidates, candidates, self.search.jobs), weights)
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
