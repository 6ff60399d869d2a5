"""Rousseeuw's silhouette: how much nearer rows are to their own cluster than to the next."""

import numpy as np
from numpy.typing import NDArray

from timeclust.store.record import Floats, Singles


def silhouette(distances: Singles, labels: NDArray[np.integer], weights: Floats) -> float:
    """The mean silhouette for a symmetric matrix of distances, as if each row were repeated by its weight."""
    labels = np.unique(labels, return_inverse=True)[1]
    sizes = np.bincount(labels, weights)
    if len(sizes) < 2:
        return 0.0
    # Cluster by row: the total distance between them.
    totals = np.array([_weighted_sum(distances, labels == cluster, weights) for cluster in range(len(sizes))])
    own = (labels, np.arange(len(labels)))
    inside = totals[own] / np.maximum(sizes[labels] - 1, 1)
    totals[own] = np.inf
    outside = (totals / sizes[:, None]).min(axis=0)
    widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
    widths[sizes[labels] <= 1] = 0
    return float(np.average(widths, weights=weights))


def _weighted_sum(distances: Singles, members: NDArray[np.bool_], weights: Floats) -> Floats:
    return np.einsum("r,rc->c", weights[members], distances[members])
