"""One interface to the mixture and the reassignment algorithms: choose k, fit, and give the rule that places users.

Clustering some counts under one set of options, as `cluster`, `sweep` and the backtest all do.

Under `--previous`: whether a new fit (the rival) should replace the earlier groups (carried).
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from timeclust.clustering.ids import renamed_like
from timeclust.clustering.kmeans import auto, restarts
from timeclust.clustering.kmeans.auto import Silhouettes, balanced_alpha
from timeclust.clustering.kmeans.objectives import PROBLEMS, Objective, Problem, explained
from timeclust.clustering.mixture import grow as likelihood
from timeclust.clustering.mixture.em import Data, Mixture, from_labels, improve, memberships, one_step
from timeclust.clustering.mixture.grow import grow
from timeclust.clustering.options import LARGEST_K, MIXTURE, ClusterOptions, Count
from timeclust.clustering.place import place, place_in_some
from timeclust.clustering.sampling import Search
from timeclust.clustering.tables import Tables, paired_up, scale_for
from timeclust.errors import OptionError, TooLittleData
from timeclust.runtime.messages import counted
from timeclust.runtime.workers import side_by_side
from timeclust.store.clusters import Aspects, Groups, States
from timeclust.store.record import Floats, Int32, Singles, sum_by
from timeclust.store.summary import Counts, Summary

# In held-out bits a user, or in silhouette. Two fits of one audience seldom differ by as much.
CLEARLY_BETTER = 0.05
LEAST_Z = 3
FOLDS = 4
MOST_ROWS = 40_000


def wins_on_held_out(
    data: Data, owners: Int32, carried: Int32, rival: Int32, search: Search, recent: np.ndarray | None = None
) -> bool:
    """Whether the rival is clearly better, on all rows or the `recent` ones, or is as good with fewer groups.

    A slightly better rival loses, so that groups do not come and go from day to day. `owners` is each row's user.
    """
    rows = search.sample(data.n_rows, MOST_ROWS, 15)
    data = data.take(rows)
    owner = np.unique(owners[rows], return_inverse=True)[1]
    fold = search.rng(16).permutation(owner.max() + 1)[owner] % FOLDS
    bits = _held_out_bits(data, rival[rows], fold) - _held_out_bits(data, carried[rows], fold)
    gain, error = _mean(bits, owner)
    if rival.max() < carried.max() and gain >= -error:
        return True
    lately = [] if recent is None or not recent[rows].any() else [_mean(bits[recent[rows]], owner[recent[rows]])]
    return any(gain > max(CLEARLY_BETTER, LEAST_Z * error) for gain, error in [(gain, error), *lately])


def wins_on_silhouette(problem: Problem, carried: Int32, rival: Int32, search: Search) -> bool:
    silhouettes = Silhouettes(problem.objective, search)
    return silhouettes.score(rival) > silhouettes.score(carried) + CLEARLY_BETTER


def _held_out_bits(data: Data, labels: Int32, fold: np.ndarray) -> Floats:
    """Each row's log₂ likelihood under the mixture that the other folds' labels make."""
    bits = np.zeros(len(labels))
    for number in np.unique(fold).tolist():
        mixture = from_labels(data, np.where(fold == number, -1, labels).astype(np.int32), int(labels.max()) + 1)
        own = np.flatnonzero(fold == number)
        bits[own] = memberships(data.take(own), mixture)[1] / np.log(2)
    return bits


def _mean(bits: Floats, owner: np.ndarray) -> tuple[float, float]:
    """The mean and its standard error. One user's rows are not taken as independent."""
    return float(bits.mean()), float(np.linalg.norm(sum_by(owner, bits - bits.mean())) / len(bits))


# A mixture is grown on this many rows and pages, polished on more rows, and then takes one step on all.
GROWN_ROWS = 16_000
GROWN_PAGES = 3000
POLISHED_ROWS = 50_000
POLISH_STEPS = 100
TOLERANCE = 2e-5


