"""One interface to the mixture and the reassignment algorithms: choose k, fit, and give the rule that places users.

`cluster`, `sweep` and the backtest all start from `method_for`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.ids import overlaps, renamed_like
from timeclust.clustering.kmeans import auto, restarts
from timeclust.clustering.kmeans.auto import Silhouettes, balanced_alpha
from timeclust.clustering.kmeans.objectives import PROBLEMS, Objective, Problem, explained
from timeclust.clustering.mixture.choose import CLEARLY_BETTER, wins_on_held_out
from timeclust.clustering.mixture.data import Data, aspect_weights
from timeclust.clustering.mixture.em import Mixture, from_labels, log_posterior
from timeclust.clustering.mixture.fit import fit_mixture, polished, rough_mixture
from timeclust.clustering.options import LARGEST_K, MIXTURE, ClusterOptions, Count
from timeclust.clustering.place import place, place_and_prune
from timeclust.clustering.rows import Rows
from timeclust.clustering.sampling import FitSettings, Stream
from timeclust.clustering.tables import Tables, scale_for
from timeclust.clustering.window_rows import paired_up
from timeclust.errors import OptionError, TooLittleData
from timeclust.runtime.messages import counted
from timeclust.runtime.statistics import TO_DESCRIBE
from timeclust.runtime.workers import side_by_side
from timeclust.store.clusters import Aspects, Groups, States
from timeclust.store.record import Floats, Int32, Singles
from timeclust.store.summary import Counts, Summary


@dataclass(frozen=True)
class Solution:
    """A fit's result: each row's label and its probability, and the rule. Labels count from 0, and each has a row."""

    labels: Int32
    probability: Singles
    groups: Groups
    k_scores: dict[int, float] = field(default_factory=dict)
    fit: restarts.Fit | None = None  # Where the fit began, if that is known.

    @property
    def k(self) -> int:
        return len(self.groups.ids)


@dataclass(frozen=True)
class Method(ABC):
    """An algorithm with its settings, and the counts that it is to be fitted to."""

    algorithm: str
    alpha: float
    settings: FitSettings
    tables: Tables

    @staticmethod
    def of(algorithm: str, alpha: float, settings: FitSettings, tables: Tables) -> "Method":
        """The method of that name."""
        kind = _MixtureMethod if algorithm == MIXTURE else _ReassignmentMethod
        return kind(algorithm, alpha, settings, tables)

    def on(self, counts: Counts, settings: FitSettings) -> "Method":
        """The same algorithm, for other counts."""
        return replace(self, tables=Tables(counts, self.tables.scale), settings=settings)

    @abstractmethod
    def space_for(self, labels: Int32) -> Objective:
        """Where distances between users are taken, for the silhouette of these labels."""

    @property
    def measured(self) -> Tables:
        """The tables that R² is taken on."""
        return self.tables

    @abstractmethod
    def solve(self, k: Count, most: int = LARGEST_K) -> Solution:
        """Fit k groups, or choose a k of at most `most`. A mixture may give fewer groups than `k`."""

    @abstractmethod
    def refit(self, labels: Int32) -> Solution:
        """Improve on labels that leave no group empty."""

    @abstractmethod
    def prefers(
        self, new_fit: Int32, old_groups: Int32, owners: Int32, recent: NDArray[np.bool_] | None = None
    ) -> bool:
        """Whether a new fit's labels should replace those of the old groups, by the measure that k is chosen by."""

    @abstractmethod
    def groups_of(self, labels: Int32) -> Groups:
        """The rule that goes with these labels. A row labelled -1 is in no group."""

    @abstractmethod
    def objective(self, labels: Int32) -> float:
        """The value of the algorithm's objective for these labels. Lower is better."""

    def completed(self, solution: Solution, k: Count) -> Solution:
        """The solution with exactly `k` groups, and with its `fit` filled in."""
        return solution

    def solve_completely(self, k: Count) -> Solution:
        """`solve`, and then `completed`."""
        return self.completed(self.solve(k), k)

    def attainable(self, k: Count) -> Count:
        """`k`, or fewer if there are not that many rows, as in a quiet window."""
        return k if k == "auto" else min(k, self.tables.n_rows)

    def solve_states(self, k: Count, rows: States) -> Solution:
        """`solve` for states, where `rows` gives the user and window of each row of the counts."""
        return self.solve(k)

    def rough_fit(self, k: int) -> Groups:
        """A quick fit of k groups that gives only their rule, for the many refits that `evaluate` makes."""
        return self.solve(k).groups

    def solution_for(self, labels: Int32) -> Solution:
        """The solution that has exactly these labels."""
        groups = self.groups_of(labels)
        return Solution(labels, place(groups, self.tables, self.settings.jobs, labels)[1], groups)

    def placed_by(self, known: Int32) -> Int32:
        """Make a rule from the rows whose label is not -1, and place every row by it. Each label must have a row."""
        return place(self.groups_of(known), self.tables, self.settings.jobs)[0]


