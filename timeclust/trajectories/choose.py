"""The number of metaclusters, and whether a new fit of them should take over."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.model.choose import likelihood, silhouette
from timeclust.model.contest import wins_on_held_out, wins_on_silhouette
from timeclust.model.fit.mixture import Data
from timeclust.model.rows import sparse_rows
from timeclust.model.tables import MOST_VISITS
from timeclust.store.clusters import ABSENT
from timeclust.store.record import Int32
from timeclust.trajectories.options import FILLING
from timeclust.trajectories.population import Population

SAMPLED_USERS = 6000
MOST_PERIODS = 6
# With fewer users than this for each, further metaclusters are single people's paths.
USERS_EACH = 8


def choose_k(population: Population) -> tuple[int, dict[int, float]]:
    """The k to use, and the score of each one tried.

    Where absences are filled in, it is the number of kinds of journey that a mixture finds in held-out users' states.
    Silhouettes would merge those who move with those who stay. Other distances count attendance, which that cannot see.
    """
    if population.distance not in FILLING:
        return silhouette.choose_k(population.scored[1], population.search)
    data = _journeys(population.trajectories[population.sample(SAMPLED_USERS, 14)])
    n_users = data.n_rows
    largest = min(silhouette.LARGEST_AUTO_K, max(2, n_users // USERS_EACH))
    choice = likelihood.choose_k(data, np.arange(n_users, dtype=np.int32), population.search, largest)
    return min(choice.mixtures[0].k, len(population.first)), choice.scores


def prefers(population: Population, rival: Int32, carried: Int32) -> bool:
    """Whether a new fit's labels should take over, by the measure that k is chosen by."""
    if population.distance not in FILLING:
        users, problem = population.scored
        return wins_on_silhouette(problem, carried[users], rival[users], population.search)
    users = population.sample(SAMPLED_USERS, 14)
    data = _journeys(population.trajectories[users])
    return wins_on_held_out(data, users.astype(np.int32), carried[users], rival[users], population.search)


def _journeys(trajectories: NDArray[Any]) -> Data:
    """Each user's states in each of a few periods."""
    (n_users, n_windows), (user, window) = trajectories.shape, np.nonzero(trajectories != ABSENT)
    ids, state = np.unique(trajectories[user, window], return_inverse=True)
    n_periods = min(MOST_PERIODS, n_windows)
    feature = window * n_periods // n_windows * len(ids) + state
    weight = np.minimum(1, MOST_VISITS / np.bincount(user))[user].astype(np.float32)
    rows = sparse_rows(user.astype(np.int32), feature.astype(np.int32), weight, n_users, profile=False)
    return Data.of_parts(rows._replace(n_features=n_periods * len(ids)), n_periods)
