"""The `cluster` stage, which finds clusters and states, and `assign`, which places new users in them."""

import operator
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from timeclust.clustering.carry_over import (
    Previous,
    carry_over,
    changed_options,
    reason_to_choose_afresh,
    turnover,
)
from timeclust.clustering.evaluate import RoughFits, evaluate, with_ids
from timeclust.clustering.ids import as_labels, ids_in, letter_of
from timeclust.clustering.known_ids import KnownIds, signatures_of
from timeclust.clustering.methods import (
    Method,
    Solution,
    explained_by,
    method_for,
    require_enough,
    silhouette_of,
    solve,
)
from timeclust.clustering.mixture.choose import LARGEST_AUTO_K
from timeclust.clustering.names import frame_shares, named_clusters
from timeclust.clustering.options import MIXTURE, ClusterOptions, Count
from timeclust.clustering.place import place
from timeclust.clustering.sampling import FitSettings
from timeclust.clustering.states import StateRows, find_states
from timeclust.clustering.topics import Topics
from timeclust.errors import TooLittleData
from timeclust.runtime.messages import counted, log, progress
from timeclust.runtime.option_values import as_stored
from timeclust.runtime.workers import on_threads, side_by_side
from timeclust.store.clusters import Clusters, Groups, States
from timeclust.store.events import Events
from timeclust.store.summary import Summary
from timeclust.summary.for_assign import summarize_like


def cluster(summary: Summary, options: ClusterOptions, previous: Clusters | None = None, jobs: int = 1) -> Clusters:
    """Find clusters over the whole log, and states in each window. `previous` ones are kept where they still fit."""
    earlier = Previous(previous, summary) if previous else None
    afresh = _reason_to_choose_afresh(earlier, options) if earlier else ""
    kept = earlier if not afresh else None
    # The earlier α is kept until there are twice as many users to choose it by.
    settled = previous if kept and previous and len(summary.users) < 2 * previous.chosen_for else None
    method = method_for(summary, options, jobs, settled.alpha if settled else None)

    def clusters() -> Clusters:
        fits = _rough_fits_ahead(summary, method, options.k)
        solution = _solve_after(method, kept, options) if kept else solve(method, options.k)
        return _described(summary, options, method, solution, earlier, fits)

    # Neither waits for the other, and each has steps that only one thread can take.
    steps: list[Callable[[], Any]] = [
        clusters,
        lambda: find_states(summary, options, method.settings, earlier, bool(kept)),
    ]
    with progress("cluster", len(steps), "step") as advance:
        done = on_threads(operator.call, steps, jobs)
        result = next(done)
        advance(1)
        ((states, state_groups),) = done
    result = result.replace(states=states, state_groups=state_groups, chosen_for=(settled or result).chosen_for)
    changes = _turnover(kept.clusters, result) if kept else []
    if afresh:
        changes.append(f"Clusters were chosen afresh, because {afresh}; those that still match keep their ids.")
    for notice in changes:
        log.warning("%s", notice)
    return result.replace(notices=_choice_notices(result, options) + _state_notices(summary, options, states) + changes)


def with_model(clusters: Clusters) -> Clusters:
    """Fill in the rule, names and verdict from the labels, if the clusters come from a file that lacks them."""
    if len(clusters.groups.ids):
        return clusters
    summary = clusters.summary
    options = ClusterOptions(**clusters.options)
    ids = ids_in(clusters.labels)
    method = method_for(summary, options, alpha=clusters.alpha)
    labels = as_labels(clusters.labels, ids)
    topics = Topics(summary.counts, labels, summary.shown_pages.tolist())
    groups = named_clusters(method.groups_of(labels), labels, ids, summary, topics)
    clusters = clusters.replace(groups=groups, trust=with_ids(evaluate(summary, method, labels), ids))
    if not len(clusters.states):
        return clusters
    task = StateRows(summary, options, method.settings)
    return clusters.replace(state_groups=task.groups_of(clusters.states.state, task.method())[0])


