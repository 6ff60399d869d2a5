"""The `metacluster` stage, which groups users by the edit distances between their trajectories, and its `assign`.

Given the `previous` metaclusters, it carries them over in three steps:

1. Refit: the old groups are fitted again on today's trajectories.
2. Compare: they are kept, unless a new fit is clearly better.
3. Match: each group takes the id of the old one that it is most like, or a new id.
"""

from typing import Any, TypeVar

import numpy as np

from timeclust.clustering import cluster
from timeclust.clustering.carry_over import Previous, changed_options, reason_to_choose_afresh, turnover
from timeclust.clustering.known_ids import KnownIds
from timeclust.clustering.methods import require_enough
from timeclust.clustering.sampling import FitSettings
from timeclust.errors import DataError, OptionError, TooLittleData
from timeclust.runtime.messages import log, progress, shortened
from timeclust.runtime.option_values import as_stored
from timeclust.runtime.sorting import order_by
from timeclust.runtime.workers import side_by_side
from timeclust.store.clusters import Clusters, Exemplars, Metaclusters, Paths, PathTrust, Sequences, States
from timeclust.store.npz import load_as
from timeclust.store.record import Int32, Int64
from timeclust.store.strings import locate
from timeclust.trajectories.algorithms import (
    ALGORITHMS,
    Algorithm,
    KMeans,
    KMedoids,
    MetaclusterFit,
    choose_k,
    is_clearly_better,
)
from timeclust.trajectories.costs import find_costs
from timeclust.trajectories.distance import BUDGET, Distance, require_feasible
from timeclust.trajectories.evaluate import evaluate
from timeclust.trajectories.names import in_words, path_names, path_signature
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.trajectories.runs import distinct_runs, runs_of
from timeclust.trajectories.sampling import MOST_EXACT, MOST_LANDMARKS, Landmarks, Sampling, active_users
from timeclust.trajectories.sequences import are_sequences, read_sequences, with_ids_of

Grouped = TypeVar("Grouped", Clusters, Metaclusters)


def metacluster(
    paths: Paths,
    options: MetaclusterOptions,
    previous: Metaclusters | None = None,
    jobs: int = 1,
    most_exact: int = MOST_EXACT,
    budget: float = BUDGET,
) -> Metaclusters:
    """Group the users who were active in enough windows. `most_exact` and `budget` limit the distances taken."""
    users = _taking_part(paths, options.min_windows)
    settings = FitSettings(seed=options.seed, jobs=jobs)
    (name, algorithm, notices), parents = side_by_side(
        jobs, lambda: _prepared(paths, users, options, settings, most_exact, budget), paths.ancestry
    )
    sampling = algorithm.sampling
    known_ids = KnownIds()
    old_ids = np.zeros(len(users), np.int32)
    afresh = ""
    if previous:
        known_ids, old_ids, afresh = _inherited(previous, paths, options, sampling.distance)
        old_ids = old_ids[users]
    with progress("metacluster", 2, "step") as advance:
        chosen, k_scores = _new_fit(algorithm, options)
        advance(1)
        old_groups = _refit(algorithm, options, old_ids) if previous and not afresh else None
        if old_groups and not is_clearly_better(algorithm, chosen.labels, old_groups.labels):
            chosen = old_groups
    labels = chosen.labels
    today = [path_signature(paths.states, users[labels == group]) for group in range(labels.max() + 1)]
    ids = known_ids.ids_for(labels, old_ids, today)
    everyone = np.zeros(len(paths.users), np.int32)
    everyone[users] = ids[labels]
    exemplars = _exemplars(algorithm, chosen, paths, everyone, previous.exemplars.names if previous else {})
    result = Metaclusters(
        parents=parents,
        clusters=paths,
        options=as_stored(options),
        notices=[],
        k_scores=k_scores,
        chosen_for=len(users),
        explained=chosen.explained,
        silhouette=0.0,
        landmarks=len(algorithm.landmarks),
        representatives={},
        labels=everyone,
        edits=everyone,
        exemplars=exemplars.replace(algorithm=name, **known_ids.to_store(ids, today, ids[labels], old_ids)),
    )
    result = _described(result, algorithm)
    result = result.replace(trust=evaluate(algorithm, ids[labels], result.silhouette))
    if afresh:
        notices.append(f"Metaclusters were chosen afresh, because {afresh}; those that still match keep their ids.")
    elif previous:
        names = {id_: in_words(name, paths.state_names) for id_, name in exemplars.names.items()}
        notices += turnover("metaclusters", previous.representatives, names, "M{}".format, result.recurring)
    for notice in notices:
        log.warning("%s", notice)
    return result.replace(notices=notices)


