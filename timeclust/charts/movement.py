"""The report's charts of how the audience moves, as pictures."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from timeclust.charts.audience import cluster_label, drawn_clusters
from timeclust.charts.colours import ABSENT_COLOUR, ACCENT, INK, MUTED, OTHER_COLOUR, PALE, WEEKEND, state_colours
from timeclust.charts.data import state_stack
from timeclust.charts.matplotlib_kit import (
    add_legend,
    as_bytes,
    draw_bars,
    draw_shares,
    first_of,
    label_ends,
    label_periods,
    label_rows,
    new_figure,
    panels,
    plain,
    swatch,
)
from timeclust.charts.time_axis import TimeAxis
from timeclust.errors import DataError
from timeclust.reporting import sentences
from timeclust.reporting.findings import MOST_DRAWN, Findings, State
from timeclust.reporting.headlines import moves
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import percent
from timeclust.store.clusters import ABSENT, Paths
from timeclust.store.record import Floats, Int64
from timeclust.trajectories.movement import breadth

MOST_MOVES = 8
MOST_IN_MATRIX = 20
_HATCH = {"hatch": "////", "edgecolor": MUTED, "linewidth": 0}


def state_label(state: State, longest: int = 40) -> str:
    """A state's letter and name, short enough for an axis."""
    return plain(f"{state.letter}. {state.name}" if state.letter else state.name, longest)


def _states(findings: Findings) -> list[State]:
    if not findings.states:
        raise DataError("this chart needs states; give clusters of a summary that has two windows or more")
    return findings.states


def draw_over_time(findings: Findings, image_format: str) -> bytes:
    """Bars of each cluster's users, and of its share, by window."""
    clusters, cut = drawn_clusters(findings)
    if not (findings.audience and (everyone := findings.audience.by_window)):
        raise DataError("this chart needs clusters of a summary that has two windows or more")
    time = TimeAxis(findings)
    noun = findings.nouns.window
    rows = {"All users": everyone}
    if len(clusters) > 1:
        rows |= {cluster_label(cluster): cluster.by_window or [] for cluster in clusters}
    with new_figure(11, 1.5 + 0.55 * len(rows)) as figure:
        axes = figure.subplots(len(rows), 2 if len(rows) > 1 else 1, squeeze=False)
        for place, (row, (label, users)) in enumerate(zip(axes, rows.items(), strict=True)):
            row[0].set_ylabel(label, rotation=0, ha="right", va="center", color=INK)
            _draw_series(row[0], time, users, None)
            if place:
                _draw_series(row[1], time, users, everyone)
        axes[0, 0].set_title(f"users by {noun}")
        for spare in axes[0, 1:]:
            spare.set_axis_off()
            spare.text(0.5, 0, "share of all users", ha="center")
        for axis in axes[-1]:
            _label_columns(axis, time, noun, 3)
        if marks := _marks(time, noun):
            add_legend(figure, marks, loc="outside lower center", ncols=3)
        figure.align_ylabels()
        figure.suptitle(f"Clusters over time{cut}, each on its own scale")
        return as_bytes(figure, image_format)


def _draw_series(axis: Any, time: TimeAxis, users: Sequence[int], out_of: Sequence[int] | None) -> None:
    heights = time.heights(users, out_of)
    _draw_stack(axis, time, {PALE if out_of else ACCENT: heights})
    top = heights.max()
    axis.set_yticks([top], [percent(top) if out_of else f"{top:,.0f}"], fontsize=8)
    axis.set(xticks=[], ylim=(0, top or 1))


def draw_states(findings: Findings, image_format: str) -> bytes:
    """Stacked bars of the users in each state, by window."""
    states = _states(findings)
    time = TimeAxis(findings)
    noun = findings.nouns.window
    with new_figure(11, 4.6) as figure:
        axis = figure.subplots()
        _draw_stack(axis, time, state_stack(findings, time))
        _label_columns(axis, time, noun, 7)
        axis.locator_params(axis="y", integer=True)
        axis.set(ylabel="users", title=f"Users in each state, {noun} by {noun}")
        entries = _state_entries(findings, [state.id for state in states])
        add_legend(figure, entries + _marks(time, noun), loc="outside right center")
        return as_bytes(figure, image_format)


def _draw_stack(axis: Any, time: TimeAxis, series: dict[str, Floats]) -> None:
    """Draw stacked bars. Each series is one stepped shape, which is far quicker than a shape for each bar."""
    edges = np.add.outer(np.arange(time.width), [-time.bar_width / 2, time.bar_width / 2]).ravel()
    low = np.zeros(len(edges) - 1)
    for colour, heights in series.items():
        high = low.copy()
        high[::2] += heights
        axis.stairs(high, edges, baseline=low, fill=True, color=colour, linewidth=0)
        low = high
    for x in time.weekend:
        axis.axvspan(x - 0.5, x + 0.5, color=WEEKEND, linewidth=0, zorder=0)
    for x in time.part:
        axis.bar(x, low[2 * x], edges[1] - edges[0], facecolor="#ffffff80", **_HATCH)
    _mark_missing(axis, time, 0)
    axis.set_xlim(-0.5, time.width - 0.5)


