"""The report's charts of who the audience is, as pictures."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from timeclust.changes.wording import SOURCES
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
from timeclust.charts.svg import ACCENT, MUTED
from timeclust.errors import DataError
from timeclust.reporting import sentences
from timeclust.reporting.findings import MOST_DRAWN, Cluster, Findings, Rate
from timeclust.reporting.headlines import DEVICES
from timeclust.reporting.sentences import reason
from timeclust.store.summary import Step

PALE = "#a9c1d3"
MOST_NOTED_FRAMES = 24
MOST_GOALS = 4


def cluster_label(cluster: Cluster) -> str:
    return f"{cluster.id}. {plain(cluster.name)}"


def _require_views(findings: Findings) -> None:
    if findings.sequences:
        raise DataError("a table of sequences has only these charts: states, flows, movement, paths, user and k")


def drawn_clusters(findings: Findings) -> tuple[list[Cluster], str]:
    """The clusters that the report shows, and what a title says of any others."""
    _require_views(findings)
    if not findings.clusters:
        raise DataError("this chart needs clusters; give a file from `timeclust cluster` or a later stage")
    clusters = findings.drawn_clusters()
    return clusters, first_of(len(clusters), len(findings.clusters))


def draw_clusters(findings: Findings, image_format: str) -> bytes:
    clusters, cut = drawn_clusters(findings)
    clusters.sort(key=lambda cluster: -cluster.size)
    labels = list(map(cluster_label, clusters))
    with new_figure(10, 1 + 0.28 * len(clusters)) as figure:
        users, views, stability = figure.subplots(1, 3, sharey=True, width_ratios=[2, 1, 1])
        notes = [f"{cluster.size:,} ({sentences.percent(cluster.share)})" for cluster in clusters]
        draw_bars(users, labels, [cluster.size for cluster in clusters], notes)
        shares = [each.view_share for each in clusters]
        steadiness = [each.stability for each in clusters]
        draw_bars(views, labels, shares, list(map(sentences.percent, shares)), PALE)
        draw_bars(stability, labels, steadiness, [f"{each:.2f}" for each in steadiness], PALE)
        for axis, title in ((users, "users"), (views, "share of views"), (stability, "stability, from 0 to 1")):
            axis.set_title(title, loc="left")
        stability.set_xlim(0, 1.3)
        figure.suptitle(f"{sentences.title(findings)}{cut}. {sentences.verdict(findings)}")
        return as_bytes(figure, image_format)


def draw_pages(findings: Findings, image_format: str) -> bytes:
    clusters, cut = drawn_clusters(findings)
    if not findings.page_shares:
        raise DataError("no page sets a cluster apart, so there is none to draw")
    ids = [cluster.id for cluster in findings.clusters or []]
    shares = np.array(list(findings.page_shares.values())).T[[ids.index(cluster.id) for cluster in clusters]]
    # Each page goes with the cluster that reads it most, which makes a diagonal.
    order = np.argsort(shares.argmax(axis=0), kind="stable")
    shares = shares[:, order]
    pages = [plain(list(findings.page_shares)[place], 40) for place in order]
    with new_figure(6.5 + 0.3 * len(pages), 4 + 0.28 * len(clusters)) as figure:
        axis = figure.subplots()
        draw_shares(axis, shares, _percentages(shares), "members who read the page (%)")
        axis.set_xticks(range(len(pages)), pages, rotation=45, ha="right", rotation_mode="anchor")
        label_rows(axis, list(map(cluster_label, clusters)))
        axis.set(xlabel="page", ylabel="cluster")
        figure.suptitle(f"The pages that set clusters apart{cut}")
        return as_bytes(figure, image_format)


def draw_times(findings: Findings, image_format: str) -> bytes:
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
    _require_views(findings)
    if not (audience := findings.audience) or not audience.visits:
        raise DataError("this chart needs visits; give a log's file from `timeclust summarize` or a later stage")
    kinds = [
        ("from", audience.sources, SOURCES),
        ("sent by", audience.referrers, {}),
        ("on", audience.devices, DEVICES),
        ("first page", audience.entries, {}),
        ("last page", audience.exits, {}),
    ]
    known = [(title, shares, names) for title, shares, names in kinds if shares]
    if not known:
        raise DataError("these visits have no source or device, and no page has enough users to be named")
    n_rows = [len(shares) for _, shares, _ in known]
    with new_figure(7.5, 0.5 + 0.4 * len(known) + 0.24 * sum(n_rows)) as figure:
        for axis, (title, shares, names) in zip(panels(figure, n_rows), known, strict=True):
            labels = [plain(names.get(value, value)) for value in shares]
            draw_bars(axis, labels, list(shares.values()), list(map(sentences.percent, shares.values())))
            axis.set_title(title, loc="left", weight="bold")
            axis.set_xlim(0, 1.15 * max(max(each.values()) for _, each, _ in known))
        figure.suptitle(f"How the {audience.visits:,} visits begin and end")
        return as_bytes(figure, image_format)


def draw_goals(findings: Findings, image_format: str) -> bytes:
    _require_views(findings)
    if not findings.goals:
        raise DataError("there are no goals; name one with --goal on `timeclust summarize` or `timeclust run`")
    goals = {name: _rates(findings, name) for name in list(findings.goals)[:MOST_GOALS]}
    n_rows = [len(rates) for rates in next(iter(goals.values())).values()]
    with new_figure(3.5 + 4.5 * len(goals), 1.1 + 0.4 * len(n_rows) + 0.24 * sum(n_rows)) as figure:
        axes = figure.subplots(len(n_rows), len(goals), sharex="col", sharey="row", squeeze=False, height_ratios=n_rows)
        for column, (name, kinds) in zip(axes.T, goals.items(), strict=True):
            for axis, (title, rates) in zip(column, kinds.items(), strict=True):
                _draw_rates(axis, rates)
                axis.set_title(title, loc="left", weight="bold")
            column[-1].set_xlabel(f'reached "{plain(name, 24)}" (%)')
            column[-1].set_xlim(left=0)
        many = max(len(findings.clusters or []), len(findings.metaclusters or [])) > MOST_DRAWN
        cut = first_of(len(goals), len(findings.goals)) + f" of the first {MOST_DRAWN} groups" * many
        figure.suptitle(f"Goals{cut}, with 95% intervals")
        return as_bytes(figure, image_format)


def _rates(findings: Findings, name: str) -> dict[str, dict[str, Rate]]:
    assert findings.goals
    assert findings.audience
    goal = findings.goals[name]
    metaclusters = (findings.metaclusters or [])[:MOST_DRAWN]
    everyone = Rate(count=goal.users, out_of=findings.audience.users, rate=goal.rate, interval=goal.interval)
    kinds = {
        "users": {"All users": everyone}
        | {cluster_label(each): each.goals[name] for each in findings.drawn_clusters() if each.goals},
        "users, by metacluster": {
            f"M{each.id}. {plain(each.name)}": each.goals[name] for each in metaclusters if each.goals
        },
        "visits from": {SOURCES[source]: rate for source, rate in (goal.by_source or {}).items()},
        "visits on": {DEVICES[device]: rate for device, rate in (goal.by_device or {}).items()},
    }
    return {title: rates for title, rates in kinds.items() if rates}


def _draw_rates(axis: Any, rates: dict[str, Rate]) -> None:
    for y, each in enumerate(rates.values()):
        axis.plot([100 * end for end in each.interval], [y, y], color=PALE, linewidth=3, solid_capstyle="butt")
        axis.plot(100 * each.rate, y, "o", color=ACCENT, markersize=5, clip_on=False)
        note = f"{sentences.rate(each.rate)}: {each.count:,} of {each.out_of:,}"
        axis.text(1.02, y, note, transform=axis.get_yaxis_transform(), va="center", fontsize=8, color=MUTED)
    label_rows(axis, list(rates))


def draw_funnel(findings: Findings, image_format: str) -> bytes:
    _require_views(findings)
    steps = [step for step in findings.funnel or [] if step.removed or step.opens]
    if not steps:
        raise DataError("this chart needs a log's file from `timeclust parse` or a later stage")
    units = {step.unit: [each for each in steps if each.unit == step.unit] for step in steps}
    with new_figure(9, 0.5 + 0.4 * len(units) + 0.26 * len(steps)) as figure:
        for axis, (unit, own) in zip(panels(figure, list(map(len, units.values()))), units.items(), strict=True):
            labels = [reason(step) if step.opens else f"{_less_or_plus(step)}: {step.name}" for step in own]
            notes = [_with_change(step) for step in own]
            draw_bars(axis, labels, [step.remaining for step in own], notes)
            axis.set_title(f"{unit} that remain", loc="left", weight="bold")
        figure.suptitle("From lines to people")
        return as_bytes(figure, image_format)


def _less_or_plus(step: Step) -> str:
    return "less" if step.removed > 0 else "plus"


def _with_change(step: Step) -> str:
    change = f" ({-step.removed:+,})".replace("-", "−") if step.removed else ""
    return f"{step.remaining:,}{change}"


def draw_k(findings: Findings, image_format: str) -> bytes:
    stages = [
        ("cluster", findings.k_scores, findings.clusters),
        ("metacluster", findings.metaclustering and findings.metaclustering.k_scores, findings.metaclusters),
    ]
    chosen = [(stage, scores, len(groups)) for stage, scores, groups in stages if scores and groups]
    if not chosen:
        raise DataError("no k was chosen here; this chart needs clusters or metaclusters made with -k auto")
    with new_figure(0.5 + 4.5 * len(chosen), 3.4) as figure:
        for axis, (stage, scores, k) in zip(figure.subplots(1, len(chosen), squeeze=False)[0], chosen, strict=True):
            axis.plot(*zip(*sorted(scores.items()), strict=True), "o-", color=ACCENT, markersize=4)
            axis.axvline(k, color=MUTED, linestyle=":")
            axis.locator_params(axis="x", integer=True)
            axis.set(
                title=f"k = {k} is used", xlabel=f"number of {stage}s k", ylabel=sentences.k_measure(findings, stage)
            )
        figure.suptitle("The choice of k")
        return as_bytes(figure, image_format)
