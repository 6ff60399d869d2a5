"""The `advise` stage: backtest the candidates, then give the winner's advice from the whole log."""

from dataclasses import dataclass

import numpy as np

from timeclust.advice import backtest, site
from timeclust.advice.backtest import Split
from timeclust.advice.groups import Grouping, refit_groups
from timeclust.advice.options import AdviceOptions
from timeclust.advice.recommender import PLAIN_METHODS, Recommender
from timeclust.advice.site import prefetch, prefetch_hit_rate
from timeclust.advice.top_pages import Lists, rank
from timeclust.advice.views import Trail, follow_people
from timeclust.runtime.messages import progress
from timeclust.runtime.option_values import as_stored
from timeclust.runtime.workers import on_threads, side_by_side
from timeclust.store.advice import Advice, Backtest, CacheTest, Ranking
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.events import Events
from timeclust.store.npz import load_as
from timeclust.store.record import Floats, Int32, Int64
from timeclust.store.strings import taken

TESTED_VIEWS = 1_500_000


def advise(events: Events, groups: Clusters | Metaclusters, options: AdviceOptions, jobs: int = 1) -> Advice:
    return advise_along(follow_people(events, load_as(Clusters, groups).summary), groups, options, jobs)


def advise_along(trail: Trail, groups: Clusters | Metaclusters, options: AdviceOptions, jobs: int) -> Advice:
    """The same, from the trail of the groups' users."""
    clusters = load_as(Clusters, groups)
    metaclusters = groups if isinstance(groups, Metaclusters) else None
    grouping = Grouping.of(clusters, metaclusters)
    with progress("advise", 2, "step") as advance:
        trial, troubles, next_pages = side_by_side(
            jobs,
            lambda: _Trial.of(trail, clusters, metaclusters, jobs),
            lambda: site.troubles(trail, metaclusters),
            lambda: prefetch(trail, options.top),
        )
        advance(1)
        weights = trial.choice.weights[trial.choice.method] if trial else PLAIN_METHODS["next_page"]
        for_users, evidence = side_by_side(
            jobs,
            lambda: _recommend(trail, grouping, weights, options.top, jobs),
            lambda: trial.evidence(options, jobs) if trial else _Evidence(),
        )
    # The file holds no page's name unless it may be shown.
    place = (np.cumsum(trail.nameable) - 1).astype(np.int32)

    def named(ranking: Ranking) -> Ranking:
        return ranking.replace(page=place[ranking.page])

    return Advice(
        parents=groups.ancestry(),
        options=as_stored(options),
        backtest=evidence.backtest,
        cache_test=evidence.cache,
        prefetch_hit_rate=evidence.prefetch,
        restructure=troubles,
        frames=trail.frames,
        users=clusters.summary.users,
        pages=taken(trail.pages, trail.nameable),
        for_users=named(for_users),
        for_clusters=named(_by_group(for_users, clusters.labels, trail, options.top)),
        for_metaclusters=named(_by_group(for_users, grouping.metacluster, trail, options.top)),
        prefetch=named(next_pages).replace(subject=place[next_pages.subject]),
        cache=named(
            site.warm_pages(trail, options.cache_pages, evidence.cache.chosen if evidence.cache else "popularity")
        ),
    )


@dataclass(frozen=True)
class _Evidence:
    """What the backtests found. The defaults are for a log that is too small to tell."""

    backtest: Backtest | None = None
    cache: CacheTest | None = None
    prefetch: float | None = None


@dataclass(frozen=True)
class _Trial:
    """A backtest that has chosen its method, and has yet to see the test part."""

    whole: Trail
    known: Trail  # Up to the test part.
    first: Trail  # Up to the validation part.
    split: Split
    grouping: Grouping
    choice: backtest.Choice

    @classmethod
    def of(cls, trail: Trail, clusters: Clusters, metaclusters: Metaclusters | None, jobs: int) -> "_Trial | None":
        """None if the log is too small to tell."""
        # Every nth user tells as much as all of them, in a log this large.
        is_tested = np.arange(len(clusters.labels)) % (1 + len(trail) // TESTED_VIEWS) == 0
        whole = trail.take(is_tested[trail.views.user])
        split = Split.of(whole)
        known = whole.before(split.test)
        first = known.before(split.validation)
        if not backtest.can_tell(first, known, whole, split):
            return None
        grouping = refit_groups(first, clusters, metaclusters, jobs)
        return cls(whole, known, first, split, grouping, backtest.choose(first, known, split, grouping, jobs))

    def evidence(self, options: AdviceOptions, jobs: int) -> _Evidence:
        whole = self.whole
        known = self.known
        split = self.split
        scored = backtest.score(known, whole, split, self.grouping, self.choice, jobs)
        validation = known.take(known.views.time >= split.validation)
        test = whole.take(whole.views.time >= split.test)
        policies = site.compare_policies(self.first, validation, known, test, options.cache_pages)
        return _Evidence(scored, policies, prefetch_hit_rate(known, test))


def _recommend(trail: Trail, grouping: Grouping, weights: Floats, top: int, jobs: int) -> Ranking:
    """The pages to recommend to each user after their last view."""
    recommender = Recommender(trail, grouping, trail.offerable, jobs, weights)

    def recommend(views: Int64) -> Ranking:
        pages, scores = rank(recommender.library, recommender.cases(trail, views), weights, top, len(trail.pages))
        return Ranking(trail.views.user[views].repeat(top), pages.ravel(), scores.ravel()).take(pages.ravel() >= 0)

    return Ranking.concatenate(list(on_threads(recommend, trail.last_views(), jobs)))


def _by_group(for_users: Ranking, ids: Int32, trail: Trail, top: int) -> Ranking:
    """The pages recommended to most of a group's members. A score is the share of them."""
    group = ids[for_users.subject]
    lists = Lists.count(group[group > 0], for_users.page[group > 0], trail.offerable, top)
    subject = lists.keys[lists.rows].astype(np.int32)
    return Ranking(subject, lists.pages, lists.counts / np.bincount(ids[ids > 0])[subject])
