"""An objective over one or two aspects: its value, its distances, and reassignment under it.

The five algorithms of the reassignment kernel. Each is an objective, and the spaces that its restarts begin in.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.kmeans.distances import (
    Centres,
    add_distances,
    centres_of,
    find_least,
    largest_distance,
    rows_as_centres,
)
from timeclust.clustering.kmeans.reassign import Aspect, Goal, sweep
from timeclust.clustering.rows import Rows, column_sums, packed, totals_by
from timeclust.clustering.simd_math import NEVER, lane_table
from timeclust.clustering.tables import Tables
from timeclust.store.record import Floats, Int32

# A sum of squares below this share of the rows' squared lengths is what rounding leaves of zero.
_NEGLIGIBLE = 1e-10
# Distances are taken for this many rows at a time, so that no table of all rows by all centres exists.
_CHUNK = 4096


def sums_of_squares(rows: Rows, labels: Int32, weights: Floats) -> tuple[float, float]:
    """The sum of squares within the clusters, and the total one."""
    sums = column_sums(rows, labels, weights, int(labels.max()) + 1)
    sizes = totals_by(labels, weights, sums.shape[1])
    return _within_and_total(rows, weights, sums, sizes)


def explained(rows: Rows, labels: Int32, weights: Floats | None = None) -> float:
    """R²: the share of the rows' variance that lies between clusters."""
    within, total = sums_of_squares(rows, labels, np.ones(len(labels)) if weights is None else weights)
    return max(0.0, 1 - within / total) if total else 0.0


def _within_and_total(rows: Rows, weights: Floats, sums: Floats, sizes: Floats) -> tuple[float, float]:
    lengths = float(np.sum(weights * rows.norms))
    within = lengths - np.sum(np.einsum("fc,fc->c", sums, sums)[sizes > 0] / sizes[sizes > 0])
    total = lengths - np.sum(sums.sum(axis=1) ** 2) / sizes.sum()
    return max(0.0, float(within)), float(total) if total > _NEGLIGIBLE * lengths else 0.0


@dataclass(frozen=True, eq=False)
class Objective:
    """Σ coefficient·(sum of squares) or, for a `product`, 1 − Π R²^coefficient. Lower is better."""

    aspects: tuple[Rows, ...]
    coefficients: tuple[float, ...]
    weights: Floats
    product: bool = False

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    def take(self, rows: NDArray[np.integer] | slice) -> "Objective":
        return replace(self, aspects=tuple(aspect.take(rows) for aspect in self.aspects), weights=self.weights[rows])

    def packed(self) -> "Objective":
        return replace(self, aspects=tuple(map(packed, self.aspects)))

    def value(self, labels: Int32) -> float:
        terms = zip(self.aspects, self.coefficients, strict=True)
        if self.product:
            return 1 - float(np.prod([explained(rows, labels, self.weights) ** power for rows, power in terms]))
        return sum(coefficient * sums_of_squares(rows, labels, self.weights)[0] for rows, coefficient in terms)

    @cached_property
    def scales(self) -> list[float]:
        """What each aspect's squared distance counts for. Without labels, a product goes by variance."""
        if not self.product or len(self.aspects) == 1:
            return list(self.coefficients)
        together = np.zeros(self.n_rows, np.int32)
        totals = [sums_of_squares(rows, together, self.weights)[1] for rows in self.aspects]
        return [c * self.weights.sum() / (total or np.inf) for c, total in zip(self.coefficients, totals, strict=True)]

    def near(self, labels: Int32) -> "Objective":
        """The sum of squares that agrees with this objective on small moves from `labels`."""
        if not self.product:
            return self
        sums = [sums_of_squares(rows, labels, self.weights) for rows in self.aspects]
        between = [max(total - within, 1e-3 * total) or np.inf for within, total in sums]
        slopes = tuple(power / each for power, each in zip(self.coefficients, between, strict=True))
        return replace(self, coefficients=slopes, product=False)

    def centres(self, labels: Int32, k: int) -> list[Centres]:
        return [centres_of(rows, labels, self.weights, k) for rows in self.aspects]

    def as_centres(self, chosen: NDArray[np.integer]) -> list[Centres]:
        return [rows_as_centres(rows, chosen) for rows in self.aspects]

    def distances(self, centres: list[Centres]) -> Floats:
        """The squared distance from each row to each centre."""
        return self._distances(centres, slice(0, self.n_rows))[:, : len(centres[0].norms)]

    def nearest(self, centres: list[Centres]) -> tuple[Int32, Floats]:
        """Each row's nearest centre, and its squared distance."""
        labels = np.empty(self.n_rows, np.int32)
        distances = np.empty(self.n_rows)
        for start in range(0, self.n_rows, _CHUNK):
            rows = slice(start, min(start + _CHUNK, self.n_rows))
            find_least(self._distances(centres, rows), labels[rows], distances[rows])
        return labels, distances

    def _distances(self, centres: list[Centres], rows: slice) -> Floats:
        out = lane_table(rows.stop - rows.start, len(centres[0].norms))
        for aspect, aspect_centres, scale in zip(self.aspects, centres, self.scales, strict=True):
            if scale:
                add_distances(aspect.take(rows), aspect_centres, float(scale), out)
        return out

    def reassign(self, labels: Int32, sweeps: int, tolerance: float, *, relative: bool) -> Int32:
        """Sweep until one gains less than `tolerance`. Every cluster must have a row, and keeps one."""
        labels, k = labels.copy(), int(labels.max()) + 1
        sizes, factors = lane_table(2, k)
        sizes[:k] = totals_by(labels, self.weights, k)
        sizes[k:] = 1
        aspects = []
        within = 0.0
        between = []
        for rows, coefficient in zip(self.aspects, self.coefficients, strict=True):
            sums = column_sums(rows, labels, self.weights, k)
            norms, dots, changes = lane_table(3, k)
            norms[:] = np.where(np.arange(len(norms)) < k, np.einsum("fc,fc->c", sums, sums), -NEVER)
            aspects.append(Aspect(rows, sums, norms, dots, changes))
            aspect_within, total = _within_and_total(rows, self.weights, sums[:, :k], sizes[:k])
            within += coefficient * aspect_within
            between.append(max(total - aspect_within, _NEGLIGIBLE * total) if total else np.inf)
        # With one aspect, the product rises exactly when the sum of squares falls.
        goal = Goal(np.array(self.coefficients, float), np.array(between), self.product and len(aspects) == 2)
        if relative and not goal.product:
            tolerance *= within
        for done in range(1, sweeps + 1):
            gain = sweep(aspects[0], aspects[-1], goal, self.weights, labels, k, sizes, factors)
            if gain == 0 or (done > 1 and gain < tolerance):
                break
        return labels


