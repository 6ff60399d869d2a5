"""The first paper's objective and its three algorithms, and two more algorithms of the same kind.

The paper (Petridou et al., "Time Aware Web Users Clustering", equations 4 to 6) minimises

    E = α · Ep / max dp + (1 − α) · Et / max dt,

where Ep and Et are the sums of squares within clusters, for pages and for time, and max d is the largest squared
distance between two users. Each algorithm here is a `Problem`: an objective, and where its restarts begin.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.kmeans.distances import Centres, centres_of, largest_distance, rows_as_centres, squared_norms
from timeclust.clustering.kmeans.reassign import ClusterSums, Criterion, sweep
from timeclust.clustering.products import batches, highest, linear_scores, sums_by_label
from timeclust.clustering.rows import Rows
from timeclust.clustering.tables import Tables
from timeclust.store.record import Floats, Int32, sum_by

# A sum of squares below this share of the rows' squared lengths is what rounding leaves of zero.
_NEGLIGIBLE = 1e-10


def papers_objective(tables: Tables, alpha: float) -> "Objective":
    """E = α·Ep/max dp + (1−α)·Et/max dt. An aspect in which no two users differ counts for nothing."""
    max_dp = largest_distance(tables.pages) or np.inf
    max_dt = largest_distance(tables.time) or np.inf
    return Objective((tables.pages, tables.time), (alpha / max_dp, (1 - alpha) / max_dt), np.ones(tables.n_rows))


def page_tune_time(tables: Tables, alpha: float) -> "Problem":
    """The paper's Algorithm 1: k-means on pages, and then reassignment under E."""
    return Problem(papers_objective(tables, alpha), (plain(tables.pages),), as_published=True)


def time_tune_page(tables: Tables, alpha: float) -> "Problem":
    """The paper's Algorithm 2: k-means on time, and then reassignment under E."""
    return Problem(papers_objective(tables, alpha), (plain(tables.time),), as_published=True)


def binding(tables: Tables, alpha: float) -> "Problem":
    """The paper's Algorithm 3: k-means on pages, and then reassignment on pairs of page and frame."""
    return Problem(plain(tables.pages_over_time), (plain(tables.pages),), as_published=True)


def pages(tables: Tables, alpha: float) -> "Problem":
    """k-means on pages alone."""
    return replace(k_means(tables.pages), spare_seeds=True)


def balanced(tables: Tables, alpha: float) -> "Problem":
    """Maximise R²pages^α · R²time^(1−α). An aspect in which no two users differ is left out."""
    weights = np.ones(tables.n_rows)
    terms = [(tables.pages, alpha), (tables.time, 1 - alpha)]
    aspects = [rows for rows, power in terms if power and _total_squares(rows, weights)]
    if len(aspects) < 2:
        rows = aspects[0] if aspects else tables.pages
        return Problem(replace(plain(rows), product=True), (plain(rows),))
    objective = Objective((tables.pages, tables.time), (alpha, 1 - alpha), weights, product=True)
    return Problem(objective, (plain(tables.pages), plain(tables.time), objective))


PROBLEMS: dict[str, Callable[[Tables, float], "Problem"]] = {
    "balanced": balanced,
    "pages": pages,
    "page-tune-time": page_tune_time,
    "time-tune-page": time_tune_page,
    "binding": binding,
}


def k_means(rows: Rows, weights: Floats | None = None) -> "Problem":
    """Plain k-means, which the second paper uses for both states and metaclusters."""
    objective = plain(rows, weights)
    return Problem(objective, (objective,))


def plain(rows: Rows, weights: Floats | None = None) -> "Objective":
    """The sum of squares of one table."""
    return Objective((rows,), (1.0,), np.ones(rows.n_rows) if weights is None else weights)


