"""The `cluster` stage: clusters over the whole log, then states within each window."""

import numpy as np

from timeclust.model.choose.silhouette import choose_k
from timeclust.model.fit.restarts import Fit, refit
from timeclust.model.numbering import as_labels, ids_by_size, ids_like
from timeclust.model.options import ClusterOptions
from timeclust.model.previous import Previous, changed_options, reason_to_choose_afresh
from timeclust.model.states import find_states
from timeclust.model.study import Study
from timeclust.runtime.messages import log, progress
from timeclust.runtime.settings import as_stored
from timeclust.store.clusters import Clusters
from timeclust.store.record import Int32
from timeclust.store.summary import Summary


def cluster(summary: Summary, options: ClusterOptions, previous: Clusters | None = None, jobs: int = 1) -> Clusters:
    study = Study(summary, options, jobs)
    earlier = Previous(previous, summary) if previous else None
    afresh = _reason_to_choose_afresh(earlier, options) if earlier else ""
    carried = previous if not afresh else None
    with progress("cluster", 3, "step") as advance:
        result, ids, k_scores = _carry_on(study, earlier) if earlier and carried else _start(study, earlier)
        advance(1)
        silhouette = study.silhouette(result.labels)
        trusted = study.trust(result.labels, ids)
        advance(1)
        alpha = study.alpha_for(options.window_algorithm)
        states = find_states(summary, options, alpha, study.search, earlier, carry_on=carried is not None)
    notices = _alpha_notices(study)
    if carried and options.k == "auto":
        notices += _outgrown_notices(study, len(ids), silhouette)
    if len(summary.windows) > 1 and options.window_k == "auto" and np.ptp(states.state) == 0:
        notices.append("There is only one state: what users read within a window differs no more than by chance.")
    if afresh:
        notices.append(f"Clusters were chosen afresh, because {afresh}; those that still match keep their ids.")
        log.warning("%s", notices[-1])
    return Clusters(
        parents=summary.ancestry(),
        summary=summary,
        options=as_stored(options),
        notices=notices,
        alpha=study.alpha,
        k_scores=k_scores,
        chosen_for=carried.chosen_for if carried else len(summary.users),
        initial_objective=result.initial,
        final_objective=result.final,
        explained=study.tables.explained(result.labels),
        silhouette=silhouette,
        trust=trusted,
        labels=ids[result.labels],
        initial_labels=ids[result.initial_labels],
        states=states,
    )


def _reason_to_choose_afresh(earlier: Previous, options: ClusterOptions) -> str:
    old, n_users = earlier.clusters, len(earlier.summary.users)
    changed = changed_options(old.options, as_stored(options))
    reason = reason_to_choose_afresh(changed, old.summary, earlier.summary, old.chosen_for, n_users)
    return reason or ("" if np.count_nonzero(earlier.users >= 0) >= len(np.unique(old.labels)) else "the users are new")


def _start(study: Study, earlier: Previous | None) -> tuple[Fit, Int32, dict[int, float]]:
    result, scores = study.solve()
    k = int(result.labels.max()) + 1
    if earlier is None:
        return result, ids_by_size(result.labels, k), scores
    old_ids = earlier.clusters.labels
    return result, ids_like(result.labels, k, earlier.ids_of_users(old_ids), int(old_ids.max()) + 1), scores


def _carry_on(study: Study, earlier: Previous) -> tuple[Fit, Int32, dict[int, float]]:
    study.settled_alpha = earlier.clusters.alpha
    names, old_ids = np.unique(earlier.clusters.labels), earlier.ids_of_users(earlier.clusters.labels)
    result = refit(study.problem, as_labels(old_ids, names), len(names))
    return result, ids_like(result.labels, len(names), old_ids, int(names[-1]) + 1), earlier.clusters.k_scores


def _alpha_notices(study: Study) -> list[str]:
    if study.options.algorithm != "balanced" or study.options.alpha != "auto" or study.alpha == 0.5:
        return []
    if study.alpha == 0:
        return ["Users are grouped by time alone: their pages differ no more than by chance. --alpha 0.5 uses both."]
    return [
        "Users are grouped by pages alone: the log does not show that they keep to their times. --alpha 0.5 uses both."
    ]


def _outgrown_notices(study: Study, k: int, silhouette: float) -> list[str]:
    """A new audience has to share a cluster for as long as k carries over."""
    better, scores = choose_k(study.problem, study.search.brief(), prefer_few=study.problem.one_aspect)
    if scores.get(better, 0) < max(1.2 * silhouette, silhouette + 0.05):
        return []
    notice = (
        f"The audience has changed: {better} clusters chosen afresh would fit clearly better than these {k}. "
        f"Give -k {better} to choose afresh and keep the ids that still match."
    )
    log.warning("%s", notice)
    return [notice]
