"""Whether counts have shifted: a robust regression of their logarithms on the weekday and on before or after.

The digest gives it days. The report's trends give it windows, which stand for the days here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.statistics import LEAST_RATIO
from timeclust.store.record import Floats, Int64

Flags = NDArray[np.bool_]

# Beyond this, the correlation between one day and the next is more likely an earlier change than the length of a burst.
MOST_CORRELATION = 0.6
# A few weeks measure that correlation poorly, and too low. So a usual one counts as much as this many days.
USUAL_CORRELATION = 0.25
PRIOR_DAYS = 40
# Residuals are cut at this many standard deviations, which leaves normal ones this share of their variance.
_CUT = 1.345
_KEPT_VARIANCE = 0.71
_ROUNDS = 20


class Shift(NamedTuple):
    """One entry for each series. Sizes are in logarithms."""

    size: Floats
    z: Floats  # In standard errors.
    recent: Floats  # The same size, against only the last stretch of the baseline.
    peak: Floats  # That of the period's highest day...
    peak_z: Floats  # ...in the baseline's standard deviations...
    peak_day: Int64  # ...and its place among the days.

    def is_clear(self, critical: Floats) -> Flags:
        """Marks the shifts that are beyond chance, and large enough to matter."""
        return (abs(self.z) >= critical) & (abs(self.size) >= np.log(LEAST_RATIO))


def goes_the_same_way(shift: Shift, sizes: Floats) -> Flags:
    """Marks where another measure of a shift agrees with it, by at least half of the least that matters."""
    return np.sign(shift.size) * sizes >= np.log(LEAST_RATIO) / 2


class Regression:
    """A comparison of the days of a period with those of the baseline, which come first.

    Every `weekday` of the period must be in the baseline, whose last `n_recent` days count as recent.
    """

    def __init__(self, is_after: Flags, weekday: Int64, n_recent: int = 7) -> None:
        self.is_after = is_after
        before = np.flatnonzero(~is_after)
        self.is_recent = np.isin(np.arange(len(is_after)), before[-n_recent:])
        weekdays = (weekday[:, None] == np.unique(weekday)).astype(float)
        design = np.column_stack([weekdays, self.is_after])
        self.hat = design @ np.linalg.pinv(design)
        self.freedom = len(is_after) - design.shape[1]
        # Weights that give a mean day of the period, and one of the same weekdays before it.
        self.after = self.is_after / self.is_after.sum()
        self.before = np.zeros(len(is_after))
        self.before[before] = weekdays[before] @ (self.after @ weekdays / weekdays[before].sum(axis=0))
        self.contrast = self.after - self.before

    def critical(self, risks: list[float]) -> Floats:
        """The two-sided critical value of t for each risk. Cutting the residuals costs degrees of freedom."""
        from scipy.special import stdtrit

        return -stdtrit(_KEPT_VARIANCE * self.freedom, np.array(risks, float) / 2)

    def plain_shift(self, counts: NDArray) -> Floats:
        """The size of the shift in the mean day, bursts and all, which is what a reader is told."""
        return np.log((counts @ self.after + 1e-9) / (counts @ self.before + 1e-9))

    def shift(self, counts: NDArray, others: NDArray | None = None) -> Shift:
        """The shift in each row of daily counts or, given `others`, in its ratio to them, where busy days cancel."""
        sides = [counts] if others is None else [counts, others]
        logs = np.log(counts + 0.5) - (0 if others is None else np.log(others + 0.5))
        counting_variance = np.sum([1 / (side.mean(axis=1) + 0.5) for side in sides], axis=0)
        fitted, residuals = self._fit(logs, counting_variance)
        size = fitted @ self.contrast
        within = np.isclose(fitted + residuals, logs).mean(axis=1)
        scatter = (residuals**2).sum(axis=1) / self.freedom / np.maximum(within, 0.5) ** 2
        variance = np.maximum(scatter * self._inflation(residuals[:, ~self.is_after]), counting_variance)
        error = np.sqrt(variance * (self.contrast**2).sum())
        # An earlier change looks like a run of bursts, so the last stretch is taken as it was.
        recent = size - np.median((logs - fitted)[:, self.is_recent], axis=1)
        surprise = np.where(self.is_after, logs - fitted + size[:, None], -np.inf)
        # A lone day is judged against the earlier bursts at their full size.
        earlier = (logs - fitted)[:, ~self.is_after]
        spread = np.sqrt(np.maximum((earlier**2).sum(axis=1) / self.freedom, counting_variance))
        peak = surprise.max(axis=1)
        return Shift(size, size / error, recent, peak, peak / spread, surprise.argmax(axis=1))

    def _fit(self, logs: Floats, least_variance: Floats) -> tuple[Floats, Floats]:
        """Huber's regression, with its scale: the fitted values, and the residuals with bursts cut down."""
        fitted = logs @ self.hat
        residuals = logs - fitted
        for _ in range(_ROUNDS):
            variance = np.maximum((residuals**2).sum(axis=1) / (self.freedom * _KEPT_VARIANCE), least_variance)
            limit = _CUT * np.sqrt(variance)[:, None]
            fitted = fitted + np.clip(logs - fitted, -limit, limit) @ self.hat
            residuals = np.clip(logs - fitted, -limit, limit)
        return fitted, residuals

    def _inflation(self, residuals: Floats) -> Floats:
        """How much more the period's mean varies because each day is like the one before."""
        correlation = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / np.maximum((residuals**2).sum(axis=1), 1e-9)
        correlation += (USUAL_CORRELATION - correlation) * PRIOR_DAYS / (PRIOR_DAYS + residuals.shape[1])
        n_days = int(self.is_after.sum())
        lags = np.arange(1, n_days)
        return 1 + 2 * np.clip(correlation, 0, MOST_CORRELATION)[:, None] ** lags @ (1 - lags / n_days)
