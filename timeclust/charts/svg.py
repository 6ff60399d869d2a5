"""The shapes in the HTML report's charts, as SVG paths. Their labels are the page's own text, so they never shrink.

Colours that people with any common colour blindness can tell apart (after Okabe and Ito, and Paul Tol).
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from timeclust.reporting.findings import Audience, Findings, SequenceTable
from timeclust.store.clusters import ABSENT
from timeclust.store.record import Floats, Int64

COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#6a55c8", "#f0e442", "#a3306b", "#999933", "#99ddcc", "#ffaabb"),
)
# Both show on a light page and on a dark one.
ABSENT_COLOUR = "#8090a030"
OTHER_COLOUR = "#70757d"
INK = "#1c2430"
MUTED = "#5a6472"
ACCENT = "#1f5f8b"


def state_colours(findings: Findings) -> dict[int, str]:
    """The largest states get a colour each, in order of id, and any others share one."""
    states = findings.states or []
    largest = sorted(state.id for state in sorted(states, key=lambda state: -state.size)[: len(COLOURS)])
    return (
        {ABSENT: ABSENT_COLOUR}
        | {state.id: OTHER_COLOUR for state in states}
        | dict(zip(largest, COLOURS, strict=False))
    )


def ink_on(colour: str) -> str:
    red, green, blue = bytes.fromhex(colour[1:7])
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 140 else "#ffffff"


MOST_COLUMNS = 120
HEIGHT = 100


def binned(values: np.ndarray, most: int) -> Floats:
    """Sums of neighbouring columns, at most that many."""
    return np.add.reduceat(values, _bin_starts(values.shape[-1], most), axis=-1)


def _bin_starts(n_columns: int, most: int) -> Int64:
    return np.arange(0, n_columns, -(-n_columns // most))


@dataclass(frozen=True)
class Bars:
    paths: list[str]  # One for each series, from the bottom up.
    top: float  # The value at full height.


class TimeAxis:
    """A column for each window, missing ones too, or for a few neighbouring windows where there are many."""

    def __init__(self, audience: Audience | SequenceTable) -> None:
        timeline = audience.timeline if isinstance(audience, Audience) else None
        part, missing = (timeline.part, timeline.missing) if timeline else ([], [])
        self.names = sorted(audience.windows + missing) if missing else audience.windows
        starts = _bin_starts(len(self.names), MOST_COLUMNS)
        self.width = len(starts)
        self.is_binned = len(starts) < len(self.names)
        self.column = np.searchsorted(starts, np.flatnonzero(np.isin(self.names, audience.windows)), "right") - 1
        self.n_windows = np.bincount(self.column, minlength=self.width)
        is_part = np.bincount(self.column, np.isin(audience.windows, part), self.width) > 0
        is_part |= self.n_windows < np.diff(starts, append=len(self.names))
        self.part, self.missing = (
            np.flatnonzero(flags).tolist() for flags in (is_part & (self.n_windows > 0), self.n_windows == 0)
        )

    def bars(self, series: Sequence[Sequence[int]], out_of: Sequence[int] | None = None) -> Bars:
        """Stacked, each as its mean in a column or as its share of `out_of`."""
        whole = np.bincount(self.column, out_of, self.width)
        tops = np.cumsum([np.bincount(self.column, each, self.width) / np.maximum(1, whole) for each in series], axis=0)
        edges = (HEIGHT * (1 - np.vstack([np.zeros(self.width), tops]) / (tops.max() or 1))).round().astype(int)
        width = 0.9 if self.width <= 60 else 1
        paths = [
            "".join(
                f"M{x} {low}V{high}h{width}V{low}z"
                for x, (low, high) in enumerate(zip(*pair, strict=True))
                if low > high
            )
            for pair in itertools.pairwise(edges.tolist())
        ]
        return Bars(paths, float(tops.max()))


def states_by_colour(findings: Findings) -> dict[str, list[int]]:
    colours = state_colours(findings)
    totals = dict[str, np.ndarray]()
    for state in findings.states or []:
        totals[colours[state.id]] = totals.get(colours[state.id], 0) + np.array(state.by_window)
    return {colour: users.tolist() for colour, users in totals.items()}


def index_plot(findings: Findings, trajectories: list[list[int]]) -> tuple[int, dict[str, str]]:
    """Its width, and each colour's strokes, with one row for each user."""
    colours = state_colours(findings)
    strokes = defaultdict[str, str](str)
    # Where windows outnumber columns, an active one speaks for its neighbours.
    most = 2 * MOST_COLUMNS if findings.sequences else MOST_COLUMNS // 2
    rows = np.maximum.reduceat(trajectories, _bin_starts(len(trajectories[0]), most), axis=1)
    for y, row in enumerate(rows.tolist()):
        x = 0
        for state, run in itertools.groupby(row):
            length = len(list(run))
            if state != ABSENT:
                strokes[colours[state]] += f"M{x} {y}h{length}"
            x += length
    return rows.shape[1], strokes


def andrews_curves(rows: Floats, n_points: int) -> tuple[Floats, Floats]:
    """f(t) = x1/√2 + x2 sin t + x3 cos t + x4 sin 2t + ... for each row, on −π to π."""
    t = np.linspace(-np.pi, np.pi, n_points)
    terms = np.arange(rows.shape[1])[:, None]
    angles = (terms + 1) // 2 * t
    basis = np.where(terms == 0, np.sqrt(0.5), np.where(terms % 2, np.sin(angles), np.cos(angles)))
    return t, np.einsum("rf,ft->rt", rows, basis)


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
