"""The section on clusters over time, and on those that grew or shrank by more than chance."""

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.families import CLUSTERS, TRAFFIC
from timeclust.changes.regression import Regression, goes_the_same_way
from timeclust.reporting import headlines
from timeclust.reporting.findings import Findings, Found, Trend
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, table, wrap
from timeclust.runtime.rates import percent
from timeclust.runtime.statistics import least_z
from timeclust.store.record import Int64
from timeclust.store.summary import Summary

FEWEST_WINDOWS = 4
# With fewer, the windows' scatter can hide even a large change, so to find none says nothing.
TELLING_WINDOWS = 10


def find(inputs: Inputs) -> Found:
    cards = [card for card in inputs.cards if card.by_window]
    if not (inputs.summary and cards):
        return {}
    by_window = np.array([card.by_window for card in cards])
    named = {card.id for card in cards if card.recurs}
    return {"trends": _trends(inputs.summary, [card.id for card in cards], by_window, named)}


def _trends(summary: Summary, ids: list[int], by_window: Int64, named: set[int]) -> list[Trend] | None:
    """The later half of the whole windows against the earlier half, or None if there are too few to tell."""
    is_whole = ~np.isin(summary.windows, summary.timeline.part if summary.timeline else [])
    windows = np.array(summary.windows)[is_whole]
    if len(windows) < FEWEST_WINDOWS:
        return None
    by_window = by_window[:, is_whole]
    totals = by_window.sum(axis=0)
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

    share = regression.shift(by_window, totals - by_window)
    has_moved = share.is_clear(regression.critical([CLUSTERS.risk / len(ids)]))
    # When one cluster grows, the others' shares fall though their users stay, so both must have moved.
    has_moved &= np.sign(share.size) * regression.shift(by_window).z >= least_z()
    has_moved &= goes_the_same_way(share, regression.plain_shift(by_window))
    found = [trend(ids[row], by_window[row]) for row in np.flatnonzero(has_moved) if len(ids) > 1]
    found = [moved for moved in found if moved.cluster in named]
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


def is_shown(findings: Findings) -> bool:
    return bool(findings.audience and findings.audience.by_window)


def text(findings: Findings) -> Lines:
    assert findings.audience
    assert findings.audience.by_window
    windows = findings.audience.windows
    noun = findings.nouns.window
    yield from heading("Clusters over time")
    yield from wrap(" ".join([headlines.trends(findings), headlines.part_windows(findings), headlines.gaps(findings)]))
    part = findings.audience.timeline.part if findings.audience.timeline else []
    latest = range(len(windows))[-3:]
    totals = findings.audience.by_window
    rows = [
        (f"{cluster.id}. {cluster.name}", *(f"{users[at]:,} ({percent(shares[at])})" for at in latest))
        for cluster in findings.drawn_clusters()
        if (users := cluster.by_window) and (shares := cluster.share_by_window)
    ]
    rows.append(("all", *(f"{totals[at]:,}" for at in latest)))
    headers = [f"{windows[at]}*" if windows[at] in part else windows[at] for at in latest]
    yield from ("", *table(rows, [f"users, by {noun}", *headers]))
    if any(windows[at] in part for at in latest):
        yield from wrap(f"* Part of the {noun}.", 2)
    if len(windows) > 3:
        yield from wrap(f"The last 3 of {len(windows):,} are shown; the JSON report has them all.", 2)
