"""For each page, the pages that are likely to be asked for next."""

import numpy as np

from timeclust.advice.lists import Lists
from timeclust.advice.trail import Trail
from timeclust.store.advice import Ranking
from timeclust.store.record import Int32

FEWEST_STEPS = 2


def prefetch(trail: Trail, top: int) -> Ranking:
    """A score is the share of all the page's views that the other page followed, so leaving counts against it."""
    source, target = _steps(trail)
    lists = Lists.count(source, target, trail.offerable, top)
    page = lists.keys[lists.rows].astype(np.int32)
    ranking = Ranking(page, lists.pages, lists.counts / np.bincount(trail.views.page)[page])
    return ranking.take(trail.nameable[page] & (lists.counts >= FEWEST_STEPS))


def prefetch_hit_rate(past: Trail, future: Trail) -> float:
    """How often the first page prefetched by the past's counts was the next page in the future."""
    best, ranking = np.full(len(past.pages), -1), prefetch(past, 1)
    best[ranking.subject] = ranking.page
    source, target = _steps(future)
    return float(np.count_nonzero(best[source] == target) / max(1, len(source)))


def _steps(trail: Trail) -> tuple[Int32, Int32]:
    page = trail.views.page
    steps = trail.follows[1:] & (page[1:] != page[:-1])
    return page[:-1][steps], page[1:][steps]
