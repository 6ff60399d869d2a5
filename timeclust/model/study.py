"""Clustering some counts under one set of options, as `cluster`, `sweep` and the backtest all do."""

from timeclust.errors import OptionError, TooLittleData
from timeclust.model.choose.alpha import balanced_alpha
from timeclust.model.choose.silhouette import Silhouettes
from timeclust.model.fit.objective import explained
from timeclust.model.methods import Method, Solution
from timeclust.model.options import LARGEST_K, MIXTURE, ClusterOptions, Count
from timeclust.model.search import Search
from timeclust.model.tables import Tables, scale_for
from timeclust.runtime.messages import counted
from timeclust.store.clusters import Aspects
from timeclust.store.record import Int32
from timeclust.store.summary import Summary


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
