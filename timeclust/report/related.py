"""An order for the clusters' cards in which those that read the same parts of the site sit together."""

import itertools
import math
from collections import Counter

from timeclust.report.findings import MOST_DRAWN, Cluster
from timeclust.summary.naming import DEEPEST_FOLD


def related_order(clusters: list[Cluster]) -> list[int]:
    """The leaves of an average-linkage tree, with the larger branch first."""
    drawn = {cluster.id: cluster for cluster in clusters[:MOST_DRAWN]}
    folders = {id_: _folders(cluster) for id_, cluster in drawn.items()}
    cosine = {
        (a, b): sum(weight * folders[b].get(folder, 0) for folder, weight in folders[a].items())
        for a, b in itertools.permutations(drawn, 2)
    }
    branches = [[id_] for id_ in drawn]
    while len(branches) > 1:
        pair = max(
            itertools.combinations(branches, 2),
            key=lambda pair: sum(map(cosine.__getitem__, itertools.product(*pair))) / len(pair[0]) / len(pair[1]),
        )
        first, second = sorted(pair, key=lambda branch: -max(drawn[id_].size for id_ in branch))
        first += second
        branches.remove(second)
    return branches[0] + [cluster.id for cluster in clusters[MOST_DRAWN:]]


def _folders(cluster: Cluster) -> dict[str, float]:
    """A unit vector over its most read pages and the folders above them, as deep as pages are folded."""
    weights: Counter[str] = Counter()
    for mark in cluster.top_pages:
        parts = mark.page.strip("/*").split("/", DEEPEST_FOLD)
        weights.update(dict.fromkeys(("/".join(parts[: depth + 1]) for depth in range(len(parts))), mark.share))
    length = math.hypot(*weights.values())
    return {folder: weight / length for folder, weight in weights.items()}