@dataclass(frozen=True, eq=False)
class Objective:
    """Σ coefficient·(sum of squares) over the aspects or, for a `product`, 1 − Π R²^coefficient. Lower is better."""

    aspects: tuple[Rows, ...]
    coefficients: tuple[float, ...]
    weights: Floats
    product: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @cached_property
    def scales(self) -> list[float]:
        """What each aspect's squared distance counts for. Without labels, a product goes by variance."""
        if not self.product or len(self.aspects) == 1:
            return list(self.coefficients)
        return [
            coefficient * self.weights.sum() / (_total_squares(rows, self.weights) or np.inf)
            for rows, coefficient in zip(self.aspects, self.coefficients, strict=True)
        ]

    def take(self, rows: NDArray[np.integer] | slice) -> "Objective":
        """The same objective on some of the rows."""
        return replace(self, aspects=tuple(aspect.take(rows) for aspect in self.aspects), weights=self.weights[rows])

    def packed(self) -> "Objective":
        """A copy whose rows lie together in memory."""
        return replace(self, aspects=tuple(rows.packed() for rows in self.aspects))

    def value(self, labels: Int32) -> float:
        """The objective's value for these clusters."""
        terms = zip(self.aspects, self.coefficients, strict=True)
        if self.product:
            return 1 - float(np.prod([explained(rows, labels, self.weights) ** power for rows, power in terms]))
        return sum(coefficient * sums_of_squares(rows, labels, self.weights)[0] for rows, coefficient in terms)

    def linearised(self, labels: Int32) -> "Objective":
        """The sum of squares that agrees with this objective on small moves from `labels`."""
        if not self.product:
            return self
        slopes = []
        for rows, power in zip(self.aspects, self.coefficients, strict=True):
            within, total = sums_of_squares(rows, labels, self.weights)
            between = max(total - within, 1e-3 * total)
            slopes.append(power / (between or np.inf))
        return replace(self, coefficients=tuple(slopes), product=False)

    def centres(self, labels: Int32, k: int) -> list[Centres]:
        """The clusters' means, in each aspect."""
        return [centres_of(rows, labels, self.weights, k) for rows in self.aspects]

    def as_centres(self, chosen: NDArray[np.integer]) -> list[Centres]:
        """The chosen rows as centres, in each aspect."""
        return [rows_as_centres(rows, chosen) for rows in self.aspects]

    def distances(self, centres: list[Centres]) -> Floats:
        """Centre by row: the squared distance between them."""
        closeness = self._closeness(centres, slice(0, self.n_rows))
        distances = np.subtract(self._norms, closeness, out=closeness)
        return np.maximum(distances, 0, out=distances)

    def nearest(self, centres: list[Centres]) -> tuple[Int32, Floats]:
        """Each row's nearest centre, and its squared distance."""
        labels = np.empty(self.n_rows, np.int32)
        closeness = np.empty(self.n_rows)
        for batch in batches(self.n_rows, *centres[0].table.shape):
            labels[batch], closeness[batch] = highest(self._closeness(centres, batch))
        return labels, np.maximum(self._norms - closeness, 0)

    def reassign(self, labels: Int32, sweeps: int, tolerance: float, *, relative: bool) -> Int32:
        """Sweep until one gains less than `tolerance`. Every cluster must have a row, and keeps one."""
        labels = labels.copy()
        k = int(labels.max()) + 1
        sizes = sum_by(labels, self.weights, k)
        aspects = []
        value = 0.0
        between = []
        for rows, coefficient in zip(self.aspects, self.coefficients, strict=True):
            sums = sums_by_label(rows, labels, self.weights, k)
            aspects.append(ClusterSums.of(rows, sums))
            within, total = _within_and_total(rows, self.weights, sums, sizes)
            value += coefficient * within
            between.append(max(total - within, _NEGLIGIBLE * total) if total else np.inf)
        # With one aspect, the product rises exactly when the sum of squares falls.
        criterion = Criterion(np.array(self.coefficients, float), np.array(between), self.product and len(aspects) == 2)
        if relative and not criterion.product:
            tolerance *= value
        for done in range(1, sweeps + 1):
            gain = sweep(aspects[0], aspects[-1], criterion, self.weights, labels, sizes, np.empty(k))
            if gain == 0 or (done > 1 and gain < tolerance):
                break
        return labels

    @property
    def _norms(self) -> Floats:
        """|x|² for each row x."""
        return np.sum([scale * rows.norms for rows, scale in zip(self.aspects, self.scales, strict=True)], axis=0)

    def _closeness(self, centres: list[Centres], batch: slice) -> Floats:
        """Centre by row: 2x·c − |c|², which is |x|² less their squared distance."""
        bias = np.zeros(len(centres[0].norms))
        terms = []
        for rows, (table, norms), scale in zip(self.aspects, centres, self.scales, strict=True):
            if scale:
                bias -= scale * norms
                terms.append((rows.take(batch), 2 * scale * table))
        return linear_scores(bias, terms, batch.stop - batch.start)


@dataclass(frozen=True)
class Problem:
    """What to minimise, and how restarts begin."""

    objective: Objective
    starts: tuple[Objective, ...]  # Restarts choose their seeds in these, in turn.
    as_published: bool = False  # Run k-means first, then at most ten sweeps, always on every row.
    spare_seeds: bool = False  # Restarts on a sample begin with more than k clusters, and merge them.

    def take(self, rows: NDArray[np.integer]) -> "Problem":
        """The same problem on some of the rows."""
        starts = tuple(start.take(rows) for start in self.starts)
        return replace(self, objective=self.objective.take(rows), starts=starts)


def explained(rows: Rows, labels: Int32, weights: Floats | None = None) -> float:
    """R²: the share of the rows' variance that lies between clusters."""
    within, total = sums_of_squares(rows, labels, np.ones(len(labels)) if weights is None else weights)
    return max(0.0, 1 - within / total) if total else 0.0


def sums_of_squares(rows: Rows, labels: Int32, weights: Floats) -> tuple[float, float]:
    """The sum of squares within the clusters, and the total one."""
    k = int(labels.max()) + 1
    return _within_and_total(rows, weights, sums_by_label(rows, labels, weights, k), sum_by(labels, weights, k))


def _total_squares(rows: Rows, weights: Floats) -> float:
    return sums_of_squares(rows, np.zeros(rows.n_rows, np.int32), weights)[1]


def _within_and_total(rows: Rows, weights: Floats, sums: Floats, sizes: Floats) -> tuple[float, float]:
    lengths = float(np.sum(weights * rows.norms))
    within = lengths - float(np.sum(squared_norms(sums)[sizes > 0] / sizes[sizes > 0]))
    total = lengths - float(np.sum(sums.sum(axis=0) ** 2) / sizes.sum())
    return max(0.0, within), total if total > _NEGLIGIBLE * lengths else 0.0