def _groups(k: int, scale: str, bias: Floats, **parts: np.ndarray) -> Groups:
    flat = {name: np.ascontiguousarray(part).ravel() for name, part in parts.items()}
    return Groups.none().replace(ids=np.arange(1, k + 1, dtype=np.int32), scale=scale, bias=bias, **flat)


class _ReassignmentMethod(Method):
    """Any of the algorithms of `kmeans/`."""

    @cached_property
    def problem(self) -> Problem:
        return PROBLEMS[self.algorithm](self.tables, self.alpha)

    def space_for(self, labels: Int32) -> Objective:
        return self.problem.objective

    def attainable(self, k: Count) -> Count:
        """Equal rows count as one, since no distance can tell them apart."""
        return k if k == "auto" else min(k, Silhouettes(self.problem.objective, self.settings).n_distinct)

    def solve(self, k: Count, most: int = LARGEST_K) -> Solution:
        scores: dict[int, float] = {}
        if k == "auto":
            k, scores = auto.choose_k(self.problem, self.settings, most)
        return replace(self._solution(restarts.fit(self.problem, k, self.settings)), k_scores=scores)

    def refit(self, labels: Int32) -> Solution:
        return self._solution(restarts.refit(self.problem, labels))

    def prefers(
        self, new_fit: Int32, old_groups: Int32, owners: Int32, recent: NDArray[np.bool_] | None = None
    ) -> bool:
        silhouettes = Silhouettes(self.problem.objective, self.settings)
        return silhouettes.score(new_fit) > silhouettes.score(old_groups) + CLEARLY_BETTER

    def objective(self, labels: Int32) -> float:
        return self.problem.objective.value(labels)

    def groups_of(self, labels: Int32) -> Groups:
        """The rule picks the nearest centre: the c with the highest 2x·c − |c|²."""
        k = int(labels.max()) + 1
        tables = self.tables
        known = np.flatnonzero(labels >= 0)
        objective = self.problem.objective.take(known).linearised(labels[known])
        bias = np.zeros(k)
        parts = dict[str, np.ndarray]()
        terms = zip(
            self.problem.objective.aspects, objective.coefficients, objective.centres(labels[known], k), strict=True
        )
        for rows, coefficient, centres in terms:
            parts[self._field_for(rows)] = 2 * coefficient * centres.table.T
            bias = bias - coefficient * centres.norms
        if "of_pair" in parts:
            parts["pair_page"], parts["pair_frame"] = tables.pairs()
        return _groups(k, tables.scale, bias, **parts)

    def _field_for(self, rows: Rows) -> str:
        """The field of `Groups` that holds the weights for these rows."""
        if self.algorithm == "binding":
            return "of_pair"
        return "of_page" if rows is self.tables.pages else "of_frame"

    def _solution(self, fit: restarts.Fit) -> Solution:
        return Solution(fit.labels, np.ones(len(fit.labels), np.float32), self.groups_of(fit.labels), fit=fit)


