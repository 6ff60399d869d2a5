"""When a change began, and whether it came at once or little by little."""

from typing import NamedTuple

import numpy as np

from timeclust.runtime.statistics import least_z
from timeclust.store.record import Floats, Int64


class Onset(NamedTuple):
    """The step that fits some daily counts best."""

    day: int  # The first at the new level.
    is_gradual: bool  # Whether a smooth curve accounts for the counts, with no need of the step.


def find_onset(days: Int64, kind: Int64, logs: Floats, *, rose: bool) -> Onset:
    """The least-squares change point in these logarithms, less what is usual for each `kind` of day."""
    kinds = (kind[:, None] == np.unique(kind)).astype(float)
    day = days[_best_step(_residuals(logs, kinds), kinds, rose=rose)]
    step = (days >= day)[:, None]
    curve = np.vander((days - days[0]) / np.ptp(days), 3)[:, :2]
    with_step, with_curve, with_both = (
        (_residuals(logs, kinds, *columns) ** 2).sum() for columns in ([step], [curve], [step, curve])
    )
    variance = max(with_both / max(len(days) - kinds.shape[1] - 4, 1), 1e-9)
    # The step was the best of many, so one fit must beat another by more than such a choice gains by luck.
    margin = least_z(len(days)) ** 2 * variance
    is_step = with_step < with_curve and (with_step - with_both <= margin or with_curve - with_both > margin)
    return Onset(int(day), is_gradual=not is_step)


def _best_step(residuals: Floats, kinds: Floats, *, rose: bool) -> int:
    """The place from which on a step explains most of the residuals."""
    sum_after = np.cumsum(residuals[::-1])[::-1]
    n_after = np.cumsum(kinds[::-1], axis=0)[::-1]
    # The variance of each sum, given that those of each kind add up to 0.
    variance = (n_after * (1 - n_after / n_after[0])).sum(axis=1)
    fits = (sum_after / np.sqrt(np.maximum(variance, 1e-9)))[1:]
    return 1 + int(np.argmax(fits if rose else -fits))


def _residuals(values: Floats, *columns: np.ndarray) -> Floats:
    """What a least-squares fit to these columns leaves."""
    design = np.hstack(columns)
    return values - design @ np.linalg.lstsq(design, values, rcond=None)[0]
