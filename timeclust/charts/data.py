"""What each of the report's charts shows, chosen once for both painters.

`svg.py` and the templates paint it in the HTML report. `audience.py` and `movement.py` paint it with matplotlib, for
`plot`. Labels here are raw text from the log, which each painter escapes and shortens in its own way.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from timeclust.changes.wording import SOURCES
from timeclust.charts.colours import state_colours
from timeclust.reporting import sentences
from timeclust.reporting.findings import MOST_DRAWN, Audience, Cluster, Findings, Metacluster, Rate
from timeclust.reporting.headlines import DEVICES
from timeclust.store.record import Floats, Int64
from timeclust.store.summary import Step

MOST_COLUMNS = 120


class Shares(NamedTuple):
    """A bar for each label."""

    title: str
    rows: list[tuple[str, float]]


class Rates(NamedTuple):
    """A dot and its interval for each label."""

    title: str
    unit: str  # What the rates are over.
    rows: list[tuple[str, Rate]]


class HeatMap(NamedTuple):
    """The share of each cluster's members who read each page."""

    pages: list[str]
    clusters: list[Cluster]
    shares: Floats  # A row for each page.


class ChoiceOfK(NamedTuple):
    """The score of each number of groups that a stage tried."""

    stage: str
    measure: str
    scores: dict[int, float]
    chosen: int


class TimeAxis:
    """A column for each window, missing ones too, or for a few neighbouring windows where there are many."""

    def __init__(self, findings: Findings) -> None:
        windows = findings.windows
        timeline = findings.audience.timeline if findings.audience else None
        self.names = sorted(windows + timeline.missing) if timeline and timeline.missing else windows
        starts = bin_starts(len(self.names), MOST_COLUMNS)
        self.width = len(starts)
        self.is_binned = len(starts) < len(self.names)
        self.bar_width = 0.9 if self.width <= 60 else 1
        self.column = np.searchsorted(starts, np.flatnonzero(np.isin(self.names, windows)), "right") - 1
        n_windows = np.bincount(self.column, minlength=self.width)
        is_part = np.bincount(self.column, np.isin(windows, timeline.part if timeline else []), self.width) > 0
        is_part |= n_windows < np.diff(starts, append=len(self.names))
        # The columns that the log covers only in part, and those that it has no view in.
        self.part = np.flatnonzero(is_part & (n_windows > 0)).tolist()
        self.missing = np.flatnonzero(n_windows == 0).tolist()

    def heights(self, users: Sequence[int], out_of: Sequence[int] | None = None) -> Floats:
        """From users by window: their mean in each column, or their share of `out_of`."""
        whole = np.bincount(self.column, out_of, self.width)
        return np.bincount(self.column, users, self.width) / np.maximum(1, whole)


def bin_starts(n_columns: int, most: int) -> Int64:
    """Where each of at most that many equal bins of columns starts."""
    return np.arange(0, n_columns, math.ceil(n_columns / most))


def visit_shares(audience: Audience) -> list[Shares]:
    """How visits begin and end, as far as the log says."""
    kinds = [
        ("From", audience.sources, SOURCES),
        ("Sent by", audience.referrers, {}),
        ("On", audience.devices, DEVICES),
        ("First page", audience.entries, {}),
        ("Last page", audience.exits, {}),
    ]
    return [
        Shares(title, [(words.get(value, value), share) for value, share in shares.items()])
        for title, shares, words in kinds
        if shares
    ]


def goal_rates(findings: Findings, name: str) -> list[Rates]:
    """The rates of reaching one goal, by source, device, cluster and metacluster."""
    assert findings.goals
    goal = findings.goals[name]

    def by_group(groups: Sequence[Cluster | Metacluster], prefix: str) -> list[tuple[str, Rate]]:
        return [(f"{prefix}{group.id}. {group.name}", group.goals[name]) for group in groups if group.goals]

    charts = [
        Rates("From", "Visits", [(SOURCES[source], rate) for source, rate in (goal.by_source or {}).items()]),
        Rates("On", "Visits", [(DEVICES[device], rate) for device, rate in (goal.by_device or {}).items()]),
        Rates("Cluster", "Users", by_group(findings.drawn_clusters(), "")),
        Rates("Metacluster", "Users", by_group(findings.drawn_metaclusters(), "M")),
    ]
    return [chart for chart in charts if chart.rows]


def page_heat_map(findings: Findings) -> HeatMap | None:
    """None if no page sets a cluster apart."""
    if not findings.page_shares:
        return None
    ids = [cluster.id for cluster in findings.clusters or []]
    clusters = findings.ordered_clusters()[:MOST_DRAWN]
    shares = np.array(list(findings.page_shares.values()))[:, [ids.index(cluster.id) for cluster in clusters]]
    return HeatMap(list(findings.page_shares), clusters, shares)


def funnel_steps(findings: Findings) -> dict[str, list[Step]]:
    """For lines, views and users in turn: the step that opens their count, and those that change it."""
    steps: dict[str, list[Step]] = {}
    for step in findings.funnel or []:
        if step.opens or step.removed:
            steps.setdefault(step.unit, []).append(step)
    return steps


def choices_of_k(findings: Findings) -> list[ChoiceOfK]:
    """One for each stage that chose its own k."""
    stages = [
        ("cluster", findings.k_scores, findings.clusters),
        ("metacluster", findings.metaclustering and findings.metaclustering.k_scores, findings.metaclusters),
    ]
    return [
        ChoiceOfK(stage, sentences.k_measure(findings, stage), scores, len(groups))
        for stage, scores, groups in stages
        if scores and groups
    ]


def state_stack(findings: Findings, axis: TimeAxis) -> dict[str, Floats]:
    """The heights of the states' stacked bars by colour, from the bottom up. Small states share a colour."""
    colours = state_colours(findings)
    rows: dict[str, list[list[int]]] = {}
    for state in findings.states or []:
        rows.setdefault(colours[state.id], []).append(state.by_window)
    return {colour: axis.heights(np.sum(users, axis=0)) for colour, users in rows.items()}


def andrews_curves(rows: Floats, n_points: int) -> tuple[Floats, Floats]:
    """f(t) = x1/√2 + x2 sin t + x3 cos t + x4 sin 2t + ... for each row, on −π to π."""
    t = np.linspace(-np.pi, np.pi, n_points)
    terms = np.arange(rows.shape[1])[:, None]
    angles = (terms + 1) // 2 * t
    basis = np.where(terms == 0, np.sqrt(0.5), np.where(terms % 2, np.sin(angles), np.cos(angles)))
    return t, np.einsum("rf,ft->rt", rows, basis)
