"""For each page, the pages that are likely to be asked for next.

What to keep warm in each frame, and how such a list compares with LRU.

Pages that may need restructuring, each with its evidence.
"""

import numpy as np

from timeclust.advice.top_pages import Lists
from timeclust.advice.views import Flags, Trail
from timeclust.runtime.jit import kernel
from timeclust.runtime.sorting import counts_of
from timeclust.store.advice import CacheTest, Ranking, Trouble
from timeclust.store.clusters import Metaclusters
from timeclust.store.record import Floats, Int32, Int64
from timeclust.trajectories.movement import outliers

FEWEST_STEPS = 2


def prefetch(trail: Trail, top: int) -> Ranking:
    """Each page's likeliest next pages, scored by the share of all its views, last ones too, that they followed."""
    lists = Lists.count(*_steps(trail), trail.offerable, top)
    page = lists.keys[lists.rows].astype(np.int32)
    ranking = Ranking(page, lists.pages, lists.counts / trail.n_views[page])
    return ranking.take(trail.nameable[page] & (lists.counts >= FEWEST_STEPS))


def prefetch_hit_rate(past: Trail, future: Trail) -> float:
    """How often the first page prefetched by the past's counts was the next page in the future."""
    best = np.full(len(past.pages), -1)
    ranking = prefetch(past, 1)
    best[ranking.subject] = ranking.page
    source, target = _steps(future)
    hits = best[source[source >= 0]] == target[source >= 0]
    return float(np.count_nonzero(hits) / max(1, len(hits)))


def _steps(trail: Trail) -> tuple[Int32, Int32]:
    """Each view's page but the last, or -1 where no other page followed it in its visit, and the next view's."""
    page = trail.views.page
    steps = trail.follows[1:] & (page[1:] != page[:-1])
    return np.where(steps, page[:-1], -1), page[1:]


# Simplest first, so that it wins a tie.
POLICIES = ("popularity", "frame")


def warm_pages(trail: Trail, budget: int, policy: str) -> Ranking:
    """Each frame's pages to cache, scored by their share of its views or, under `popularity`, of all views."""
    key = trail.frame if policy == "frame" else np.zeros_like(trail.frame)
    lists = Lists.count(key, trail.views.page, trail.offerable, budget)
    ranking = Ranking(lists.keys[lists.rows].astype(np.int32), lists.pages, lists.counts / lists.totals[lists.rows])
    if policy == "frame":
        return ranking
    return Ranking.concatenate([ranking.replace(subject=ranking.subject + frame) for frame in range(len(trail.frames))])


def compare_policies(first: Trail, validation: Trail, known: Trail, test: Trail, budget: int) -> CacheTest:
    """Choose a policy on the validation part, and score every policy and LRU on the test part."""
    chosen = max(POLICIES, key=lambda policy: _hit_rate(warm_pages(first, budget, policy), validation))
    hit_rate = {policy: _hit_rate(warm_pages(known, budget, policy), test) for policy in POLICIES}
    return CacheTest(chosen, budget, hit_rate | {"lru": _lru_hit_rate(test, known.offerable, budget)})


def _hit_rate(warm: Ranking, trail: Trail) -> float:
    is_warm = np.zeros((len(trail.frames), len(trail.pages)), bool)
    is_warm[warm.subject, warm.page] = True
    return float(np.count_nonzero(is_warm[trail.frame, trail.views.page]) / max(1, len(trail)))


def _lru_hit_rate(trail: Trail, cacheable: Flags, budget: int) -> float:
    pages = trail.views.page[np.argsort(trail.views.time, kind="stable")]
    return _lru_hits(pages[cacheable[pages]], budget, np.full(len(cacheable), -1)) / max(1, len(pages))


@kernel
def _lru_hits(pages: Int32, budget: int, last_use: Int64) -> int:
    """The hits of an LRU cache. It holds the distinct pages from `oldest` on, so eviction moves `oldest` forward."""
    hits = held = oldest = 0
    for view in range(len(pages)):
        hit = last_use[pages[view]] >= oldest
        last_use[pages[view]] = view
        hits = hits + hit
        held = held + (not hit)
        while held > budget:
            held -= last_use[pages[oldest]] == oldest
            oldest += 1
    return hits


LEAST_LIFT = 1.5
LEAST_Z = 4
FEWEST_USERS = 5
MOST_PAGES = 20


def troubles(trail: Trail, metaclusters: Metaclusters | None) -> list[Trouble]:
    outlying = _among_outliers(trail, outliers(metaclusters), metaclusters.labels > 0) if metaclusters else []
    return outlying + _turning_back(trail)


def _among_outliers(trail: Trail, outlying: Flags, peers: Flags) -> list[Trouble]:
    """Pages that outliers read more than their peers, as in the second paper, given that they read more in all."""
    user = trail.views.user
    page = trail.views.page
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