def _rough_fits_ahead(summary: Summary, method: Method, k: Count) -> Future[RoughFits] | None:
    """Start the fits that `evaluate` needs, if k is given. The main fit leaves all threads but one idle."""
    n_spare = method.settings.jobs - 1
    if k == "auto" or not n_spare:
        return None
    require_enough(k, method.tables.n_rows, "user")
    pool = ThreadPoolExecutor(1)
    fits = pool.submit(RoughFits.of, summary, method, k, n_spare)
    pool.shutdown(wait=False)
    return fits


def _described(
    summary: Summary,
    options: ClusterOptions,
    method: Method,
    solution: Solution,
    earlier: Previous | None,
    fits: Future[RoughFits] | None,
) -> Clusters:
    """The solution as a record, with its ids, names and scores, but no states yet."""
    labels = solution.labels
    fit = solution.fit
    old = earlier.clusters if earlier else None
    assert fit is not None
    groups, evidence, (explained, silhouette, parents) = side_by_side(
        method.settings.jobs,
        lambda: _numbered_and_named(summary, solution, earlier),
        lambda: evaluate(summary, method, labels, old.trust.verdict if old else None, fits.result() if fits else None),
        lambda: (explained_by(labels, method.measured), silhouette_of(labels, method), summary.ancestry()),
    )
    ids = groups.ids
    return Clusters(
        parents=parents,
        summary=summary,
        options=as_stored(options),
        notices=[],
        alpha=method.alpha,
        k_scores=solution.k_scores,
        chosen_for=len(summary.users),
        initial_objective=fit.initial,
        final_objective=fit.final,
        explained=explained,
        silhouette=silhouette,
        trust=with_ids(evidence, ids),
        labels=ids[labels],
        initial_labels=ids[fit.initial_labels],
        probability=solution.probability,
        states=States.zeros(0),
        groups=groups,
        state_groups=Groups.none(),
    )


def _numbered_and_named(summary: Summary, solution: Solution, earlier: Previous | None) -> Groups:
    labels = solution.labels
    known_ids = KnownIds()
    old_ids = np.zeros_like(solution.labels)
    old = None
    if earlier:
        old = earlier.clusters.groups
        old_ids = earlier.ids_of_users(earlier.clusters.labels)
        known_ids = earlier.known_ids(old, earlier.clusters.labels)
    topics = Topics(summary.counts, labels, summary.shown_pages.tolist())
    by_frame = frame_shares(summary.counts, labels, solution.k, len(summary.frames))
    today = signatures_of(topics, by_frame, summary.frames)
    ids = known_ids.ids_for(labels, old_ids, today)
    groups = named_clusters(solution.groups, labels, ids, summary, topics, old)
    return groups.replace(**known_ids.to_store(ids, today, ids[labels], old_ids))


def _reason_to_choose_afresh(earlier: Previous, options: ClusterOptions) -> str:
    old = earlier.clusters
    return reason_to_choose_afresh(changed_options(old.options, as_stored(options)), old.summary, earlier.summary)


def _solve_after(method: Method, earlier: Previous, options: ClusterOptions) -> Solution:
    """Refine the earlier clusters on today's users, and keep them unless a new fit is clearly better."""
    old_ids = earlier.ids_of_users(earlier.clusters.labels)
    k = options.k
    if k != "auto":
        require_enough(k, method.tables.n_rows, "user")
    solution = method.solve(k)
    if k in ("auto", len(ids_in(old_ids))):
        solution = carry_over(method, old_ids, solution, np.arange(len(old_ids), dtype=np.int32), refit=True)
    return method.completed(solution, k)


def _turnover(old: Clusters, new: Clusters) -> list[str]:
    """Notices of the clusters and states that are new or gone."""
    state_names = {id_: new.state_groups.names[id_] for id_ in _live_states(new)}
    notices = turnover("clusters", ids_in(old.labels).tolist(), new.groups.names, str, new.recurring)
    return notices + turnover("states", _live_states(old), state_names, letter_of, state_names)


def _live_states(clusters: Clusters) -> list[int]:
    return np.setdiff1d(ids_in(clusters.states.state), clusters.state_groups.retired).tolist()


