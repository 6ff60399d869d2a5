"""The users who are meta-clustered, and the samples that stand for them where their distances would take too long.

The second paper gives each user a vector of their distances to every user. With too many users for that, the distances
are taken to a sample of them, the landmarks.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.kmeans.distances import Centres
from timeclust.clustering.kmeans.objectives import Problem, k_means, plain
from timeclust.clustering.rows import Rows, dense_rows
from timeclust.clustering.sampling import FitSettings, Stream
from timeclust.runtime.sorting import order_by
from timeclust.runtime.statistics import TO_DESCRIBE, TO_FIT
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Paths, States
from timeclust.store.record import Int32, Int64
from timeclust.trajectories.distance import BUDGET, WORK_PER_TRAJECTORY, Distance, require_feasible, work_of_a_pair
from timeclust.trajectories.medoids import Distances
from timeclust.trajectories.options import FILLING
from timeclust.trajectories.runs import END, STATE, Runs, distinct_runs

# The most distinct trajectories in a whole matrix of distances: with unit costs, and for medoids or other costs.
MOST_EXACT = 10_000
MOST_PAIRED = 5000
# Without a whole matrix, distances are taken to between this many users, who are called landmarks.
FEWEST_LANDMARKS = 48
MOST_LANDMARKS = 256
_CELLS_AT_ONCE = 1 << 21


@dataclass
class Sampling:
    """The users who take part, and the samples of them that each step of a fit can afford.

    Here a user is a place in `users`. Equal trajectories are collapsed into one row of `runs`, and `distinct` is each
    user's row. The fit is `exact` if it can afford the whole matrix of distances.
    """

    paths: Paths
    users: Int64
    distance: Distance
    settings: FitSettings
    most_exact: int = MOST_EXACT
    budget: float = BUDGET

    def __post_init__(self) -> None:
        states = self.paths.states
        n_windows = len(self.paths.windows)
        self.runs, self.distinct = distinct_runs(states, self.users, n_windows, self.distance.name)
        # Of users whose trajectories compare as equal, the one who came most often stands for them.
        self.user_of_row = np.empty(self.runs.n_rows, np.int64)
        self.active_windows = _active_windows(self.paths)[self.users]
        order = order_by(self.active_windows)
        self.user_of_row[self.distinct[order]] = order
        n_distinct = self.runs.n_rows
        are_unit = self.distance.costs.are_unit
        pair_work = work_of_a_pair(self.runs, self.runs, are_unit)
        # How many distances a fit may take. Few landmarks give rougher groups, so only dear distances get few.
        per_trajectory = max(FEWEST_LANDMARKS, min(MOST_LANDMARKS, int(WORK_PER_TRAJECTORY / pair_work)))
        self.n_pairs = max(int(self.budget / pair_work), n_distinct * per_trajectory)
        self.n_landmarks = min(MOST_LANDMARKS, self.n_pairs // n_distinct, len(self.users))
        # The most rows that `pairwise` has.
        self.n_paired = min(MOST_PAIRED, _side(self.n_pairs))
        affordable = _side(self.n_pairs) if are_unit else self.n_paired
        self.exact = n_distinct <= min(self.most_exact, affordable)

    def require_feasible(self) -> None:
        """Refuse if even the fewest landmarks would take too long."""
        fewest = min(FEWEST_LANDMARKS, self.runs.n_rows / 2)
        require_feasible(self.runs, self.runs, fewest, self.distance.costs.are_unit)

    def sample(self, size: int, purpose: int) -> Int64:
        return self.settings.sample(len(self.users), size, purpose)

    def states_of(self, users: Int64) -> States:
        return self.paths.states.of_users(self.users[users])

    def runs_of(self, users: Int64) -> Runs:
        return self.runs.take(self.distinct[users])

    def collapsed(self, users: Int64) -> tuple[Int64, Int64]:
        """One user for each distinct trajectory among these, and how many of them have it."""
        distinct, weights = np.unique(self.distinct[users], return_counts=True)
        return self.user_of_row[distinct], weights

    @property
    def landmark_users(self) -> Int64:
        return self.sample(self.n_landmarks, Stream.LANDMARKS)

    @cached_property
    def landmarks(self) -> "Landmarks":
        users, weights = self.collapsed(self.landmark_users)
        return Landmarks(self.runs_of(users), weights, self.distance)

    @cached_property
    def _fitted_sample(self) -> Int64:
        return self.sample(len(self.users) if self.exact else TO_FIT, Stream.FITTED_PATHS)

    @cached_property
    def exemplars(self) -> tuple[Int64, Int64]:
        """One user for each distinct trajectory that k-means is fitted on, and how many users each stands for."""
        return self.collapsed(self._fitted_sample)

    @cached_property
    def fitted(self) -> tuple[Int64, Problem]:
        """One user for each row that k-means runs on, and its problem."""
        users, weights = self.exemplars
        rows = self.runs_of(users)
        columns = Landmarks(rows, weights, self.distance) if self.exact else self.landmarks
        return users, k_means(columns.vectors(rows, self.settings.jobs), weights.astype(float))

    @cached_property
    def scored(self) -> tuple[Int64, Problem]:
        """A sample of users for silhouettes. In place of long vectors it has landmarks, which rank each k alike."""
        users = self._fitted_sample[self.settings.sample(len(self._fitted_sample), TO_DESCRIBE, Stream.SCORING)]
        if self.exact and self.runs.n_rows > 2 * MOST_LANDMARKS:
            return users, k_means(self.landmarks.vectors(self.runs_of(users), self.settings.jobs))
        fitted, problem = self.fitted
        rows = np.searchsorted(self.distinct[fitted], self.distinct[users])
        return users, k_means(problem.objective.aspects[0].take(rows))

    def extend(self, labels: Int32) -> Int32:
        """Every user's label, from those of the fitted rows."""
        users, problem = self.fitted
        of_distinct = np.full(self.runs.n_rows, -1, np.int32)
        of_distinct[self.distinct[users]] = labels
        others = np.flatnonzero(of_distinct < 0)
        centres = problem.objective.centres(labels, int(labels.max()) + 1)
        of_distinct[others] = self.landmarks.nearest(self.runs.take(others), centres, self.settings.jobs)
        return of_distinct[self.distinct]

    @cached_property
    def paired_sample(self) -> Int64:
        """The users whose trajectories are in `pairwise`."""
        return self.sample(len(self.users) if self.runs.n_rows <= self.n_paired else self.n_paired, Stream.MEDOIDS)

    @cached_property
    def pairwise(self) -> tuple[Int64, Distances]:
        """One user for each distinct trajectory, of all or of a sample, and the distances between those."""
        users, weights = self.collapsed(self.paired_sample)
        rows = self.runs_of(users)
        return users, Distances(self.distance.between(rows, rows, self.settings.jobs), weights.astype(float))

    def representative(self, members: Int64) -> int:
        """The member with the least total cost of edits to the others, or to a sample of them.

        Filled-in trajectories do not show how often a user came, so there it is one of those who came as most did.
        """
        # All groups' samples together take a quarter as many distances as the fit.
        affordable = _side(self.n_pairs * len(members) // (4 * len(self.users)))
        # Half the usual sample, since every pair in it is compared.
        size = min(TO_DESCRIBE // 2, max(FEWEST_LANDMARKS, affordable))
        if not self.exact and len(members) > size:
            members = self.settings.rng(Stream.REPRESENTATIVES).choice(members, size, replace=False)
        users, weights = self.collapsed(members)
        runs = self.runs_of(users)
        totals = np.einsum("rc,c->r", self.distance.edits(runs, runs, self.settings.jobs), weights)
        candidates = self._usual_attenders(members) if self.distance.name in FILLING else users
        return int(candidates[totals[np.searchsorted(self.distinct[users], self.distinct[candidates])].argmin()])

    def _usual_attenders(self, members: Int64) -> Int64:
        """The members whose number of active windows is between the quartiles, the nearest to the median first."""
        windows = self.active_windows[members]
        low, median, high = np.percentile(windows, [25, 50, 75], method="lower")
        usual = np.flatnonzero((low <= windows) & (windows <= high))
        return members[usual[np.argsort(abs(windows[usual] - median), kind="stable")]]


@dataclass(frozen=True)
class Landmarks:
    """The columns of the vectors. A column that stands for w users is scaled by √w, which is exact."""

    runs: Runs
    weights: Int64
    distance: Distance

    def vectors(self, runs: Runs, jobs: int = 1) -> Rows:
        return dense_rows(self.distance.between(runs, self.runs, jobs, np.sqrt(self.weights)))

    def nearest(self, runs: Runs, centres: list[Centres], jobs: int) -> Int32:
        """The centre that is nearest to each trajectory's vector."""
        return _labelled(runs, self.runs, lambda part: plain(self.vectors(part)).nearest(centres)[0], jobs)


def nearest_among(runs: Runs, chosen: Runs, distance: Distance, jobs: int) -> Int32:
    """Which of `chosen` is nearest to each trajectory."""
    return _labelled(runs, chosen, lambda part: distance.between(part, chosen).argmin(axis=1), jobs)


def _labelled(runs: Runs, columns: Runs, label: Callable[[Runs], NDArray[Any]], jobs: int) -> Int32:
    """Label the trajectories in parts, whose distances to `columns` take little memory.

    Those that begin alike go in one part, where they share the work on their beginning.
    """
    first = runs.cells[runs.starts]
    second = runs.cells[np.minimum(runs.starts + 1, runs.stops - 1)]
    order = order_by(first[:, STATE], first[:, END], second[:, STATE])
    size = max(256, _CELLS_AT_ONCE // max(columns.n_rows, runs.n_windows))
    labels = np.empty(runs.n_rows, np.int32)
    parts = [order[start : start + size] for start in range(0, runs.n_rows, size)]
    for part, found in zip(parts, on_threads(label, map(runs.take, parts), jobs), strict=True):
        labels[part] = found
    return labels


def active_users(paths: Paths, min_windows: int) -> Int64:
    """The users who have a state in at least this many windows."""
    return np.flatnonzero(_active_windows(paths) >= min_windows)


def _active_windows(paths: Paths) -> Int64:
    return np.diff(np.searchsorted(paths.states.user, np.arange(len(paths.users) + 1, dtype=np.int32)))


def _side(n_pairs: int) -> int:
    """The side of the largest symmetric matrix that takes this many distances."""
    return math.isqrt(2 * n_pairs)
