"""The `assign` stage, for metaclusters: each new trajectory goes to the nearest of a model's centres or medoids."""

from typing import Any

import numpy as np

from timeclust.errors import DataError
from timeclust.model.search import Search
from timeclust.runtime.messages import log, shortened
from timeclust.runtime.ordering import order_by
from timeclust.store.clusters import Clusters, Metaclusters, Paths, Sequences, States
from timeclust.trajectories import effort
from timeclust.trajectories.algorithms import ALGORITHMS
from timeclust.trajectories.metacluster import described, paths_in
from timeclust.trajectories.metric import Metric
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.trajectories.population import Population, active_users
from timeclust.trajectories.runs import distinct_runs, runs_of
from timeclust.trajectories.vectors import Landmarks


def assign(model: Metaclusters, paths: Paths, jobs: int = 1) -> Metaclusters:
    """Place new users in the model's metaclusters. Their `paths` must have the model's ids for states."""
    options, rule, metric = MetaclusterOptions(**model.options), model.exemplars, Metric.of(model)
    users = active_users(paths, options.min_windows)
    labels = np.zeros(len(paths.users), np.int32)
    result = model.replace(parents=paths.ancestry(), made_by=paths.made_by, clusters=paths, notices=[], labels=labels)
    if not len(users):
        notice = f"No user was active in {options.min_windows} windows, so none has a metacluster."
        return result.replace(notices=[notice], representatives={}, edits=labels.copy())
    algorithm = ALGORITHMS[rule.algorithm]
    population = Population(paths, users, metric, Search(seed=options.seed, jobs=jobs))
    # A log's windows sort in time order. A table's further periods follow the model's.
    windows = list(dict.fromkeys(rule.windows + paths.windows))
    windows = sorted(windows) if isinstance(paths, Clusters) else windows
    new, distinct = distinct_runs(_over(windows, paths.states, paths.windows), users, len(windows), metric.distance)
    exemplars = _over(windows, rule.trajectories, rule.windows), np.arange(len(rule.labels))
    columns = known = Landmarks(runs_of(*exemplars, len(windows), metric.distance), rule.weights, metric)
    if len(rule.landmarks):
        landmarks = _over(windows, rule.landmarks, rule.windows), np.unique(rule.landmarks.user)
        runs, own = distinct_runs(*landmarks, len(windows), metric.distance)
        columns = Landmarks(runs, np.bincount(own), metric)
    population.require_feasible()
    effort.require_feasible(new, columns.runs, columns.runs.n_rows, metric.costs.are_unit)
    labels[users] = algorithm.place(new, known, columns, rule.labels, jobs)[distinct]
    return described(result, algorithm(population))


def assign_sequences(model: Metaclusters, source: Any, jobs: int = 1) -> Metaclusters:
    """Place the rows of a table, a data frame or an array. Periods and states are matched to the model's by name."""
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


def _over(windows: list[str], states: States, own_windows: list[str]) -> States:
    """The same states, with `own_windows` numbered by their places in `windows`."""
    place = {name: at for at, name in enumerate(windows)}
    window = np.array([place[name] for name in own_windows], np.int32)[states.window]
    return states.replace(window=window).take(order_by(states.user, window))
