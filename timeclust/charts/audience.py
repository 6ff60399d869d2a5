"""The report's charts of who the audience is, as pictures."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from timeclust.charts import data
from timeclust.charts.colours import ACCENT, MUTED, PALE
from timeclust.charts.matplotlib_kit import (
    as_bytes,
    draw_bars,
    draw_shares,
    first_of,
    label_periods,
    label_rows,
    new_figure,
    panels,
    plain,
)
from timeclust.errors import DataError
from timeclust.reporting import sentences
from timeclust.reporting.findings import MOST_DRAWN, Cluster, Findings
from timeclust.reporting.sentences import reason
from timeclust.runtime.rates import percent, rate
from timeclust.store.summary import Step

MOST_NOTED_FRAMES = 24
MOST_GOALS = 4


def cluster_label(cluster: Cluster) -> str:
    """A cluster's id and name, short enough for an axis."""
    return f"{cluster.id}. {plain(cluster.name)}"


def _require_views(findings: Findings) -> None:
    if findings.sequences:
        raise DataError("a table of sequences has only these charts: states, flows, movement, paths, user and k")


def drawn_clusters(findings: Findings) -> tuple[list[Cluster], str]:
    """The clusters that a chart shows, whether or not they recur, and what a title says of any others."""
    _require_views(findings)
    if not findings.clusters:
        raise DataError("this chart needs clusters; give a file from `timeclust cluster` or a later stage")
    clusters = findings.ordered_clusters()[:MOST_DRAWN]
    return clusters, first_of(len(clusters), len(findings.clusters))


def draw_clusters(findings: Findings, image_format: str) -> bytes:
    """Bars of each cluster's users, share of views and stability."""
    clusters, cut = drawn_clusters(findings)
    clusters.sort(key=lambda cluster: -cluster.size)
    labels = list(map(cluster_label, clusters))
    with new_figure(10, 1 + 0.28 * len(clusters)) as figure:
        users, views, stability = figure.subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])
        notes = [f"{cluster.size:,} ({percent(cluster.share)})" for cluster in clusters]
        draw_bars(users, labels, [cluster.size for cluster in clusters], notes)
        shares = [cluster.view_share for cluster in clusters]
        steadiness = [cluster.stability for cluster in clusters]
        draw_bars(views, labels, shares, list(map(percent, shares)), PALE)
        draw_bars(stability, labels, steadiness, [f"{value:.2f}" for value in steadiness], PALE)
        for axis, title in ((users, "users"), (views, "share of views"), (stability, "stability, from 0 to 1")):
            axis.set_title(title, loc="left")
        stability.set_xlim(0, 1.3)
        figure.suptitle(f"{sentences.title(findings)}{cut}. {sentences.verdict(findings)}")
        return as_bytes(figure, image_format)


def draw_pages(findings: Findings, image_format: str) -> bytes:
    """A heat map of clusters by telling page."""
    clusters, cut = drawn_clusters(findings)
    heat_map = data.page_heat_map(findings, clusters)
    if not heat_map:
        raise DataError("no page sets a cluster apart, so there is none to draw")
    shares = heat_map.shares.T
    pages = [plain(page, 40) for page in heat_map.pages]
    with new_figure(6.5 + 0.3 * len(pages), 4 + 0.28 * len(clusters)) as figure:
        axis = figure.subplots()
        draw_shares(axis, shares, _percentages(shares), "members who read the page (%)")
        axis.set_xticks(range(len(pages)), pages, rotation=45, ha="right", rotation_mode="anchor")
        label_rows(axis, list(map(cluster_label, clusters)))
        axis.set(xlabel="page", ylabel="cluster")
        figure.suptitle(f"The most read pages, and those that set clusters{cut} apart")
        return as_bytes(figure, image_format)


def draw_times(findings: Findings, image_format: str) -> bytes:
    """A heat map of clusters by time frame."""
    _require_views(findings)
    if not (audience := findings.audience) or not audience.users:
        raise DataError("this chart needs users; give a file from `timeclust summarize` or a later stage")
    clusters, cut = drawn_clusters(findings) if findings.clusters else ([], "")
    shares = np.array([audience.frame_shares, *(list(cluster.frames.values()) for cluster in clusters)])
    with new_figure(min(12, 6.5 + 0.4 * shares.shape[1]), 2 + 0.28 * len(shares)) as figure:
        axis = figure.subplots()
        notes = _percentages(shares) if shares.shape[1] <= MOST_NOTED_FRAMES else None
        draw_shares(axis, shares, notes, "share of views (%)")
        label_periods(axis, list(map(sentences.frame, audience.frames)), 7)
        label_rows(axis, ["All users", *map(cluster_label, clusters)])
        axis.set_xlabel(f"timeframe. {sentences.clock(findings)}")
        figure.suptitle(f"When the mean member comes{cut}")
        return as_bytes(figure, image_format)


def _percentages(shares: Iterable[Iterable[float]]) -> list[list[str]]:
    return [[f"{100 * share:.0f}" for share in row] for row in shares]


