"""Rates with their intervals, and which of them differ by more than chance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from timeclust.reporting.findings import Rate
from timeclust.runtime.rates import Z_95, wilson_interval
from timeclust.runtime.statistics import FALSE_ALARMS
from timeclust.store.record import Int64


class Trials(NamedTuple):
    """Some users or visits, how many of them reached a goal, and how many independent ones they are worth."""

    hits: int
    size: int
    worth: float

    @classmethod
    def of_users(cls, hits: int, size: int) -> "Trials":
        """Users are independent, so each is worth one."""
        return cls(hits, size, size)

    @classmethod
    def of_visits(cls, hits: Int64, visits: Int64) -> "Trials":
        """From each user's counts. A user's visits are alike, so the variance is a jackknife over users."""
        n_hits = int(hits.sum())
        size = int(visits.sum())
        n_users = int(np.count_nonzero(visits))
        if n_hits in (0, size) or n_users == 1:
            return cls(n_hits, size, n_users)
        rate = n_hits / size
        variance = float(np.sum(((hits - rate * visits) / (size - visits)) ** 2)) * (n_users - 1) / n_users
        worth = rate * (1 - rate) / variance if variance else size
        # What the visits would be worth if each user's all went the same way.
        least = size**2 / float(np.sum(visits.astype(np.float64) ** 2))
        # Where a few users make most visits, the variance is itself unsure. This is Student's t over Z, nearly.
        widening = 1 + (Z_95**2 + 1) / (4 * max(1.0, least - 1))
        return cls(n_hits, size, max(least, min(size, worth / widening**2)))

    def as_independent(self) -> tuple[int, int]:
        """The hits and the size of as many independent trials as these are worth."""
        return round(self.hits * self.worth / self.size), max(1, round(self.worth))

    def rate(self) -> Rate:
        """With Wilson's interval."""
        rate = self.hits / self.size
        return Rate(count=self.hits, out_of=self.size, rate=rate, interval=list(wilson_interval(rate, self.worth)))


def log_chance(left: Trials, right: Trials) -> float:
    """The logarithm of the chance of so large a difference, by Fisher's exact test on what each side is worth.

    Goals are rare and groups can be small, which is where a normal approximation raises false alarms.
    """
    low, high = sorted((left, right), key=lambda side: side.hits / side.size)
    low_hits, n_low = low.as_independent()
    high_hits, n_high = high.as_independent()
    n_hits = low_hits + high_hits
    first = _log_choose(n_high, high_hits) + _log_choose(n_low, low_hits) - _log_choose(n_low + n_high, n_hits)
    more = np.arange(high_hits, min(n_high, n_hits), dtype=np.float64)
    steps = np.log((n_high - more) * (n_hits - more) / ((more + 1) * (n_low - n_hits + more + 1)))
    return min(0.0, math.log(2) + first + float(np.logaddexp.reduce(np.append(0.0, np.cumsum(steps)))))


def beyond_chance(log_chances: Sequence[float]) -> list[int]:
    """The places of those that stand when all are tested together, the clearest first (Holm)."""
    standing: list[int] = []
    for place in sorted(range(len(log_chances)), key=log_chances.__getitem__):
        if log_chances[place] > math.log(FALSE_ALARMS / (len(log_chances) - len(standing))):
            break
        standing.append(place)
    return standing


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