def _mark_missing(axis: Any, time: TimeAxis, y: float) -> None:
    axis.plot(time.missing, [y] * len(time.missing), "x", color=MUTED, markersize=4, clip_on=False, in_layout=False)


def _label_columns(axis: Any, time: TimeAxis, noun: str, most: int) -> None:
    per_bar = time.per_column
    label_periods(axis, time.names[::per_bar], most)
    axis.set_xlabel(f"time period; a bar is the mean of {per_bar} {noun}s" if time.is_binned else "time period")


def _marks(time: TimeAxis, noun: str) -> list[tuple[Any, str]]:
    marks = [(swatch(WEEKEND), "weekend")] if time.weekend else []
    if time.part:
        marks.append((swatch("white", **_HATCH), f"the log covers only part of the {noun}"))
    return marks + _missing_entries(time)


def _missing_entries(time: TimeAxis) -> list[tuple[Any, str]]:
    from matplotlib.lines import Line2D

    cross = Line2D([], [], color=MUTED, marker="x", markersize=4, linestyle="")
    return [(cross, "no view in the log")] if time.missing else []


def _state_entries(findings: Findings, ids: Collection[int]) -> list[tuple[Any, str]]:
    colours = state_colours(findings)
    states = [state for state in _states(findings) if state.id in ids]
    coloured = [state for state in states if colours[state.id] != OTHER_COLOUR]
    entries = [(swatch(colours[state.id]), state_label(state)) for state in coloured]
    if len(coloured) < len(states):
        entries.append((swatch(OTHER_COLOUR), "smaller states"))
    if ABSENT in ids:
        entries.append((swatch(ABSENT_COLOUR), "absent"))
    return entries


def draw_flows(findings: Findings, image_format: str) -> bytes:
    """A heat map of the moves between states, above bars of the commonest."""
    every = {state.id: state for state in _states(findings)}
    if not findings.flows:
        raise DataError("no user came in two windows, so there are no flows")
    ids = sorted(sorted(every, key=lambda id_: -every[id_].size)[:MOST_IN_MATRIX])
    flows = {(flow.source, flow.target): flow for flow in findings.flows}
    commonest = moves(findings)[:MOST_MOVES]
    cells = [[flows.get((source, target)) for target in ids] for source in ids]
    labels = [state_label(every[id_]) for id_ in ids]
    n_rows = [len(ids) + 2]
    if commonest:
        n_rows.append(len(commonest))
    label_height = 1.3 + 0.05 * max(map(len, labels))
    with new_figure(max(9, 5 + 0.4 * len(ids)), label_height + 0.28 * sum(n_rows) + 0.4) as figure:
        parts = figure.subfigures(
            len(n_rows), squeeze=False, height_ratios=[n_rows[0] + label_height / 0.28, *[n + 1.5 for n in n_rows[1:]]]
        )
        axis = parts[0, 0].subplots()
        shares = np.array([[flow.share if flow else 0 for flow in row] for row in cells])
        notes = [[f"{flow.users:,}" if flow else "" for flow in row] for row in cells]
        draw_shares(axis, shares, notes, "share of the row's transitions (%)")
        axis.set_xticks(range(len(ids)), labels, rotation=45, ha="right", rotation_mode="anchor")
        label_rows(axis, labels)
        axis.set(xlabel="to", ylabel="from")
        noun = findings.nouns.window
        cut = first_of(len(ids), len(every))
        parts[0, 0].suptitle(f"Transitions between states{cut}, from one {noun} to the user's next")
        if commonest:
            axis = parts[1, 0].subplots()
            pairs = [
                " → ".join(state_label(every[id_], 32) for id_ in (flow.source, flow.target)) for flow in commonest
            ]
            counts = [f"{flow.users:,} ({percent(flow.share)})" for flow in commonest]
            draw_bars(axis, pairs, [flow.users for flow in commonest], counts)
            axis.set_title("the commonest moves", loc="left", weight="bold")
        return as_bytes(figure, image_format)


def draw_movement(findings: Findings, image_format: str) -> bytes:
    """Bars of how many users have each kind of movement."""
    _states(findings)
    kinds = findings.movement or {}
    with new_figure(9, 2.2) as figure:
        labels = [f"{kind}: {findings.nouns.movements[kind]}" for kind in kinds]
        notes = [counted(users, findings.nouns.member) for users in kinds.values()]
        draw_bars(figure.subplots(), labels, list(kinds.values()), notes)
        figure.suptitle(f"How {findings.nouns.member}s move")
        return as_bytes(figure, image_format)


