"""How much better some groups predict users' states than one group of everyone does.

A group predicts by its members' shares of each state in each of a few periods. With one group, a user's state in one
window says nothing about the others, which is just what holds for paths that are drawn at random.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Floats, Int32, Int64, distinct_rows, sum_by
from timeclust.trajectories.algorithms import MOST_PERIODS
from timeclust.trajectories.options import FILLING
from timeclust.trajectories.sampling import Sampling

# Shares are smoothed by this many further windows in each period, so that no state is impossible.
SMOOTHING = 2


@dataclass(frozen=True)
class StateCounts:
    """For each user, period and state, the number of `windows` that they spent so."""

    user: Int64
    period: Int64
    state: Int64  # From 0.
    windows: Int64

    @classmethod
    def of(cls, sampling: Sampling, users: Int64) -> "StateCounts":
        """These users' counts. An absence is a state too, where the distance takes it for one."""
        states = sampling.states_of(users)
        n_windows = sampling.runs.n_windows
        period_of = np.arange(n_windows) * min(MOST_PERIODS, n_windows) // n_windows
        user, period, ids, windows = distinct_rows(states.user, period_of[states.window], states.state)
        counts = cls(user, period, np.unique(ids, return_inverse=True)[1], windows)
        return counts if sampling.distance.name in FILLING else counts._with_absences(np.bincount(period_of))

    def _with_absences(self, period_lengths: Int64) -> "StateCounts":
        absent = np.tile(period_lengths, (self.user.max() + 1, 1))
        np.subtract.at(absent, (self.user, self.period), self.windows)
        user, period = np.nonzero(absent)
        return StateCounts(
            np.append(self.user, user),
            np.append(self.period, period),
            np.append(self.state, np.full(len(user), self.state.max() + 1)),
            np.append(self.windows, absent[user, period]),
        )

    def gains(self, labels: Int32, is_fitted: NDArray[np.bool_]) -> Floats:
        """Each user's gain in bits, from a mixture of the groups that the fitted users' `labels` make."""
        n_states = self.state.max() + 1
        overall = self._shares(is_fitted, np.full((self.period.max() + 1, n_states), 1 / n_states))
        by_group = []
        for label in np.unique(labels[is_fitted]):
            members = is_fitted & (labels == label)
            lift = self._shares(members, overall) / overall
            bits = sum_by(self.user, self.windows * np.log2(lift)[self.period, self.state])
            by_group.append(np.log2(members.sum() / is_fitted.sum()) + bits)
        # Half of the mixture is everyone, so a user who fits no group loses one bit at most, however long their path.
        return np.logaddexp2(np.logaddexp2.reduce(by_group), 0) - 1

    def _shares(self, members: NDArray[np.bool_], prior: Floats) -> Floats:
        """Period by state: the share of the members' windows, smoothed toward the `prior` shares."""
        cells = self.period * prior.shape[1] + self.state
        table = sum_by(cells, self.windows * members[self.user], prior.size).reshape(prior.shape) + SMOOTHING * prior
        return table / table.sum(axis=1, keepdims=True)
