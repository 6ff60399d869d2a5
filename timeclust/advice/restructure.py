"""Pages that may need restructuring, each with its evidence."""

import numpy as np

from timeclust.advice.trail import Flags, Trail
from timeclust.store.advice import Trouble
from timeclust.store.record import Floats, Int64
from timeclust.summary.naming import users_by_name

LEAST_LIFT, LEAST_Z, FEWEST_USERS = 1.5, 4, 5
MOST_PAGES = 20


def among_outliers(trail: Trail, outlying: Flags, peers: Flags) -> list[Trouble]:
    """The second paper's test. Outliers tend to read more of everything, and the usual share allows for that."""
    first_views = trail.views.take(trail.is_new)
    readers, peer_readers = (
        np.bincount(first_views.page[users[first_views.user]], minlength=len(trail.pages))
        for users in (outlying, peers)
    )
    n_outliers = np.count_nonzero(outlying)
    if not n_outliers:
        return []
    usual = np.minimum(1, peer_readers / peer_readers.sum() * readers.sum() / n_outliers)
    return _standing_out(trail, "outliers", readers, np.full(len(readers), n_outliers), usual)


def turning_back(trail: Trail) -> list[Trouble]:
    """Pages from which users go straight back to where they came from. Each user counts once for a page."""
    user, page = trail.views.user, trail.views.page
    arrived = np.flatnonzero(trail.follows[1:] & (page[1:] != page[:-1]) & trail.is_new[1:]) + 1
    after = np.minimum(arrived + 1, len(trail) - 1)
    turned = arrived[trail.follows[after] & (page[after] == page[arrived - 1])]

    def n_users(views: Int64) -> Int64:
        return users_by_name(user[views], page[views], len(trail.pages))

    usual = np.full(len(trail.pages), len(turned) / max(1, len(arrived)))
    return _standing_out(trail, "turn back", n_users(turned), n_users(arrived), usual)


def _standing_out(trail: Trail, reason: str, count: Int64, out_of: Int64, usual: Floats) -> list[Trouble]:
    expected = out_of * usual
    z = (count - expected) / np.sqrt(expected * (1 - usual) + 1)
    pages = np.flatnonzero(trail.nameable & (count >= np.maximum(FEWEST_USERS, LEAST_LIFT * expected)) & (z >= LEAST_Z))
    return [
        Trouble(trail.pages[page], reason, int(count[page]), int(out_of[page]), float(usual[page]))
        for page in pages[np.argsort(-z[pages], kind="stable")][:MOST_PAGES]
    ]
