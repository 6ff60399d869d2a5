"""Pages that may need restructuring, each with its evidence."""

import numpy as np

from timeclust.advice.trail import Flags, Trail
from timeclust.runtime.ordering import counts_of
from timeclust.store.advice import Trouble
from timeclust.store.clusters import Metaclusters
from timeclust.store.record import Floats, Int64
from timeclust.trajectories.readings import outliers

LEAST_LIFT, LEAST_Z, FEWEST_USERS = 1.5, 4, 5
MOST_PAGES = 20


def troubles(trail: Trail, metaclusters: Metaclusters | None) -> list[Trouble]:
    outlying = _among_outliers(trail, outliers(metaclusters), metaclusters.labels > 0) if metaclusters else []
    return outlying + _turning_back(trail)


def _among_outliers(trail: Trail, outlying: Flags, peers: Flags) -> list[Trouble]:
    """Pages that outliers read more than their peers, as in the second paper, given that they read more in all."""
    user, page = trail.views.user, trail.views.page
    readers, peer_readers = (
        counts_of(page, len(trail.pages), trail.is_new & users[user]) for users in (outlying, peers)
    )
    n_outliers = np.count_nonzero(outlying)
    if not n_outliers:
        return []
    usual = np.minimum(1, peer_readers / peer_readers.sum() * readers.sum() / n_outliers)
    return _standing_out(trail, "outliers", readers, np.full(len(readers), n_outliers), usual)


def _turning_back(trail: Trail) -> list[Trouble]:
    """Pages from which users go straight back to where they came from. Each user counts once for a page."""
    page = trail.views.page
    arrived = trail.follows & trail.is_new
    turned = np.zeros_like(arrived)
    turned[1:-1] = arrived[1:-1] & trail.follows[2:] & (page[2:] == page[:-2])

    def n_users(views: Flags) -> Int64:
        return counts_of(page, len(trail.pages), views)

    usual = np.full(len(trail.pages), turned.sum() / max(1, int(arrived.sum())))
    return _standing_out(trail, "turn back", n_users(turned), n_users(arrived), usual)


def _standing_out(trail: Trail, reason: str, count: Int64, out_of: Int64, usual: Floats) -> list[Trouble]:
    expected = out_of * usual
    z = (count - expected) / np.sqrt(expected * (1 - usual) + 1)
    pages = np.flatnonzero(trail.nameable & (count >= np.maximum(FEWEST_USERS, LEAST_LIFT * expected)) & (z >= LEAST_Z))
    return [
        Trouble(trail.pages[page], reason, int(count[page]), int(out_of[page]), float(usual[page]))
        for page in pages[np.argsort(-z[pages], kind="stable")][:MOST_PAGES]
    ]
