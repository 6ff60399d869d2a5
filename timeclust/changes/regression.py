"""Whether daily counts have shifted: a robust regression of their logarithms on the weekday and the period."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Floats, Int64

# Beyond this, the days' likeness is more likely an earlier change than the length of a burst.
MOST_CORRELATION = 0.6
# A few weeks measure that likeness poorly, and too low. So a usual one counts as much as this many days.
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


class Days:
    """The days that are compared: those of the baseline, and then those of the period."""

    def __init__(self, days: Int64, period: range) -> None:
        self.days = days
        self.is_after = days >= period.start
        before = np.flatnonzero(~self.is_after)
        self.is_recent = np.isin(np.arange(len(days)), before[-max(7, len(period)) :])
        weekdays = (days[:, None] % 7 == np.unique(days % 7)).astype(float)
        design = np.column_stack([weekdays, self.is_after])
        self.hat = design @ np.linalg.pinv(design)
        self.freedom = len(days) - design.shape[1]
        # Weights that give a mean day of the period, and one of the same weekdays before it.
        self.after = self.is_after / self.is_after.sum()
        self.before = np.zeros(len(days))
        self.before[before] = weekdays[before] @ (self.after @ weekdays / weekdays[before].sum(axis=0))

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
        of_counting = np.sum([1 / (side.mean(axis=1) + 0.5) for side in sides], axis=0)
        fitted, residuals = self._fit(logs, of_counting)
        size = fitted @ (self.after - self.before)
        within = np.isclose(fitted + residuals, logs).mean(axis=1)
        scatter = (residuals**2).sum(axis=1) / self.freedom / np.maximum(within, 0.5) ** 2
        variance = np.maximum(scatter * self._inflation(residuals[:, ~self.is_after]), of_counting)
        error = np.sqrt(variance * ((self.after - self.before) ** 2).sum())
        # An earlier change looks like a run of bursts, so the last stretch is taken as it was.
        recent = size - np.median((logs - fitted)[:, self.is_recent], axis=1)
        surprise = np.where(self.is_after, logs - fitted + size[:, None], -np.inf)
        # A lone day is judged against the earlier bursts at their full size.
        earlier = (logs - fitted)[:, ~self.is_after]
        spread = np.sqrt(np.maximum((earlier**2).sum(axis=1) / self.freedom, of_counting))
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
        likeness = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / np.maximum((residuals**2).sum(axis=1), 1e-9)
        likeness += (USUAL_CORRELATION - likeness) * PRIOR_DAYS / (PRIOR_DAYS + residuals.shape[1])
        lags = np.arange(1, n_days := int(self.is_after.sum()))
        return 1 + 2 * np.clip(likeness, 0, MOST_CORRELATION)[:, None] ** lags @ (1 - lags / n_days)
