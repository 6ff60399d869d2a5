"""The `metacluster` stage: k-means on each user's edit distances to every user."""

from typing import TypeVar

import numpy as np

from timeclust.errors import TooLittleData
from timeclust.model import cluster
from timeclust.model.choose.silhouette import Silhouettes
from timeclust.model.fit.kmeans import assign
from timeclust.model.fit.objective import explained
from timeclust.model.fit.restarts import fit, refit
from timeclust.model.meanings import Register
from timeclust.model.numbering import as_labels
from timeclust.model.previous import Previous, changed_options, reason_to_choose_afresh, turnover
from timeclust.model.search import Search
from timeclust.model.study import require_enough
from timeclust.runtime.messages import log, progress
from timeclust.runtime.settings import as_stored
from timeclust.store.clusters import Clusters, Exemplars, Metaclusters, States
from timeclust.store.record import Int32, Int64
from timeclust.store.summary import Summary
from timeclust.trajectories.choose import choose_k, prefers
from timeclust.trajectories.edit_distance import distances_between
from timeclust.trajectories.names import in_words, path_meaning, path_names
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
    register, old_ids = Register(), np.zeros(len(users), np.int32)
    if previous:
        earlier = Previous(previous.clusters, clusters.summary)
        register = earlier.register(previous.exemplars.meanings, previous.labels)
        old_ids = earlier.ids_of_users(previous.labels)[users]
    afresh = _reason_to_choose_afresh(previous, clusters, options) if previous else ""
    with progress("metacluster", 2, "step") as advance:
        fitted, k_scores = _start(population, options)
        advance(1)
        labels = _extended(population, fitted)
        if previous and not afresh:
            labels = _kept_up(population, options, old_ids, labels)
    today = [path_meaning(population.trajectories[labels == group]) for group in range(labels.max() + 1)]
    ids = register.ids_for(labels, old_ids, today)
    everyone = np.zeros_like(clusters.labels)
    everyone[users] = ids[labels]
    exemplars = _exemplars(population, clusters, everyone, previous.exemplars.names if previous else {})
    notices = []
    if afresh:
        notices.append(f"Metaclusters were chosen afresh, because {afresh}; those that still match keep their ids.")
    elif previous:
        names = {id_: in_words(name, clusters.state_groups.names) for id_, name in exemplars.names.items()}
        notices += turnover("metaclusters", previous.representatives, names, "M{}".format)
    for notice in notices:
        log.warning("%s", notice)
    objective = population.fitted[1].objective
    result = Metaclusters(
        parents=clusters.ancestry(),
        clusters=clusters,
        options=as_stored(options),
        notices=notices,
        k_scores=k_scores,
        chosen_for=len(users),
        explained=explained(objective.aspects[0], fitted, objective.weights),
        silhouette=0.0,
        landmarks=0 if population.exact else len(population.landmarks.weights),
        representatives={},
        labels=everyone,
        edits=everyone,
        exemplars=exemplars.replace(meanings=register.with_groups(ids, today)),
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
    exemplars = _exemplars(population, result.clusters, result.labels, {})
    return result.replace(clusters=cluster.with_model(result.clusters), exemplars=exemplars)


def label_trajectories(summary: Summary, states: States, options: MetaclusterOptions, jobs: int) -> Int32:
    """Only each user's metacluster, or 0, and by landmarks: for a fit that is one of several."""
    users = _taking_part(summary, states, options.min_windows)
    trajectories = states.trajectories(users, len(summary.windows))
    population = Population(trajectories, options.distance, Search(3, options.seed, jobs=jobs), LANDMARKS)
    labels = np.zeros(len(summary.users), np.int32)
    labels[users] = population.extend(_start(population, options)[0]) + 1
    return labels


def _exemplars(population: Population, clusters: Clusters, labels: Int32, old: dict[int, str]) -> Exemplars:
    return population.exemplars(labels[labels > 0], path_names(clusters, labels, old), clusters.summary.windows)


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


def _reason_to_choose_afresh(previous: Metaclusters, clusters: Clusters, options: MetaclusterOptions) -> str:
    changed = changed_options(previous.options, as_stored(options))
    changed += changed_options(previous.clusters.options, clusters.options)
    return reason_to_choose_afresh(changed, previous.clusters.summary, clusters.summary)


def _start(population: Population, options: MetaclusterOptions) -> tuple[Int32, dict[int, float]]:
    k, scores = options.k, dict[int, float]()
    if k == "auto":
        k, scores = choose_k(population)
    require_enough(k, len(population.first), "distinct path")
    return fit(population.fitted[1], k, population.search).labels, scores


def _extended(population: Population, fitted: Int32) -> Int32:
    return np.unique(population.extend(fitted), return_inverse=True)[1].astype(np.int32)


def _kept_up(population: Population, options: MetaclusterOptions, old_ids: Int32, rival: Int32) -> Int32:
    """The earlier metaclusters carried on, unless the new fit wins."""
    users, problem = population.fitted
    ids = np.setdiff1d(old_ids[users], [0])
    if not len(ids) or options.k not in ("auto", len(ids)):
        return rival
    known = as_labels(old_ids[users], ids)
    nearest = assign(problem.objective, problem.objective.centres(known, len(ids)))
    carried = _extended(population, refit(problem, np.where(known < 0, nearest, known)).labels)
    return rival if prefers(population, rival, carried) else carried
