"""The two ways to group trajectories, and the choice of the number of groups.

The second paper runs k-means on each user's vector of distances. k-medoids runs on the distances themselves.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.ids import as_labels
from timeclust.clustering.kmeans import auto
from timeclust.clustering.kmeans.objectives import explained, k_means, plain
from timeclust.clustering.kmeans.restarts import fit, fitted_labels, refit
from timeclust.clustering.kmeans.start import assign
from timeclust.clustering.mixture import choose
from timeclust.clustering.mixture.choose import CLEARLY_BETTER, wins_on_held_out
from timeclust.clustering.mixture.data import Data
from timeclust.clustering.rows import sparse_rows
from timeclust.clustering.sampling import FitSettings, Stream
from timeclust.clustering.silhouette import silhouette
from timeclust.clustering.tables import MOST_VISITS
from timeclust.runtime.statistics import TO_DESCRIBE
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32, Int64
from timeclust.trajectories import medoids
from timeclust.trajectories.options import FILLING
from timeclust.trajectories.runs import Runs
from timeclust.trajectories.sampling import Landmarks, Sampling, nearest_among

MEDOID_RESTARTS = 10
# To choose k by likelihood, the windows are pooled into at most this many periods.
MOST_PERIODS = 6
# With fewer users than this for each, further metaclusters are single people's paths.
FEWEST_USERS_PER_GROUP = 8


class MetaclusterFit(NamedTuple):
    """Users in metaclusters, before those have ids or names."""

    labels: Int32  # Every user's, from 0, with none unused.
    explained: float
    exemplars: Int64  # The users whose trajectories are stored, for `assign` to compare new ones with.
    weights: Int64  # How many users each exemplar stands for.


@dataclass(frozen=True)
class KMeans:
    """The second paper's algorithm: k-means on each user's vector of distances to all users."""

    sampling: Sampling

    @property
    def landmarks(self) -> Int64:
        """The users whom distances are taken to, or none where that is everyone."""
        return np.zeros(0, np.int64) if self.sampling.exact else self.sampling.landmark_users

    @property
    def fitted_users(self) -> Int64:
        return self.sampling.fitted[0]

    @property
    def tested_users(self) -> Int64:
        """The sample that stability is measured on."""
        return self.sampling.scored[0]

    def placed_by(self, is_fitted: NDArray[np.bool_], k: int, settings: FitSettings) -> Int32:
        """Each tested user's label, by a new fit on those who are marked."""
        users, problem = self.sampling.scored
        _, first, weights = np.unique(self.sampling.distinct[users[is_fitted]], return_index=True, return_counts=True)
        part = k_means(problem.objective.aspects[0].take(np.flatnonzero(is_fitted)[first]), weights.astype(float))
        k = min(k, len(weights))
        return problem.objective.nearest(part.objective.centres(fitted_labels(part, k, settings), k))[0]

    def choose_k(self) -> tuple[int, dict[int, float]]:
        """The k with the best silhouette, and that of each one tried."""
        return auto.choose_k(self.sampling.scored[1], self.sampling.settings)

    def solve(self, k: int) -> MetaclusterFit:
        """A new fit of k metaclusters."""
        users, problem = self.sampling.fitted
        return self._result(fit(problem, min(k, len(users)), self.sampling.settings).labels)

    def refit(self, old_ids: Int32, ids: Int32) -> MetaclusterFit:
        """Refit, starting from each user's earlier id or 0. `ids` are those that some fitted user has."""
        users, problem = self.sampling.fitted
        known = as_labels(old_ids[users], ids)
        nearest = assign(problem.objective, problem.objective.centres(known, len(ids)))
        return self._result(refit(problem, np.where(known < 0, nearest, known)).labels)

    def silhouette(self, labels: Int32) -> float:
        users, problem = self.sampling.scored
        return auto.Silhouettes(problem.objective, self.sampling.settings).score(labels[users])

    def _result(self, fitted: Int32) -> MetaclusterFit:
        objective = self.sampling.fitted[1].objective
        share = explained(objective.aspects[0], fitted, objective.weights)
        return MetaclusterFit(_dense(self.sampling.extend(fitted)), share, *self.sampling.exemplars)

    @staticmethod
    def place(new: Runs, known: Landmarks, columns: Landmarks, labels: Int32, jobs: int) -> Int32:
        """Each new trajectory's metacluster, from the `labels` of the `known` ones: that of the nearest centre."""
        ids = np.unique(labels)
        fitted = plain(columns.vectors(known.runs, jobs), known.weights.astype(float))
        return ids[columns.nearest(new, fitted.centres(_dense(labels), len(ids)), jobs)]


