"""Whether counts have shifted: a robust regression of their logarithms on the weekday and on before or after.

It is the one test of change. The digest and the trends give it days. The states give it windows, which stand for the
days here.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.hours import weekdays
from timeclust.runtime.statistics import LEAST_RATIO
from timeclust.store.record import Floats, Int64

Flags = NDArray[np.bool_]

# Beyond this, the correlation between one day and the next is more likely an earlier change than the length of a burst.
MOST_CORRELATION = 0.6
# A few weeks measure that correlation poorly, and too low. So a usual one counts as much as this many days.
USUAL_CORRELATION = 0.25
PRIOR_DAYS = 40
# A few days measure their own scatter poorly. So a usual spread, beyond that of counting, counts as this many more.
USUAL_SPREAD = 0.15
PRIOR_FREEDOM = 3
# Residuals are cut at this many standard deviations, which leaves normal ones this share of their variance.
_CUT = 1.345
_KEPT_VARIANCE = 0.71
# Those beyond this many are then ignored.
_REJECTED = 4
_ROUNDS = 20
# A shift that exceeds what is needed by this many standard errors is found nine times in ten.
_POWER_Z = 1.28


class Shift(NamedTuple):
    """One entry for each series. Sizes are in logarithms."""

    size: Floats
    error: Floats  # Its standard error.
    recent: Floats  # The same size, against only the last stretch of the baseline.
    peak: Floats  # That of the period's highest day...
    peak_z: Floats  # ...in the baseline's standard deviations...
    peak_day: Int64  # ...and its place among the days.

    @property
    def z(self) -> Floats:
        """The size in standard errors."""
        return self.size / self.error

    def is_clear(self, critical: Floats) -> Flags:
        """Marks the shifts that are beyond chance, and large enough to matter."""
        return (abs(self.z) >= critical) & (abs(self.size) >= np.log(LEAST_RATIO))

    def detectable(self, critical: Floats) -> Floats:
        """The ratio by which each series would have to change for that to be clear nine times in ten."""
        return np.exp(np.maximum(critical * self.error, np.log(LEAST_RATIO)) + _POWER_Z * self.error)


def goes_the_same_way(shift: Shift, sizes: Floats) -> Flags:
    """Marks where another measure of a shift agrees with it, by at least half of the least that matters."""
    return np.sign(shift.size) * sizes >= np.log(LEAST_RATIO) / 2


def kinds_of_day(days: Int64) -> Int64:
    """What each day is compared like for like by: its weekday or, with under twelve days, whether it is a weekend."""
    weekday = weekdays(days)
    return weekday if len(days) >= 12 else weekday // 5


class Regression:
    """A comparison of some days, the period, with others, the baseline. Counts have a column for every day.

    A day of the period is left out if the baseline has none of its `kind`. The baseline's last `n_recent` days count
    as recent or, by default, all of them. With `may_drift`, a slope within the two sides is fitted too: otherwise a
    steady change is taken for scatter, and hides itself.
    """

    def __init__(
        self, is_before: Flags, is_after: Flags, kind: Int64, n_recent: int = 0, *, may_drift: bool = False
    ) -> None:
        self.is_before = is_before
        self.is_after = is_after & np.isin(kind, kind[is_before])
        self._used = np.flatnonzero(self.is_before | self.is_after)
        self._is_late = self.is_after[self._used]
        self._recent = np.flatnonzero(~self._is_late)[-n_recent:]
        kinds = (kind[:, None] == np.unique(kind[is_before])).astype(float)
        self._kinds = kinds[self._used]
        drift = [self._drift()] if may_drift else []
        self._design = np.column_stack([self._kinds, *drift, self._is_late])
        self.freedom = len(self._used) - self._design.shape[1]
        # Weights that give a mean day of the period, and one of the same kinds before it.
        self.after = self.is_after / max(self.is_after.sum(), 1)
        self.before = is_before * (kinds @ (self.after @ kinds / kinds[is_before].sum(axis=0)))
        self.contrast = self.after - self.before

    def _drift(self) -> Floats:
        """Each day's distance from the middle of its side, so that the shift is still between the sides' means."""
        middles = [self._used[side].mean() if side.any() else 0 for side in (self._is_late, ~self._is_late)]
        return self._used.astype(float) - np.where(self._is_late, *middles)

    @property
    def is_possible(self) -> bool:
        """Whether both sides have a day, and there is one to spare that shows how days vary."""
        return bool(self.is_after.any() and self.freedom > 0)

    def critical(self, risks: list[float]) -> Floats:
        """The two-sided critical value of t for each risk. Cutting the residuals costs degrees of freedom."""
        from scipy.special import stdtrit

        return -stdtrit(_KEPT_VARIANCE * self.freedom + PRIOR_FREEDOM, np.array(risks, float) / 2)

    def plain_shift(self, counts: NDArray) -> Floats:
        """The size of the shift in the mean day, bursts and all, which is what a reader is told."""
        return np.log((counts @ self.after + 1e-9) / (counts @ self.before + 1e-9))

    def shift(self, counts: NDArray, others: NDArray | None = None) -> Shift:
        """The shift in each row of daily counts or, given `others`, in its ratio to them, where busy days cancel."""
        sides = [side[:, self._used] for side in (counts, others) if side is not None]
        logs = np.log(sides[0] + 0.5) - sum(np.log(side + 0.5) for side in sides[1:])
        # A quiet weekend says less than a weekday does, so each kind of day is weighted by its usual count.
        counting = np.sum([1 / (self._usual(side) + 0.5) for side in sides], axis=0)
        weights = 1 / (counting + USUAL_SPREAD**2)
        weights /= weights.mean(axis=1, keepdims=True)
        counting_variance = (weights * counting).mean(axis=1)
        fit = _robust_fit(self._design, logs, weights, counting_variance)
        size = fit.coefficients[:, -1]
        scatter = self._scatter(fit.residuals, counting_variance)
        inflation = self._inflation(fit.residuals[:, ~self._is_late], 1 - counting_variance / scatter)
        error = np.sqrt(np.maximum(scatter * inflation, counting_variance) * fit.last_variance)
        whole_residuals = logs - fit.coefficients @ self._design.T
        # An earlier change looks like a run of bursts, so the last stretch is taken as it was.
        recent = size - np.median(whole_residuals[:, self._recent], axis=1)
        surprise = np.where(self._is_late, whole_residuals + size[:, None], -np.inf)
        # A lone day is judged against the earlier bursts at their full size.
        earlier = whole_residuals[:, ~self._is_late]
        spread = np.sqrt(np.maximum(self._scatter(earlier, counting_variance), counting_variance))
        peak = surprise.max(axis=1)
        return Shift(size, error, recent, peak, peak / spread, self._used[surprise.argmax(axis=1)])

    def _usual(self, counts: NDArray) -> Floats:
        """The mean count, spread over the kinds of day by their medians, so that a burst does not weight its own."""
        medians = np.column_stack([np.median(counts[:, is_kind], axis=1) for is_kind in self._kinds.T > 0])
        pattern = medians @ self._kinds.T + 0.5
        return pattern * (counts.mean(axis=1) / pattern.mean(axis=1))[:, None]

    def _scatter(self, residuals: Floats, counting_variance: Floats) -> Floats:
        """The variance of one day, moderated by that of a usual site."""
        prior = PRIOR_FREEDOM * (counting_variance + USUAL_SPREAD**2)
        return ((residuals**2).sum(axis=1) + prior) / (self.freedom + PRIOR_FREEDOM)

    def _inflation(self, residuals: Floats, lasting_share: Floats) -> Floats:
        """How much more the period's mean varies because each day is like the one before.

        The error of counting does not carry over to the next day. `lasting_share` is the rest of the variance.
        """
        correlation = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / np.maximum((residuals**2).sum(axis=1), 1e-9)
        usual = USUAL_CORRELATION * np.maximum(lasting_share, 0)
        correlation += (usual - correlation) * PRIOR_DAYS / (PRIOR_DAYS + residuals.shape[1])
        days = np.flatnonzero(self.is_after)
        in_period = self.is_after[days[0] : days[-1] + 1].astype(float)
        # How many pairs of the period's days are 1, 2, 3... days apart.
        pairs = np.correlate(in_period, in_period, "full")[len(in_period) :]
        lags = np.arange(1, len(pairs) + 1)
        return 1 + 2 * np.clip(correlation, 0, MOST_CORRELATION)[:, None] ** lags @ pairs / len(days)


class _Fit(NamedTuple):
    """One entry, or row, for each series."""

    coefficients: Floats
    residuals: Floats  # Weighted, with bursts cut down, and scaled so that their variance gives the coefficients'.
    last_variance: Floats  # That of the last coefficient, if a residual's were 1.


def _robust_fit(design: Floats, values: Floats, weights: Floats, least_variance: Floats) -> _Fit:
    """A weighted regression of each row of `values`.

    Huber's gives a start and a scale. Tukey's biweight then takes all weight from the baseline's bursts. The period,
    which the design's last column marks, has too few days to tell which of them are the odd ones, so it keeps Huber's.
    """
    freedom = design.shape[0] - design.shape[1]
    in_period = design[:, -1] > 0
    root = np.sqrt(weights)
    inverse = np.linalg.inv(np.einsum("sd,di,dj->sij", weights, design, design, optimize=True))

    def solved(weighted: Floats) -> Floats:
        return np.einsum("sij,sj->si", inverse, (weighted * root) @ design)

    def residuals_of(coefficients: Floats) -> Floats:
        return (values - coefficients @ design.T) * root

    coefficients = solved(values * root)
    cut = residuals_of(coefficients)
    for _ in range(_ROUNDS):
        scale = np.sqrt(np.maximum((cut**2).sum(axis=1) / (freedom * _KEPT_VARIANCE), least_variance))[:, None]
        cut = np.clip(residuals_of(coefficients), -_CUT * scale, _CUT * scale)
        coefficients = coefficients + solved(cut)
    for _ in range(_ROUNDS):
        residuals = residuals_of(coefficients)
        distance = np.minimum((residuals / (_REJECTED * scale)) ** 2, 1)
        cut = np.where(in_period, np.clip(residuals, -_CUT * scale, _CUT * scale), residuals * (1 - distance) ** 2)
        coefficients = coefficients + solved(cut)
    # The mean derivative of the cut, as in the asymptotic variance of any M-estimator.
    slope = np.where(in_period, cut == residuals, (1 - distance) * (1 - 5 * distance)).mean(axis=1, keepdims=True)
    return _Fit(coefficients, cut / np.maximum(slope, 0.5), inverse[:, -1, -1])