class _MixtureMethod(Method):
    """The mixture of `mixture/`."""

    @cached_property
    def data(self) -> Data:
        return Data.of(self.tables, self.alpha)

    @cached_property
    def measured(self) -> Tables:
        return self.tables if self.tables.scale == "counts" else Tables(self.tables.counts, "profile")

    def space_for(self, labels: Int32) -> Objective:
        """A mixture has no distances, so these are between profiles, with each aspect weighted by its R²."""
        aspects = (self.measured.pages, self.measured.time)
        return Objective(aspects, tuple(explained(rows, labels) for rows in aspects), np.ones(len(labels)))

    def solve(self, k: Count, most: int = LARGEST_K) -> Solution:
        owners = np.arange(self.tables.n_rows, dtype=np.int32)
        return self._solution(*fit_mixture(self.data, k, owners, self.settings, most))

    def solve_states(self, k: Count, rows: States) -> Solution:
        owners, counts = paired_up(rows, self.tables.counts)
        mixture, scores = fit_mixture(
            Data.of(Tables(counts, self.tables.scale), self.alpha), k, owners, self.settings, LARGEST_K
        )
        return self._solution(mixture, scores)

    def solve_completely(self, k: Count) -> Solution:
        # With a given k, the baseline need not wait for the fit.
        return super().solve_completely(k) if k == "auto" else self._beside_baseline(lambda: self.solve(k), k)

    def completed(self, solution: Solution, k: Count) -> Solution:
        return self._beside_baseline(lambda: solution, solution.k if k == "auto" else k)

    def _baseline(self, k: int) -> tuple[Int32, float]:
        """The labels that `--algorithm pages` gives, and their objective as a mixture."""
        labels = restarts.fitted_labels(PROBLEMS["pages"](self.measured, 1.0), k, self.settings)
        return labels, self.objective(labels)

    def _beside_baseline(self, solve: Callable[[], Solution], k: int) -> Solution:
        """A solution with k groups and the baseline as its start. If the baseline is better, it is made from that."""

        def scored() -> tuple[Solution, float]:
            solution = solve()
            return solution, self.objective(solution.labels)

        (solution, final), (plain, initial) = side_by_side(self.settings.jobs, scored, lambda: self._baseline(k))
        if solution.k < k:
            solution = self._cut_like(solution, plain)
            final = self.objective(solution.labels)
        if initial < final:
            candidates = (self._cut_like(self.refit(plain), plain), self.solution_for(plain))
            best = min(candidates, key=lambda candidate: self.objective(candidate.labels))
            solution = replace(best, k_scores=solution.k_scores)
            final = self.objective(solution.labels)
        fit = restarts.Fit(renamed_like(plain, solution.labels), solution.labels, initial, final)
        return replace(solution, fit=fit)

    def _cut_like(self, solution: Solution, plain: Int32) -> Solution:
        """Add groups until there are as many as in `plain`. Each is the largest part that it cuts off from a group."""
        k = int(plain.max()) + 1
        labels = solution.labels.copy()
        for empty in range(solution.k, k):
            shared = overlaps(labels, k, plain, k)[0]
            shared[np.arange(k), shared.argmax(axis=1)] = 0
            group, part = np.unravel_index(shared.argmax(), shared.shape)
            labels[(labels == group) & (plain == part)] = empty
        return self.solution_for(labels) if solution.k < k else solution

    def rough_fit(self, k: int) -> Groups:
        solution = self._solution(rough_mixture(self.data, k, self.settings), {})
        return (self._cut_like(solution, self._baseline(k)[0]) if solution.k < k else solution).groups

    def refit(self, labels: Int32) -> Solution:
        return self._solution(polished(self.data, self._mixture_of(labels), self.settings), {})

    def prefers(
        self, new_fit: Int32, old_groups: Int32, owners: Int32, recent: NDArray[np.bool_] | None = None
    ) -> bool:
        return wins_on_held_out(self.data, owners, old_groups, new_fit, self.settings, recent)

    def objective(self, labels: Int32) -> float:
        """The negative log-likelihood and log prior, in bits a user, of the mixture that these labels make."""
        return float(-log_posterior(self.data, self._mixture_of(labels)) / self.data.n_rows / np.log(2))

    def groups_of(self, labels: Int32) -> Groups:
        return self._rule(self._mixture_of(labels))

    def _mixture_of(self, labels: Int32) -> Mixture:
        return from_labels(self.data, labels, int(labels.max()) + 1)

    def _solution(self, mixture: Mixture, k_scores: dict[int, float]) -> Solution:
        return Solution(*place_and_prune(self._rule(mixture), self.tables, self.settings.jobs), k_scores)

    def _rule(self, mixture: Mixture) -> Groups:
        """A mixture as the rule that is stored, whose scores are log-likelihoods."""
        aspects = zip(("of_page", "of_frame"), aspect_weights(self.alpha), mixture.log_chances, strict=False)
        parts = {name: weight * table.T for name, weight, table in aspects if weight}
        return _groups(mixture.k, self.tables.scale, mixture.log_sizes, **parts).replace(soft=True)


