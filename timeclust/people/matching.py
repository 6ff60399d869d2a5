"""Finding, for each request, the same user's latest request of some kind. Databases call this an as-of join."""

from typing import NamedTuple

import numpy as np

from timeclust.runtime.jit import kernel
from timeclust.store.record import Int32, Int64

NEVER = np.iinfo(np.int32).max


class Keyed(NamedTuple):
    """Requests in order of user and time. A key is an id, such as a page's, or -1 for a row that matches nothing."""

    user: Int32
    time: Int64
    key: Int32

    @classmethod
    def alike(cls, user: Int32, time: Int64) -> "Keyed":
        """With one key for all."""
        return cls(user, time, np.zeros(len(user), np.int32))


class Latest(NamedTuple):
    """The row that each request matched, and how long before the request it was."""

    row: Int32  # -1 where there is none...
    seconds_ago: Int32  # ...and then NEVER.


def latest(wanted: Keyed, among: Keyed, lead: int = 0) -> Latest:
    """For each row that is `wanted`, the last of `among` with its user and key, up to `lead` seconds after its time."""
    found = Latest(np.empty(len(wanted.key), np.int32), np.empty(len(wanted.key), np.int32))
    n_keys = max(wanted.key.max(initial=0), among.key.max(initial=0)) + 1
    _find_latest(wanted, among, lead, np.full(n_keys, -1, np.int32), found)
    return found


@kernel
def _find_latest(wanted: Keyed, among: Keyed, lead: int, last_with: Int32, found: Latest) -> None:
    ahead = 0
    for row in range(len(wanted.key)):
        user = wanted.user[row]
        time = wanted.time[row]
        key = wanted.key[row]
        while ahead < len(among.key) and (among.user[ahead], among.time[ahead]) <= (user, time + lead):
            if among.key[ahead] >= 0:
                last_with[among.key[ahead]] = ahead
            ahead += 1
        other = last_with[key] if key >= 0 else -1
        is_found = other >= 0 and among.user[other] == user
        found.row[row] = other if is_found else -1
        found.seconds_ago[row] = min(time - among.time[other], NEVER) if is_found else NEVER
