"""Where visits begin."""

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.jit import kernel
from timeclust.store.events import VISIT_GAP
from timeclust.store.record import Int32, Int64


def visit_starts(user: Int32, time: Int64) -> NDArray[np.bool_]:
    """Marks the first view of each visit, among views sorted by user and time."""
    starts = np.ones(len(user), bool)
    _mark_visits(user, time, starts)
    return starts


@kernel
def _mark_visits(user: Int32, time: Int64, starts: NDArray[np.bool_]) -> None:
    for view in range(1, len(user)):
        starts[view] = (user[view] != user[view - 1]) | (time[view] - time[view - 1] > VISIT_GAP)
