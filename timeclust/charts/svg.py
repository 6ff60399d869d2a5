"""The shapes in the HTML report's charts, as SVG paths. Their labels are the page's own text, so they never shrink."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from timeclust.charts.colours import state_colours
from timeclust.charts.data import MOST_COLUMNS, TimeAxis, andrews_curves, bin_starts
from timeclust.reporting.findings import Findings
from timeclust.store.clusters import ABSENT
from timeclust.store.record import Floats

HEIGHT = 100
MOST_FRAME_BARS = 48


class StackedBars(NamedTuple):
    """A bar chart, ready for the template."""

    paths: list[str]  # One for each series, from the bottom up.
    top: float  # The value at full height.


def stacked_bars(axis: TimeAxis, series: Iterable[Floats]) -> StackedBars:
    """Each series has a height for each column of the axis."""
    levels = np.cumsum([np.zeros(axis.width), *series], axis=0)
    edges = (HEIGHT * (1 - levels / (levels.max() or 1))).round().astype(int)
    paths = []
    for bottoms, tops in itertools.pairwise(edges.tolist()):
        bars = enumerate(zip(bottoms, tops, strict=True))
        # In SVG, y grows downwards.
        paths.append("".join(f"M{x} {low}V{high}h{axis.bar_width}V{low}z" for x, (low, high) in bars if low > high))
    return StackedBars(paths, float(levels.max()))


def binned(by_frame: Iterable[float]) -> list[float]:
    """The values, or sums of neighbouring ones where there are too many to draw."""
    values = np.array(list(by_frame))
    return np.add.reduceat(values, bin_starts(len(values), MOST_FRAME_BARS)).tolist()


def index_plot(findings: Findings, trajectories: list[list[int]]) -> tuple[int, dict[str, str]]:
    """A plot with a row of states for each user: its width, and the strokes of each colour."""
    colours = state_colours(findings)
    strokes = defaultdict[str, str](str)
    # Where windows outnumber columns, an active one speaks for its neighbours.
    most = 2 * MOST_COLUMNS if findings.sequences else MOST_COLUMNS // 2
    rows = np.maximum.reduceat(trajectories, bin_starts(len(trajectories[0]), most), axis=1)
    for y, row in enumerate(rows.tolist()):
        x = 0
        for state, run in itertools.groupby(row):
            length = len(list(run))
            if state != ABSENT:
                strokes[colours[state]] += f"M{x} {y}h{length}"
            x += length
    return rows.shape[1], strokes


def andrews(vectors: dict[int, list[list[float]]]) -> dict[int, list[str]]:
    """The first twelve clusters' lines, on one scale, in a square of side HEIGHT."""
    curves = {id_: andrews_curves(np.array(vectors[id_][:12]), HEIGHT + 1)[1] for id_ in list(vectors)[:12]}
    scale = HEIGHT / 2.1 / max(0.1, *(np.abs(values).max() for values in curves.values()))
    return {
        id_: [
            "M" + " ".join(f"{x} {HEIGHT / 2 - scale * y:.0f}" for x, y in enumerate(line)) for line in values.tolist()
        ]
        for id_, values in curves.items()
    }
