"""The `assign` stage, for metaclusters: each new trajectory goes to the nearest of a model's centres."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.model.search import Search
from timeclust.store.clusters import ABSENT, Clusters, Metaclusters
from timeclust.store.record import Int32
from timeclust.trajectories.metacluster import described
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.trajectories.population import Population, nearest_centres
from timeclust.trajectories.vectors import Landmarks, collapse


def assign(model: Metaclusters, clusters: Clusters, jobs: int = 1) -> Metaclusters:
    """`clusters` are the new users', from the same model."""
    options, exemplars = MetaclusterOptions(**model.options), model.exemplars
    users = np.flatnonzero(np.bincount(clusters.states.user) >= options.min_windows)
    labels = np.zeros(len(clusters.labels), np.int32)
    result = model.replace(
        parents=clusters.ancestry(), made_by=clusters.made_by, clusters=clusters, notices=[], labels=labels
    )
    if not len(users):
        notice = f"No user was active in {options.min_windows} windows, so none has a metacluster."
        return result.replace(notices=[notice], representatives={}, edits=labels.copy())
    own = clusters.trajectories(users)
    windows = sorted({*exemplars.windows, *clusters.summary.windows})
    known, landmarks = (
        _over(windows, each, exemplars.windows) for each in (exemplars.trajectories, exemplars.landmarks)
    )
    columns = (
        Landmarks.of(landmarks, options.distance)
        if len(landmarks)
        else Landmarks(known, exemplars.weights, options.distance)
    )
    ids, known_labels = np.unique(exemplars.labels, return_inverse=True)
    first, distinct = collapse(own)
    fitted = columns.vectors(known, jobs), known_labels.astype(np.int32), exemplars.weights.astype(float)
    labels[users] = ids[nearest_centres(_over(windows, own[first], clusters.summary.windows), columns, *fitted, jobs)][
        distinct
    ]
    return described(result, users, Population(own, options.distance, Search(seed=options.seed, jobs=jobs)))


def _over(windows: list[str], trajectories: NDArray[Any], own_windows: list[str]) -> Int32:
    """The same trajectories, absent in the other windows. Window names sort in time order."""
    trajectories = trajectories.reshape(-1, len(own_windows))
    table = np.full((len(trajectories), len(windows)), ABSENT, np.int32)
    table[:, np.searchsorted(windows, own_windows)] = trajectories
    return table
