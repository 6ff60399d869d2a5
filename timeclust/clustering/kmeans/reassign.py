"""The first paper's reassignment step, which is Hartigan's method: the one kernel behind every algorithm.

Moving a row x of weight w from cluster a to b changes a sum of squares by exactly

    w·nb/(nb+w)·|x−cb|² − w·na/(na−w)·|x−ca|².

With each cluster's column sums and their squared norms kept current, that costs O(non-zeros of x · k),
where recomputing the objective as the paper does costs O(n).
"""

from typing import NamedTuple

import numpy as np

from timeclust.clustering.rows import Rows, add_row, dot_columns
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import LANES, lanes_at, lanes_of, larger, largest_lane, store_lanes, with_lane
from timeclust.store.record import Floats, Int32

# A gain below this share of the row's own terms is rounding, and taking it could go round in circles.
_ROUNDING = 1e-11


class Aspect(NamedTuple):
    """One aspect's rows, and what the kernel keeps current about them. Lines of clusters are padded to whole lanes."""

    rows: Rows
    sums: Floats  # Feature by cluster.
    sum_norms: Floats  # Squared, and huge for padding.
    dots: Floats  # Scratch: the current row with each sum.
    changes: Floats  # Scratch: what moving the current row to each cluster adds to the sum of squares.


class Goal(NamedTuple):
    """Minimise Σ coefficient·within or, for a `product`, maximise Σ coefficient·log(between)."""

    coefficients: Floats  # One for each aspect in use.
    between: Floats
    product: bool


@inlined
def _price(aspect: Aspect, row: int, home: int, weight: float, sizes: Floats, factors: Floats) -> float:
    """Fill `aspect.changes`. Return the magnitude of the terms in them, which bounds their rounding error."""
    dot_columns(aspect.rows, row, aspect.sums, aspect.dots)
    norm = aspect.rows.norms[row]
    size = sizes[home]
    leaving = (
        weight * (size * size * norm - 2 * size * aspect.dots[home] + aspect.sum_norms[home]) / (size * (size - weight))
    )
    for column in range(0, len(sizes), LANES):
        others = lanes_at(sizes, column)
        distances = others * (others * norm - 2.0 * lanes_at(aspect.dots, column)) + lanes_at(aspect.sum_norms, column)
        changes = lanes_at(factors, column) * distances - leaving
        store_lanes(aspect.changes, column, with_lane(changes, home - column, 0.0))
    return weight * norm + leaving


@inlined
def _move(aspect: Aspect, row: int, home: int, target: int, weight: float) -> None:
    own = weight * weight * aspect.rows.norms[row]
    aspect.sum_norms[home] += own - 2 * weight * aspect.dots[home]
    aspect.sum_norms[target] += own + 2 * weight * aspect.dots[target]
    add_row(aspect.rows, row, -weight, aspect.sums, home)
    add_row(aspect.rows, row, weight, aspect.sums, target)


@inlined
def _log_gain(goal: Goal, first_change: float, second_change: float) -> float:
    first = -first_change / goal.between[0]
    second = -second_change / goal.between[1]
    if min(first, second) <= -1:
        return -np.inf
    return goal.coefficients[0] * np.log1p(first) + goal.coefficients[1] * np.log1p(second)


@kernel
def sweep(
    first: Aspect, second: Aspect, goal: Goal, weights: Floats, labels: Int32, k: int, sizes: Floats, factors: Floats
) -> float:
    """Move each row in turn to where the objective gains most. Return the whole gain."""
    two = len(goal.coefficients) == 2
    total_gain = 0.0
    factors_for = -1.0
    for row in range(len(labels)):
        home = labels[row]
        weight = weights[row]
        if sizes[home] <= weight:
            continue
        if weight != factors_for:
            factors_for = weight
            for column in range(0, len(sizes), LANES):
                store_lanes(factors, column, weight / (lanes_at(sizes, column) * (lanes_at(sizes, column) + weight)))
        first_slope = goal.coefficients[0]
        second_slope = goal.coefficients[1] if two else 0.0
        if goal.product:
            first_slope = first_slope / goal.between[0]
            second_slope = second_slope / goal.between[1]
        best = _ROUNDING * first_slope * _price(first, row, home, weight, sizes, factors)
        if two:
            best += _ROUNDING * second_slope * _price(second, row, home, weight, sizes, factors)
        # Most rows stay, which is quicker to see for all clusters at once.
        gains = lanes_of(0.0)
        for column in range(0, len(sizes), LANES):
            gains = larger(
                gains, -first_slope * lanes_at(first.changes, column) - second_slope * lanes_at(second.changes, column)
            )
        if largest_lane(gains) <= best:
            continue
        target = home
        for cluster in range(k):
            gain = -first_slope * first.changes[cluster] - second_slope * second.changes[cluster]
            # The logarithm is concave, so the slopes overstate a gain and need checking only when they win.
            if gain > best and goal.product:
                gain = _log_gain(goal, first.changes[cluster], second.changes[cluster])
            if gain > best:
                best = gain
                target = cluster
        if target != home:
            _move(first, row, home, target, weight)
            goal.between[0] -= first.changes[target]
            if two:
                _move(second, row, home, target, weight)
                goal.between[1] -= second.changes[target]
            sizes[home] -= weight
            sizes[target] += weight
            labels[row] = target
            factors_for = -1.0
            total_gain += best
    return total_gain