@dataclass(frozen=True)
class Solution:
    """A fit's result: each row's label and its probability, and the rule. Labels count from 0, and each has a row."""

    labels: Int32
    probability: Singles
    groups: Groups
    k_scores: dict[int, float] = field(default_factory=dict)
    fit: restarts.Fit | None = None  # Where the search began, if that is known.

    @property
    def k(self) -> int:
        return len(self.groups.ids)


@dataclass(frozen=True)
class Method(ABC):
    """An algorithm with its settings, and the counts that it is to be fitted to."""

    algorithm: str
    alpha: float
    search: Search
    tables: Tables

    @staticmethod
    def of(algorithm: str, alpha: float, search: Search, tables: Tables) -> "Method":
        return (_Mixture if algorithm == MIXTURE else _Reassignment)(algorithm, alpha, search, tables)

    def on(self, counts: Counts, search: Search) -> "Method":
        """The same algorithm, for other counts."""
        return replace(self, tables=Tables(counts, self.tables.scale), search=search)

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
    def carry_on(self, labels: Int32) -> Solution:
        """Improve on labels that leave no group empty."""

    @abstractmethod
    def prefers(self, rival: Int32, carried: Int32, owners: Int32, recent: np.ndarray | None = None) -> bool:
        """Whether a new fit's labels should replace the `carried` ones, by the measure that k is chosen by."""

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

    def solve_states(self, k: Count, rows: States) -> Solution:
        """`solve` for states, where `rows` gives the user and window of each row of the counts."""
        return self.solve(k)

    def sketch(self, k: int) -> Groups:
        """A quick fit of k groups that gives only their rule, for the many refits that `trust` makes."""
        return self.solve(k).groups

    def placed_by(self, known: Int32) -> Int32:
        """Make a rule from the rows whose label is not -1, and place every row by it. Each label must have a row."""
        return place(self.groups_of(known), self.tables, self.search.jobs)[0]


def _groups(k: int, scale: str, bias: Floats, **parts: np.ndarray) -> Groups:
    flat = {name: np.ascontiguousarray(part).ravel() for name, part in parts.items()}
    return Groups.none().replace(ids=np.arange(1, k + 1, dtype=np.int32), scale=scale, bias=bias, **flat)


class _Reassignment(Method):
    @cached_property
    def problem(self) -> Problem:
        return PROBLEMS[self.algorithm](self.tables, self.alpha)

    def space_for(self, labels: Int32) -> Objective:
        return self.problem.objective

    def solve(self, k: Count, most: int = LARGEST_K) -> Solution:
        scores: dict[int, float] = {}
        if k == "auto":
            k, scores = auto.choose_k(self.problem, self.search, most)
        return replace(self._solution(restarts.fit(self.problem, k, self.search)), k_scores=scores)

    def carry_on(self, labels: Int32) -> Solution:
        return self._solution(restarts.refit(self.problem, labels))

    def prefers(self, rival: Int32, carried: Int32, owners: Int32, recent: np.ndarray | None = None) -> bool:
        return wins_on_silhouette(self.problem, carried, rival, self.search)

    def objective(self, labels: Int32) -> float:
        return self.problem.objective.value(labels)

    def groups_of(self, labels: Int32) -> Groups:
        """The rule picks the nearest centre: the c with the highest 2x·c − |c|²."""
        k = int(labels.max()) + 1
        tables = self.tables
        known = np.flatnonzero(labels >= 0)
        objective = self.problem.objective.take(known).near(labels[known])
        bias = np.zeros(k)
        parts = dict[str, np.ndarray]()
        terms = zip(
            self.problem.objective.aspects, objective.coefficients, objective.centres(labels[known], k), strict=True
        )
        for rows, coefficient, centres in terms:
            name = "of_pair" if self.algorithm == "binding" else "of_page" if rows is tables.pages else "of_frame"
            parts[name] = 2 * coefficient * centres.table[:, :k]
            bias = bias - coefficient * centres.norms
        if "of_pair" in parts:
            parts["pair_page"], parts["pair_frame"] = tables.pairs()
        return _groups(k, tables.scale, bias, **parts)

    def _solution(self, fit: restarts.Fit) -> Solution:
        return Solution(fit.labels, np.ones(len(fit.labels), np.float32), self.groups_of(fit.labels), fit=fit)


