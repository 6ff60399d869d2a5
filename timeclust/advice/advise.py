"""The `advise` stage: backtest the candidate methods, then give the winner's advice from the whole log."""

from dataclasses import dataclass

import numpy as np

from timeclust.advice import backtest, site
from timeclust.advice.backtest import TimeSplit
from timeclust.advice.groups import Grouping, refit_groups
from timeclust.advice.options import AdviceOptions
from timeclust.advice.recommender import PLAIN_METHODS, Recommender
from timeclust.advice.top_pages import TopPages, rank
from timeclust.advice.views import UserViews, user_views
from timeclust.clustering.options import ClusterOptions
from timeclust.runtime.messages import progress
from timeclust.runtime.option_values import as_stored
from timeclust.runtime.workers import on_threads, side_by_side
from timeclust.store.advice import Advice, Backtest, CacheTest, Ranking
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.events import Events
from timeclust.store.npz import load_as
from timeclust.store.record import Floats, Int32, Int64
from timeclust.store.strings import taken
from timeclust.store.summary import Summary

# A backtest takes every nth user, so as to have at most about this many views.
TESTED_VIEWS = 1_500_000


def advise(events: Events, groups: Clusters | Metaclusters, options: AdviceOptions, jobs: int = 1) -> Advice:
    """Recommendations, and what to prefetch, cache and restructure, for the users of these groups."""
    clusters = load_as(Clusters, groups)
    views = user_views(events, clusters.summary)
    metaclusters = groups if isinstance(groups, Metaclusters) else None
    with progress("backtest", 1, "step"):
        validated = Validated.of(views, clusters.summary, ClusterOptions(**clusters.options), metaclusters, jobs)
    return advise_from_views(views, groups, validated, options, jobs)


def advise_from_views(
    views: UserViews, groups: Clusters | Metaclusters, validated: "Validated | None", options: AdviceOptions, jobs: int
) -> Advice:
    """`advise`, for a caller who has the users' views and has begun the backtest."""
    clusters = load_as(Clusters, groups)
    metaclusters = groups if isinstance(groups, Metaclusters) else None
    grouping = Grouping.of(clusters, metaclusters)
    with progress("advise", 2, "step") as advance:
        restructure, next_pages = side_by_side(
            jobs, lambda: site.pages_to_restructure(views, metaclusters), lambda: site.prefetch(views, options.top)
        )
        advance(1)
        weights = validated.choice.weights[validated.choice.method] if validated else PLAIN_METHODS["next_page"]
        for_users, test_results = side_by_side(
            jobs,
            lambda: _recommend(views, grouping, weights, options.top, jobs),
            lambda: validated.test_results(options, jobs) if validated else _TestResults(),
        )
    cache_policy = test_results.cache.chosen if test_results.cache else "popularity"
    # The file holds no page's name unless it may be shown.
    place = (np.cumsum(views.nameable) - 1).astype(np.int32)

    def named(ranking: Ranking) -> Ranking:
        return ranking.replace(page=place[ranking.page])

    return Advice(
        parents=groups.ancestry(),
        options=as_stored(options),
        backtest=test_results.backtest,
        cache_test=test_results.cache,
        prefetch_hit_rate=test_results.prefetch,
        restructure=restructure,
        frames=views.frames,
        users=clusters.summary.users,
        pages=taken(views.pages, views.nameable),
        for_users=named(for_users),
        for_clusters=named(_by_group(for_users, clusters.labels, views, options.top)),
        for_metaclusters=named(_by_group(for_users, grouping.metacluster, views, options.top)),
        prefetch=named(next_pages).replace(subject=place[next_pages.subject]),
        cache=named(site.pages_to_cache(views, options.cache_pages, cache_policy)),
    )


@dataclass(frozen=True)
class _TestResults:
    """What the backtests found. The defaults are for a log that is too small to tell."""

    backtest: Backtest | None = None
    cache: CacheTest | None = None
    prefetch: float | None = None


@dataclass(frozen=True)
class Validated:
    """A backtest that has chosen its method, and has yet to see the test part."""

    whole: UserViews
    known: UserViews  # Up to the test part.
    first: UserViews  # Up to the validation part.
    split: TimeSplit
    grouping: Grouping
    choice: backtest.ChosenMethod

    @classmethod
    def of(
        cls, views: UserViews, summary: Summary, options: ClusterOptions, metaclusters: Metaclusters | None, jobs: int
    ) -> "Validated | None":
        """None if the log is too small to tell.

        Given `metaclusters`, it tries their method too. Finding them again is then much of its time.
        """
        if len(views) < backtest.FEWEST_CASES:
            return None
        is_tested = np.arange(len(summary.users)) % (1 + len(views) // TESTED_VIEWS) == 0
        whole = views.take(is_tested[views.user])
        split = TimeSplit.of(whole)
        known = whole.before(split.test)
        first = known.before(split.validation)
        if not backtest.has_enough_cases(first, known, whole, split):
            return None
        grouping = refit_groups(first, summary, options, metaclusters, jobs)
        return cls(whole, known, first, split, grouping, backtest.choose(first, known, split, grouping, jobs))

    def test_results(self, options: AdviceOptions, jobs: int) -> _TestResults:
        """Score the methods, the cache's policies and prefetching on the test part."""
        whole = self.whole
        known = self.known
        split = self.split
        scored = backtest.score(known, whole, split, self.grouping, self.choice, jobs)
        validation = known.take(known.time >= split.validation)
        test = whole.take(whole.time >= split.test)
        policies = site.compare_policies(self.first, validation, known, test, options.cache_pages)
        return _TestResults(scored, policies, site.prefetch_hit_rate(known, test))


def _recommend(views: UserViews, grouping: Grouping, weights: Floats, top: int, jobs: int) -> Ranking:
    """The pages to recommend to each user after their last view."""
    recommender = Recommender(views, grouping, views.offerable, jobs, weights)

    def recommend(rows: Int64) -> Ranking:
        pages, scores = rank(recommender.joined, recommender.cases(views, rows), weights, top, len(views.pages))
        return Ranking(views.user[rows].repeat(top), pages.ravel(), scores.ravel()).take(pages.ravel() >= 0)

    return Ranking.concatenate(list(on_threads(recommend, views.last_views(), jobs)))


def _by_group(for_users: Ranking, ids: Int32, views: UserViews, top: int) -> Ranking:
    """The pages recommended to most of a group's members. A score is the share of them."""
    group = ids[for_users.subject]
    top_pages = TopPages.count(group[group > 0], for_users.page[group > 0], views.offerable, top)
    subject = top_pages.keys[top_pages.rows].astype(np.int32)
    return Ranking(subject, top_pages.pages, top_pages.counts / np.bincount(ids[ids > 0])[subject])
