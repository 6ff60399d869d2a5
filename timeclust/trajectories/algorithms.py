"""The two ways to group trajectories: the paper's k-means on vectors of distances, and k-medoids on the distances."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.model.choose import silhouette
from timeclust.model.fit.algorithms import plain
from timeclust.model.fit.kmeans import assign
from timeclust.model.fit.objective import explained
from timeclust.model.fit.restarts import fit, refit
from timeclust.model.numbering import as_labels
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32, Int64
from timeclust.trajectories import medoids
from timeclust.trajectories.population import Population
from timeclust.trajectories.runs import Runs
from timeclust.trajectories.vectors import Landmarks, nearest_among

MEDOID_RESTARTS = 10


class Solution(NamedTuple):
    labels: Int32  # Every user's, from 0, with none unused.
    explained: float
    exemplars: Int64  # The users whose trajectories are stored, for `assign` to compare new ones with.
    weights: Int64  # How many users each exemplar stands for.


@dataclass(frozen=True)
class KMeans:
    population: Population

    @property
    def landmarks(self) -> Int64:
        """The users whom distances are taken to, or none where that is everyone."""
        return np.zeros(0, np.int64) if self.population.exact else self.population.landmark_users

    @property
    def fitted_users(self) -> Int64:
        return self.population.fitted[0]

    def choose_k(self) -> tuple[int, dict[int, float]]:
        return silhouette.choose_k(self.population.scored[1], self.population.search)

    def solve(self, k: int) -> Solution:
        users, problem = self.population.fitted
        return self._solution(fit(problem, min(k, len(users)), self.population.search).labels)

    def carry_on(self, old_ids: Int32, ids: Int32) -> Solution:
        """Refit, starting from each user's earlier id or 0. `ids` are those that some fitted user has."""
        users, problem = self.population.fitted
        known = as_labels(old_ids[users], ids)
        nearest = assign(problem.objective, problem.objective.centres(known, len(ids)))
        return self._solution(refit(problem, np.where(known < 0, nearest, known)).labels)

    def silhouette(self, labels: Int32) -> float:
        users, problem = self.population.scored
        return silhouette.Silhouettes(problem.objective, self.population.search).score(labels[users])

    def _solution(self, fitted: Int32) -> Solution:
        objective = self.population.fitted[1].objective
        share = explained(objective.aspects[0], fitted, objective.weights)
        return Solution(_dense(self.population.extend(fitted)), share, *self.population.standing_for_all)

    @staticmethod
    def place(new: Runs, known: Landmarks, columns: Landmarks, labels: Int32, jobs: int) -> Int32:
        """Each new trajectory's metacluster, from the `labels` of the `known` ones: that of the nearest centre."""
        ids, fitted = np.unique(labels), plain(columns.vectors(known.runs, jobs), known.weights.astype(float))
        return ids[columns.nearest(new, fitted.centres(_dense(labels), len(ids)), jobs)]


@dataclass(frozen=True)
class KMedoids:
    population: Population

    @property
    def landmarks(self) -> Int64:
        return np.zeros(0, np.int64)

    @property
    def fitted_users(self) -> Int64:
        return self.population.pairwise[0]

    def choose_k(self) -> tuple[int, dict[int, float]]:
        distances, search = self.population.pairwise[1], self.population.search

        def attempt(k: int) -> float:
            found = medoids.k_medoids(distances, k, search.brief())
            return medoids.silhouette(distances, medoids.nearest_of(distances, found))

        ks = range(2, min(silhouette.LARGEST_AUTO_K, len(distances.weights)) + 1)
        scores = dict(zip(ks, on_threads(attempt, ks, search.jobs), strict=True))
        return max(scores, key=scores.__getitem__, default=1), scores

    def solve(self, k: int) -> Solution:
        distances, search = self.population.pairwise[1], replace(self.population.search, restarts=MEDOID_RESTARTS)
        return self._solution(medoids.k_medoids(distances, min(k, len(distances.weights)), search))

    def carry_on(self, old_ids: Int32, ids: Int32) -> Solution:
        """Refit, starting from each user's earlier id or 0. `ids` are those that some fitted user has."""
        users, distances = self.population.pairwise
        groups = (np.flatnonzero(old_ids[users] == id_) for id_ in ids)
        start = [
            rows[np.einsum("rc,c->r", distances.matrix[np.ix_(rows, rows)], distances.weights[rows]).argmin()]
            for rows in groups
        ]
        return self._solution(medoids.swapped(distances, np.array(start), eager=False))

    def silhouette(self, labels: Int32) -> float:
        users, distances = self.population.pairwise
        return medoids.silhouette(distances, labels[users])

    def _solution(self, rows: Int64) -> Solution:
        population, (users, distances) = self.population, self.population.pairwise
        chosen, jobs = population.runs_of(users[rows]), population.search.jobs
        labels = _dense(nearest_among(population.runs, chosen, population.metric, jobs))[population.distinct]
        return Solution(labels, medoids.explained(distances, labels[users]), users[rows], np.ones(len(rows), int))

    @staticmethod
    def place(new: Runs, known: Landmarks, columns: Landmarks, labels: Int32, jobs: int) -> Int32:
        """Each new trajectory's metacluster, from the `labels` of the `known` ones: that of the nearest medoid."""
        return labels[nearest_among(new, known.runs, known.metric, jobs)]


Algorithm = KMeans | KMedoids
ALGORITHMS: dict[str, type[Algorithm]] = {"k-means": KMeans, "k-medoids": KMedoids}


def _dense(labels: NDArray[Any]) -> Int32:
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)
