"""Centres of clusters, and the first paper's "max d": the largest squared distance between two rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.products import add_row, entries, linear_scores, sums_by_label
from timeclust.clustering.rows import Rows
from timeclust.runtime.jit import kernel
from timeclust.store.record import Floats, Int32, Int64


class Centres(NamedTuple):
    """Points in the space of one aspect's rows."""

    table: Floats  # Centre by feature.
    norms: Floats  # Squared, and infinite for a cluster with no rows.


def centres_of(rows: Rows, labels: Int32, weights: Floats, k: int) -> Centres:
    """Each cluster's weighted mean. A row labelled -1 is in none."""
    table = sums_by_label(rows, labels, weights, k)
    sizes = np.bincount(labels + 1, weights, k + 1)[1:]
    table /= np.where(sizes > 0, sizes, 1)[:, None]
    return Centres(table, np.where(sizes > 0, squared_norms(table), np.inf))


def rows_as_centres(rows: Rows, chosen: NDArray[np.integer]) -> Centres:
    """A centre at each of the chosen rows."""
    k = len(chosen)
    return Centres(sums_by_label(rows.take(chosen), np.arange(k, dtype=np.int32), np.ones(k), k), rows.norms[chosen])


def squared_norms(table: Floats) -> Floats:
    """The squared length of each line of a table."""
    return np.einsum("cf,cf->c", table, table)


def largest_distance(rows: Rows) -> float:
    """The exact largest squared distance between two rows of a whole table of counts."""
    # What every row has in common, such as the home page, adds nothing to any distance.
    least = np.full(rows.n_features, np.inf, np.float32)
    np.minimum.at(least, rows.features, rows.values)
    in_every_row = np.bincount(rows.features, minlength=rows.n_features) == rows.n_rows
    floor = np.where(in_every_row, least, 0).astype(np.float64)[None]
    lengths = _distances_to(rows, Centres(floor, squared_norms(floor)))
    mean = centres_of(rows, np.zeros(rows.n_rows, np.int32), np.ones(rows.n_rows), 1)
    order = np.argsort(-lengths, kind="stable")
    rows = rows.take(order)
    # A little slack keeps rounding from pruning the pair that we want.
    radii = np.sqrt(_distances_to(rows, mean) + 1e-12 * rows.norms) * (1 + 1e-9)
    return _largest_distance(rows, lengths[order], radii, np.argsort(-radii, kind="stable"), np.zeros(rows.n_features))


def _distances_to(rows: Rows, centre: Centres) -> Floats:
    return np.maximum(linear_scores(centre.norms, [(rows, -2 * centre.table)], rows.n_rows)[0] + rows.norms, 0)


@kernel
def _largest_distance(rows: Rows, lengths: Floats, radii: Floats, by_radius: Int64, dense: Floats) -> float:
    """Search all pairs of rows for the largest squared distance.

    Two bounds prune: |x−y|² ≤ |x|²+|y|², with lengths taken from the floor, and the triangle through the mean.

    Rows come longest first, so the first bound ends the search. Partners come farthest out first, so the
    second ends each row's.
    """
    best = 0.0
    for row in range(len(radii) - 1):
        if lengths[row] + lengths[row + 1] <= best * (1 + 1e-12):
            break
        add_row(rows, row, 1.0, dense)
        for other in by_radius:
            if (radii[row] + radii[other]) ** 2 <= best or lengths[row] + lengths[row + 1] <= best * (1 + 1e-12):
                break
            if other > row and lengths[row] + lengths[other] > best:
                features, values = entries(rows, other)
                dot = 0.0
                for at in range(len(features)):
                    dot += values[at] * dense[features[at]]
                best = max(best, rows.norms[row] + rows.norms[other] - 2 * dot)
        add_row(rows, row, -1.0, dense)
    return best
