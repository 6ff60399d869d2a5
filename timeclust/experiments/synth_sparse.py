"""An audience as sparse as a real one, drawn from a known model so that the best possible recovery is known too."""

from typing import NamedTuple

import numpy as np

from timeclust.experiments.options import PlantedOptions
from timeclust.store.events import DAY
from timeclust.store.record import Floats, Int64, run_starts

# Each time of day that a habit can have, as a day part, in the order in which they are used.
_HABITS = np.array([3, 1, 2, 0])
_DAY_PART = DAY // 4


class Audience(NamedTuple):
    """Views, sorted by user and time. Pages are the shared ones, and then each interest's."""

    user: Int64
    time: Int64
    page: Int64
    begins_visit: np.ndarray
    group: list[str]  # Each user's.
    likeliest: list[str]  # The best guess at it that anyone could make from their views.


def sparse_audience(options: PlantedOptions, before: Int64, after: Int64, rng: np.random.Generator) -> Audience:
    """Draw everyone's views. `before` and `after` are each user's interest in the two halves of the log."""
    habit = rng.integers(0, max(1, options.habits), options.users)
    of_page = _page_chances(options)
    of_part = _part_chances(options)
    visitor, day, n_views = _visits(options, rng)
    part = _draw(of_part, habit[visitor], rng)
    start = day * DAY + part * _DAY_PART + rng.integers(0, _DAY_PART - 1800, len(visitor))
    visit = np.arange(len(visitor)).repeat(n_views)
    user = visitor[visit]
    late = 2 * day[visit] >= options.days
    page = _draw(of_page, np.where(late, after[user], before[user]), rng)
    step = np.arange(len(visit)) - np.searchsorted(visit, visit)
    time = start[visit] + np.minimum(step * 40 + rng.integers(0, 30, len(visit)), 1799)

    kinds, group, sizes = np.unique(
        np.column_stack([before, after, habit]), axis=0, return_inverse=True, return_counts=True
    )
    scores = [
        np.log(size)
        + np.bincount(user, np.log(of_page[np.where(late, second, first), page]), options.users)
        + np.bincount(visitor, np.log(of_part[own, part]), options.users)
        for (first, second, own), size in zip(kinds, sizes, strict=True)
    ]
    names = np.array([_name(*kind, with_habit=options.habits > 1) for kind in kinds.tolist()])
    order = np.lexsort((time, user))
    true = names[group.ravel()].tolist()
    likeliest = names[np.argmax(scores, axis=0)].tolist()
    return Audience(user[order], time[order], page[order], run_starts(visit)[order], true, likeliest)


def _visits(options: PlantedOptions, rng: np.random.Generator) -> tuple[Int64, Int64, Int64]:
    """Each visit's user, day and number of views."""
    if options.attendance:
        comes = rng.random((options.users, options.days)) < options.attendance
        comes[np.arange(options.users), rng.integers(0, options.days, options.users)] |= ~comes.any(axis=1)
        visitor, day = np.nonzero(comes)
        return visitor, day, 1 + rng.poisson(options.views - 1, len(visitor))
    n_views = 1 + rng.poisson(options.views - 1, options.users)
    returns = (rng.random(options.users) >= options.once) & (n_views > 1)
    n_visits = np.where(returns, 2 + rng.binomial(np.maximum(n_views - 2, 0), 0.5), 1)
    visitor = np.arange(options.users).repeat(n_visits)
    number = np.arange(len(visitor)) - np.searchsorted(visitor, visitor)
    shares = (n_views[visitor] + number) // n_visits[visitor]
    return visitor, rng.integers(0, options.days, len(visitor)), shares


def _page_chances(options: PlantedOptions) -> Floats:
    """Each interest's chance of each page. A section's pages follow Zipf's law, and stray views go anywhere."""
    per_section = options.pages // options.k
    zipf = 1 / np.arange(1, per_section + 1)
    own = np.kron(np.eye(options.k), zipf / zipf.sum())
    shared = np.tile(np.array([0.7, 0.2, 0.05, 0.05]) * options.stray * 2 / 3, (options.k, 1))
    return np.hstack([shared, (1 - options.stray) * own + options.stray / 3 * own.mean(axis=0)]) + 1e-12


def _part_chances(options: PlantedOptions) -> Floats:
    """Each habit's chance of each day part."""
    if not options.habits:
        return np.full((1, 4), 0.25)
    return options.punctual * np.eye(4)[_HABITS[: options.habits]] + (1 - options.punctual) / 4 + 1e-12


def _draw(chances: Floats, rows: Int64, rng: np.random.Generator) -> Int64:
    """A random column for each of `rows`, by that row's chances."""
    running = np.cumsum(chances / chances.sum(axis=1, keepdims=True))
    columns = np.searchsorted(running, rows + rng.random(len(rows)), side="right") - rows * chances.shape[1]
    return columns.clip(0, chances.shape[1] - 1)


def _name(before: int, after: int, habit: int, *, with_habit: bool) -> str:
    """A group's label, such as 1, 1>2 for users who drift, or 1/2 with a habit."""
    name = f"{before + 1}" if before == after else f"{before + 1}>{after + 1}"
    return f"{name}/{habit + 1}" if with_habit else name
