"""The number of metaclusters, and whether a new fit of them should take over."""

import numpy as np

from timeclust.model.choose import likelihood, silhouette
from timeclust.model.contest import CLEARLY_BETTER, wins_on_held_out
from timeclust.model.fit.mixture import Data
from timeclust.model.rows import sparse_rows
from timeclust.model.tables import MOST_VISITS
from timeclust.store.record import Int32, Int64
from timeclust.trajectories.algorithms import Algorithm, KMeans
from timeclust.trajectories.options import FILLING
from timeclust.trajectories.population import Population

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
    data = _journeys(population, population.sample(SAMPLED_USERS, 14))
    n_users = data.n_rows
    largest = min(silhouette.LARGEST_AUTO_K, max(2, n_users // USERS_EACH))
    choice = likelihood.choose_k(data, np.arange(n_users, dtype=np.int32), population.search, largest)
    return min(choice.mixtures[0].k, population.runs.n_rows), choice.scores


def prefers(algorithm: Algorithm, rival: Int32, carried: Int32) -> bool:
    """Whether a new fit's labels should take over, by the measure that k is chosen by."""
    population = algorithm.population
    if not _goes_by_likelihood(algorithm):
        return algorithm.silhouette(rival) > algorithm.silhouette(carried) + CLEARLY_BETTER
    users = population.sample(SAMPLED_USERS, 14)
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
    states, n_windows = population.states_of(users), population.runs.n_windows
    user, window, (ids, state) = states.user, states.window.astype(int), np.unique(states.state, return_inverse=True)
    n_periods = min(MOST_PERIODS, n_windows)
    feature = window * n_periods // n_windows * len(ids) + state
    weight = np.minimum(1, MOST_VISITS / np.bincount(user))[user].astype(np.float32)
    rows = sparse_rows(user, feature.astype(np.int32), weight, len(users), profile=False)
    return Data.of_parts(rows._replace(n_features=n_periods * len(ids)), n_periods)
