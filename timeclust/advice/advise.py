"""The `advise` stage: backtest the candidates, then give the winner's advice from the whole log."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from timeclust.advice import backtest, cache, restructure
from timeclust.advice.backtest import Split
from timeclust.advice.groups import Grouping, refit_groups
from timeclust.advice.lists import Lists, rank
from timeclust.advice.options import AdviceOptions
from timeclust.advice.prefetch import prefetch, prefetch_hit_rate
from timeclust.advice.recommender import PLAIN_METHODS, Recommender
from timeclust.advice.trail import Trail, follow_people
from timeclust.model.cluster import with_model
from timeclust.runtime.messages import progress
from timeclust.runtime.settings import as_stored
from timeclust.runtime.workers import on_threads
from timeclust.store.advice import Advice, Backtest, CacheTest, Ranking
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.events import Events
from timeclust.store.npz import load_as
from timeclust.store.record import Floats, Int32, Strings, run_starts

TESTED_VIEWS = 1_500_000
_USERS_AT_ONCE = 32_768


@dataclass(frozen=True)
class _Evidence:
    """What the backtests found. The defaults are for a log that is too small to tell."""

    weights: Floats
    backtest: Backtest | None = None
    cache: CacheTest | None = None
    prefetch: float | None = None


def advise(events: Events, groups: Clusters | Metaclusters, options: AdviceOptions, jobs: int = 1) -> Advice:
    clusters, metaclusters = load_as(Clusters, groups), groups if isinstance(groups, Metaclusters) else None
    clusters = with_model(clusters)
    grouping = Grouping.of(clusters, metaclusters)
    with progress("advise", 3, "step") as advance:
        trail = follow_people(events, clusters.summary)
        advance(1)
        # The backtests are many small steps, which leave a core free for the work that does not wait on them.
        steps: list[Callable[[], Any]] = [
            lambda: _gather_evidence(trail, clusters, metaclusters, options, jobs),
            lambda: Recommender(trail, grouping, trail.offerable, 1),
            lambda: restructure.troubles(trail, metaclusters),
        ]
        evidence, recommender, troubles = on_threads(operator.call, steps, jobs)
        advance(1)
        for_users = _recommend(trail, recommender, evidence.weights, options.top, jobs)
    # The file holds no page's name unless it may be shown.
    place = (np.cumsum(trail.nameable) - 1).astype(np.int32)

    def named(ranking: Ranking) -> Ranking:
        return ranking.replace(page=place[ranking.page])

    next_pages = prefetch(trail, options.top)
    return Advice(
        parents=groups.ancestry(),
        options=as_stored(options),
        backtest=evidence.backtest,
        cache_test=evidence.cache,
        prefetch_hit_rate=evidence.prefetch,
        restructure=troubles,
        frames=trail.frames,
        users=clusters.summary.users,
        pages=Strings.of(trail.pages[page] for page in np.flatnonzero(trail.nameable)),
        for_users=named(for_users),
        for_clusters=named(_by_group(for_users, clusters.labels, trail, options.top)),
        for_metaclusters=named(_by_group(for_users, grouping.metacluster, trail, options.top)),
        prefetch=named(next_pages).replace(subject=place[next_pages.subject]),
        cache=named(
            cache.warm_pages(trail, options.cache_pages, evidence.cache.chosen if evidence.cache else "popularity")
        ),
    )


def _gather_evidence(
    trail: Trail, clusters: Clusters, metaclusters: Metaclusters | None, options: AdviceOptions, jobs: int
) -> _Evidence:
    # Every nth user tells as much as all of them, in a log this large.
    trail = trail.take(trail.views.user % (1 + len(trail) // TESTED_VIEWS) == 0)
    split = Split.of(trail)
    known = trail.before(split.test)
    first = known.before(split.validation)
    if not backtest.can_tell(first, known, trail, split):
        return _Evidence(PLAIN_METHODS["next_page"])
    grouping = refit_groups(first, clusters, metaclusters, jobs)
    choice = backtest.choose(first, known, split, grouping, jobs)
    validation, test = (known.take(known.views.time >= split.validation), trail.take(trail.views.time >= split.test))
    return _Evidence(
        choice.weights[choice.method],
        backtest.score(known, trail, split, grouping, choice, jobs),
        cache.compare_policies(first, validation, known, test, options.cache_pages),
        prefetch_hit_rate(known, test),
    )


def _recommend(trail: Trail, recommender: Recommender, weights: Floats, top: int, jobs: int) -> Ranking:
    """For each user, as they stood after their last view."""
    last_views = np.flatnonzero(np.roll(run_starts(trail.views.user), -1))

    def recommend(start: int) -> Ranking:
        views = last_views[start : start + _USERS_AT_ONCE]
        pages, scores = rank(recommender.library, recommender.cases(trail, views), weights, top, len(trail.pages))
        return Ranking(trail.views.user[views].repeat(top), pages.ravel(), scores.ravel()).take(pages.ravel() >= 0)

    return Ranking.concatenate(list(on_threads(recommend, range(0, len(last_views), _USERS_AT_ONCE), jobs)))


def _by_group(for_users: Ranking, ids: Int32, trail: Trail, top: int) -> Ranking:
    """The pages recommended to most of a group's members. A score is the share of them."""
    group = ids[for_users.subject]
    lists = Lists.count(group[group > 0], for_users.page[group > 0], trail.offerable, top)
    subject = lists.keys[lists.rows].astype(np.int32)
    return Ranking(subject, lists.pages, lists.counts / np.bincount(ids[ids > 0])[subject])