def _choice_notices(clusters: Clusters, options: ClusterOptions) -> list[str]:
    if (options.algorithm, options.k, len(clusters.groups.ids)) == (MIXTURE, "auto", LARGEST_AUTO_K):
        return [f"More groups still helped at {LARGEST_AUTO_K}, where -k auto stops; a larger -k finds finer ones."]
    if options.algorithm != "balanced" or options.alpha != "auto" or clusters.alpha == 0.5:
        return []
    if clusters.alpha == 0:
        return ["Users are grouped by time alone: their pages differ no more than by chance. --alpha 0.5 uses both."]
    return [
        "Users are grouped by pages alone: the log does not show that they keep to their times. --alpha 0.5 uses both."
    ]


def _state_notices(summary: Summary, options: ClusterOptions, states: States) -> list[str]:
    n_states = len(ids_in(states.state))
    if options.window_k == "auto" and n_states == 1 and len(summary.windows) > 1:
        return ["There is only one state: what users read within a window differs no more than by chance."]
    if options.window_k == "auto" or not 0 < n_states < options.window_k:
        return []
    notice = (
        f"--window-k is {options.window_k}, but what users read in windows makes only {counted(n_states, 'state')}."
    )
    log.warning("%s", notice)
    return [notice]


def assign(model: Clusters, events: Events, jobs: int = 1) -> Clusters:
    """Place new users in a stored model's clusters and states, without refitting."""
    summary, unseen = summarize_like(events, model.summary)
    if not len(summary.users):
        raise TooLittleData(
            "there are no users to place: `timeclust summarize | timeclust report` shows where they went"
        )
    options = ClusterOptions(**model.options)
    groups = _in_frames(model.groups, model.summary, summary)
    state_groups = _in_frames(model.state_groups, model.summary, summary)
    method = method_for(summary, options, jobs, model.alpha)
    states = States.zeros(0)
    labels, probability = place(groups, method.tables, jobs)
    if len(state_groups.ids):
        state_rows = StateRows(summary, options, FitSettings())
        state_labels, _ = place(state_groups, state_rows.tables, jobs)
        states = state_rows.rows.replace(state=state_groups.ids[state_labels])
    notice = (
        f"These users were placed in the groups of an earlier fit on {model.chosen_for:,} users, and {unseen:.1%} of "
        "their views were of pages that the model has not seen."
    )
    log.info("%s", notice)
    return Clusters(
        parents=summary.ancestry() | {"model": model.digest},
        summary=summary,
        options=model.options,
        notices=[notice],
        alpha=model.alpha,
        k_scores=model.k_scores,
        chosen_for=model.chosen_for,
        initial_objective=model.final_objective,
        final_objective=model.final_objective,
        explained=explained_by(labels, method.measured),
        silhouette=silhouette_of(labels, method),
        trust=model.trust,
        labels=groups.ids[labels],
        initial_labels=groups.ids[labels],
        probability=probability,
        states=states,
        groups=groups,
        state_groups=state_groups,
    )


def _in_frames(groups: Groups, old: Summary, new: Summary) -> Groups:
    """`groups` with its weights moved from the old summary's frames to the new one's, by name.

    `--frame parts:N` cuts up a log's own period, so those frames match only if the periods do.
    """
    if not len(groups.ids):
        return groups
    comparable = not old.options["frame"].startswith("parts:") or old.period == new.period
    place_of = {name: place for place, name in enumerate(new.frames) if comparable}
    k = len(groups.ids)
    frame_of = np.array([place_of.get(name, -1) for name in old.frames], np.int32)
    if len(groups.of_frame):
        old_table = groups.of_frame.reshape(-1, k)
        table = np.zeros((len(new.frames) + 1, k))
        table[frame_of[: len(old_table)]] = old_table
        groups = groups.replace(of_frame=table[:-1].ravel())
    kept = frame_of[groups.pair_frame] >= 0
    return groups.replace(
        of_pair=groups.of_pair.reshape(-1, k)[kept].ravel(),
        pair_page=groups.pair_page[kept],
        pair_frame=frame_of[groups.pair_frame[kept]],
    )
