"""Pages that anyone may read at any time, such as the home page, and that so say nothing about a state.

A user's row in one window has few views. Unweighted, "saw the home page or not" parts such rows better than
what they read.
"""

import numpy as np

from timeclust.model.rows import Rows
from timeclust.runtime.kernels import kernel
from timeclust.store.record import Floats, Int32

LEAST_WEIGHT = 0.15
# Below this many repeats expected by chance, the log cannot tell.
FEWEST_REPEATS = 20


def page_weights(rows: Rows, user: Int32) -> Floats:
    """Low for a page whose reading in one window tells nothing of its reading in the same user's next."""
    earlier, later, both = tallies = np.zeros((3, rows.n_features))
    _count_repeats(rows, user, np.full(rows.n_features, -2, np.int32), tallies)
    by_chance = earlier * later / max(1, int(np.count_nonzero(user[1:] == user[:-1])))
    # Two standard deviations are allowed for, so that noise does not pass for news.
    surprise = (np.abs(both - by_chance) - 2 * np.sqrt(by_chance)) / np.maximum(by_chance, 1)
    return np.where(by_chance >= FEWEST_REPEATS, np.clip(4 * surprise, LEAST_WEIGHT, 1), 1.0)


@kernel
def _count_repeats(rows: Rows, user: Int32, last_row: Int32, tallies: Floats) -> None:
    for row in range(len(user)):
        has_next, has_last = row + 1 < len(user) and user[row + 1] == user[row], row > 0 and user[row - 1] == user[row]
        for page in rows.features[rows.starts[row] : rows.ends[row]]:
            tallies[0, page] += has_next
            tallies[1, page] += has_last
            tallies[2, page] += has_last and last_row[page] == row - 1
            last_row[page] = row
