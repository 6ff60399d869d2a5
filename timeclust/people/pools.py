"""The test for a pool: users who have something in common, and are confirmed far less often than the site's people.

One user who loads nothing may have a warm cache. A pool is judged by its own count, and not by its share of the site,
so no swarm can outvote the people.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.sorting import counts_of, occurring
from timeclust.store.record import Floats, Int32, sum_by

Flags = NDArray[np.bool_]
Ids = NDArray[np.integer]

# A pool's unconfirmed users must be this many times as many as its confirmed ones would explain. There are many
# narrow pools, such as networks, and some of them are odd by nature.
WIDE = 6
NARROW = 30
# And people would be so seldom confirmed in only one pool of this many.
ODDS_AGAINST = 100_000
# A rate is taken with this many failures added, so that a few users prove nothing.
_DOUBT = 3


class Pools(NamedTuple):
    """One way to put users into pools, such as by network."""

    pool: Ids  # Of each user.
    chance: Floats  # That a person in each user's place is confirmed.
    least_excess: float  # WIDE or NARROW.
    trials: Ids | int = 1  # How many users each counts as.

    def robots(self, suspects: Flags, confirmed: Flags) -> Flags:
        """Marks the suspects whose pool is confirmed far too seldom. Users who are neither take no part."""
        # Most pools have no suspect, and need no test.
        is_tested = occurring(self.pool, int(self.pool.max(initial=0)) + 1, suspects)
        users = np.flatnonzero(is_tested[self.pool] & (suspects | confirmed))
        pool = (np.cumsum(is_tested, dtype=np.int32) - 1)[self.pool[users]]
        trials = np.broadcast_to(self.trials, len(self.pool))[users]
        suspect_trials = trials * suspects[users]
        confirmed_trials = trials * confirmed[users]
        n_suspects = sum_by(pool, suspect_trials)
        n_confirmed = sum_by(pool, confirmed_trials)
        size = np.maximum(n_suspects + n_confirmed, 1)
        expected = np.maximum(sum_by(pool, trials * self.chance[users]) / size, 1e-9)
        rate = np.clip(n_confirmed / size, 1e-9, 1 - 1e-9)
        is_far = n_suspects * expected > self.least_excess * n_confirmed * (1 - expected)
        # Chernoff's bound on the binomial's tail, which is exact where nobody is confirmed.
        surprise = size * (rate * np.log(rate / expected) + (1 - rate) * np.log((1 - rate) / (1 - expected)))
        is_robot = np.zeros(len(self.pool), bool)
        is_robot[users] = (is_far & (surprise > np.log(ODDS_AGAINST)))[pool]
        return suspects & is_robot


def cautious_rates(group: Int32, shows_sign: Flags, counted: Flags) -> Floats:
    """The share of each group's `counted` users who show a sign, or less where they are few."""
    n_groups = int(group.max(initial=0)) + 1
    return counts_of(group, n_groups, shows_sign & counted) / (counts_of(group, n_groups, counted) + _DOUBT)