@dataclass(frozen=True)
class Problem:
    """What to minimise, and how restarts begin."""

    objective: Objective
    starts: tuple[Objective, ...]  # Restarts choose their seeds in these, in turn.
    as_published: bool = False  # Run k-means first, then at most ten sweeps, always on every row.
    spare_seeds: bool = False  # Restarts on a sample begin with more than k clusters, and merge them.

    def packed(self) -> "Problem":
        return replace(self, objective=self.objective.packed(), starts=tuple(start.packed() for start in self.starts))

    def take(self, rows: NDArray[np.integer]) -> "Problem":
        return replace(
            self, objective=self.objective.take(rows), starts=tuple(start.take(rows) for start in self.starts)
        )


def plain(rows: Rows, weights: Floats | None = None) -> Objective:
    """The sum of squares of one table."""
    return Objective((rows,), (1.0,), np.ones(rows.n_rows) if weights is None else weights)


def k_means(rows: Rows, weights: Floats | None = None) -> Problem:
    """Plain k-means, which the second paper uses for both states and metaclusters."""
    objective = plain(rows, weights)
    return Problem(objective, (objective,))


def _tuning(tables: Tables, alpha: float, start: Rows) -> Problem:
    """E = α·Ep/max dp + (1−α)·Et/max dt (Petridou et al., equations 4 to 6)."""
    aspects = (tables.pages, tables.time)
    coefficients = [
        share / (largest_distance(rows) or np.inf) for share, rows in zip((alpha, 1 - alpha), aspects, strict=True)
    ]
    objective = Objective(aspects, tuple(coefficients), np.ones(tables.n_rows))
    return Problem(objective, (plain(start),), as_published=True)


def page_tune_time(tables: Tables, alpha: float) -> Problem:
    """Petridou et al., Algorithm 1."""
    return _tuning(tables, alpha, tables.pages)


def time_tune_page(tables: Tables, alpha: float) -> Problem:
    """Petridou et al., Algorithm 2."""
    return _tuning(tables, alpha, tables.time)


def binding(tables: Tables, alpha: float) -> Problem:
    """Petridou et al., Algorithm 3."""
    return Problem(plain(tables.pages_over_time), (plain(tables.pages),), as_published=True)


def pages(tables: Tables, alpha: float) -> Problem:
    return replace(k_means(tables.pages), spare_seeds=True)


def balanced(tables: Tables, alpha: float) -> Problem:
    """Maximise R²pages^α · R²time^(1−α). An aspect in which no two users differ is left out."""
    weights = np.ones(tables.n_rows)
    together = np.zeros(tables.n_rows, np.int32)
    terms = [(tables.pages, alpha), (tables.time, 1 - alpha)]
    terms = [(rows, power) for rows, power in terms if power and sums_of_squares(rows, together, weights)[1]]
    if len(terms) < 2:
        rows = terms[0][0] if terms else tables.pages
        return Problem(replace(plain(rows), product=True), (plain(rows),))
    objective = Objective((tables.pages, tables.time), (alpha, 1 - alpha), weights, product=True)
    return Problem(objective, (plain(tables.pages), plain(tables.time), objective))


PROBLEMS: dict[str, Callable[[Tables, float], Problem]] = {
    "balanced": balanced,
    "pages": pages,
    "page-tune-time": page_tune_time,
    "time-tune-page": time_tune_page,
    "binding": binding,
}
