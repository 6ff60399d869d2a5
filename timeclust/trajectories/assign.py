"""The `assign` stage, for metaclusters: each new trajectory goes to the nearest of a model's centres or medoids."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError
from timeclust.model.search import Search
from timeclust.runtime.messages import log, shortened
from timeclust.store.clusters import ABSENT, Clusters, Metaclusters, Paths, Sequences
from timeclust.store.record import Int32
from timeclust.trajectories.algorithms import ALGORITHMS
from timeclust.trajectories.metacluster import described, paths_in
from timeclust.trajectories.metric import Metric
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.trajectories.population import Population
from timeclust.trajectories.vectors import collapse


def assign(model: Metaclusters, paths: Paths, jobs: int = 1) -> Metaclusters:
    """`paths` are the new users', with the model's states."""
    options, rule, metric = MetaclusterOptions(**model.options), model.exemplars, Metric.of(model)
    users = np.flatnonzero(np.bincount(paths.states.user) >= options.min_windows)
    labels = np.zeros(len(paths.users), np.int32)
    result = model.replace(parents=paths.ancestry(), made_by=paths.made_by, clusters=paths, notices=[], labels=labels)
    if not len(users):
        notice = f"No user was active in {options.min_windows} windows, so none has a metacluster."
        return result.replace(notices=[notice], representatives={}, edits=labels.copy())
    own, algorithm = paths.trajectories(users), ALGORITHMS[rule.algorithm]
    # A log's windows sort in time order. A table's further periods follow the model's.
    windows = list(dict.fromkeys(rule.windows + paths.windows))
    windows = sorted(windows) if isinstance(paths, Clusters) else windows
    known, landmarks = (_over(windows, each, rule.windows) for each in (rule.trajectories, rule.landmarks))
    first, distinct = collapse(own)
    new = _over(windows, own[first], paths.windows)
    labels[users] = algorithm.place(new, known, landmarks, rule, metric, jobs)[distinct]
    return described(result, users, algorithm(Population(own, metric, Search(seed=options.seed, jobs=jobs))))


def assign_sequences(model: Metaclusters, source: Any, jobs: int = 1) -> Metaclusters:
    """`source` is a table, a data frame or an array, whose periods and states go by the model's names."""
    sequences, periods = paths_in(source, model), model.exemplars.windows
    assert isinstance(sequences, Sequences)
    if not set(sequences.windows) & set(periods):
        raise DataError(f"{sequences.source} has none of the model's periods: {shortened(', '.join(periods))}")
    unseen = np.mean(sequences.states.state > len(model.clusters.state_names))
    notice = (
        f"These sequences were placed in metaclusters that were fitted on {model.chosen_for:,} others, and "
        f"{unseen:.1%} of their cells hold states that the model has not seen."
    )
    log.info("%s", notice)
    parents = {"model": model.digest}
    return assign(model, sequences.replace(notices=[*sequences.notices, notice], parents=parents), jobs)


def _over(windows: list[str], trajectories: NDArray[Any], own_windows: list[str]) -> Int32:
    """The same trajectories, absent in the other windows."""
    trajectories, place = trajectories.reshape(-1, len(own_windows)), {name: at for at, name in enumerate(windows)}
    table = np.full((len(trajectories), len(windows)), ABSENT, np.int32)
    table[:, [place[name] for name in own_windows]] = trajectories
    return table