def load_paths(source: Any, earlier: Metaclusters | None, periods: str | None = None) -> Paths:
    """Read a table of sequences, or load the clusters or sequences in a result. States keep their `earlier` ids."""
    paths: Paths
    if are_sequences(source):
        paths = read_sequences(source, periods, earlier.clusters.windows if earlier else ())
    elif periods is None:
        paths = load_as((Sequences, Clusters), source)
    else:
        raise OptionError("--periods names columns, so it needs a table of sequences")
    if earlier and earlier.clusters.kind != paths.kind:
        raise DataError("metaclusters of a log and of a table of sequences share no states, so one cannot carry over")
    if earlier and isinstance(paths, Sequences):
        return with_ids_of(earlier.clusters.state_names, paths)
    return paths


def _described(result: Metaclusters, algorithm: Algorithm) -> Metaclusters:
    """The result with its silhouette, its representatives and each user's number of edits from theirs."""
    sampling = algorithm.sampling
    unit_costs = Distance(sampling.distance.name)
    users = sampling.users
    jobs = sampling.settings.jobs
    labels = result.labels[users]
    edits = np.zeros_like(result.labels)
    representatives = {}
    for id_ in np.unique(labels).tolist():
        members = np.flatnonzero(labels == id_)
        medoid = sampling.representative(members)
        representatives[id_] = int(users[medoid])
        distinct, own = np.unique(sampling.distinct[members], return_inverse=True)
        to_medoid = unit_costs.edits(sampling.runs.take(distinct), sampling.runs_of(np.array([medoid])), jobs)
        edits[users[members]] = to_medoid[own, 0]
    return result.replace(silhouette=algorithm.silhouette(labels), representatives=representatives, edits=edits)


def with_model(result: Grouped) -> Grouped:
    """The result with the names and the rule for placing users that a version 1 file lacks, found from its labels."""
    if isinstance(result, Clusters):
        return cluster.with_model(result)
    if len(result.exemplars.labels) or isinstance(result.clusters, Sequences):
        return result
    users = np.flatnonzero(result.labels)
    settings = FitSettings(seed=result.options["seed"])
    sampling = Sampling(result.clusters, users, Distance.of(result), settings)
    fit = MetaclusterFit(result.labels[users], result.explained, *sampling.exemplars)
    exemplars = _exemplars(KMeans(sampling), fit, result.clusters, result.labels, {})
    return result.replace(clusters=cluster.with_model(result.clusters), exemplars=exemplars)


def with_trust(result: Metaclusters) -> Metaclusters:
    """The result with the stability and the verdict that files of versions 1 and 2 lack, measured from its labels."""
    if result.trust:
        return result
    # A result of `assign` may have no member in some of its model's groups, so it cannot show that those recur.
    unmeasured = dict.fromkeys(result.exemplars.names, 0.0)
    users = np.flatnonzero(result.labels)
    if not len(users):
        return result.replace(trust=PathTrust(unmeasured, "none"))
    sampling = Sampling(result.clusters, users, Distance.of(result), FitSettings(seed=result.options["seed"]))
    algorithm = ALGORITHMS[result.exemplars.algorithm](sampling)
    trust = evaluate(algorithm, result.labels[users], result.silhouette)
    return result.replace(trust=PathTrust(unmeasured | trust.stability, trust.verdict))