def draw_sources(findings: Findings, image_format: str) -> bytes:
    """Bars of how visits begin and end."""
    _require_views(findings)
    if not (audience := findings.audience) or not audience.visits:
        raise DataError("this chart needs visits; give a log's file from `timeclust summarize` or a later stage")
    charts = data.visit_shares(audience)
    if not charts:
        raise DataError("these visits have no source or device, and no page has enough users to be named")
    n_rows = [len(chart.rows) for chart in charts]
    largest = max(share for chart in charts for _, share in chart.rows)
    with new_figure(7.5, 0.5 + 0.4 * len(charts) + 0.24 * sum(n_rows)) as figure:
        for axis, chart in zip(panels(figure, n_rows), charts, strict=True):
            labels, shares = zip(*chart.rows, strict=True)
            draw_bars(axis, list(map(plain, labels)), shares, list(map(percent, shares)))
            axis.set_title(chart.title.lower(), loc="left", weight="bold")
            axis.set_xlim(0, 1.15 * largest)
        figure.suptitle(f"How the {audience.visits:,} visits begin and end")
        return as_bytes(figure, image_format)


def draw_goals(findings: Findings, image_format: str) -> bytes:
    """Each goal's rates, with their intervals."""
    _require_views(findings)
    if not findings.goals:
        raise DataError("there are no goals; name one with --goal on `timeclust summarize` or `timeclust run`")
    goals = {name: _rates(findings, name) for name in list(findings.goals)[:MOST_GOALS]}
    n_rows = [len(chart.rows + chart.too_few) for chart in next(iter(goals.values()))]
    with new_figure(0.5 + 7.5 * len(goals), 1.1 + 0.4 * len(n_rows) + 0.24 * sum(n_rows)) as figure:
        axes = figure.subplots(len(n_rows), len(goals), sharex="col", squeeze=False, height_ratios=n_rows)
        for column, (name, charts) in zip(axes.T, goals.items(), strict=True):
            for axis, chart in zip(column, charts, strict=True):
                _draw_rates(axis, chart)
            column[-1].set_xlabel(f'reached "{plain(name, 24)}" (%)')
            column[-1].set_xlim(left=0)
        cut = first_of(len(goals), len(findings.goals))
        if max(len(findings.clusters or []), len(findings.metaclusters or [])) > MOST_DRAWN:
            cut += f" of the first {MOST_DRAWN} groups"
        figure.suptitle(f"Goals{cut}, with 95% intervals")
        return as_bytes(figure, image_format)


def _rates(findings: Findings, name: str) -> list[data.Rates]:
    """The HTML report gives the overall rate in a sentence, and a picture needs a row for it."""
    assert findings.audience
    assert findings.audience.goals
    return [
        data.Rates("Users", [("All users", findings.audience.goals[name])], []),
        *data.goal_rates(findings, name),
    ]


def _draw_rates(axis: Any, chart: data.Rates) -> None:
    for y, (_, found) in enumerate(chart.rows):
        axis.plot([100 * end for end in found.interval], [y, y], color=PALE, linewidth=1.5, solid_capstyle="butt")
        axis.plot(100 * found.rate, y, "o", color=ACCENT, markersize=5, clip_on=False)
    rows = chart.rows + chart.too_few
    for y, (_, found) in enumerate(rows):
        note = f"{rate(found.rate) if y < len(chart.rows) else 'too few'}: {found.count:,} of {found.out_of:,}"
        axis.text(1.02, y, note, transform=axis.get_yaxis_transform(), va="center", fontsize=8, color=MUTED)
    label_rows(axis, [plain(label, 48) for label, _ in rows])
    axis.set_title(chart.title.lower(), loc="left", weight="bold")


def draw_funnel(findings: Findings, image_format: str) -> bytes:
    """Bars of what remains after each step from lines to people."""
    _require_views(findings)
    units = data.funnel_steps(findings)
    if not units:
        raise DataError("this chart needs a log's file from `timeclust parse` or a later stage")
    n_rows = [len(steps) for steps in units.values()]
    with new_figure(11, 0.5 + 0.4 * len(units) + 0.26 * sum(n_rows)) as figure:
        for axis, (unit, own) in zip(panels(figure, n_rows), units.items(), strict=True):
            labels = [reason(step) if step.opens else f"{_less_or_plus(step)}: {step.name}" for step, _ in own]
            notes = [_with_change(step, n_views) for step, n_views in own]
            draw_bars(axis, labels, [step.remaining for step, _ in own], notes)
            axis.set_title(f"{unit} that remain", loc="left", weight="bold")
        figure.suptitle("From lines to people")
        return as_bytes(figure, image_format)


def _less_or_plus(step: Step) -> str:
    return "less" if step.removed >= 0 else "plus"


def _with_change(step: Step, n_views: int) -> str:
    changes = [f"{-step.removed:+,}"] if step.removed else []
    if n_views:
        changes.append(f"{-n_views:+,} views")
    change = f" ({', '.join(changes)})".replace("-", "−") if changes else ""
    return f"{step.remaining:,}{change}"


def draw_k(findings: Findings, image_format: str) -> bytes:
    """The score of each k that was tried."""
    choices = data.choices_of_k(findings)
    if not choices:
        raise DataError("no k was chosen here; this chart needs clusters or metaclusters made with -k auto")
    with new_figure(0.5 + 4.5 * len(choices), 3.4) as figure:
        for axis, choice in zip(figure.subplots(1, len(choices), squeeze=False)[0], choices, strict=True):
            axis.plot(*zip(*sorted(choice.scores.items()), strict=True), "o-", color=ACCENT, markersize=4)
            axis.axvline(choice.chosen, color=MUTED, linestyle=":")
            axis.locator_params(axis="x", integer=True)
            axis.set(title=f"k = {choice.chosen} is used", xlabel=f"number of {choice.stage}s k", ylabel=choice.measure)
        figure.suptitle("The choice of k")
        return as_bytes(figure, image_format)
