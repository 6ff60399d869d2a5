"""Where visits begin."""

import numpy as np
from numpy.typing import NDArray

from timeclust.store.events import VISIT_GAP
from timeclust.store.record import Int32, Int64, run_starts

_VIEWS_AT_ONCE = 1 << 15  # So that temporary arrays stay in the cache.


def visit_starts(user: Int32, time: Int64) -> NDArray[np.bool_]:
    """Marks the first view of each visit, among views sorted by user and time."""
    starts = run_starts(user)
    for start in range(0, len(time), _VIEWS_AT_ONCE):
        gaps = np.diff(time[start : start + _VIEWS_AT_ONCE + 1])
        starts[start + 1 : start + _VIEWS_AT_ONCE + 1] |= gaps > VISIT_GAP
    return starts