class _Mixture(Method):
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
        groups, scores = self._fitted(k, np.arange(self.tables.n_rows, dtype=np.int32), most)
        return Solution(*place_in_some(groups, self.tables, self.search.jobs), scores)

    def solve_states(self, k: Count, rows: States) -> Solution:
        owners, counts = paired_up(rows, self.tables.counts)
        groups, scores = replace(self, tables=Tables(counts, self.tables.scale))._fitted(k, owners, LARGEST_K)
        return Solution(*place_in_some(groups, self.tables, self.search.jobs), scores)

    def _fitted(self, k: Count, owners: Int32, most: int) -> tuple[Groups, dict[int, float]]:
        """Grow on a sample and polish. Return the rule, and the score of each k tried. `owners` is each row's user."""
        data = self.data
        search = self.search
        scores = dict[int, float]()
        rows = search.sample(data.n_rows, GROWN_ROWS if k == "auto" else max(GROWN_ROWS, 50 * k), 9)
        sample, pool = data.take(rows).pooled(GROWN_PAGES)
        if k == "auto":
            mixtures, scores = likelihood.choose_k(sample, owners[rows], search, most)
        else:
            mixtures = [*deque(grow(sample, k, search.restarts, search.rng(8), hurry=k > likelihood.LARGEST_AUTO_K), 1)]
        if len(mixtures) > 1:
            mixtures = [improve(sample, mixture, POLISH_STEPS, TOLERANCE) for mixture in mixtures]
        best = max(mixtures, key=lambda mixture: mixture.value)
        return self._polished(pool.undone(best)), scores

    def solve_completely(self, k: Count) -> Solution:
        # With a given k, the baseline need not wait for the fit.
        return super().solve_completely(k) if k == "auto" else self._beside_baseline(lambda: self.solve(k), k)

    def completed(self, solution: Solution, k: Count) -> Solution:
        return self._beside_baseline(lambda: solution, solution.k if k == "auto" else k)

    def _baseline(self, k: int) -> tuple[Int32, float]:
        """The labels that `--algorithm pages` gives, and their objective as a mixture."""
        labels = restarts.fitted_labels(PROBLEMS["pages"](self.measured, 1.0), k, self.search)
        return labels, self.objective(labels)

    def _beside_baseline(self, solve: Callable[[], Solution], k: int) -> Solution:
        """A solution with k groups and the baseline as its start. If the baseline is better, it is made from that."""

        def scored() -> tuple[Solution, float]:
            solution = self._with_at_least(solve(), k)
            return solution, self.objective(solution.labels)

        (solution, final), (plain, initial) = side_by_side(self.search.jobs, scored, lambda: self._baseline(k))
        if initial < final:
            rivals = (self._with_at_least(self.carry_on(plain), solution.k), self._as_labelled(plain))
            solution = replace(min(rivals, key=lambda each: self.objective(each.labels)), k_scores=solution.k_scores)
            final = self.objective(solution.labels)
        return replace(
            solution, fit=restarts.Fit(renamed_like(plain, solution.labels), solution.labels, initial, final)
        )

    def _with_at_least(self, solution: Solution, k: int) -> Solution:
        """Add groups until there are k, each from the half of the largest group whose membership is least certain."""
        labels = solution.labels.copy()
        for empty in range(solution.k, k):
            members = np.flatnonzero(labels == np.bincount(labels).argmax())
            labels[members[np.argsort(solution.probability[members], kind="stable")[: len(members) // 2]]] = empty
        return self._as_labelled(labels) if solution.k < k else solution

    def _as_labelled(self, labels: Int32) -> Solution:
        groups = self.groups_of(labels)
        return Solution(labels, place(groups, self.tables, self.search.jobs, labels)[1], groups)

    def sketch(self, k: int) -> Groups:
        sample, pool = self.data.pooled(GROWN_PAGES)
        (mixture,) = deque(grow(sample, k, self.search.restarts, self.search.rng(8), hurry=True), 1)
        return self._groups(pool.undone(mixture))

    def carry_on(self, labels: Int32) -> Solution:
        groups = self._polished(from_labels(self.data, labels, int(labels.max()) + 1))
        return Solution(*place_in_some(groups, self.tables, self.search.jobs))

    def prefers(self, rival: Int32, carried: Int32, owners: Int32, recent: np.ndarray | None = None) -> bool:
        return wins_on_held_out(self.data, owners, carried, rival, self.search, recent)

    def objective(self, labels: Int32) -> float:
        """The negative log-likelihood and log prior, in bits a user, of the mixture that these labels make."""
        value = improve(self.data, from_labels(self.data, labels, int(labels.max()) + 1), 0).value
        return float(-value / self.data.n_rows / np.log(2))

    def groups_of(self, labels: Int32) -> Groups:
        return self._groups(from_labels(self.data, labels, int(labels.max()) + 1))

    def _polished(self, mixture: Mixture) -> Groups:
        rows = self.search.sample(self.data.n_rows, POLISHED_ROWS, 10)
        mixture = improve(self.data.take(rows).by_size(), mixture, POLISH_STEPS, TOLERANCE)
        if len(rows) < self.data.n_rows:
            mixture = one_step(self.data, mixture)
        return self._groups(mixture)

    def _groups(self, mixture: Mixture) -> Groups:
        k = mixture.k
        data = self.data
        tables = {"of_page": (data.pages.weight, mixture.of_page), "of_frame": (data.frames.weight, mixture.of_frame)}
        parts = {name: weight * table[:, :k] for name, (weight, table) in tables.items() if weight}
        return _groups(k, self.tables.scale, mixture.bias[:k], **parts).replace(soft=True)


def method_for(summary: Summary, options: ClusterOptions, jobs: int = 1, alpha: float | None = None) -> Method:
    """The method that finds the clusters. An `alpha` is one that was settled before."""
    if not len(summary.users):
        raise TooLittleData(f"there are no users to cluster: {_where_users_went(summary)}")
    search = Search(options.restarts_for(len(summary.users)), options.seed, options.init, jobs)
    alpha = alpha_for(options.algorithm, summary, options, search) if alpha is None else alpha
    return Method.of(
        options.algorithm, alpha, search, Tables(summary.counts, scale_for(options.algorithm, options.scale))
    )


def alpha_for(algorithm: str, summary: Summary, options: ClusterOptions, search: Search) -> float:
    """What `--alpha` comes to for an algorithm."""
    if algorithm == "pages":
        return 1.0
    if options.alpha != "auto":
        return float(options.alpha)
    return balanced_alpha(summary, search) if algorithm == "balanced" else 0.5


def state_alpha(summary: Summary, options: ClusterOptions, search: Search) -> float:
    """α for states. A mixture leaves time out by default: one window's visits are close in time, habit or not."""
    by_default = (options.window_algorithm, options.alpha) == (MIXTURE, "auto")
    return 1.0 if by_default else alpha_for(options.window_algorithm, summary, options, search)


def solve(method: Method, k: Count) -> Solution:
    if k != "auto":
        require_enough(k, method.tables.n_rows, "user")
    return method.solve_completely(k)


def explained_by(labels: Int32, tables: Tables) -> Aspects:
    return Aspects(explained(tables.pages, labels), explained(tables.time, labels))


def silhouette_of(labels: Int32, method: Method) -> float:
    rows = method.search.sample(len(labels), 20_000, 11)
    sample = method if len(rows) == len(labels) else method.on(method.tables.counts.of_users(rows), method.search)
    return Silhouettes(sample.space_for(labels[rows]), method.search).score(labels[rows])


def require_enough(k: int, available: int, noun: str) -> None:
    if k > available:
        raise TooLittleData(
            f"-k is {k:,}, but there {'is' if available == 1 else 'are'} only {counted(available, noun)}"
        )
    if k > LARGEST_K:
        raise OptionError(f"-k is {k:,}, and the most is {LARGEST_K:,}")


def _where_users_went(summary: Summary) -> str:
    last = next((step for step in summary.funnel if step.removed and not step.remaining), None)
    if last is None:
        return "the log is empty"
    return f'the last {counted(last.removed, last.unit.removesuffix("s"))} went at the step "{last.name}"'
