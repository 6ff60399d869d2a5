"""The clusters over time, and those that grew or shrank by more than chance."""

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.families import CLUSTERS, TRAFFIC
from timeclust.changes.regression import Regression, goes_the_same_way
from timeclust.reporting.findings import Findings, Trend
from timeclust.runtime.statistics import least_z
from timeclust.store.clusters import Clusters
from timeclust.store.record import Int64
from timeclust.store.summary import Summary

FEWEST_WINDOWS = 4
# With fewer, the windows' scatter can hide even a large change, so to find none says nothing.
TELLING_WINDOWS = 10


def add_trends(findings: Findings, clusters: Clusters) -> None:
    """Compares the later half of the whole windows with the earlier half."""
    assert findings.audience
    assert findings.clusters
    summary = clusters.summary
    ids = [cluster.id for cluster in findings.clusters]
    user = clusters.states.user
    window = clusters.states.window
    cells = np.searchsorted(ids, clusters.labels[user]) * len(summary.windows) + window
    table = np.bincount(cells, minlength=len(ids) * len(summary.windows)).reshape(len(ids), -1)
    totals = table.sum(axis=0)
    findings.audience.by_window = totals.tolist()
    for cluster, users in zip(findings.clusters, table, strict=True):
        cluster.by_window = users.tolist()
        cluster.share_by_window = (users / totals).tolist()
    findings.trends = _trends(summary, ids, table)


def _trends(summary: Summary, ids: list[int], table: Int64) -> list[Trend] | None:
    """The later half of the whole windows against the earlier half, or None if there are too few to tell."""
    is_whole = ~np.isin(summary.windows, summary.timeline.part if summary.timeline else [])
    windows = np.array(summary.windows)[is_whole]
    if len(windows) < FEWEST_WINDOWS:
        return None
    table = table[:, is_whole]
    totals = table.sum(axis=0)
    is_late = np.arange(len(windows)) >= len(windows) // 2
    regression = Regression(is_late, _weekdays(windows, is_late, summary.window_length))

    def trend(cluster: int | None, users: Int64) -> Trend:
        halves = (~is_late, is_late)
        return Trend(
            cluster=cluster,
            since=str(windows[is_late][0]),
            users=[float(users[half].mean()) for half in halves],
            share=[float(users[half].sum() / totals[half].sum()) for half in halves],
        )

    share = regression.shift(table, totals - table)
    has_moved = share.is_clear(regression.critical([CLUSTERS.risk / len(ids)]))
    # When one cluster grows, the others' shares fall though their users stay, so both must have moved.
    has_moved &= np.sign(share.size) * regression.shift(table).z >= least_z()
    has_moved &= goes_the_same_way(share, regression.plain_shift(table))
    found = [trend(ids[row], table[row]) for row in np.flatnonzero(has_moved) if len(ids) > 1]
    found.sort(key=lambda moved: -abs(moved.users[1] - moved.users[0]))
    if regression.shift(totals[None]).is_clear(regression.critical([TRAFFIC.risk]))[0]:
        found.append(trend(None, totals))
    return found if found or len(windows) >= TELLING_WINDOWS else None


def _weekdays(windows: NDArray[np.str_], is_late: NDArray[np.bool_], length: str) -> Int64:
    """Each window's weekday, if windows are days and both halves have the same weekdays. Otherwise all are alike."""
    if length == "1d" and len(windows) >= 14:
        weekday = windows.astype("datetime64[D]").astype(np.int64) % 7
        if set(weekday[is_late]) == set(weekday[~is_late]):
            return weekday
    return np.zeros(len(windows), np.int64)
