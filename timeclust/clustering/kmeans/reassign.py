"""The first paper's reassignment step, which is Hartigan's method: the one kernel behind all five algorithms.

Moving a row x of weight w from cluster a to b changes a sum of squares by exactly

    w·nb/(nb+w)·|x−cb|² − w·na/(na−w)·|x−ca|².

With each cluster's sum of rows and its squared norm kept current, that costs O(non-zeros of x · k),
where recomputing the objective as the paper does costs O(n).
"""

from typing import NamedTuple

import numpy as np

from timeclust.clustering.kmeans.distances import squared_norms
from timeclust.clustering.products import add_row, by_feature, dot_row
from timeclust.clustering.rows import Rows
from timeclust.runtime.jit import inlined, kernel
from timeclust.store.record import Floats, Int32

# A gain below this share of the row's own terms is rounding, and taking it could go round in circles.
_ROUNDING = 1e-11


class ClusterSums(NamedTuple):
    """One aspect's rows, and what the kernel keeps current about them."""

    rows: Rows
    sums: Floats  # Each cluster's sum of rows, from `by_feature`.
    sum_norms: Floats  # Squared.
    dots: Floats  # Scratch: the current row with each sum.
    changes: Floats  # Scratch: what moving the current row to each cluster adds to the sum of squares.

    @classmethod
    def of(cls, rows: Rows, sums: Floats) -> "ClusterSums":
        """From sums that are cluster by feature."""
        table = by_feature(sums)
        return cls(rows, table, squared_norms(sums), np.zeros(table.shape[1]), np.zeros(len(sums)))


class Criterion(NamedTuple):
    """Minimise Σ coefficient·within or, for a `product`, maximise Σ coefficient·log(between)."""

    coefficients: Floats  # One for each aspect in use.
    between: Floats  # Each aspect's sum of squares between the clusters.
    product: bool


@kernel
def sweep(
    first: ClusterSums,
    second: ClusterSums,
    criterion: Criterion,
    weights: Floats,
    labels: Int32,
    sizes: Floats,
    factors: Floats,
) -> float:
    """Move each row in turn to where the objective gains most. Return the whole gain. `factors` is scratch."""
    has_second = len(criterion.coefficients) == 2
    total_gain = 0.0
    factors_for = -1.0  # The weight that `factors` hold for.
    for row in range(len(labels)):
        home = labels[row]
        weight = weights[row]
        if sizes[home] <= weight:
            continue
        if weight != factors_for:
            factors_for = weight
            for cluster in range(len(sizes)):
                factors[cluster] = weight / (sizes[cluster] * (sizes[cluster] + weight))
        first_slope = criterion.coefficients[0]
        second_slope = criterion.coefficients[1] if has_second else 0.0
        if criterion.product:
            first_slope = first_slope / criterion.between[0]
            second_slope = second_slope / criterion.between[1]
        best = _ROUNDING * first_slope * _price_moves(first, row, home, weight, sizes, factors)
        if has_second:
            best += _ROUNDING * second_slope * _price_moves(second, row, home, weight, sizes, factors)
        target = home
        for cluster in range(len(sizes)):
            gain = -first_slope * first.changes[cluster] - second_slope * second.changes[cluster]
            if gain <= best:
                continue
            # The logarithm is concave, so the slopes overstate a gain and need checking only when they win.
            if criterion.product:
                gain = _log_gain(criterion, first.changes[cluster], second.changes[cluster])
            if gain > best:
                best = gain
                target = cluster
        if target != home:
            _move(first, row, home, target, weight)
            criterion.between[0] -= first.changes[target]
            if has_second:
                _move(second, row, home, target, weight)
                criterion.between[1] -= second.changes[target]
            sizes[home] -= weight
            sizes[target] += weight
            labels[row] = target
            factors_for = -1.0
            total_gain += best
    return total_gain


@inlined
def _price_moves(aspect: ClusterSums, row: int, home: int, weight: float, sizes: Floats, factors: Floats) -> float:
    """Fill `aspect.changes`. Return the magnitude of the terms in them, which bounds their rounding error."""
    dot_row(aspect.rows, row, aspect.sums, aspect.dots)
    norm = aspect.rows.norms[row]
    size = sizes[home]
    # For a cluster of size n and sum s, n²·|x−c|² is n²·|x|² − 2n·x·s + |s|².
    scaled_distance = size * size * norm - 2 * size * aspect.dots[home] + aspect.sum_norms[home]
    leaving = weight * scaled_distance / (size * (size - weight))
    for cluster in range(len(sizes)):
        size = sizes[cluster]
        scaled_distance = size * (size * norm - 2.0 * aspect.dots[cluster]) + aspect.sum_norms[cluster]
        aspect.changes[cluster] = factors[cluster] * scaled_distance - leaving
    aspect.changes[home] = 0.0
    return weight * norm + leaving


@inlined
def _move(aspect: ClusterSums, row: int, home: int, target: int, weight: float) -> None:
    own = weight * weight * aspect.rows.norms[row]
    aspect.sum_norms[home] += own - 2 * weight * aspect.dots[home]
    aspect.sum_norms[target] += own + 2 * weight * aspect.dots[target]
    add_row(aspect.rows, row, -weight, aspect.sums[:, home])
    add_row(aspect.rows, row, weight, aspect.sums[:, target])


@inlined
def _log_gain(criterion: Criterion, first_change: float, second_change: float) -> float:
    first = -first_change / criterion.between[0]
    second = -second_change / criterion.between[1]
    if min(first, second) <= -1:
        return -np.inf
    return criterion.coefficients[0] * np.log1p(first) + criterion.coefficients[1] * np.log1p(second)
