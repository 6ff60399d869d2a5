"""The `cluster` stage: clusters over the whole log, then states within each window."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timeclust.clustering import trust
from timeclust.clustering.algorithms import PROBLEMS, Problem, Tables, default_scale
from timeclust.clustering.fit import Fit, Search, fit, refit
from timeclust.clustering.numbering import as_labels, ids_by_size, ids_like
from timeclust.clustering.options import LARGEST_K, ClusterOptions
from timeclust.clustering.previous import Previous, changed_options, reason_to_choose_afresh
from timeclust.clustering.silhouette import Silhouettes, choose_k
from timeclust.clustering.states import find_states
from timeclust.clustering.structure import Structure, find_structure, sample_views
from timeclust.errors import OptionError, TooLittleData
from timeclust.runtime.messages import counted, log, progress
from timeclust.runtime.settings import as_stored
from timeclust.store.clusters import Clusters, Trust
from timeclust.store.record import Int32
from timeclust.store.summary import Counts, Summary


@dataclass
class Study:
    """One summary under one set of options. Each part is worked out when it is first needed."""

    summary: Summary
    options: ClusterOptions
    jobs: int = 1
    settled_alpha: float | None = None

    @cached_property
    def search(self) -> Search:
        return Search(
            self.options.restarts_for(len(self.summary.users)), self.options.seed, self.options.init, self.jobs
        )

    @cached_property
    def tables(self) -> Tables:
        if not len(self.summary.users):
            raise TooLittleData(f"there are no users to cluster: {_where_users_went(self.summary)}")
        return Tables(self.summary.counts, self.options.scale or default_scale(self.options.algorithm))

    @cached_property
    def views(self) -> Counts:
        return sample_views(self.tables.counts, self.search)

    @cached_property
    def structure(self) -> Structure:
        return find_structure(self.summary, self.views, self.search)

    def alpha_for(self, algorithm: str) -> float:
        if algorithm == "pages":
            return 1.0
        if self.options.alpha != "auto":
            return float(self.options.alpha)
        if algorithm != "balanced":
            return 0.5
        settled = self.settled_alpha if algorithm == self.options.algorithm else None
        return self.structure.alpha if settled is None else settled

    @property
    def alpha(self) -> float:
        return self.alpha_for(self.options.algorithm)

    @cached_property
    def problem(self) -> Problem:
        return PROBLEMS[self.options.algorithm](self.tables, self.alpha)

    def solve(self) -> tuple[Fit, dict[int, float]]:
        """The best fit, and the scores that k was chosen by."""
        problem, k, scores = self.problem, self.options.k, dict[int, float]()
        if k == "auto":
            k, scores = choose_k(problem, self.search, prefer_few=problem.one_aspect)
        require_enough(k, len(self.summary.users), "user")
        return fit(problem, k, self.search), scores

    def silhouette(self, labels: Int32) -> float:
        return Silhouettes(self.problem.objective, self.search).score(labels).overall

    def trust(self, labels: Int32, ids: Int32) -> Trust:
        def method(counts: Counts) -> tuple[Tables, Int32]:
            tables = Tables(counts, self.tables.scale)
            problem = PROBLEMS[self.options.algorithm](tables, self.alpha)
            return tables, fit(problem, min(len(ids), tables.n_rows), self.search.brief()).labels

        stability = trust.stability(self.problem, labels, self.search)
        held_out = trust.held_out(method, self.summary.halves, len(ids))
        real = (self.structure.pages and self.alpha > 0) or (self.structure.time and self.alpha < 1)
        return Trust(
            dict(sorted(zip(ids.tolist(), stability.tolist(), strict=True))),
            *trust.against_chance(method, self.views, self.search),
            held_out=held_out,
            structured=real and not trust.is_fleeting(held_out, self.alpha),
        )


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


def require_enough(k: int, available: int, noun: str) -> None:
    if k > available:
        raise TooLittleData(
            f"-k is {k:,}, but there {'is' if available == 1 else 'are'} only {counted(available, noun)}"
        )
    if k > LARGEST_K:
        raise OptionError(f"-k is {k:,}, and the most is {LARGEST_K:,}")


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


def _where_users_went(summary: Summary) -> str:
    last = next((step for step in summary.funnel if step.removed and not step.remaining), None)
    if last is None:
        return "the log is empty"
    return f'the last {counted(last.removed, last.unit.removesuffix("s"))} went at the step "{last.name}"'
