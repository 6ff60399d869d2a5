"""The section on clusters over time, and the digest's findings, which say what grew or shrank."""

import itertools

import numpy as np

from timeclust.changes.digest import digest
from timeclust.changes.findings import Change, Digest
from timeclust.changes.options import DigestOptions
from timeclust.reporting import headlines, questions
from timeclust.reporting.findings import Cluster, Compared, Findings, Found, PeriodFigures, Trend
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, table, wrap
from timeclust.reporting.titles import group_names
from timeclust.runtime.rates import percent
from timeclust.store.events import DAY
from timeclust.store.hourly import HOUR
from timeclust.store.record import Int64
from timeclust.store.summary import Summary
from timeclust.summary.periods import Calendar


def find(inputs: Inputs) -> Found:
    if not (inputs.summary and len(inputs.summary.users)):
        return {}
    rows = itertools.islice(questions.periods(inputs.summary), 1, None)
    found: Found = {"periods": [PeriodFigures(window, *figures) for window, _, *figures in rows]}
    if not len(inputs.summary.hours):
        return found
    names = group_names(inputs.clusters, inputs.given_names, inputs.titles)
    weekly = digest(inputs.summary, inputs.clusters, DigestOptions(), names, inputs.titles)
    compared = Compared(
        note=weekly.note,
        period=weekly.period,
        baseline=weekly.baseline,
        outcome=weekly.outcome or None,
        trends=weekly.trends or None,
        trends_outcome=weekly.trends_outcome or None,
        figures=weekly.figures,
    )
    cards = [card for card in inputs.cards if card.by_window]
    return found | {
        "changes": weekly.changes + weekly.earlier_gaps,
        "digest": compared,
        "trends": _trends(weekly, inputs.summary, cards) if cards else None,
    }


def _trends(weekly: Digest, summary: Summary, cards: list[Cluster]) -> list[Trend] | None:
    """The digest's trends by window, or None if it has none and could have missed a large one."""
    by_window: dict[int | None, Int64] = {card.id: np.array(card.by_window) for card in cards}
    totals = np.sum(list(by_window.values()), axis=0)
    by_window[None] = totals
    found = []
    for change in weekly.trends:
        sides = _sides(change, summary)
        for part in change.parts():
            users = by_window[part.id]
            found.append(
                Trend(
                    cluster=part.id,
                    since=summary.windows[sides[1][0]],
                    users=[float(users[side].mean()) for side in sides],
                    share=[float(users[side].sum() / totals[side].sum()) for side in sides],
                )
            )
    return found if found or weekly.rules_out_trend else None


def _sides(change: Change, summary: Summary) -> list[Int64]:
    """The windows of a trend's earlier and later days. Those that are part, or on both sides, are used only at need."""
    assert change.baseline
    assert change.period
    before = _windows_in(change.baseline, summary)
    after = _windows_in(change.period, summary)
    part = np.flatnonzero(np.isin(summary.windows, summary.timeline.part if summary.timeline else []))
    sides = []
    for side, other in ((before, after), (after, before)):
        own = np.setdiff1d(side, other)
        sides.append(next(choice for choice in (np.setdiff1d(own, part), own, side) if len(choice)))
    return sides


def _windows_in(days: list[str], summary: Summary) -> Int64:
    """The places of the windows that have an hour from the first of these days to the last."""
    first, last = np.array(days, "datetime64[s]").astype(np.int64)
    times = np.arange(first, last + DAY, HOUR)
    names = Calendar(times, np.zeros(len(times), np.int16), None).windows(summary.window_length).names
    places = np.flatnonzero(np.isin(summary.windows, names))
    # Days without a view have no window, so the one before them stands in.
    return places if len(places) else np.maximum(np.searchsorted(summary.windows, names[:1]) - 1, 0)


def is_shown(findings: Findings) -> bool:
    return len(findings.periods or []) > 1


def brief(findings: Findings, most: int) -> Lines:
    """The opening says what changed, and the figures need a chart."""
    yield from ()


def text(findings: Findings) -> Lines:
    if not (findings.audience and findings.audience.by_window):
        return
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
