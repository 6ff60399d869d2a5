"""Clusters and metaclusters as advice uses them: a group for anyone, from their views so far."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from timeclust.advice.trail import Trail
from timeclust.errors import TooLittleData
from timeclust.model.options import ClusterOptions
from timeclust.model.states import find_states
from timeclust.model.study import Study
from timeclust.runtime.kernels import kernel
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.events import Events, Evidence
from timeclust.store.record import Floats, Int32, Strings, run_starts
from timeclust.summary.summarize import summarize
from timeclust.trajectories.metacluster import label_trajectories
from timeclust.trajectories.options import MetaclusterOptions

REFITTED_USERS = 4000
# How many views' worth of the whole site's habits each group's are smoothed with.
_SMOOTHING = 200


class Labels(NamedTuple):
    """Each user's cluster and metacluster, or 0 where none is known."""

    cluster: Int32
    metacluster: Int32


def refit_groups(past: Trail, clusters: Clusters, metaclusters: Metaclusters | None, jobs: int) -> Labels:
    """Run the pipeline again, with the same options, on a sample of the users in the earlier part alone."""
    users = past.views.user[run_starts(past.views.user)]
    users = np.sort(np.random.default_rng(0).permutation(users)[:REFITTED_USERS])
    views = past.views.take(np.isin(past.views.user, users))
    views = views.replace(user=np.searchsorted(users, views.user).astype(np.int32))
    names = Strings.of(map(str, users))
    events = Events({}, [], [], {}, [], names, Strings.of(past.pages), Strings.of([]), views, Evidence.zeros(0))
    summary = summarize(events, past.options.for_people_already_chosen())

    labels = Labels(np.zeros_like(clusters.labels), np.zeros_like(clusters.labels))
    with suppress(TooLittleData):
        users = np.array(summary.users.tolist(), int)
        study = Study(summary, replace(ClusterOptions(**clusters.options), restarts=3), jobs)
        labels.cluster[users] = study.solve()[0].labels + 1
        if metaclusters is not None:
            states = find_states(summary, study.options, study.alpha_for(study.options.window_algorithm), study.search)
            labels.metacluster[users] = label_trajectories(
                summary, states, MetaclusterOptions(**metaclusters.options), jobs
            )
    return labels


@dataclass(frozen=True, eq=False)
class Groups:
    """Each group's log-probabilities, to place a user who has no label by naive Bayes."""

    labels: Int32  # From 0, or -1.
    of_group: Floats
    of_page: Floats
    of_frame: Floats
    row_of: Int32  # Each page's row of `of_page`.

    @classmethod
    def learn(cls, trail: Trail, ids: Int32) -> "Groups":
        names = np.flatnonzero(np.bincount(ids)[1:]) + 1
        labels = np.where(ids > 0, np.searchsorted(names, ids), -1).astype(np.int32)
        k = max(1, len(names))
        known = trail.take(labels[trail.views.user] >= 0)
        group = labels[known.views.user]

        def log_shares(feature: Int32, n_features: int) -> Floats:
            counts = np.bincount(feature.astype(np.int64) * k + group, minlength=n_features * k).reshape(-1, k)
            site = counts.sum(axis=1, keepdims=True) / max(1, len(group))
            return np.log(np.where(site > 0, (counts + _SMOOTHING * site) / (counts.sum(axis=0) + _SMOOTHING), 1))

        # Pages that cannot be named share the last row, so the table does not grow with the long tail.
        n_named = int(trail.nameable.sum())
        row_of = np.where(trail.nameable, np.cumsum(trail.nameable) - 1, n_named)
        of_page = log_shares(row_of[known.views.page], n_named + 1)
        of_group = np.log(np.bincount(labels[labels >= 0], minlength=k) + 1)
        return cls(labels, of_group, of_page, log_shares(known.frame, len(trail.frames)), row_of.astype(np.int32))

    def along(self, trail: Trail) -> Int32:
        """The group of each view's user, from nothing later than that view."""
        out = self.labels[trail.views.user]
        rows, scores = self.row_of[trail.views.page], np.empty(len(self.of_group))
        _place(trail.views.user, rows, trail.frame, (self.of_group[None, :], self.of_page, self.of_frame), scores, out)
        return out


@kernel
def _place(
    user: Int32, page: Int32, frame: Int32, logs: tuple[Floats, Floats, Floats], scores: Floats, out: Int32
) -> None:
    of_group, of_page, of_frame = logs
    for view in range(len(user)):
        if out[view] >= 0:
            continue
        first = view == 0 or user[view] != user[view - 1]
        new_frame, best = first or frame[view] != frame[view - 1], 0
        for group in range(len(scores)):
            scores[group] = (of_group[0, group] if first else scores[group]) + of_page[page[view], group]
            if new_frame:
                scores[group] += of_frame[frame[view], group]
            if scores[group] > scores[best]:
                best = group
        out[view] = best
