"""The five algorithms of the reassignment kernel. Each is an objective, and the spaces that its restarts begin in."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from timeclust.model.fit.distances import largest_distance
from timeclust.model.fit.objective import Objective, sums_of_squares
from timeclust.model.rows import Rows
from timeclust.model.tables import Tables
from timeclust.store.record import Floats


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
    weights, together = np.ones(tables.n_rows), np.zeros(tables.n_rows, np.int32)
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