def draw_paths(findings: Findings, image_format: str) -> bytes:
    """A panel of members' paths for each metacluster."""
    if not (findings.metaclusters and findings.member_paths):
        raise DataError("this chart needs metaclusters; give a file from `timeclust metacluster`")
    groups = findings.metaclusters[:MOST_DRAWN]
    drawn = findings.member_paths
    time = TimeAxis(findings)
    n_columns = _grid_width(len(groups))
    n_rows = math.ceil(len(groups) / n_columns)
    with new_figure(3 + 3.4 * n_columns, max(4, 0.8 + 2.3 * n_rows)) as figure:
        grid = figure.add_gridspec(n_rows, n_columns)
        for place, group in enumerate(groups):
            # The representative is a thick row on top, and a gap parts it from the members.
            members = drawn[group.id]
            axis = figure.add_subplot(grid[place])
            thick = len(members) / 10
            shape = (-0.5, time.width - 0.5)
            _draw_rows(axis, findings, time.states([group.representative]), (*shape, -0.5 * thick, -1.5 * thick))
            _draw_rows(axis, findings, time.states(members), (*shape, len(members), 0))
            axis.set(ylim=(len(members), -1.5 * thick), yticks=[], frame_on=False)
            size = counted(group.size, findings.nouns.member)
            if len(members) < group.size:
                size += f" ({len(members)} shown)"
            axis.set_title(f"M{group.id}. {plain(group.name, 42)}\n{size}, {group.theme}", fontsize=8.5)
            _mark_missing(axis, time, len(members))
            label_ends(axis, time.names, time.width)
        shown = {state for group in groups for row in (group.representative, *drawn[group.id]) for state in row}
        add_legend(figure, _state_entries(findings, shown) + _missing_entries(time), loc="outside right center")
        cut = first_of(len(groups), len(findings.metaclusters))
        figure.supxlabel("time period", fontsize=9, color=MUTED)
        figure.suptitle(f"Metaclusters{cut}: the representative's states, above a row for each member")
        return as_bytes(figure, image_format)


def _grid_width(n_panels: int) -> int:
    if n_panels == 4:
        return 2
    return min(n_panels, 3) if n_panels <= 12 else 5


def _draw_rows(axis: Any, findings: Findings, trajectories: Int64, extent: tuple[float, ...]) -> None:
    from matplotlib.colors import to_rgba_array

    colours = state_colours(findings)
    ids, places = np.unique(trajectories, return_inverse=True)
    pixels = to_rgba_array([colours[id_] for id_ in ids.tolist()])[places.reshape(len(trajectories), -1)]
    axis.imshow(pixels, aspect="auto", interpolation="none", extent=extent)


def broadest_user(paths: Paths) -> str:
    """The user with the greatest breadth in `export movement`, or the first of several."""
    return paths.users[int(breadth(paths).round(5).argmax())]


def draw_user(findings: Findings, image_format: str, *, named: bool) -> bytes:
    """The second paper's Figure 3, above the user's pages and times."""
    user = findings.user
    assert user
    if user.dropped:
        raise DataError(f'there is no user {user.name!r}: they were dropped at the step "{user.dropped}"')
    pages = dict(list((user.pages or {}).items())[:10])
    frames = user.frames or {}
    n_rows = []
    if user.trajectory:
        n_rows.append(len(set(user.trajectory)) + 2)
    if pages:
        n_rows += [len(pages), 3]
    with new_figure(9, 0.5 + 0.7 * len(n_rows) + 0.24 * sum(n_rows)) as figure:
        axes = panels(figure, n_rows)
        if user.trajectory:
            _draw_transitions(axes[0], findings, user.trajectory)
        if pages:
            _draw_views(axes[-2], axes[-1], pages, frames)
        views = f", with {counted(user.views, 'view')}" if user.views else ""
        figure.suptitle((f"User {plain(user.name)}" if named else "One user") + views)
        return as_bytes(figure, image_format)


def _draw_views(by_page: Any, by_frame: Any, pages: dict[str, int], frames: dict[str, int]) -> None:
    draw_bars(by_page, list(map(plain, pages)), list(pages.values()), [f"{views:,}" for views in pages.values()])
    by_page.set_title("views of their most read pages", loc="left", weight="bold")
    by_frame.bar(range(len(frames)), list(frames.values()), color=ACCENT)
    label_periods(by_frame, list(map(sentences.frame, frames)), 7)
    by_frame.locator_params(axis="y", integer=True)
    by_frame.set_title("views by timeframe", loc="left", weight="bold")


def _draw_transitions(axis: Any, findings: Findings, trajectory: list[int]) -> None:
    labels = {ABSENT: "absent"} | {state.id: state_label(state) for state in _states(findings)}
    colours = state_colours(findings)
    ids = sorted(set(trajectory), key=lambda id_: (id_ == ABSENT, id_))
    time = TimeAxis(findings)
    x = time.place
    y = np.array([ids.index(state) for state in trajectory])
    active = np.array(trajectory) != ABSENT
    axis.plot(x[active], y[active], color=MUTED, linewidth=1, zorder=1)
    axis.scatter(
        x, y, np.where(active, 70, 15), [colours[state] for state in trajectory], edgecolors=MUTED, linewidths=0.5
    )
    label_rows(axis, [labels[id_] for id_ in ids])
    label_periods(axis, time.names, 7)
    axis.set_xlabel("time period")
    axis.set_title("clustering transitions: their state in each period", loc="left", weight="bold")
