"""Squared distances from rows to centres, and the largest between two rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.rows import Rows, add_row, column_sums, dot_columns
from timeclust.clustering.simd_math import add_lanes, lane_table, position_of_highest
from timeclust.runtime.jit import kernel
from timeclust.runtime.simd import LANES, lanes_at, larger, store_lanes
from timeclust.store.record import Floats, Int32, Int64


class Centres(NamedTuple):
    table: Floats  # Feature by centre.
    norms: Floats  # Squared, and infinite for a cluster with no rows.


def centres_of(rows: Rows, labels: Int32, weights: Floats, k: int) -> Centres:
    table = column_sums(rows, labels, weights, k)
    sizes = np.bincount(labels + 1, weights, table.shape[1] + 1)[1:]
    table /= np.where(sizes > 0, sizes, 1)
    return Centres(table, np.where(sizes > 0, np.einsum("fc,fc->c", table, table), np.inf)[:k])


def rows_as_centres(rows: Rows, chosen: NDArray[np.integer]) -> Centres:
    k = len(chosen)
    return Centres(column_sums(rows.take(chosen), np.arange(k, dtype=np.int32), np.ones(k), k), rows.norms[chosen])


def add_distances(rows: Rows, centres: Centres, coefficient: float, out: Floats) -> None:
    """Add `coefficient` times the squared distance of each row to each centre, to a `lane_table`."""
    norms = np.full(out.shape[1], np.inf)
    norms[: len(centres.norms)] = centres.norms
    _add_distances(rows, centres._replace(norms=norms), coefficient, lane_table(1, len(norms))[0], out)


def largest_distance(rows: Rows) -> float:
    """The paper's max d: the exact largest squared distance between two rows of a whole table of counts."""
    # What every row has in common, such as the home page, adds nothing to any distance.
    least = np.full(rows.n_features, np.inf, np.float32)
    floor = np.zeros((rows.n_features, LANES))
    np.minimum.at(least, rows.features, rows.values)
    floor[:, 0] = np.where(np.bincount(rows.features, minlength=rows.n_features) == rows.n_rows, least, 0)
    lengths = _distances_to(rows, Centres(floor, np.sum(floor[:, :1] ** 2, axis=0)))
    order = np.argsort(-lengths, kind="stable")
    rows, mean = rows.take(order), centres_of(rows, np.zeros(rows.n_rows, np.int32), np.ones(rows.n_rows), 1)
    # A little slack keeps rounding from pruning the pair that we want.
    radii = np.sqrt(_distances_to(rows, mean) + 1e-12 * rows.norms) * (1 + 1e-9)
    return _largest_distance(
        rows, lengths[order], radii, np.argsort(-radii, kind="stable"), np.zeros((rows.n_features, 1))
    )


def _distances_to(rows: Rows, centre: Centres) -> Floats:
    distances = lane_table(rows.n_rows, 1)
    add_distances(rows, centre, 1.0, distances)
    return distances[:, 0].copy()


@kernel
def _add_distances(rows: Rows, centres: Centres, coefficient: float, dots: Floats, out: Floats) -> None:
    for row in range(len(out)):
        dot_columns(rows, row, centres.table, dots)
        for column in range(0, len(dots), LANES):
            squares = rows.norms[row] - 2.0 * lanes_at(dots, column) + lanes_at(centres.norms, column)
            add_lanes(out[row], column, coefficient * larger(squares, 0.0))


@kernel
def find_least(distances: Floats, labels: Int32, least: Floats) -> None:
    """Each line's least distance and the first column that has it. This spoils `distances`, a `lane_table`."""
    for row in range(len(labels)):
        line = distances[row]
        for column in range(0, len(line), LANES):
            store_lanes(line, column, 0.0 - lanes_at(line, column))
        labels[row] = position_of_highest(line)
        least[row] = 0.0 - line[labels[row]]


@kernel
def _largest_distance(rows: Rows, lengths: Floats, radii: Floats, by_radius: Int64, spread: Floats) -> float:
    """Search all pairs of rows for the largest squared distance.

    Two bounds prune: |x−y|² ≤ |x|²+|y|², with lengths taken from the floor, and the triangle through the mean.

    Rows come longest first, so the first bound ends the search. Partners come farthest out first, so the
    second ends each row's.
    """
    best = 0.0
    for row in range(len(radii) - 1):
        if lengths[row] + lengths[row + 1] <= best * (1 + 1e-12):
            break
        add_row(rows, row, 1.0, spread, 0)
        for other in by_radius:
            if (radii[row] + radii[other]) ** 2 <= best or lengths[row] + lengths[row + 1] <= best * (1 + 1e-12):
                break
            if other > row and lengths[row] + lengths[other] > best:
                dot = 0.0
                shift = rows.feature_starts[other] - rows.starts[other]
                for at in range(rows.starts[other], rows.ends[other]):
                    dot += rows.values[at] * spread[rows.features[at + shift], 0]
                best = max(best, rows.norms[row] + rows.norms[other] - 2 * dot)
        add_row(rows, row, -1.0, spread, 0)
    return best