def label_trajectories(clusters: Clusters, options: MetaclusterOptions, jobs: int) -> Int32:
    """Each user's metacluster or 0, from a quicker fit with no names or representatives, as a backtest needs."""
    users = _taking_part(clusters, options.min_windows)
    _, algorithm, _ = _prepared(
        clusters, users, options, FitSettings(3, options.seed, jobs=jobs), MOST_LANDMARKS, BUDGET / 4
    )
    labels = np.zeros(len(clusters.users), np.int32)
    labels[users] = _new_fit(algorithm, options)[0].labels + 1
    return labels


def _prepared(
    paths: Paths, users: Int64, options: MetaclusterOptions, settings: FitSettings, most_exact: int, budget: float
) -> tuple[str, Algorithm, list[str]]:
    """Find the costs and set up the algorithm for these users. Returns its name, the algorithm and any notices."""
    name = options.meta_algorithm or ("k-medoids" if isinstance(paths, Sequences) else "k-means")
    costs, notices = find_costs(paths, users, options)
    sampling = Sampling(paths, users, Distance(options.distance, costs), settings, most_exact, budget)
    sampling.require_feasible()
    algorithm = ALGORITHMS[name](sampling)
    size = sampling.n_paired
    if isinstance(algorithm, KMedoids) and sampling.runs.n_rows > size:
        notices.append(f"There are so many distinct paths that medoids were sought in a sample of {size:,}.")
    return name, algorithm, notices


def _exemplars(
    algorithm: Algorithm, fit: MetaclusterFit, paths: Paths, labels: Int32, old: dict[int, str]
) -> Exemplars:
    """The names, and the trajectories that `assign` places new users by. `labels` covers every user of `paths`."""
    sampling = algorithm.sampling
    users = fit.exemplars
    known = sampling.states_of(users)
    landmarks = sampling.states_of(algorithm.landmarks)
    names = path_names(paths, labels, old)
    own = labels[labels > 0][users]
    return Exemplars(paths.windows, names, known, own, fit.weights, landmarks, costs=sampling.distance.costs)


def _taking_part(paths: Paths, min_windows: int) -> Int64:
    """The users who have a trajectory to compare. If there are none, it raises TooLittleData."""
    if isinstance(paths, Clusters) and len(paths.windows) < 2:
        raise TooLittleData(
            f"trajectories need at least two windows, and the log has one with --window {paths.summary.window_length}; "
            "give summarize a shorter --window, or a longer log"
        )
    users = active_users(paths, min_windows)
    if not len(users):
        raise TooLittleData(
            f"no user was active in {min_windows} of the {len(paths.windows)} windows; lower --min-windows"
        )
    return users


def _inherited(
    previous: Metaclusters, paths: Paths, options: MetaclusterOptions, distance: Distance
) -> tuple[KnownIds, Int32, str]:
    """What `previous` passes on: every id given so far, each user's id or 0, and any reason to choose afresh."""
    old = previous.clusters
    rule = previous.exemplars
    changed = changed_options(as_stored(MetaclusterOptions(**previous.options)), as_stored(options))
    if options.costs_file and "--costs" not in changed:
        before = rule.costs
        both = np.intersect1d(before.states, distance.costs.states)
        if not np.allclose(before.among(both), distance.costs.among(both)):
            changed.append("--costs")
    if isinstance(old, Clusters) and isinstance(paths, Clusters):
        earlier = Previous(old, paths.summary)
        changed = changed + changed_options(old.options, paths.options)
        afresh = reason_to_choose_afresh(changed, old.summary, paths.summary)
        return earlier.known_ids(rule, previous.labels), earlier.ids_of_users(previous.labels), afresh
    places = locate(paths.users, old.users)
    afresh = f"{', '.join(changed)} changed" if changed else ""
    return KnownIds(rule.meanings, founders=rule.founders), np.where(places >= 0, previous.labels[places], 0), afresh


