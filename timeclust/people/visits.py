"""Where visits begin."""

import numpy as np
from numpy.typing import NDArray

from timeclust.store.events import VISIT_GAP
from timeclust.store.record import Int32, Int64, run_starts


def visit_starts(user: Int32, time: Int64) -> NDArray[np.bool_]:
    """Marks the first view of each visit, among views sorted by user and time."""
    starts = run_starts(user)
    starts[1:] |= np.diff(time) > VISIT_GAP
    return starts
