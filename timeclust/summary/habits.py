"""What only visits can show: whether users keep their times, and two halves of each user to test on."""

import numpy as np

from timeclust.people.visits import visit_starts
from timeclust.runtime.statistics import TO_DESCRIBE
from timeclust.store.record import Int32, Int64, ranges, run_starts
from timeclust.store.summary import Habit, Halves

# Only a user's last visits count, and the first views of each.
MOST_VISITS = 40
MOST_VIEWS_A_VISIT = 25
SHUFFLES = 30


def habit_and_halves(user: Int32, time: Int64, page: Int32, frame: Int32) -> tuple[Habit, Halves]:
    """The habit and the halves of a sample of the users with two or more visits. Views are by user and time."""
    rng = np.random.default_rng(0)
    starts = np.flatnonzero(visit_starts(user, time))
    sizes = np.diff(starts, append=len(user))
    n_visits = np.bincount(user[starts])
    returning = np.flatnonzero(n_visits >= 2)
    sampled = np.zeros(len(n_visits), bool)
    sampled[rng.permutation(returning)[:TO_DESCRIBE]] = True

    visits_to_come = np.repeat(np.cumsum(n_visits), n_visits) - np.arange(len(starts))
    chosen = sampled[user[starts]] & (visits_to_come <= MOST_VISITS)
    starts = starts[chosen]
    sizes = np.minimum(sizes[chosen], MOST_VIEWS_A_VISIT)

    views = ranges(starts, starts + sizes)
    half = np.repeat(visits_to_come[chosen] % 2, sizes).astype(np.uint8)
    return _habit(user[starts], frame[starts], sizes, rng), Halves(user[views], page[views], frame[views], half)


def _habit(user: Int32, frame: Int32, views: Int64, rng: np.random.Generator) -> Habit:
    """How much more users' time profiles differ than they would with the visits' frames shuffled."""
    if not len(user):
        return Habit(0.0, 0.0, 0)
    row = np.cumsum(run_starts(user)) - 1
    real = _profile_variance(row, frame, views)
    shuffled = [_profile_variance(row, rng.permutation(frame), views) for _ in range(SHUFFLES)]
    mean = float(np.mean(shuffled))
    spread = float(np.std(shuffled, ddof=1))
    if min(real, spread) < 1e-12:
        return Habit(0.0, 0.0, int(row[-1]) + 1)
    return Habit(1 - mean / real, (real - mean) / spread, int(row[-1]) + 1)


def _profile_variance(row: Int64, frame: Int32, views: Int64) -> float:
    """The variance among users of the square roots of their shares of views by frame. `row` numbers the users."""
    n_frames = int(frame.max()) + 1
    cells, cell = np.unique(row * n_frames + frame, return_inverse=True)
    profiles = np.sqrt(np.bincount(cell, views) / np.bincount(row, views)[cells // n_frames])
    mean = np.bincount(cells % n_frames, profiles) / (row[-1] + 1)
    return 1 - float(np.sum(mean**2))
