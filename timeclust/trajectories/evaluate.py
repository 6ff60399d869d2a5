"""Whether the metaclusters are more than chance: they are fitted again on half of the users, and tried on the others.

Stability alone cannot tell. Paths that are drawn at random are cut in much the same way each time, such as by their
commonest state, so the groups must also predict the other users' paths.
"""

import numpy as np

from timeclust.clustering.ids import as_labels, ids_in, overlaps
from timeclust.clustering.mixture.choose import CLEARLY_BETTER
from timeclust.clustering.sampling import Stream
from timeclust.runtime.statistics import least_z
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import LEAST_STABILITY, PathTrust
from timeclust.store.record import Floats, Int32
from timeclust.trajectories.algorithms import Algorithm
from timeclust.trajectories.prediction import StateCounts

# The users are cut in two this many times, and each half is fitted.
SPLITS = 2
# Groups with this silhouette are well apart.
STRONG_SILHOUETTE = 0.5


def evaluate(algorithm: Algorithm, ids: Int32, silhouette: float) -> PathTrust:
    """Each metacluster's stability, and the verdict. `ids` is the metacluster of each user who takes part."""
    known = ids_in(ids)
    k = len(known)
    if k == 1:
        return PathTrust({int(known[0]): 1.0}, "none")
    settings = algorithm.sampling.settings
    users = algorithm.tested_users
    labels = as_labels(ids[users], known)
    counts = StateCounts.of(algorithm.sampling, users)

    def refit(number: int) -> tuple[Floats, Floats]:
        split, side = divmod(number, 2)
        is_fitted = settings.rng(Stream.REFITS, split).permutation(len(users)) % 2 == side
        placed = algorithm.placed_by(is_fitted, k, settings.brief(settings.restarts).reseeded(number))
        _, jaccard = overlaps(labels, k, placed, k)
        return jaccard.max(axis=1), np.where(is_fitted, 0, counts.gains(placed, is_fitted))

    similarities, gains = zip(*on_threads(refit, range(2 * SPLITS), settings.jobs), strict=True)
    # As with clusters, a group recurs only if both halves find it.
    stability = np.reshape(similarities, (SPLITS, 2, k)).min(axis=1).mean(axis=0)
    # Each user was held out once in each split.
    verdict = _verdict(np.sum(gains, axis=0) / SPLITS, float(stability[labels].mean()), silhouette)
    return PathTrust(dict(zip(known.tolist(), stability.tolist(), strict=True)), verdict)


def _verdict(gains: Floats, stability: float, silhouette: float) -> str:
    """From each held-out user's gain in bits, and the stability of the mean user's group."""
    if gains.mean() < max(CLEARLY_BETTER, least_z() * gains.std() / np.sqrt(len(gains))):
        return "none"
    if stability < LEAST_STABILITY:
        return "weak"
    return "strong" if silhouette >= STRONG_SILHOUETTE else "moderate"
