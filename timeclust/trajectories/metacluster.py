"""The `metacluster` stage: k-means on each user's edit distances to every user."""

from typing import Any, TypeVar

import numpy as np

from timeclust.errors import TooLittleData
from timeclust.model import cluster
from timeclust.model.choose.silhouette import Silhouettes
from timeclust.model.fit.kmeans import assign
from timeclust.model.fit.objective import explained
from timeclust.model.fit.restarts import fit, refit
from timeclust.model.numbering import as_labels, ids_by_size, ids_like
from timeclust.model.previous import Previous, changed_options, reason_to_choose_afresh
from timeclust.model.search import Search
from timeclust.model.study import require_enough
from timeclust.runtime.messages import log, progress
from timeclust.runtime.settings import as_stored
from timeclust.store.clusters import Clusters, Exemplars, Metaclusters, States
from timeclust.store.record import Int32, Int64
from timeclust.store.summary import Summary
from timeclust.trajectories.choose import choose_k
from timeclust.trajectories.edit_distance import distances_between
from timeclust.trajectories.names import path_names
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.trajectories.population import LANDMARKS, MOST_EXACT, Population
from timeclust.trajectories.vectors import as_compared

Grouped = TypeVar("Grouped", Clusters, Metaclusters)


def metacluster(
    clusters: Clusters,
    options: MetaclusterOptions,
    previous: Metaclusters | None = None,
    jobs: int = 1,
    most_exact: int = MOST_EXACT,
) -> Metaclusters:
    users = _taking_part(clusters.summary, clusters.states, options.min_windows)
    population = Population(
        clusters.trajectories(users), options.distance, Search(seed=options.seed, jobs=jobs), most_exact
    )
    old_ids = Previous(previous.clusters, clusters.summary).ids_of_users(previous.labels)[users] if previous else None
    afresh = _reason_to_choose_afresh(previous, clusters, options, old_ids, population) if previous else ""
    carried = previous if not afresh else None
    with progress("metacluster", 2, "step") as advance:
        fitted, k_scores = _carry_on(population, carried, old_ids) if carried else _start(population, options)
        advance(1)
        labels = np.unique(population.extend(fitted), return_inverse=True)[1].astype(np.int32)
    k = int(labels.max()) + 1
    ids = ids_by_size(labels, k)
    if previous and old_ids is not None:
        ids = ids_like(labels, k, old_ids, int(previous.labels.max()) + 1)

    everyone = np.zeros_like(clusters.labels)
    everyone[users] = ids[labels]
    notices = []
    if afresh:
        notices.append(f"Metaclusters were chosen afresh, because {afresh}; those that still match keep their ids.")
        log.warning("%s", notices[0])
    objective = population.fitted[1].objective
    result = Metaclusters(
        parents=clusters.ancestry(),
        clusters=clusters,
        options=as_stored(options),
        notices=notices,
        k_scores=k_scores,
        chosen_for=carried.chosen_for if carried else len(users),
        explained=explained(objective.aspects[0], fitted, objective.weights),
        silhouette=0.0,
        landmarks=0 if population.exact else len(population.landmarks.weights),
        representatives={},
        labels=everyone,
        edits=everyone,
        exemplars=_exemplars(population, clusters, everyone),
    )
    return described(result, users, population)


def described(result: Metaclusters, users: Int64, population: Population) -> Metaclusters:
    """With the silhouette, the representatives and each user's edits. `population` is those `users`."""
    labels, edits, representatives = result.labels[users], np.zeros_like(result.labels), {}
    for id_ in np.unique(labels).tolist():
        members = np.flatnonzero(labels == id_)
        medoid = population.representative(members)
        representatives[id_] = int(users[medoid])
        compared = as_compared(population.trajectories[np.append(medoid, members)], population.distance)
        edits[users[members]] = distances_between(compared[:1], compared[1:], population.search.jobs)[0]
    scored_users, scored = population.scored
    silhouette = Silhouettes(scored.objective, population.search).score(labels[scored_users])
    return result.replace(silhouette=silhouette, representatives=representatives, edits=edits)


def with_model(result: Grouped) -> Grouped:
    """A result whose file never held its rule or names, with those worked out from its labels."""
    if isinstance(result, Clusters):
        return cluster.with_model(result)
    if len(result.exemplars.labels):
        return result
    users, options = np.flatnonzero(result.labels), MetaclusterOptions(**result.options)
    population = Population(result.clusters.trajectories(users), options.distance, Search(seed=options.seed))
    exemplars = _exemplars(population, result.clusters, result.labels)
    return result.replace(clusters=cluster.with_model(result.clusters), exemplars=exemplars)


def label_trajectories(summary: Summary, states: States, options: MetaclusterOptions, jobs: int) -> Int32:
    """Only each user's metacluster, or 0, and by landmarks: for a fit that is one of several."""
    users = _taking_part(summary, states, options.min_windows)
    trajectories = states.trajectories(users, len(summary.windows))
    population = Population(trajectories, options.distance, Search(3, options.seed, jobs=jobs), LANDMARKS)
    labels = np.zeros(len(summary.users), np.int32)
    labels[users] = population.extend(_start(population, options)[0]) + 1
    return labels


def _exemplars(population: Population, clusters: Clusters, labels: Int32) -> Exemplars:
    return population.exemplars(labels[labels > 0], path_names(clusters, labels), clusters.summary.windows)


def _taking_part(summary: Summary, states: States, min_windows: int) -> Int64:
    if len(summary.windows) < 2:
        raise TooLittleData(
            f"trajectories need at least two windows, and the log has one with --window {summary.window_length}; "
            "give summarize a shorter --window, or a longer log"
        )
    users = np.flatnonzero(np.bincount(states.user) >= min_windows)
    if not len(users):
        raise TooLittleData(
            f"no user was active in {min_windows} of the {len(summary.windows)} windows; lower --min-windows"
        )
    return users


def _reason_to_choose_afresh(
    previous: Metaclusters, clusters: Clusters, options: MetaclusterOptions, old_ids: Any, population: Population
) -> str:
    changed = changed_options(previous.options, as_stored(options)) + changed_options(
        previous.clusters.options, clusters.options
    )
    reason = reason_to_choose_afresh(
        changed, previous.clusters.summary, clusters.summary, previous.chosen_for, len(old_ids)
    )
    enough = np.count_nonzero(old_ids[population.fitted[0]]) >= len(previous.representatives)
    return reason or ("" if enough else "the users are new")


def _start(population: Population, options: MetaclusterOptions) -> tuple[Int32, dict[int, float]]:
    k, scores = options.k, dict[int, float]()
    if k == "auto":
        k, scores = choose_k(population)
    require_enough(k, len(population.first), "distinct path")
    return fit(population.fitted[1], k, population.search).labels, scores


def _carry_on(population: Population, previous: Metaclusters, old_ids: Any) -> tuple[Int32, dict[int, float]]:
    users, problem = population.fitted
    names = np.array(sorted(previous.representatives), np.int32)
    known = as_labels(old_ids[users], names)
    nearest = assign(problem.objective, problem.objective.centres(known, len(names)))
    initial = np.where(known < 0, nearest, known)
    is_whole = np.bincount(initial, minlength=len(names)).all()
    return refit(problem, initial if is_whole else nearest).labels, previous.k_scores
