"""The shapes in the HTML report's charts, as SVG paths. Their labels are the page's own text, so they never shrink."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from timeclust.charts.colours import state_colours
from timeclust.charts.data import andrews_curves
from timeclust.charts.time_axis import TimeAxis, bin_starts
from timeclust.reporting.findings import Findings
from timeclust.runtime.rates import percent
from timeclust.store.clusters import ABSENT
from timeclust.store.record import Floats

HEIGHT = 100
MOST_FRAME_BARS = 48
# An axis ends at one of these, times a power of ten. Half of each is a round number too.
_ROUND_TOPS = (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)


class Bar(NamedTuple):
    """The label of one bar."""

    value: str  # Nothing where the log has no view.
    height: int  # Out of HEIGHT.


class StackedBars(NamedTuple):
    """A bar chart, ready for the template."""

    paths: list[str]  # One for each series, from the bottom up.
    scale: list[str]  # The values at full height, at half of it, and at none.
    bars: list[Bar]


def stacked_bars(axis: TimeAxis, series: Iterable[Floats], *, as_shares: bool = False) -> StackedBars:
    """Each series has a height for each column of the axis."""
    levels = np.cumsum([np.zeros(axis.width), *series], axis=0)
    top = round_top(100 * levels.max()) / 100 if as_shares else round_top(levels.max())
    # Rounded up, so that a small figure is not drawn as none.
    heights = np.ceil((HEIGHT * levels / top).round(6)).astype(int)
    gap = round((1 - axis.bar_width) / 2, 2)
    paths = []
    # In SVG, y grows downwards.
    for bottoms, tops in itertools.pairwise((HEIGHT - heights).tolist()):
        edges = [(x + gap, low, high) for x, (low, high) in enumerate(zip(bottoms, tops, strict=True)) if low > high]
        paths.append("".join(f"M{x:g} {low}V{high}h{axis.bar_width}V{low}z" for x, low, high in edges))
    spelled = percent if as_shares else compact
    values = ["" if x in axis.missing else spelled(total) for x, total in enumerate(levels[-1].tolist())]
    bars = list(map(Bar, values, heights[-1].tolist()))
    return StackedBars(paths, [spelled(top), spelled(top / 2), "0"], bars)


def round_top(highest: float) -> int:
    """The least round and even number that is no lower than this."""
    power = 10 ** math.floor(math.log10(max(1, highest)))
    tops = (round(factor * power) for factor in _ROUND_TOPS)
    return next(top for top in tops if top >= round(highest, 6) and top % 2 == 0)


def compact(figure: float) -> str:
    """A figure that is short enough to stand over a bar: 0.3, 9,999, 12.3k or 1.2M."""
    if figure < 10_000:
        return f"{figure:.1g}" if figure < 1 else f"{figure:,.0f}"
    return f"{figure / 1000:.3g}k" if figure < 999_500 else f"{figure / 10**6:.3g}M"


def columns(places: list[int]) -> str:
    """A shape that fills these columns."""
    return "".join(f"M{x} 0h1v{HEIGHT}h-1z" for x in places)


def binned(by_frame: Iterable[float]) -> list[float]:
    """The values, or sums of neighbouring ones where there are too many to draw."""
    values = np.array(list(by_frame))
    return np.add.reduceat(values, bin_starts(len(values), MOST_FRAME_BARS)).tolist()


def index_plot(findings: Findings, axis: TimeAxis, trajectories: list[list[int]]) -> dict[str, str]:
    """A plot with a row of states for each user, as the strokes of each colour."""
    colours = state_colours(findings)
    strokes = defaultdict[str, str](str)
    for y, row in enumerate(axis.states(trajectories).tolist()):
        x = 0
        for state, run in itertools.groupby(row):
            length = len(list(run))
            if state != ABSENT:
                strokes[colours[state]] += f"M{x} {y}h{length}"
            x += length
    return strokes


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