def _new_fit(algorithm: Algorithm, options: MetaclusterOptions) -> tuple[MetaclusterFit, dict[int, float]]:
    """Metaclusters that owe nothing to earlier ones, and the score of each k that was tried."""
    k = options.k
    scores = dict[int, float]()
    if k == "auto":
        k, scores = choose_k(algorithm)
    require_enough(k, algorithm.sampling.runs.n_rows, "distinct path")
    return algorithm.solve(k), scores


def _refit(algorithm: Algorithm, options: MetaclusterOptions, old_ids: Int32) -> MetaclusterFit | None:
    """The old metaclusters, fitted again. None if no member of theirs is left, or if -k asks for another number."""
    ids = np.setdiff1d(old_ids[algorithm.fitted_users], [0])
    if not len(ids) or options.k not in ("auto", len(ids)):
        return None
    return algorithm.refit(old_ids, ids)


def assign(model: Metaclusters, paths: Paths, jobs: int = 1) -> Metaclusters:
    """Place new users in the model's metaclusters. Their `paths` must have the model's ids for states."""
    options = MetaclusterOptions(**model.options)
    rule = model.exemplars
    distance = Distance.of(model)
    users = active_users(paths, options.min_windows)
    labels = np.zeros(len(paths.users), np.int32)
    result = model.replace(parents=paths.ancestry(), made_by=paths.made_by, clusters=paths, notices=[], labels=labels)
    if not len(users):
        notice = f"No user was active in {options.min_windows} windows, so none has a metacluster."
        return result.replace(notices=[notice], representatives={}, edits=labels.copy())
    algorithm = ALGORITHMS[rule.algorithm]
    sampling = Sampling(paths, users, distance, FitSettings(seed=options.seed, jobs=jobs))
    # A log's windows sort in time order. A table's further periods follow the model's.
    windows = list(dict.fromkeys(rule.windows + paths.windows))
    windows = sorted(windows) if isinstance(paths, Clusters) else windows
    states = _renumbered(windows, paths.states, paths.windows)
    new, distinct = distinct_runs(states, users, len(windows), distance.name)
    known, columns = _model_trajectories(rule, windows, distance)
    sampling.require_feasible()
    require_feasible(new, columns.runs, columns.runs.n_rows, distance.costs.are_unit)
    labels[users] = algorithm.place(new, known, columns, rule.labels, jobs)[distinct]
    return _described(result, algorithm(sampling))


def assign_sequences(model: Metaclusters, source: Any, jobs: int = 1) -> Metaclusters:
    """Place the rows of a table, a data frame or an array. Periods and states are matched to the model's by name."""
    sequences = load_paths(source, model)
    periods = model.exemplars.windows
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


def _model_trajectories(rule: Exemplars, windows: list[str], distance: Distance) -> tuple[Landmarks, Landmarks]:
    """A model's trajectories over these windows: those that have labels, and those that distances are taken to."""
    states = _renumbered(windows, rule.trajectories, rule.windows)
    known = Landmarks(runs_of(states, np.arange(len(rule.labels)), len(windows), distance.name), rule.weights, distance)
    if not len(rule.landmarks):
        return known, known
    states = _renumbered(windows, rule.landmarks, rule.windows)
    runs, own = distinct_runs(states, np.unique(rule.landmarks.user), len(windows), distance.name)
    return known, Landmarks(runs, np.bincount(own), distance)


def _renumbered(windows: list[str], states: States, own_windows: list[str]) -> States:
    """The same states, with `own_windows` numbered by their places in `windows`."""
    place = {name: at for at, name in enumerate(windows)}
    window = np.array([place[name] for name in own_windows], np.int32)[states.window]
    return states.replace(window=window).take(order_by(states.user, window))
