"""The findings about one user: their pages, their times and their path."""

import numpy as np

from timeclust.errors import DataError
from timeclust.report.findings import User
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.summary import Summary
from timeclust.trajectories import readings

MOST_PAGES = 20


def find_user(name: str, summary: Summary | None) -> int:
    if summary is None:
        raise DataError("--user needs a summary or a later file; pass the events through `timeclust summarize`")
    users = summary.users.tolist()
    for spelling in (name, name.strip().lower()):
        if spelling in users:
            return users.index(spelling)
    raise DataError(
        f"there is no user {name!r}: they may have too few views, or be a robot; see `timeclust export users`"
    )


def describe_user(
    name: str, summary: Summary | None, clusters: Clusters | None, metaclusters: Metaclusters | None
) -> User:
    index = find_user(name, summary)
    assert summary is not None
    counts = summary.counts.take(summary.counts.user == index)
    by_page = np.bincount(counts.page, counts.views).astype(int)
    by_frame = np.bincount(counts.frame, counts.views, len(summary.frames)).astype(int)
    pages = np.argsort(-by_page, kind="stable")[: min(MOST_PAGES, np.count_nonzero(by_page))]
    user = User(
        name=summary.users[index],
        views=int(by_page.sum()),
        pages={summary.pages[page]: int(by_page[page]) for page in pages},
        frames=dict(zip(summary.frames, by_frame.tolist(), strict=True)),
    )
    if clusters is None:
        return user
    user.cluster, user.initial_cluster = int(clusters.labels[index]), int(clusters.initial_labels[index])
    user.probability = None if np.isnan(clusters.probability[index]) else float(clusters.probability[index])
    if len(summary.windows) > 1:
        trajectory = clusters.trajectories(np.array([index]))[0]
        user.trajectory = trajectory.tolist()
        user.movement = readings.MOVEMENTS[readings.movements(clusters)[index]]
        if metaclusters and metaclusters.labels[index]:
            user.metacluster = int(metaclusters.labels[index])
            (user.edits,) = readings.edits_of(metaclusters, np.array([index]))
    return user
