"""Clusters and metaclusters as advice uses them: a group for anyone, from nothing later than a given view."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from timeclust.advice.views import UserViews
from timeclust.clustering.methods import method_for
from timeclust.clustering.options import ClusterOptions
from timeclust.clustering.place import likeliest
from timeclust.clustering.states import find_states
from timeclust.clustering.tables import Tables
from timeclust.errors import TooLittleData
from timeclust.runtime.workers import on_threads
from timeclust.store.clusters import Clusters, Groups, Metaclusters
from timeclust.store.npz import load_as
from timeclust.store.record import Int32, Int64, Singles, ranges, run_starts
from timeclust.store.strings import taken
from timeclust.store.summary import Reached, Summary, Visits
from timeclust.summary.counting import count
from timeclust.summary.habits import habit_and_halves
from timeclust.summary.periods import Calendar
from timeclust.trajectories.metacluster import label_trajectories
from timeclust.trajectories.options import MetaclusterOptions

# A user is placed by this many of their latest views.
RECENT_VIEWS = 40
# A user with few views could be in any of several clusters, and is advised from this many of them.
LIKELY_CLUSTERS = 3
NO_GROUP = -1
# A cluster that is less likely than this is not advised from.
_NEGLIGIBLE = 0.02


@dataclass(frozen=True, eq=False)
class Grouping:
    """The rule that places users in clusters, and each user's metacluster or NO_GROUP."""

    rule: Groups
    metacluster: Int32

    @classmethod
    def of(cls, clusters: Clusters, metaclusters: Metaclusters | None) -> "Grouping":
        ids = metaclusters.labels if metaclusters else np.zeros_like(clusters.labels)
        return cls(clusters.groups, np.where(ids > 0, ids, NO_GROUP))

    def of_views(self, views: UserViews, jobs: int) -> Int32:
        """The cluster of each view's user, as it stands after their last view."""
        labels = on_threads(lambda rows: self.after(views, rows, 1)[0][:, 0], views.last_views(), jobs)
        return np.concatenate([np.zeros(0, np.int32), *labels]).repeat(np.diff(views.user_starts))

    def after(self, views: UserViews, rows: Int64, most: int = LIKELY_CLUSTERS) -> tuple[Int32, Singles]:
        """The likeliest clusters of each row's user just after that view, or NO_GROUP, and their probabilities."""
        labels = np.full((len(rows), most), NO_GROUP, np.int32)
        shares = np.zeros(labels.shape, np.float32)
        starts = np.maximum(np.searchsorted(views.user, views.user[rows]), rows + 1 - RECENT_VIEWS)
        recent = ranges(starts, rows + 1)
        case = np.arange(len(rows)).repeat(rows + 1 - starts)
        page = views.counted_as[views.page[recent]]
        if page.min(initial=0) < 0:
            recent = recent[page >= 0]
            case = case[page >= 0]
            page = page[page >= 0]
        if len(recent) and len(self.rule.ids):
            first = run_starts(case)
            time = views.time[recent]
            counts = count(
                np.cumsum(first, dtype=np.int32) - 1, time, page, np.zeros_like(page), views.own_frame[recent]
            )
            best, chances = likeliest(self.rule, Tables(counts, self.rule.scale), most)
            labels[case[first], : best.shape[1]] = best
            shares[case[first], : best.shape[1]] = chances
        return np.where(shares >= _NEGLIGIBLE, labels, NO_GROUP), shares


def refit_groups(
    past: UserViews, whole: Summary, options: ClusterOptions, metaclusters: Metaclusters | None, jobs: int
) -> Grouping:
    """The clusters and metaclusters, found again under the same options from the earlier part of the log alone."""
    grouping = Grouping(Groups.none(), np.full(len(whole.users), NO_GROUP, np.int32))
    users, summary = _summary_of(past, whole)
    with suppress(TooLittleData):
        method = method_for(summary, replace(options, restarts=3), jobs)
        k = options.k if options.k == "auto" else min(options.k, len(users))
        grouping = replace(grouping, rule=method.solve(k).groups)
        if metaclusters is not None:
            states, state_groups = find_states(summary, options, method.settings)
            earlier = load_as(Clusters, metaclusters).replace(summary=summary, states=states, state_groups=state_groups)
            labels = label_trajectories(earlier, MetaclusterOptions(**metaclusters.options), jobs)
            grouping.metacluster[users[labels > 0]] = labels[labels > 0]
    return grouping


def _summary_of(past: UserViews, whole: Summary) -> tuple[Int32, Summary]:
    """The users of the earlier part, and its views counted under the summary's own pages and frames."""
    past = past.take(past.counted_as[past.page] >= 0)
    views = past.table
    first = run_starts(views.user)
    user = np.cumsum(first, dtype=np.int32) - 1
    page = past.counted_as[views.page]
    windows = Calendar(views.time, views.offset, past.options.tz).windows(whole.window_length)
    habit, halves = habit_and_halves(user, views.time, page, past.own_frame)
    counts = count(user, views.time, page, windows.ids, past.own_frame)
    users = taken(whole.users, views.user[first])
    return views.user[first], whole.replace(
        users=users,
        windows=windows.names,
        counts=counts,
        habit=habit,
        halves=halves,
        visits=Visits.zeros(0),
        reached=Reached.zeros(0),
        viewed=whole.viewed[:0],
    )
