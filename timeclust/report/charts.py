"""The HTML report's charts, each small enough to read on a phone. None of them holds text from a log."""

import base64
from typing import Any

import numpy as np

from timeclust.report import prose
from timeclust.report.drawing import andrews_curves, as_bytes, label_periods, new_figure
from timeclust.report.findings import MOST_DRAWN, Findings
from timeclust.report.palette import ACCENT, MUTED, OTHER_COLOUR, ink_on, state_colours

WIDTH = 4.4
MOST_COLUMNS, MOST_PIXELS = 120, 400


def _uri(figure: Any) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(as_bytes(figure, "svg")).decode()


def binned(values: np.ndarray, most: int) -> tuple[np.ndarray, list[int]]:
    """Sums of neighbouring columns, at most that many, and the first column of each."""
    starts = list(range(0, values.shape[-1], -(-values.shape[-1] // most)))
    return np.add.reduceat(values, starts, axis=-1), starts


def states_by_window(findings: Findings) -> str:
    assert findings.states
    assert findings.audience
    colours, windows = state_colours(findings), findings.audience.windows
    by_colour: dict[str, np.ndarray] = {}
    for state in findings.states:
        by_colour[colours[state.id]] = by_colour.get(colours[state.id], 0) + np.array(state.by_window)
    totals, starts = binned(np.array(list(by_colour.values())), MOST_COLUMNS)
    tops = np.cumsum(totals / np.diff([*starts, len(windows)]), axis=0)
    with new_figure(WIDTH, 3.0) as figure:
        axis = figure.subplots()
        for colour, top in reversed(list(zip(by_colour, tops, strict=True))):
            axis.stairs(top, np.array([*starts, len(windows)]) - 0.5, fill=True, color=colour)
        if len(windows) <= 60:
            axis.vlines(np.arange(1, len(windows)) - 0.5, 0, tops.max(), color="white", linewidth=0.8)
        axis.set_ylabel(f"active users in the {prose.window_noun(findings)}")
        axis.yaxis.set_major_formatter("{x:,.0f}")
        axis.yaxis.get_major_locator().set_params(integer=True)
        label_periods(axis, windows, 4)
        return _uri(figure)


def flows(findings: Findings) -> str:
    """Ribbons from the state in one active window to the state in the next."""
    colours = state_colours(findings)
    totals: dict[tuple[int, int], int] = {}
    for flow in findings.flows or []:
        source, target = (0 if colours[state] == OTHER_COLOUR else state for state in (flow.source, flow.target))
        totals[source, target] = totals.get((source, target), 0) + flow.users
    colours[0], whole = OTHER_COLOUR, sum(totals.values())
    x = np.linspace(0, 1, 16)
    ease = x * x * (3 - 2 * x)
    with new_figure(WIDTH, 3.0) as figure:
        axis = figure.subplots()
        starts: list[dict[tuple[int, int], float]] = [{}, {}]
        for side, edge in enumerate((-0.08, 1.0)):
            top = 0.0
            for state in sorted({pair[side] for pair in totals}):
                first = top
                for pair in sorted(pair for pair in totals if pair[side] == state):
                    starts[side][pair], top = top, top + totals[pair] / whole
                axis.fill_between([edge, edge + 0.08], first, top, color=colours[state], linewidth=0)
                if top - first > 0.055 and state:
                    axis.text(
                        edge + 0.04,
                        (first + top) / 2,
                        str(state),
                        color=ink_on(colours[state]),
                        ha="center",
                        va="center",
                    )
                top += 0.012
        for pair, users in totals.items():
            upper = starts[0][pair] + (starts[1][pair] - starts[0][pair]) * ease
            axis.fill_between(x, upper, upper + users / whole, color=colours[pair[0]], alpha=0.45, linewidth=0)
        axis.set(xlim=(-0.08, 1.08), yticks=[], frame_on=False)
        axis.set_xticks([0.1, 0.86], ["from this state", "to the user's next"])
        axis.tick_params(length=0)
        axis.margins(y=0)
        axis.invert_yaxis()
        return _uri(figure)


def index_plot(findings: Findings, trajectories: list[list[int]]) -> str:
    """One row per user and one column per window."""
    assert findings.audience
    colours, windows = state_colours(findings), findings.audience.windows
    # Where windows outnumber pixels, an active one speaks for its neighbours.
    starts = binned(np.array(trajectories), MOST_PIXELS)[1]
    states, cells = np.unique(np.maximum.reduceat(trajectories, starts, axis=1), return_inverse=True)
    pixels = np.array([list(bytes.fromhex(colours[state][1:])) for state in states], np.uint8)[
        cells.reshape(len(trajectories), -1)
    ]
    with new_figure(WIDTH, 1.7) as figure:
        # No margin at the sides, so that the columns line up with the representative's strip above.
        figure.set_layout_engine("none")
        axis = figure.add_axes((0, 0.15, 1, 0.85), yticks=[], frame_on=False)
        axis.imshow(pixels, aspect="auto", interpolation="none")
        label_periods(axis, [windows[start] for start in starts], 4)
        return _uri(figure)


def frame_heat_map(findings: Findings) -> str:
    assert findings.clusters
    assert findings.audience
    clusters = findings.clusters[:MOST_DRAWN]
    shares, starts = binned(100 * np.array([list(cluster.frames.values()) for cluster in clusters]), MOST_PIXELS)
    with new_figure(WIDTH, 1.5 + 0.2 * len(clusters)) as figure:
        axis = figure.subplots()
        image = axis.imshow(shares, aspect="auto", interpolation="none", cmap="Blues", vmin=0)
        axis.set_yticks(range(len(clusters)), [str(cluster.id) for cluster in clusters])
        axis.set_ylabel("cluster")
        label_periods(axis, [findings.audience.frames[start] for start in starts], 4)
        if shares.shape[1] <= 8:
            for (row, column), share in np.ndenumerate(shares):
                axis.text(
                    column,
                    row,
                    f"{share:.0f}%",
                    ha="center",
                    va="center",
                    color="white" if share > 0.55 * shares.max() else None,
                )
        else:
            figure.colorbar(image, location="bottom", aspect=40, label="% of a member's views")
        return _uri(figure)


def k_scores(scores: dict[int, float], chosen: int, noun: str, measure: str) -> str:
    with new_figure(WIDTH, 2.1) as figure:
        axis = figure.subplots()
        axis.bar(list(scores), list(scores.values()), color=[ACCENT if k == chosen else "#c4c9d0" for k in scores])
        axis.set(xticks=list(scores)[:: 1 + len(scores) // 13], xlabel=f"number of {noun}", ylabel=measure)
        axis.set_xlim(min(scores) - 0.7, max(12, *scores) + 0.7)
        return _uri(figure)


def andrews(vectors: dict[int, list[list[float]]]) -> str:
    """One panel per cluster, on one scale."""
    ids = list(vectors)[:12]
    n_columns = min(len(ids), 2 if len(ids) <= 6 else 3)
    n_rows = -(-len(ids) // n_columns)
    curves = {id_: andrews_curves(np.array(vectors[id_]), 90) for id_ in ids}
    reach = max(0.1, *(np.abs(values).max() for _, values in curves.values()))
    with new_figure(WIDTH, 0.3 + 1.05 * n_rows) as figure:
        for place, (id_, (t, values)) in enumerate(curves.items()):
            axis = figure.add_subplot(n_rows, n_columns, place + 1, xticks=[], yticks=[], ylim=(-reach, reach))
            axis.plot(t, values[:12].T, color=ACCENT, alpha=0.35, linewidth=0.7)
            axis.set_title(f"cluster {id_}", loc="left", pad=2)
        figure.supxlabel("t, from −π to π", fontsize=9, color=MUTED)
        figure.supylabel("f(t)", fontsize=9, color=MUTED)
        return _uri(figure)
