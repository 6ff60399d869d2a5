"""The users who are meta-clustered, as vectors: exact where they are few, and by landmarks where they are many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.model.fit.algorithms import Problem, k_means, plain
from timeclust.model.fit.restarts import Search
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32, Int64
from timeclust.trajectories.edit_distance import distances_between
from timeclust.trajectories.vectors import Landmarks, collapse

# Past `most_exact` distinct trajectories, this many users are landmarks and centres are fitted on a sample.
LANDMARKS, FITTED_USERS = 256, 20_000
SCORED_USERS, MEDOID_USERS = 2000, 2000
_CHUNK = 8192


@dataclass
class Population:
    """The trajectories of the users who take part, with equal ones collapsed."""

    trajectories: NDArray[Any]
    distance: str
    search: Search
    most_exact: int

    def __post_init__(self) -> None:
        self.first, self.distinct = collapse(self.trajectories)
        self.exact = len(self.first) <= self.most_exact

    def sample(self, size: int, purpose: int) -> Int64:
        n_users = len(self.trajectories)
        return np.sort(self.search.rng(purpose).choice(n_users, min(size, n_users), replace=False))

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
        centres = problem.objective.centres(labels, int(labels.max()) + 1)

        def nearest(start: int) -> Int32:
            chunk = self.trajectories[self.first[start : start + _CHUNK]]
            return plain(self.landmarks.vectors(chunk)).nearest(centres)[0]

        of_distinct = np.concatenate(list(on_threads(nearest, range(0, len(self.first), _CHUNK), self.search.jobs)))
        of_distinct[self.distinct[users]] = labels
        return of_distinct[self.distinct]

    def representative(self, members: Int64) -> int:
        """The member with the least total edit distance to the others."""
        if not self.exact and len(members) > MEDOID_USERS:
            members = self.search.rng(13).choice(members, MEDOID_USERS, replace=False)
        distinct, weights = np.unique(self.distinct[members], return_counts=True)
        candidates = self.trajectories[self.first[distinct]]
        totals = np.einsum("rc,c->r", distances_between(candidates, candidates, self.search.jobs), weights)
        return int(self.first[distinct[totals.argmin()]])
