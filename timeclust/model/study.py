"""Clustering one summary under one set of options, as `cluster`, `sweep` and the backtest all do."""

from dataclasses import dataclass
from functools import cached_property

from timeclust.errors import OptionError, TooLittleData
from timeclust.model import trust
from timeclust.model.choose.alpha import Structure, find_structure, sample_views
from timeclust.model.choose.silhouette import Silhouettes, choose_k
from timeclust.model.fit.algorithms import PROBLEMS, Problem, Tables, default_scale
from timeclust.model.fit.restarts import Fit, Search, fit
from timeclust.model.options import LARGEST_K, ClusterOptions
from timeclust.runtime.messages import counted
from timeclust.store.clusters import Trust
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