def method_for(summary: Summary, options: ClusterOptions, jobs: int = 1, alpha: float | None = None) -> Method:
    """The method that finds the clusters. An `alpha` is one that was settled before."""
    if not len(summary.users):
        raise TooLittleData(f"there are no users to cluster: {_where_users_went(summary)}")
    settings = FitSettings(options.restarts_for(len(summary.users)), options.seed, options.init, jobs)
    alpha = alpha_for(options.algorithm, summary, options, settings) if alpha is None else alpha
    tables = Tables(summary.counts, scale_for(options.algorithm, options.scale))
    return Method.of(options.algorithm, alpha, settings, tables)


def alpha_for(algorithm: str, summary: Summary, options: ClusterOptions, settings: FitSettings) -> float:
    """What `--alpha` comes to for an algorithm."""
    if algorithm == "pages":
        return 1.0
    if options.alpha != "auto":
        return float(options.alpha)
    return balanced_alpha(summary, settings) if algorithm == "balanced" else 0.5


def state_alpha(summary: Summary, options: ClusterOptions, settings: FitSettings) -> float:
    """α for states. A mixture leaves time out by default: one window's visits are close in time, habit or not."""
    by_default = (options.window_algorithm, options.alpha) == (MIXTURE, "auto")
    return 1.0 if by_default else alpha_for(options.window_algorithm, summary, options, settings)


def solve(method: Method, k: Count) -> Solution:
    """Fit exactly k clusters, or choose k, and compare them with where the fit began."""
    if k != "auto":
        require_enough(k, method.tables.n_rows, "user")
    return method.solve_completely(k)


def explained_by(labels: Int32, tables: Tables) -> Aspects:
    """R² of these groups, for pages and for time."""
    return Aspects(explained(tables.pages, labels), explained(tables.time, labels))


def silhouette_of(labels: Int32, method: Method) -> float:
    """The groups' mean silhouette, on a sample."""
    rows = method.settings.sample(len(labels), TO_DESCRIBE, Stream.SCORING)
    sample = method if len(rows) == len(labels) else method.on(method.tables.counts.of_users(rows), method.settings)
    return Silhouettes(sample.space_for(labels[rows]), method.settings).score(labels[rows])


def require_enough(k: int, available: int, noun: str) -> None:
    """Refuse a k that is over the limit, or over the number of things to be grouped."""
    if k > available:
        verb = "is" if available == 1 else "are"
        raise TooLittleData(f"-k is {k:,}, but there {verb} only {counted(available, noun)}")
    if k > LARGEST_K:
        raise OptionError(f"-k is {k:,}, and the most is {LARGEST_K:,}")


def _where_users_went(summary: Summary) -> str:
    last = next((step for step in summary.funnel if step.removed and not step.remaining), None)
    if last is None:
        return "the log is empty"
    return f'the last {counted(last.removed, last.unit.removesuffix("s"))} went at the step "{last.name}"'
