"""For each page, the pages that are likely to be asked for next."""

import numpy as np

from timeclust.advice.lists import Lists
from timeclust.advice.trail import Trail
from timeclust.store.advice import Ranking
from timeclust.store.record import Int32

FEWEST_STEPS = 2


def prefetch(trail: Trail, top: int) -> Ranking:
    """Each page's likeliest next pages, scored by the share of all its views, last ones too, that they followed."""
    lists = Lists.count(*_steps(trail), trail.offerable, top)
    page = lists.keys[lists.rows].astype(np.int32)
    ranking = Ranking(page, lists.pages, lists.counts / trail.n_views[page])
    return ranking.take(trail.nameable[page] & (lists.counts >= FEWEST_STEPS))


def prefetch_hit_rate(past: Trail, future: Trail) -> float:
    """How often the first page prefetched by the past's counts was the next page in the future."""
    best, ranking = np.full(len(past.pages), -1), prefetch(past, 1)
    best[ranking.subject] = ranking.page
    source, target = _steps(future)
    hits = best[source[source >= 0]] == target[source >= 0]
    return float(np.count_nonzero(hits) / max(1, len(hits)))


def _steps(trail: Trail) -> tuple[Int32, Int32]:
    """Each view's page but the last, or -1 where no other page followed it in its visit, and the next view's."""
    page = trail.views.page
    steps = trail.follows[1:] & (page[1:] != page[:-1])
    return np.where(steps, page[:-1], -1), page[1:]
