"""What each of the report's charts shows, chosen once for both painters.

`svg.py` and the templates paint it in the HTML report. `audience.py` and `movement.py` paint it with matplotlib, for
`plot`. Labels here are raw text from the log, which each painter escapes and shortens in its own way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from timeclust.changes.wording import SOURCES
from timeclust.charts.colours import state_colours
from timeclust.charts.time_axis import TimeAxis
from timeclust.reporting import sentences
from timeclust.reporting.findings import MOST_DRAWN, Audience, Cluster, ClusterPaths, Findings, Metacluster, Rate
from timeclust.reporting.headlines import DEVICES
from timeclust.reporting.sections.funnel import with_views
from timeclust.reporting.trials import Trials
from timeclust.store.clusters import ABSENT
from timeclust.store.record import Floats
from timeclust.store.summary import Step

# A rate is drawn only if it is out of this many, or if this many reached the goal. "1 of 2" would look like a winner.
FEWEST_TRIALS = 30
FEWEST_REACHED = 5


class Shares(NamedTuple):
    """A bar for each label."""

    title: str
    rows: list[tuple[str, float]]
    are_pages: bool


class Rates(NamedTuple):
    """A goal's rate for each label."""

    title: str
    rows: list[tuple[str, Rate]]  # The highest first.
    too_few: list[tuple[str, Rate]]  # Those whose counts say too little to be drawn.


class Series(NamedTuple):
    """One figure over time."""

    name: str
    heights: Floats  # One for each column of the time axis.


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
        Shares(title, [(words.get(value, value), share) for value, share in shares.items()], title.endswith("page"))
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
        _ranked("Visits, by source", [(SOURCES[source], rate) for source, rate in (goal.by_source or {}).items()]),
        _ranked("Visits, by device", [(DEVICES[device], rate) for device, rate in (goal.by_device or {}).items()]),
        _ranked("Users, by group", by_group(findings.drawn_clusters(), "") + _in_other_clusters(findings, name)),
        _ranked("Users, by path", by_group(findings.drawn_metaclusters(), "M")),
    ]
    return [chart for chart in charts if chart.rows or chart.too_few]


def _in_other_clusters(findings: Findings, name: str) -> list[tuple[str, Rate]]:
    """One row for the clusters that do not recur, which may hold most of those who reached the goal."""
    rates = [group.goals[name] for group in findings.clusters or [] if group.goals and not group.recurs]
    if not (rates and findings.drawn_clusters()):
        return []
    n_users = sum(found.out_of for found in rates)
    return [("groups too unsure to name", Trials.of_users(sum(found.count for found in rates), n_users).rate())]


def _ranked(title: str, rows: list[tuple[str, Rate]]) -> Rates:
    chart = Rates(title, [], [])
    for label, found in sorted(rows, key=lambda row: (-row[1].rate, -row[1].out_of)):
        is_enough = found.out_of >= FEWEST_TRIALS or found.count >= FEWEST_REACHED
        (chart.rows if is_enough else chart.too_few).append((label, found))
    return chart


def page_heat_map(findings: Findings, clusters: list[Cluster]) -> HeatMap | None:
    """Of these clusters. None if no page sets a cluster apart."""
    if not (findings.page_shares and clusters):
        return None
    ids = [cluster.id for cluster in findings.clusters or []]
    shown = [ids.index(cluster.id) for cluster in clusters]
    most_read = findings.audience.top_pages if findings.audience else {}
    # A page that only sets apart a cluster that is not shown would be a row of nothing.
    pages = [page for page, row in findings.page_shares.items() if page in most_read or np.argmax(row) in shown]
    if not pages:
        return None
    shares = np.array([findings.page_shares[page] for page in pages])[:, shown]
    # Each page goes with the cluster that reads it most, which makes a diagonal.
    order = np.lexsort((-shares.max(axis=1), shares.argmax(axis=1)))
    return HeatMap([pages[place] for place in order], clusters, shares[order])


def funnel_steps(findings: Findings) -> dict[str, list[tuple[Step, int]]]:
    """For lines, views and users in turn: the step that opens their count, and those that change it.

    A step that counts users comes with the views that it took.
    """
    steps: dict[str, list[tuple[Step, int]]] = {}
    for step, n_views in with_views(findings):
        if step.opens or step.removed or n_views:
            steps.setdefault(step.unit, []).append((step, n_views))
    return steps


def audience_series(findings: Findings, axis: TimeAxis) -> list[Series]:
    """Everyone's users, new users, visits and views. Visits are left out if they were not stored."""
    periods = findings.periods or []
    figures = {
        "Users": [period.users for period in periods],
        "New users": [period.new_users for period in periods],
        "Visits": [period.visits for period in periods if period.visits is not None],
        "Views": [period.views for period in periods],
    }
    return [Series(name, axis.heights(by_window)) for name, by_window in figures.items() if by_window]


def cluster_series(findings: Findings, axis: TimeAxis, *, as_shares: bool = False) -> list[Series]:
    """The users of each cluster that the report shows, or their share of all. A lone cluster is just everyone."""
    if not (findings.audience and findings.clusters and findings.clusters[1:]):
        return []
    out_of = findings.audience.by_window if as_shares else None
    return [
        Series(f"{cluster.id}. {cluster.name}", axis.heights(cluster.by_window, out_of))
        for cluster in findings.drawn_clusters()
        if cluster.by_window
    ]


def state_series(findings: Findings, axis: TimeAxis) -> list[Series]:
    """The users in each of the states that the report lists."""
    return [
        Series(f"{state.letter}. {state.name}" if state.letter else state.name, axis.heights(state.by_window))
        for state in (findings.states or [])[:MOST_DRAWN]
    ]


def drawn_states(findings: Findings, groups: list[Metacluster]) -> list[int]:
    """The states in the drawn paths of these metaclusters' members."""
    drawn = findings.member_paths or {}
    return sorted({state for group in groups for path in drawn[group.id] for state in path} - {ABSENT})


def main_paths(findings: Findings, went: ClusterPaths) -> list[tuple[Metacluster, int]]:
    """The three metaclusters, of those that have a card, with the most of one cluster's members."""
    drawn = {group.id: group for group in findings.drawn_metaclusters()}
    return [(drawn[id_], size) for id_, size in went.metaclusters.items() if id_ in drawn][:3]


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
