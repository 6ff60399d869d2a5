"""What to keep warm in each frame, and how such a list compares with LRU."""

import numpy as np

from timeclust.advice.lists import Lists
from timeclust.advice.trail import Flags, Trail
from timeclust.runtime.kernels import kernel
from timeclust.store.advice import CacheTest, Ranking
from timeclust.store.record import Int32, Int64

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
        hits, held = hits + hit, held + (not hit)
        while held > budget:
            held -= last_use[pages[oldest]] == oldest
            oldest += 1
    return hits