@dataclass(frozen=True)
class KMedoids:
    """Groups around k real trajectories, the medoids."""

    sampling: Sampling

    @property
    def landmarks(self) -> Int64:
        return np.zeros(0, np.int64)

    @property
    def fitted_users(self) -> Int64:
        return self.sampling.pairwise[0]

    @property
    def tested_users(self) -> Int64:
        """The sample that stability is measured on."""
        users = self.sampling.paired_sample
        return users[self.sampling.settings.sample(len(users), TO_DESCRIBE, Stream.SCORING)]

    def placed_by(self, is_fitted: NDArray[np.bool_], k: int, settings: FitSettings) -> Int32:
        """Each tested user's label, by a new fit on those who are marked."""
        users, distances = self.sampling.pairwise
        distinct = self.sampling.distinct
        rows = np.searchsorted(distinct[users], distinct[self.tested_users])
        fitted, weights = np.unique(rows[is_fitted], return_counts=True)
        part = medoids.Distances(distances.matrix[np.ix_(fitted, fitted)], weights.astype(float))
        return medoids.nearest_of(distances, fitted[medoids.k_medoids(part, min(k, len(fitted)), settings)])[rows]

    def choose_k(self) -> tuple[int, dict[int, float]]:
        """The k with the best silhouette, and that of each one tried."""
        distances = self.sampling.pairwise[1]
        settings = self.sampling.settings

        def attempt(k: int) -> float:
            found = medoids.k_medoids(distances, k, settings.brief())
            return silhouette(distances.matrix, medoids.nearest_of(distances, found), distances.weights)

        ks = range(2, min(auto.LARGEST_AUTO_K, len(distances.weights)) + 1)
        scores = dict(zip(ks, on_threads(attempt, ks, settings.jobs), strict=True))
        return max(scores, key=scores.__getitem__, default=1), scores

    def solve(self, k: int) -> MetaclusterFit:
        """A new fit of k metaclusters."""
        distances = self.sampling.pairwise[1]
        settings = replace(self.sampling.settings, restarts=MEDOID_RESTARTS)
        return self._result(medoids.k_medoids(distances, min(k, len(distances.weights)), settings))

    def refit(self, old_ids: Int32, ids: Int32) -> MetaclusterFit:
        """Refit, starting from each user's earlier id or 0. `ids` are those that some fitted user has."""
        users, distances = self.sampling.pairwise
        start = []
        for id_ in ids:
            rows = np.flatnonzero(old_ids[users] == id_)
            totals = np.einsum("rc,c->r", distances.matrix[np.ix_(rows, rows)], distances.weights[rows])
            start.append(rows[totals.argmin()])
        return self._result(medoids.swapped(distances, np.array(start), eager=False))

    def silhouette(self, labels: Int32) -> float:
        users, distances = self.sampling.pairwise
        return silhouette(distances.matrix, labels[users], distances.weights)

    def _result(self, rows: Int64) -> MetaclusterFit:
        sampling = self.sampling
        users, distances = sampling.pairwise
        chosen = sampling.runs_of(users[rows])
        jobs = sampling.settings.jobs
        labels = _dense(nearest_among(sampling.runs, chosen, sampling.distance, jobs))[sampling.distinct]
        return MetaclusterFit(labels, medoids.explained(distances, labels[users]), users[rows], np.ones(len(rows), int))

    @staticmethod
    def place(new: Runs, known: Landmarks, columns: Landmarks, labels: Int32, jobs: int) -> Int32:
        """Each new trajectory's metacluster, from the `labels` of the `known` ones: that of the nearest medoid."""
        return labels[nearest_among(new, known.runs, known.distance, jobs)]


Algorithm = KMeans | KMedoids
ALGORITHMS: dict[str, type[Algorithm]] = {"k-means": KMeans, "k-medoids": KMedoids}


def _dense(labels: NDArray[Any]) -> Int32:
    """The labels numbered from 0, with none unused."""
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)


def choose_k(algorithm: Algorithm) -> tuple[int, dict[int, float]]:
    """The k to use, and the score of each one tried.

    The score is a silhouette, or the held-out likelihood of a mixture of k groups over users' states in each period.
    """
    sampling = algorithm.sampling
    if not _uses_likelihood(algorithm):
        return algorithm.choose_k()
    data = _states_by_period(sampling, sampling.sample(TO_DESCRIBE, Stream.JOURNEYS))
    n_users = data.n_rows
    largest = min(auto.LARGEST_AUTO_K, max(2, n_users // FEWEST_USERS_PER_GROUP))
    choice = choose.choose_k(data, np.arange(n_users, dtype=np.int32), sampling.settings, largest)
    return min(choice.mixtures[0].k, sampling.runs.n_rows), choice.scores


def is_clearly_better(algorithm: Algorithm, new_fit: Int32, old_groups: Int32) -> bool:
    """Whether a new fit's labels should take over, by the measure that k is chosen by."""
    sampling = algorithm.sampling
    if not _uses_likelihood(algorithm):
        return algorithm.silhouette(new_fit) > algorithm.silhouette(old_groups) + CLEARLY_BETTER
    users = sampling.sample(TO_DESCRIBE, Stream.JOURNEYS)
    data = _states_by_period(sampling, users)
    return wins_on_held_out(data, users.astype(np.int32), old_groups[users], new_fit[users], sampling.settings)


def _uses_likelihood(algorithm: Algorithm) -> bool:
    """Whether k is chosen by likelihood, which is where k-means runs on filled-in trajectories.

    There, silhouettes would merge users who move with those who stay. Elsewhere absences count, which a mixture of
    states cannot see.
    """
    return isinstance(algorithm, KMeans) and algorithm.sampling.distance.name in FILLING


def _states_by_period(sampling: Sampling, users: Int64) -> Data:
    """Data for a mixture: how often each user was in each state, in each of a few periods of the log."""
    states = sampling.states_of(users)
    n_windows = sampling.runs.n_windows
    user = states.user
    window = states.window.astype(int)
    ids, state = np.unique(states.state, return_inverse=True)
    n_periods = min(MOST_PERIODS, n_windows)
    feature = window * n_periods // n_windows * len(ids) + state
    weight = np.minimum(1, MOST_VISITS / np.bincount(user))[user].astype(np.float32)
    rows = sparse_rows(user, feature.astype(np.int32), weight, len(users), profile=False)
    return Data.of_parts(rows._replace(n_features=n_periods * len(ids)), n_periods)
