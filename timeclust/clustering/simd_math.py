"""Arithmetic on LANES groups at once, and the padded tables that it reads."""

import math

import numpy as np

from timeclust.runtime.jit import inlined
from timeclust.runtime.simd import (
    LANES,
    Lanes,
    lanes_at,
    lanes_equal_to,
    lanes_of,
    larger,
    largest_lane,
    lowest_bit,
    split_exponent,
    store_lanes,
    sum_of_lanes,
)
from timeclust.store.record import Floats

NEVER = -1e30  # The score of a group that no row may join, such as a column of padding.
# Kernels take each stage of their work for this many rows in turn, so that the processor can overlap the rows.
BLOCK = 64
_LEAST_EXPONENT = -40.0
_SQUARINGS = 6
# Taylor series, highest order first: of exp(x), and of 2·atanh(x)/x in x².
_EXP_SERIES = tuple(1 / math.factorial(order) for order in range(7, -1, -1))
_ATANH_SERIES = tuple(2 / order for order in range(17, 0, -2))


def in_lanes(k: int) -> int:
    """k, rounded up to a multiple of LANES."""
    return -(-k // LANES) * LANES


def lane_table(n_lines: int, k: int) -> Floats:
    """Zeros, with `in_lanes(k)` columns. They are aligned, so that no load of lanes spans two cache lines."""
    size = n_lines * in_lanes(k)
    cells = np.zeros(size + LANES)
    start = -cells.__array_interface__["data"][0] // cells.itemsize % LANES
    return cells[start : start + size].reshape(n_lines, in_lanes(k))


def padded(table: Floats) -> Floats:
    """A copy of a table, as a `lane_table`."""
    copy = lane_table(*table.shape)
    copy[:, : table.shape[1]] = table
    return copy


@inlined
def exp(x: Lanes) -> Lanes:
    """For x up to 0, to within 1e-13. Anything under -40 counts as that."""
    # exp(x) is exp(x / 64) squared six times, and for so small an argument a short series is enough.
    small = larger(x, _LEAST_EXPONENT) * 0.5**_SQUARINGS
    power = lanes_of(_EXP_SERIES[0])
    for order in range(1, len(_EXP_SERIES)):
        power = power * small + _EXP_SERIES[order]
    for _ in range(_SQUARINGS):
        power = power * power
    return power


@inlined
def log(x: Lanes) -> Lanes:
    """For positive x, to within 1e-14 of the result."""
    fraction, exponent = split_exponent(x)
    ratio = (fraction - 1.0) / (fraction + 1.0)
    series = lanes_of(_ATANH_SERIES[0])
    for order in range(1, len(_ATANH_SERIES)):
        series = series * (ratio * ratio) + _ATANH_SERIES[order]
    return exponent * math.log(2.0) + ratio * series


@inlined
def add_lanes(table: Floats, position: int, lanes: Lanes) -> None:
    store_lanes(table, position, lanes_at(table, position) + lanes)


@inlined
def highest(scores: Floats) -> float:
    top = lanes_at(scores, 0)
    for column in range(LANES, len(scores), LANES):
        top = larger(top, lanes_at(scores, column))
    return float(largest_lane(top))


@inlined
def position_of_highest(scores: Floats) -> int:
    """The first of them, if several are equal."""
    top = highest(scores)
    position = 0
    for column in range(len(scores) - LANES, -1, -LANES):
        found = lanes_equal_to(lanes_at(scores, column), top)
        position = column + lowest_bit(found) if found else position
    return position


@inlined
def exponentiate(scores: Floats, shift: float) -> float:
    """Replace each score by `exp(score - shift)`, and return their sum. None may be over `shift`."""
    total = lanes_of(0.0)
    for column in range(0, len(scores), LANES):
        powers = exp(lanes_at(scores, column) - shift)
        store_lanes(scores, column, powers)
        total = total + powers
    return float(sum_of_lanes(total))
