"""The `cluster` stage: clusters over the whole log, and states within each window."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from timeclust.model.choose.likelihood import LARGEST_AUTO_K
from timeclust.model.methods import Method, Solution
from timeclust.model.names import named_clusters
from timeclust.model.numbering import as_labels, ids_by_size, ids_like
from timeclust.model.options import MIXTURE, ClusterOptions
from timeclust.model.previous import Previous, changed_options, reason_to_choose_afresh
from timeclust.model.states import StateRows, find_states
from timeclust.model.study import explained_by, method_for, silhouette_of, solve
from timeclust.model.trust import trust
from timeclust.runtime.messages import counted, log, progress
from timeclust.runtime.settings import as_stored
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Clusters, Groups, States
from timeclust.store.record import Int32
from timeclust.store.summary import Summary

CLEARLY_BETTER = 0.05  # In held-out bits a user, or in silhouette.


def cluster(summary: Summary, options: ClusterOptions, previous: Clusters | None = None, jobs: int = 1) -> Clusters:
    earlier = Previous(previous, summary) if previous else None
    afresh = _reason_to_choose_afresh(earlier, options) if earlier else ""
    carried = previous if not afresh else None
    method = method_for(summary, options, jobs, carried.alpha if carried else None)

    def clusters() -> Clusters:
        solution = _carry_on(method, earlier, options) if earlier and carried else solve(method, options.k)
        return _described(summary, options, method, solution, _ids(solution, earlier))

    # Neither waits for the other, and each has steps that only one thread can take.
    steps: list[Callable[[], Any]] = [
        clusters,
        lambda: find_states(summary, options, method.search, earlier, bool(carried)),
    ]
    with progress("cluster", len(steps), "step") as advance:
        done = on_threads(operator.call, steps, jobs)
        result = next(done)
        advance(1)
        ((states, state_groups),) = done
    notices = _choice_notices(result, options) + _state_notices(summary, options, states)
    if carried and options.k == "auto":
        notices += _outgrown_notices(method, result)
    if afresh:
        notices.append(f"Clusters were chosen afresh, because {afresh}; those that still match keep their ids.")
        log.warning("%s", notices[-1])
    if carried:
        result = result.replace(k_scores=carried.k_scores, chosen_for=carried.chosen_for)
    return result.replace(notices=notices, states=states, state_groups=state_groups)


def with_model(clusters: Clusters) -> Clusters:
    """Clusters whose file never held their rule, names or verdict, with those worked out from their labels."""
    if len(clusters.groups.ids):
        return clusters
    summary, options, ids = clusters.summary, ClusterOptions(**clusters.options), np.unique(clusters.labels)
    method, labels = method_for(summary, options, alpha=clusters.alpha), as_labels(clusters.labels, ids)
    groups = named_clusters(method.groups_of(labels), labels, ids, summary)
    clusters = clusters.replace(groups=groups, trust=trust(summary, method, labels, ids))
    if not len(clusters.states):
        return clusters
    task = StateRows(summary, options, method.search)
    return clusters.replace(state_groups=task.groups_of(clusters.states.state, task.method()))


def _described(summary: Summary, options: ClusterOptions, method: Method, solution: Solution, ids: Int32) -> Clusters:
    labels, fit = solution.labels, solution.fit
    assert fit is not None
    return Clusters(
        parents=summary.ancestry(),
        summary=summary,
        options=as_stored(options),
        notices=[],
        alpha=method.alpha,
        k_scores=solution.k_scores,
        chosen_for=len(summary.users),
        initial_objective=fit.initial,
        final_objective=fit.final,
        explained=explained_by(labels, method.measured),
        silhouette=silhouette_of(labels, method),
        trust=trust(summary, method, labels, ids),
        labels=ids[labels],
        initial_labels=ids[fit.initial_labels],
        probability=solution.probability,
        states=States.zeros(0),
        groups=named_clusters(solution.groups, labels, ids, summary),
        state_groups=Groups.none(),
    )


def _reason_to_choose_afresh(earlier: Previous, options: ClusterOptions) -> str:
    old, n_users = earlier.clusters, len(earlier.summary.users)
    changed = changed_options(old.options, as_stored(options))
    reason = reason_to_choose_afresh(changed, old.summary, earlier.summary, old.chosen_for, n_users)
    still_here = np.unique(earlier.ids_of_users(old.labels))
    return reason or ("" if np.isin(old.labels, still_here).all() else "a cluster's users are all gone")


def _carry_on(method: Method, earlier: Previous, options: ClusterOptions) -> Solution:
    known = as_labels(earlier.ids_of_users(earlier.clusters.labels), np.unique(earlier.clusters.labels))
    return method.completed(method.carry_on(np.where(known < 0, method.placed_by(known), known)), options.k)


def _ids(solution: Solution, earlier: Previous | None) -> Int32:
    if earlier is None:
        return ids_by_size(solution.labels, solution.k)
    old_ids = earlier.clusters.labels
    return ids_like(solution.labels, solution.k, earlier.ids_of_users(old_ids), int(old_ids.max()) + 1)


def _choice_notices(clusters: Clusters, options: ClusterOptions) -> list[str]:
    scores = clusters.k_scores
    if options.algorithm == MIXTURE and scores and max(scores, key=scores.__getitem__) == LARGEST_AUTO_K:
        return [f"More groups still helped at {LARGEST_AUTO_K}, where -k auto stops; a larger -k finds finer ones."]
    if options.algorithm != "balanced" or options.alpha != "auto" or clusters.alpha == 0.5:
        return []
    if clusters.alpha == 0:
        return ["Users are grouped by time alone: their pages differ no more than by chance. --alpha 0.5 uses both."]
    return [
        "Users are grouped by pages alone: the log does not show that they keep to their times. --alpha 0.5 uses both."
    ]


def _state_notices(summary: Summary, options: ClusterOptions, states: States) -> list[str]:
    n_states = int(np.count_nonzero(np.bincount(states.state)))
    if options.window_k == "auto" and n_states == 1 and len(summary.windows) > 1:
        return ["There is only one state: what users read within a window differs no more than by chance."]
    if options.window_k == "auto" or not 0 < n_states < options.window_k:
        return []
    notice = (
        f"--window-k is {options.window_k}, but what users read in windows makes only {counted(n_states, 'state')}."
    )
    log.warning("%s", notice)
    return [notice]


def _outgrown_notices(method: Method, clusters: Clusters) -> list[str]:
    """A new audience has to share a cluster for as long as k carries over."""
    users = method.search.sample(len(clusters.labels), 8000, 12)
    sample, k = method.on(method.tables.counts.of_users(users), method.search), len(clusters.groups.ids)
    fresh = sample.solve("auto")
    if fresh.k <= k or fresh.k_scores[fresh.k] < fresh.k_scores.get(k, 0) + CLEARLY_BETTER:
        return []
    notice = (
        f"The audience has changed: {fresh.k} clusters chosen afresh would fit clearly better than these {k}. "
        f"Give -k {fresh.k} to choose afresh and keep the ids that still match."
    )
    log.warning("%s", notice)
    return [notice]
