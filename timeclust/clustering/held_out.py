"""What groups predict about users who took no part in fitting them: place each by half, and score the other half."""

from typing import NamedTuple

import numpy as np

from timeclust.clustering.place import place
from timeclust.clustering.tables import Tables
from timeclust.store.clusters import Gain, Groups
from timeclust.store.record import Floats, Int32, run_starts, sum_by
from timeclust.store.summary import Counts, Halves

# What one user's other half counts for at most.
MOST_PAGES = 10
MOST_VISITS = 1
# The pseudo-counts that a group's shares start from.
SMOOTHING = 50
FEWEST_USERS = 20


class Halved(NamedTuple):
    """Some users' counts, each user's cut into two halves. The counts number these users from 0."""

    users: Int32  # Their numbers in the summary.
    first: Counts
    second: Counts


def by_visits(halves: Halves, counts: Counts) -> Halved:
    """Halve the users who have visits in both halves. Their first half is scaled up to all of their views."""
    in_first = np.bincount(halves.user, halves.half == 0) > 0
    in_second = np.bincount(halves.user, halves.half == 1) > 0
    halves = halves.take((in_first & in_second)[halves.user])
    users, user = np.unique(halves.user, return_inverse=True)
    ones = np.ones(len(halves), np.int32)
    views = Counts.without_visits(user.astype(np.int32), halves.page, np.zeros_like(ones), halves.frame, ones)
    first = views.take(halves.half == 0)
    whole = counts.of_users(users)
    if whole.visits.any():
        # The halves do not mark their visits. A change of frame does, and a visit has one at least.
        begins = run_starts(first.user, first.frame)
        share = np.bincount(whole.user, whole.readings) / np.bincount(whole.user, whole.views)
        first = first.replace(visits=begins.astype(np.int32), readings=share[first.user].astype(np.float32))
    return Halved(users, _weighing_as(first, whole), views.take(halves.half == 1))


def by_pages(counts: Counts, users: Int32, rng: np.random.Generator) -> Halved:
    """Halve those of `users` who read two pages or more, with a random half of their pages on each side."""
    whole = counts.of_users(users)
    users = users[np.bincount(whole.user, run_starts(whole.user, whole.page), len(users)) > 1]
    whole = counts.of_users(users)
    begins = run_starts(whole.user, whole.page)
    owner = whole.user[begins]
    turn = np.empty(len(owner), np.int64)
    turn[np.lexsort((rng.random(len(owner)), owner))] = np.arange(len(owner)) - np.searchsorted(owner, owner)
    in_first = (turn % 2 == 0)[np.cumsum(begins) - 1]
    first = whole.take(in_first)
    first = first.replace(visits=(run_starts(first.user) & whole.visits.any()).astype(np.int32))
    return Halved(users, _weighing_as(first, whole), whole.take(~in_first))


def _weighing_as(half: Counts, whole: Counts) -> Counts:
    """Scale each user's half up to all of their views. On raw counts, it would otherwise pass for a lighter user."""
    factors = np.rint(np.bincount(whole.user, whole.views) / np.bincount(half.user, half.views))
    return half.replace(views=(half.views * factors[half.user]).astype(np.int32))


def placed(groups: Groups, halved: Halved) -> Int32:
    """Each user's group, going by their first half alone."""
    return place(groups, Tables(halved.first, groups.scale))[0] if len(halved.users) else halved.users


def gain(groups: Groups, returning: Halved, once: Halved, share_returning: float) -> Gain | None:
    """The bits by which the groups predict users' second halves better than popularity, or None for too few users.

    Links make one visit's pages go together on any site, so users who came back are halved by visits, not by pages.
    """
    parts = [(returning, share_returning), (once, 1 - share_returning)]
    parts = [(halved, share) for halved, share in parts if len(halved.users) >= FEWEST_USERS and share]
    if not parts:
        return None
    pages = 0.0
    time = 0.0
    variance = 0.0
    for halved, share in parts:
        share = share / sum(share for _, share in parts)
        labels = placed(groups, halved)
        second = halved.second
        bits, error = _bits(labels, second.user, second.page, second.readings, MOST_PAGES)
        pages = pages + share * bits
        variance = variance + (share * error) ** 2
        if halved is returning:
            bits, error = _bits(labels, second.user, second.frame, second.readings, MOST_VISITS)
            time = share * bits
            variance = variance + (share * error) ** 2
    return Gain(pages, time, variance**0.5)


def _bits(labels: Int32, user: Int32, item: Int32, amount: Floats | np.ndarray, most: int) -> tuple[float, float]:
    """The mean log₂ of an item's share in the user's group over its share in all, and its standard error.

    Both shares come from the other users alone, so they are fair to any way of placing users.
    """
    n_items = int(item.max()) + 1
    cells, cell = np.unique(user.astype(np.int64) * n_items + item, return_inverse=True)
    user, item = np.divmod(cells, n_items)
    amounts = sum_by(cell, amount)
    amounts *= np.minimum(1, most / sum_by(user, amounts))[user]
    group = labels[user]
    own = sum_by(user, amounts)
    in_group = np.unique(group * np.int64(n_items) + item, return_inverse=True)[1]

    def of_others(ids: np.ndarray, mine: Floats) -> Floats:
        return sum_by(ids, amounts)[ids] - mine

    overall = np.maximum(of_others(item, amounts), 1e-9) / (amounts.sum() - own[user])
    smoothed = np.maximum(of_others(in_group, amounts), 0) + SMOOTHING * overall
    shares = smoothed / (of_others(group, own[user]) + SMOOTHING)
    # An item that nobody else has says nothing either way.
    is_shared = np.bincount(item)[item] > 1
    bits = np.bincount(user, np.where(is_shared, amounts * np.log2(shares / overall), 0))
    mean = float(bits.sum() / own.sum())
    return mean, float(np.sqrt(np.sum((bits - mean * own) ** 2)) / own.sum())
