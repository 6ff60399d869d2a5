"""The two ways to group trajectories: the paper's k-means on vectors of distances, and k-medoids on the distances.

The number of metaclusters, and whether a new fit of them should take over.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.ids import as_labels
from timeclust.clustering.kmeans import auto
from timeclust.clustering.kmeans.objectives import explained, plain
from timeclust.clustering.kmeans.restarts import fit, refit
from timeclust.clustering.kmeans.start import assign
from timeclust.clustering.mixture import choose
from timeclust.clustering.mixture.choose import CLEARLY_BETTER, wins_on_held_out
from timeclust.clustering.mixture.data import Data
from timeclust.clustering.rows import sparse_rows
from timeclust.clustering.sampling import Stream
from timeclust.clustering.tables import MOST_VISITS
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32, Int64
from timeclust.trajectories import medoids
from timeclust.trajectories.options import FILLING
from timeclust.trajectories.runs import Runs
from timeclust.trajectories.sampling import Landmarks, Population, nearest_among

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
        return auto.choose_k(self.population.scored[1], self.population.search)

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
        return auto.Silhouettes(problem.objective, self.population.search).score(labels[users])

    def _solution(self, fitted: Int32) -> Solution:
        objective = self.population.fitted[1].objective
        share = explained(objective.aspects[0], fitted, objective.weights)
        return Solution(_dense(self.population.extend(fitted)), share, *self.population.standing_for_all)

    @staticmethod
    def place(new: Runs, known: Landmarks, columns: Landmarks, labels: Int32, jobs: int) -> Int32:
        """Each new trajectory's metacluster, from the `labels` of the `known` ones: that of the nearest centre."""
        ids = np.unique(labels)
        fitted = plain(columns.vectors(known.runs, jobs), known.weights.astype(float))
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
        distances = self.population.pairwise[1]
        search = self.population.search

        def attempt(k: int) -> float:
            found = medoids.k_medoids(distances, k, search.brief())
            return medoids.silhouette(distances, medoids.nearest_of(distances, found))

        ks = range(2, min(auto.LARGEST_AUTO_K, len(distances.weights)) + 1)
        scores = dict(zip(ks, on_threads(attempt, ks, search.jobs), strict=True))
        return max(scores, key=scores.__getitem__, default=1), scores

    def solve(self, k: int) -> Solution:
        distances = self.population.pairwise[1]
        search = replace(self.population.search, restarts=MEDOID_RESTARTS)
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
        population = self.population
        (users, distances) = self.population.pairwise
        chosen = population.runs_of(users[rows])
        jobs = population.search.jobs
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


SAMPLED_USERS = 6000
MOST_PERIODS = 6
# With fewer users than this for each, further metaclusters are single people's paths.
USERS_EACH = 8


def choose_k(algorithm: Algorithm) -> tuple[int, dict[int, float]]:
    """The k to use, and the score of each one tried.

    The score is a silhouette, or the held-out likelihood of a mixture of k groups over users' states in each period.
    """
    population = algorithm.population
    if not _goes_by_likelihood(algorithm):
        return algorithm.choose_k()
    data = _journeys(population, population.sample(SAMPLED_USERS, Stream.JOURNEYS))
    n_users = data.n_rows
    largest = min(auto.LARGEST_AUTO_K, max(2, n_users // USERS_EACH))
    choice = choose.choose_k(data, np.arange(n_users, dtype=np.int32), population.search, largest)
    return min(choice.mixtures[0].k, population.runs.n_rows), choice.scores


def prefers(algorithm: Algorithm, rival: Int32, carried: Int32) -> bool:
    """Whether a new fit's labels should take over, by the measure that k is chosen by."""
    population = algorithm.population
    if not _goes_by_likelihood(algorithm):
        return algorithm.silhouette(rival) > algorithm.silhouette(carried) + CLEARLY_BETTER
    users = population.sample(SAMPLED_USERS, Stream.JOURNEYS)
    data = _journeys(population, users)
    return wins_on_held_out(data, users.astype(np.int32), carried[users], rival[users], population.search)


def _goes_by_likelihood(algorithm: Algorithm) -> bool:
    """Whether k is chosen by likelihood, which is where k-means runs on filled-in trajectories.

    There, silhouettes would merge users who move with those who stay. Elsewhere absences count, which a mixture of
    states cannot see.
    """
    return isinstance(algorithm, KMeans) and algorithm.population.metric.distance in FILLING


def _journeys(population: Population, users: Int64) -> Data:
    """Data for a mixture: how often each user was in each state, in each of a few periods of the log."""
    states = population.states_of(users)
    n_windows = population.runs.n_windows
    user = states.user
    window = states.window.astype(int)
    (ids, state) = np.unique(states.state, return_inverse=True)
    n_periods = min(MOST_PERIODS, n_windows)
    feature = window * n_periods // n_windows * len(ids) + state
    weight = np.minimum(1, MOST_VISITS / np.bincount(user))[user].astype(np.float32)
    rows = sparse_rows(user, feature.astype(np.int32), weight, len(users), profile=False)
    return Data.of_parts(rows._replace(n_features=n_periods * len(ids)), n_periods)
