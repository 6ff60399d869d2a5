"""Advice about the site as a whole: what to prefetch, what to cache, and which pages may need restructuring."""

import functools

import numpy as np

from timeclust.advice.top_pages import TopPages
from timeclust.advice.views import Flags, UserViews
from timeclust.runtime.sorting import counts_of
from timeclust.runtime.statistics import stands_out
from timeclust.store.advice import CacheTest, Ranking, Trouble
from timeclust.store.clusters import Metaclusters
from timeclust.store.record import Floats, Int32, Int64
from timeclust.trajectories.movement import outliers

# A page is prefetched after another only if it followed that one this many times.
FEWEST_STEPS = 2
# Ways to choose the pages to cache. The simplest is first, so that it wins a tie.
POLICIES = ("popularity", "frame")
# A page is listed for restructuring on the evidence of at least this many users.
FEWEST_USERS = 5
# The most pages that are listed for each reason.
MOST_PAGES = 20


def prefetch(views: UserViews, top: int) -> Ranking:
    """Each page's likeliest next pages, scored by the share of all its views, last ones too, that they followed."""
    top_pages = TopPages.count(*_steps(views), views.offerable, top)
    page = top_pages.keys[top_pages.rows].astype(np.int32)
    ranking = Ranking(page, top_pages.pages, top_pages.counts / views.n_views[page])
    return ranking.take(views.nameable[page] & (top_pages.counts >= FEWEST_STEPS))


def prefetch_hit_rate(past: UserViews, future: UserViews) -> float:
    """How often the first page prefetched by the past's counts was the next page in the future."""
    best = np.full(len(past.pages), -1)
    ranking = prefetch(past, 1)
    best[ranking.subject] = ranking.page
    source, target = _steps(future)
    hits = best[source[source >= 0]] == target[source >= 0]
    return float(np.count_nonzero(hits) / max(1, len(hits)))


def _steps(views: UserViews) -> tuple[Int32, Int32]:
    """Each view's page but the last, or -1 where no other page followed it in its visit, and the next view's."""
    page = views.page
    steps = views.follows[1:] & (page[1:] != page[:-1])
    return np.where(steps, page[:-1], -1), page[1:]


def pages_to_cache(views: UserViews, budget: int, policy: str) -> Ranking:
    """Each frame's pages to cache, scored by their share of its views or, under `popularity`, of all views."""
    key = views.frame if policy == "frame" else np.zeros_like(views.frame)
    top_pages = TopPages.count(key, views.page, views.offerable, budget)
    ranking = Ranking(
        top_pages.keys[top_pages.rows].astype(np.int32),
        top_pages.pages,
        top_pages.counts / top_pages.totals[top_pages.rows],
    )
    if policy == "frame":
        return ranking
    return Ranking.concatenate([ranking.replace(subject=ranking.subject + frame) for frame in range(len(views.frames))])


def compare_policies(
    first: UserViews, validation: UserViews, known: UserViews, test: UserViews, budget: int
) -> CacheTest:
    """Choose a policy on the validation part, and score every policy and LRU on the test part."""
    chosen = max(POLICIES, key=lambda policy: _hit_rate(pages_to_cache(first, budget, policy), validation))
    hit_rate = {policy: _hit_rate(pages_to_cache(known, budget, policy), test) for policy in POLICIES}
    return CacheTest(chosen, budget, hit_rate | {"lru": _lru_hit_rate(test, known.offerable, budget)})


def _hit_rate(cached: Ranking, views: UserViews) -> float:
    """The share of the views whose page is on its frame's list."""
    is_cached = np.zeros((len(views.frames), len(views.pages)), bool)
    is_cached[cached.subject, cached.page] = True
    return float(np.count_nonzero(is_cached[views.frame, views.page]) / max(1, len(views)))


def _lru_hit_rate(views: UserViews, cacheable: Flags, budget: int) -> float:
    pages = views.page[np.argsort(views.time, kind="stable")]
    return lru_hits(pages[cacheable[pages]], budget) / max(1, len(pages))


def lru_hits(pages: Int32, budget: int) -> int:
    """How many of these requests a cache would answer, if it kept the `budget` pages that were used last."""
    fetch = functools.lru_cache(budget)(int)
    for page in pages.tolist():
        fetch(page)
    return fetch.cache_info().hits


def pages_to_restructure(views: UserViews, metaclusters: Metaclusters | None) -> list[Trouble]:
    """The pages that outliers read unusually much, and those that users turn back from."""
    outlying = _among_outliers(views, outliers(metaclusters), metaclusters.labels > 0) if metaclusters else []
    return outlying + _turning_back(views)


def _among_outliers(views: UserViews, outlying: Flags, peers: Flags) -> list[Trouble]:
    """Pages that outliers read more than their peers, as in the second paper, given that they read more in all."""
    user = views.user
    page = views.page
    readers = counts_of(page, len(views.pages), views.is_new & outlying[user])
    peer_readers = counts_of(page, len(views.pages), views.is_new & peers[user])
    n_outliers = np.count_nonzero(outlying)
    if not n_outliers:
        return []
    usual = np.minimum(1, peer_readers / peer_readers.sum() * readers.sum() / n_outliers)
    return _standing_out(views, "outliers", readers, np.full(len(readers), n_outliers), usual)


def _turning_back(views: UserViews) -> list[Trouble]:
    """Pages from which users go straight back to where they came from. Each user counts once for a page."""
    page = views.page
    arrived = views.follows & views.is_new
    turned = np.zeros_like(arrived)
    turned[1:-1] = arrived[1:-1] & views.follows[2:] & (page[2:] == page[:-2])

    def n_users(counted: Flags) -> Int64:
        return counts_of(page, len(views.pages), counted)

    usual = np.full(len(views.pages), turned.sum() / max(1, int(arrived.sum())))
    return _standing_out(views, "turn back", n_users(turned), n_users(arrived), usual)


def _standing_out(views: UserViews, reason: str, count: Int64, out_of: Int64, usual: Floats) -> list[Trouble]:
    """The pages whose `count` of users, `out_of` so many, is well above the `usual` share. The surest come first."""
    expected = out_of * usual
    # The 1 keeps a page with an expected count near 0 from standing out by a few users.
    variance = expected * (1 - usual) + 1
    is_high = stands_out(count, expected, int(views.nameable.sum()), variance)
    pages = np.flatnonzero(views.nameable & (count >= FEWEST_USERS) & is_high)
    z = (count - expected) / np.sqrt(variance)
    return [
        Trouble(views.pages[page], reason, int(count[page]), int(out_of[page]), float(usual[page]))
        for page in pages[np.argsort(-z[pages], kind="stable")][:MOST_PAGES]
    ]
