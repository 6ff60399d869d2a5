"""The clusters over time, and those that grew or shrank by more than chance."""

import numpy as np

from timeclust.reporting.findings import Findings, Trend
from timeclust.store.clusters import Clusters
from timeclust.store.record import Floats, Int64

# In standard errors: strict, since every cluster is tried, and web traffic is burstier than any model of it.
CLEAR_Z = 4
SUPPORTING_Z = 2
LEAST_RATIO = 1.25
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
    whole = np.flatnonzero(~np.isin(summary.windows, summary.timeline.part if summary.timeline else []))
    if len(whole) < 4:
        return
    early = whole[: len(whole) // 2]
    late = whole[len(whole) // 2 :]

    def change(cluster: int | None, users: Int64) -> Trend:
        means, shares = ([float(users[half].sum() / of(half)) for half in (early, late)] for of in (len, in_all))
        return Trend(cluster=cluster, since=summary.windows[late[0]], users=means, share=shares)

    def in_all(half: Int64) -> int:
        return int(totals[half].sum())

    def z(users: Int64, out_of: Floats) -> float:
        return _z(users[early], out_of[early], users[late], out_of[late])

    ones = np.ones(len(totals))
    # When one cluster grows, the others' shares fall though their users stay, so both must have moved.
    found = [
        change(id_, users)
        for id_, users in zip(ids, table, strict=True)
        if abs(by_share := z(users, totals)) >= CLEAR_Z and np.sign(by_share) * z(users, ones) >= SUPPORTING_Z
    ]
    found.sort(key=lambda each: -abs(each.users[1] - each.users[0]))
    found += [change(None, totals)] if abs(z(totals, ones)) >= CLEAR_Z else []
    found = [each for each in found if max(each.users) >= LEAST_RATIO * min(each.users)]
    findings.trends = found if found or len(whole) >= TELLING_WINDOWS else None


def _z(before: Int64, out_of_before: Floats, after: Int64, out_of_after: Floats) -> float:
    """The rise in a rate, in standard errors: those of counts, or of the windows' own scatter if that is more."""
    halves = ((before, out_of_before), (after, out_of_after))
    rates = [users.sum() / out_of.sum() for users, out_of in halves]
    pooled = (before.sum() + after.sum()) / (out_of_before.sum() + out_of_after.sum())
    if not pooled:
        return 0.0
    squares = sum(
        ((users - rate * out_of) ** 2 / out_of).sum() for (users, out_of), rate in zip(halves, rates, strict=True)
    )
    variance = max(pooled, squares / (len(before) + len(after) - 2))
    return float((rates[1] - rates[0]) / np.sqrt(variance * (1 / out_of_before.sum() + 1 / out_of_after.sum())))
